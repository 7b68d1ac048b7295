/// \file
/// What to compute of 3-D fields. docs/fields.md has the formulas. Triples are x, y, z, and indices count interior
/// cells from 0.
#pragma once

#include <startile/tasks/fields/grid.hpp>

namespace startile::fields {

/// The most planes in a profile.
inline constexpr Index max_profile_planes = Index{1} << 16;
/// The most bins in a histogram.
inline constexpr Index max_bins = Index{1} << 20;

/// A statistic. `rms_exp` is the rms of exp(value), and `integral` is over volume.
enum class Op { min, max, sum, mean, rms, rms_exp, std, integral };
/// The name of each Op, in the order of the enumerators.
inline constexpr std::array op_names{"min", "max", "sum", "mean", "rms", "rms_exp", "std", "integral"};

/// What `mean`, `rms`, `rms_exp` and `std` average over.
enum class Weights { cells, volume };
inline constexpr std::array weights_names{"cells", "volume"};

/// A quantity that is made from others. In `of`, a vector's name stands for its three components, and `NAME.x` or
/// `NAMEx` for one.
struct Derived {
  enum class Kind {
    vector,  ///< Takes three scalars. Its value is the length of that vector.
    alfven,  ///< The Alfvén speed. Takes three components and a density, which is ln ρ unless it is known to be ρ.
    exp,     ///< The exponential of one scalar.
    dot,     ///< The dot product of two vectors, or the product of two scalars.
    curl     ///< The curl of three components, which is itself a vector. It needs 3 ghost layers.
  };
  static constexpr std::array kind_names{"vector", "alfven", "exp", "dot", "curl"};

  Kind kind = Kind::vector;
  std::string name;             ///< The name by which the result and other quantities know this one.
  std::vector<std::string> of;  ///< The names of the fields or quantities that this one is made from.
};

/// The bins of a histogram.
struct Binning {
  Index bins = 0;  ///< The number of bins, up to `max_bins`, or 0 for no histogram.
  /// The lowest and highest edge. By default they are each quantity's finite extremes, which costs a second pass.
  std::optional<std::array<double, 2>> range = {};
  bool is_logarithmic = false;  ///< If true, the edges are spaced geometrically, and must be above 0.
};

/// The statistics to compute, of which quantities, and over which cells.
struct Request {
  /// In `box_end`, this value stands for the grid's edge.
  static constexpr Index edge = Index{1} << 53;

  std::vector<Op> ops = {Op::min, Op::max, Op::mean, Op::rms};  ///< The statistics to compute.
  /// The fields or named quantities to report. By default, all stored fields are reported.
  std::optional<std::vector<std::string>> fields = {};
  std::vector<Derived> derived = {};    ///< Up to 64 further quantities, which are reported after `fields`.
  Triple box_first = {};                ///< The first cell of the box that is reduced.
  Triple box_end = {edge, edge, edge};  ///< One past the box's last cell, along each axis.
  std::optional<int> profile = {};      ///< Adds the statistics of each plane across this axis: 0, 1 or 2.
  Binning histogram = {};               ///< Adds a histogram of each quantity.
  bool skip_nan = false;                ///< Leaves out NaN cells. Otherwise one NaN makes every statistic NaN.
  bool where = false;                   ///< Adds the places of the minimum, the maximum and the first NaN.
  /// The cell size for curls and volumes, above 0 along each axis. It replaces the spacing of an even grid.
  std::optional<std::array<double, 3>> spacing = {};
  /// What averages are over. The default is cells on an even grid, and volume on any other grid.
  std::optional<Weights> weights = {};
};

/// The type of a field's numbers.
enum class Precision { float32, float64 };

/// Returns the bytes in one number: 4 or 8.
constexpr Index bytes_in(Precision precision) { return precision == Precision::float32 ? 4 : 8; }

}  // namespace startile::fields

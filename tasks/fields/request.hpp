// What to compute of 3-D fields. docs/fields.md has the formulas. Triples are x, y, z, and indices count interior cells
// from 0.
#pragma once

#include <optional>
#include <startile/runtime/cuboid.hpp>
#include <string>
#include <vector>

namespace startile::fields {

inline constexpr Index max_side = Index{1} << 30;
inline constexpr Index max_cells = Index{1} << 44;
inline constexpr Index max_profile_planes = Index{1} << 16;
inline constexpr Index max_bins = Index{1} << 20;

enum class Op { min, max, sum, mean, rms, rms_exp, std };
/// In the order of Op.
inline constexpr std::array op_names{"min", "max", "sum", "mean", "rms", "rms_exp", "std"};

/// A quantity that is made from others. In `of`, a vector's name stands for its three components, and `NAME.x` or
/// `NAMEx` for one.
struct Derived {
  enum class Kind {
    vector,  ///< Of three scalars. Its value is its length.
    alfven,  ///< Of three components and a log density.
    exp,     ///< Of a scalar.
    dot,     ///< Of two vectors, or two scalars.
    curl     ///< Of three components. It is a vector.
  };
  static constexpr std::array kind_names{"vector", "alfven", "exp", "dot", "curl"};

  Kind kind = Kind::vector;
  std::string name;
  std::vector<std::string> of;
};

struct Binning {
  Index bins = 0;  ///< 0 for no histogram.
  /// By default each quantity's finite extremes, which costs a second pass.
  std::optional<std::array<double, 2>> range = {};
  bool is_logarithmic = false;
};

struct Request {
  static constexpr Index edge = Index{1} << 53;

  std::vector<Op> ops = {Op::min, Op::max, Op::mean, Op::rms};
  std::optional<std::vector<std::string>> fields = {};  ///< Those to report, before all of `derived`. By default, all.
  std::vector<Derived> derived = {};
  Triple box_first = {};
  Triple box_end = {edge, edge, edge};
  std::optional<int> profile = {};  ///< The axis: 0, 1 or 2.
  Binning histogram = {};
  bool skip_nan = false;
  bool where = false;
  std::optional<std::array<double, 3>> spacing = {};  ///< For a curl, in place of the grid's.
};

enum class Precision { float32, float64 };

constexpr Index bytes_in(Precision precision) { return precision == Precision::float32 ? 4 : 8; }

/// The whole grid of a simulation, and the names of its fields.
struct Grid {
  std::vector<std::string> fields;
  Triple size = {};
  Triple ghosts = {};  ///< Valid layers around every block, which only a curl reads.
  std::optional<std::array<double, 3>> spacing = {};
  std::string unevenness = {};    ///< If it is stretched or curved, words that say so. A curl is then refused.
  std::string name = "the grid";  ///< For messages.
};

}  // namespace startile::fields

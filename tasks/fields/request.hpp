// What to compute of 3-D fields. docs/fields.md has the formulas. Triples are x, y, z, and indices count interior cells
// from 0.
#pragma once

#include <startile/tasks/fields/grid.hpp>

namespace startile::fields {

inline constexpr Index max_profile_planes = Index{1} << 16;
inline constexpr Index max_bins = Index{1} << 20;

enum class Op { min, max, sum, mean, rms, rms_exp, std, integral };
/// In the order of Op.
inline constexpr std::array op_names{"min", "max", "sum", "mean", "rms", "rms_exp", "std", "integral"};

/// What `mean`, `rms`, `rms_exp` and `std` average over.
enum class Weights { cells, volume };
inline constexpr std::array weights_names{"cells", "volume"};

/// A quantity that is made from others. In `of`, a vector's name stands for its three components, and `NAME.x` or
/// `NAMEx` for one.
struct Derived {
  enum class Kind {
    vector,  ///< Of three scalars. Its value is its length.
    alfven,  ///< Of three components and a density, which is a logarithm unless it is known to be linear.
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
  std::optional<std::array<double, 3>> spacing = {};  ///< For curls and volumes, in place of an even grid's.
  std::optional<Weights> weights = {};                ///< By default, cells on an even grid and volume on any other.
};

enum class Precision { float32, float64 };

constexpr Index bytes_in(Precision precision) { return precision == Precision::float32 ? 4 : 8; }

}  // namespace startile::fields

// Statistics of 3-D fields, and the exact sums behind them.
#pragma once

#include <startile/tasks/fields/request.hpp>

namespace startile::fields {

/// Those that were not asked for may be NaN.
struct Statistics {
  Index count = 0;
  Index nan = 0;
  Index inf = 0;
  double min = 0;
  double max = 0;
  double sum = 0;
  double mean = 0;
  double rms = 0;
  double rms_exp = 0;
  double std = 0;
  double integral = 0;
  /// With `where`: the first cell that holds the least number, the greatest, and a NaN.
  std::optional<Triple> min_at = {};
  std::optional<Triple> max_at = {};
  std::optional<Triple> nan_at = {};

  [[nodiscard]] double operator[](Op op) const {
    return std::array{min, max, sum, mean, rms, rms_exp, std, integral}[static_cast<std::size_t>(op)];
  }
};

namespace detail {
struct PartialAccess;
}

/// Some cells' counts, extremes and unrounded sums. Merging is exact, so its order never matters, and partials of
/// several steps give averages over time. It starts empty, and may be copied as bytes.
class Partial {
 public:
  void merge(const Partial& other);
  /// Of the sums that all its parts had.
  [[nodiscard]] Statistics statistics(bool skip_nan = false) const;

 private:
  friend struct detail::PartialAccess;
  std::array<Index, 286> words_ = {};
  std::array<Index, 286> weighted_words_ = {};  ///< Of terms times volumes.
  Triple grid_ = {};
  int sums_ = ~0;
  short weighted_sums_ = ~0;
  bool is_over_volume_ = true;
};

struct Histogram {
  double lo = 0;
  double hi = 0;
  std::vector<Index> counts = {};
  Index below = 0;
  Index above = 0;
  bool is_logarithmic = false;

  /// From 0 to the number of bins. A bin holds its lower edge, and the last holds `hi` too.
  [[nodiscard]] double edge(Index n) const;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(lo, hi, counts, below, above, is_logarithmic);
  }
};

struct Quantity {
  std::string name;
  bool has_rms_exp = true;  ///< An Alfvén speed has none.
  Statistics total = {};
  std::vector<Statistics> profile = {};  ///< From the box's first plane on.
  Histogram histogram = {};
  /// One for each plane of the profile, or else one. Snapshots leave it empty. A plane's weights lack the factor
  /// of the profile's axis.
  std::vector<Partial> partials = {};

  template <class Visit>
  void fields(Visit&& visit) {
    visit(name, has_rms_exp, total, profile, histogram, partials);
  }
};

struct Result {
  Cuboid box;
  std::vector<Quantity> quantities;
  Weights weights = Weights::cells;
  std::vector<double> coordinates = {};  ///< Of the profile's planes, if the grid states them.

  /// Throws InputError if there is none of this name.
  [[nodiscard]] const Quantity& operator[](const std::string& name) const;
};

}  // namespace startile::fields

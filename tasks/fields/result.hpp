/// \file
/// Statistics of 3-D fields, and the exact sums behind them.
#pragma once

#include <startile/tasks/fields/request.hpp>

namespace startile::fields {

/// The statistics of one quantity over a box or a plane. A statistic that was not in the request's `ops` may be NaN.
struct Statistics {
  Index count = 0;  ///< The number of cells, less any skipped NaNs.
  Index nan = 0;    ///< The number of cells that are NaN.
  Index inf = 0;    ///< The number of cells that are infinite.
  double min = 0;
  double max = 0;
  double sum = 0;
  double mean = 0;
  double rms = 0;
  double rms_exp = 0;
  double std = 0;
  double integral = 0;
  /// The first cell that holds the minimum, as x, y, z in the whole grid. Only a request with `where` gives places.
  std::optional<Triple> min_at = {};
  std::optional<Triple> max_at = {};  ///< The first cell that holds the maximum.
  std::optional<Triple> nan_at = {};  ///< The first cell that is NaN, if any is.

  /// Returns the statistic that `op` names.
  [[nodiscard]] double operator[](Op op) const {
    return std::array{min, max, sum, mean, rms, rms_exp, std, integral}[static_cast<std::size_t>(op)];
  }
};

namespace detail {
struct PartialAccess;
}

/// The counts, extremes and unrounded sums of some cells. Merging is exact, so its order never matters, and the
/// partials of several time steps give averages over time. A new Partial is empty. It may be copied as bytes.
class Partial {
 public:
  /// Adds the cells of `other` to this partial.
  void merge(const Partial& other);
  /// Returns the rounded statistics, of those sums that every merged partial had. `skip_nan` leaves out NaN cells.
  [[nodiscard]] Statistics statistics(bool skip_nan = false) const;

 private:
  friend struct detail::PartialAccess;
  std::array<Index, 286> words_ = {};
  std::array<Index, 286> weighted_words_ = {};  ///< The sums of each term times its cell's volume.
  Triple grid_ = {};
  int sums_ = ~0;
  short weighted_sums_ = ~0;
  bool is_over_volume_ = true;
};

/// Counts of a quantity's values. NaN cells are not counted.
struct Histogram {
  double lo = 0;                   ///< The lowest edge.
  double hi = 0;                   ///< The highest edge.
  std::vector<Index> counts = {};  ///< The number of cells in each bin.
  Index below = 0;                 ///< The number of cells under `lo`.
  Index above = 0;                 ///< The number of cells over `hi`.
  bool is_logarithmic = false;     ///< True if the edges are spaced geometrically.

  /// Returns edge `n`, for `n` from 0 to the number of bins. A bin holds its lower edge, and the last holds `hi` too.
  [[nodiscard]] double edge(Index n) const;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(lo, hi, counts, below, above, is_logarithmic);
  }
};

/// All that was computed of one field or derived quantity.
struct Quantity {
  std::string name;
  bool has_rms_exp = true;               ///< False for an Alfvén speed, whose `rms_exp` is not defined.
  Statistics total = {};                 ///< The statistics of the whole box.
  std::vector<Statistics> profile = {};  ///< The statistics of each plane, starting with the box's first.
  Histogram histogram = {};
  /// The unrounded sums: one Partial for each plane of a profile, or else one for the box. A ReduceJob leaves this
  /// list empty. A plane's volume weights lack the factor of the profile's axis.
  std::vector<Partial> partials = {};

  template <class Visit>
  void fields(Visit&& visit) {
    visit(name, has_rms_exp, total, profile, histogram, partials);
  }
};

/// The answer to a Request for one snapshot.
struct Result {
  Cuboid box;                            ///< The cells that were reduced.
  std::vector<Quantity> quantities;      ///< The request's `fields`, and then its `derived` quantities.
  Weights weights = Weights::cells;      ///< What the averages are over.
  std::vector<double> coordinates = {};  ///< The coordinate of each plane of the profile, if the grid has coordinates.

  /// Returns the quantity of this name. Throws InputError if there is none.
  [[nodiscard]] const Quantity& operator[](const std::string& name) const;
};

}  // namespace startile::fields

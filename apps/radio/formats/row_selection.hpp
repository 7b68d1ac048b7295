// Which rows of a file are read or written. This header keeps to C++17, because casacore needs that.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <set>
#include <startile/apps/radio/formats/direction.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/view.hpp>
#include <string>

namespace startile::formats {

/// Half-open.
struct Range {
  Index begin = 0;
  Index end = std::numeric_limits<Index>::max();
};

/// A file's time steps are its distinct times in ascending order, over all its fields.
class TimeSteps {
 public:
  explicit TimeSteps(const std::set<double>& times) : times_(times.begin(), times.end()) {}

  [[nodiscard]] Index size() const { return static_cast<Index>(times_.size()); }
  /// Returns −1 for NaN.
  [[nodiscard]] Index step_at(double time) const {
    return std::isnan(time) ? -1 : std::lower_bound(times_.begin(), times_.end(), time) - times_.begin();
  }

 private:
  std::vector<double> times_;
};

struct RowSelection {
  enum class Parity { all, even, odd };

  std::vector<int> fields = {};  ///< If there are none, the lowest field that has rows.
  bool takes_all_fields = false;
  double centre_tolerance = 1e-11;  ///< The chosen fields' phase centres may be this far apart, in radians.
  std::vector<int> windows = {};    ///< Empty for all.
  std::optional<Range> time_steps = {};
  Parity parity = Parity::all;  ///< Of the time step's number in the file.
  /// The time steps at which the second and later intervals start. Each interval gets windows of its own.
  std::vector<Index> interval_starts = {};
  double minuvw_m = 0;  ///< Rows with a shorter or a longer (u, v, w) are left out.
  double maxuvw_m = HUGE_VAL;
  std::string column = {};
  std::vector<int> stokes{1};
  bool is_for_writing = false;
  bool writes_all_channels = true;  ///< Otherwise the chosen rows keep their old values in the other channels.

  /// Returns the chosen fields among `present`, which are those that have rows.
  [[nodiscard]] std::set<int> fields_among(const std::set<int>& present) const {
    if (takes_all_fields || present.empty()) return present;
    if (fields.empty()) return {*present.begin()};
    std::set<int> chosen;
    for (const int field : fields) {
      if (present.count(field) > 0) chosen.insert(field);
    }
    return chosen;
  }
  [[nodiscard]] bool takes_window(int window) const {
    return windows.empty() || std::find(windows.begin(), windows.end(), window) != windows.end();
  }

  [[nodiscard]] bool goes_by_time() const { return time_steps || parity != Parity::all || !interval_starts.empty(); }
  /// Returns the interval that a time step belongs to, or nothing if the step is not chosen.
  [[nodiscard]] std::optional<Index> interval_of(Index step) const {
    const Range range = time_steps.value_or(Range());
    if (step < range.begin || step >= range.end) return {};
    if (parity != Parity::all && (step % 2 == 0) != (parity == Parity::even)) return {};
    return std::upper_bound(interval_starts.begin(), interval_starts.end(), step) - interval_starts.begin();
  }

  [[nodiscard]] bool goes_by_length() const { return minuvw_m > 0 || maxuvw_m < HUGE_VAL; }
  /// `uvw` is in metres.
  [[nodiscard]] bool takes_baseline(const double* uvw) const {
    const double length = std::sqrt(uvw[0] * uvw[0] + uvw[1] * uvw[1] + uvw[2] * uvw[2]);
    return !(length < minuvw_m || length > maxuvw_m);
  }
};

/// Returns whether two fields' rows can go into one image. `tolerance` is in radians.
inline bool share_axes(const Direction& a, const Direction& b, double tolerance) {
  constexpr double most_turn = 1e-5;  // In radians: a tenth of a pixel, at the edge of an image of 20000.
  return separation(a, b) <= tolerance && angle_between(axes_at(a)[1], axes_at(b)[1]) <= most_turn;
}

/// Returns the reason for refusing two fields that fail `share_axes`.
inline std::string unlike_fields(int first, int other) {
  return "its fields " + std::to_string(first) + " and " + std::to_string(other) +
         " do not share a phase centre: choose one with " + parameter("field") + ", or rotate them to one centre";
}

}  // namespace startile::formats

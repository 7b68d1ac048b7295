// The pairs of dates whose relative shifts are measured, and the shifts that fit those measurements best.
#pragma once

#include <startile/tasks/sar/detail/stack.hpp>

namespace startile::sar::detail {

/// The second date's shift less the first's, on one axis, in the reference's pixels.
struct Measurement {
  double value;
  double sigma;
};

class Network {
 public:
  /// Pairs each date with the next two in time, unless the shifts of both are known. A date whose known shift is 0 was
  /// never measured, and is passed over.
  explicit Network(const Stack& stack);

  struct DatePair {
    Index first;
    Index second;
  };
  std::vector<DatePair> pairs;
  std::vector<Index> dates;  ///< Those of the pairs, in the order of time.

  /// Takes a measurement or nothing for each pair. Returns each date's shift in its own pixels, or nothing for a date
  /// that no measurements link to one of known shift.
  [[nodiscard]] std::vector<std::optional<double>> solve(const std::vector<std::optional<Measurement>>& measured,
                                                         double Shift::*axis) const;

 private:
  const Stack& stack_;
};

}  // namespace startile::sar::detail

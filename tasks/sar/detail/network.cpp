#include <cmath>
#include <numeric>
#include <startile/runtime/detail/numerics.hpp>
#include <startile/tasks/sar/detail/network.hpp>

namespace startile::sar::detail {

Network::Network(const Stack& stack) : stack_(stack) {
  std::vector<Index> in_time(stack.dates());
  std::iota(in_time.begin(), in_time.end(), 0);
  std::erase_if(in_time, [&](Index n) {
    const std::optional<Shift>& known = stack.date(n).known_shift;
    return n > 0 && known && known->lines == 0 && known->samples == 0;
  });
  std::ranges::stable_sort(in_time, {}, [&](Index n) {
    return 86400 * static_cast<double>(stack.date(n).day) + stack.date(n).bursts[0].grid.first_time_s;
  });
  const auto is_known = [&](Index n) { return n == 0 || stack.date(n).known_shift; };
  std::vector<bool> is_paired(in_time.size());
  for (std::size_t n = 0; n < in_time.size(); ++n) {
    for (std::size_t later = n + 1; later < std::min(n + 3, in_time.size()); ++later) {
      if (is_known(in_time[n]) && is_known(in_time[later])) continue;
      pairs.push_back({in_time[n], in_time[later]});
      is_paired[n] = is_paired[later] = true;
    }
    if (is_paired[n]) dates.push_back(in_time[n]);
  }
}

std::vector<std::optional<double>> Network::solve(const std::vector<std::optional<Measurement>>& measured,
                                                  double Shift::*axis) const {
  const auto pixel_of = [&](Index date) {
    const RadarGrid& grid = stack_.date(date).bursts[0].grid;
    return axis == &Shift::lines ? grid.line_spacing_s : grid.range.range_spacing_m;
  };
  std::vector<std::optional<double>> shifts(stack_.dates());
  shifts[0] = 0;
  for (Index date = 1; date < stack_.dates(); ++date) {
    if (const std::optional<Shift>& known = stack_.date(date).known_shift; known && (*known).*axis != 0)
      shifts[date] = (*known).*axis;
  }

  // A date becomes an unknown once a measurement links it to a fixed date, or to another unknown.
  std::vector<Index> unknown_of(stack_.dates(), -1);
  const auto is_linked = [&](Index date) { return shifts[date] || unknown_of[date] >= 0; };
  Index unknowns = 0;
  for (Index before = -1; before != unknowns;) {
    before = unknowns;
    for (std::size_t n = 0; n < pairs.size(); ++n) {
      const auto [first, second] = pairs[n];
      if (!measured[n] || is_linked(first) == is_linked(second)) continue;
      if (const Index other = is_linked(first) ? second : first; !stack_.date(other).known_shift)
        unknown_of[other] = unknowns++;
    }
  }
  if (unknowns == 0) return shifts;

  std::vector<double> normal(unknowns * unknowns);
  std::vector<double> right(unknowns);
  for (std::size_t n = 0; n < pairs.size(); ++n) {
    const std::optional<Measurement>& one = measured[n];
    if (!one || !is_linked(pairs[n].first) || !is_linked(pairs[n].second)) continue;
    const std::array slopes{std::pair(pairs[n].first, -pixel_of(pairs[n].first) / pixel_of(0)),
                            std::pair(pairs[n].second, pixel_of(pairs[n].second) / pixel_of(0))};
    const double weight = 1 / (one->sigma * one->sigma);
    double target = one->value;
    for (const auto& [date, slope] : slopes) target -= slope * shifts[date].value_or(0);
    for (const auto& [date, slope] : slopes) {
      if (unknown_of[date] < 0) continue;
      right[unknown_of[date]] += weight * slope * target;
      for (const auto& [other, other_slope] : slopes) {
        if (unknown_of[other] >= 0)
          normal[unknown_of[date] * unknowns + unknown_of[other]] += weight * slope * other_slope;
      }
    }
  }
  std::vector<double> solved(unknowns);
  startile::detail::solve_bounded(normal, right, std::vector(unknowns, -HUGE_VAL), solved);
  for (Index date = 1; date < stack_.dates(); ++date) {
    if (unknown_of[date] >= 0) shifts[date] = solved[unknown_of[date]];
  }
  return shifts;
}

}  // namespace startile::sar::detail

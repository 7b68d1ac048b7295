#include <cmath>
#include <numbers>
#include <startile/tasks/lens/detail/newton.hpp>

namespace startile::lens::detail {

namespace {

constexpr int most_steps = 40;
constexpr std::size_t starts_at_once = 1 << 18;

/// Along each axis of the Jacobian, with a cap on each. Beside a singular centre or a fold one axis is far softer than
/// the other, and a cap on the whole step would leave the stiff one's error in place.
Offset step_for(const Offset& miss, const Traced& lens, double longest) {
  const double gamma = std::hypot(lens.gamma1, lens.gamma2);
  const double angle = std::atan2(lens.gamma2, lens.gamma1) / 2;
  const double c = std::cos(angle);
  const double s = std::sin(angle);
  const auto capped = [&](double part, double stretch) {
    return std::abs(part) < longest * std::abs(stretch) ? part / stretch : std::copysign(longest, part * stretch);
  };
  const double along = capped(c * miss.x_arcsec + s * miss.y_arcsec, 1 - lens.kappa - gamma);
  const double across = capped(c * miss.y_arcsec - s * miss.x_arcsec, 1 - lens.kappa + gamma);
  return {c * along - s * across, s * along + c * across};
}

/// Moves a start by one step, unless it has converged.
std::optional<Solution> advance(Start& start, const Offset& source, const Traced& lens, bool is_last) {
  const Offset reached = lens.source_of(start.at);
  const double longest = std::clamp(distance(start.at, start.centre) / 2, start.least_cap, longest_step_arcsec);
  const Offset step = step_for({source.x_arcsec - reached.x_arcsec, source.y_arcsec - reached.y_arcsec}, lens, longest);
  const double miss = distance(source, reached);
  const double rounding = 4 * std::numeric_limits<double>::epsilon() * (distance(start.at, {}) + distance(source, {}));
  // Beside a critical curve a small miss may still be far from the image. Beside a centre, rounding is magnified.
  if (is_last ? miss < 5e-10 + rounding : miss < 1e-10 + rounding && distance(step, {}) < 1e-7)
    return Solution{start.at, start.target, miss, lens.mu};
  start.at = {start.at.x_arcsec + step.x_arcsec, start.at.y_arcsec + step.y_arcsec};
  return std::nullopt;
}

}  // namespace

void add_starts(std::vector<Start>& starts, int target, const Offset& centre, std::span<const double> radii) {
  starts.push_back({centre, target});
  for (const double radius : radii) {
    for (int n = 0; n < 8; ++n) {
      const double angle = std::numbers::pi * n / 4;
      starts.push_back(
          {{centre.x_arcsec + radius * std::cos(angle), centre.y_arcsec + radius * std::sin(angle)}, target});
    }
  }
}

std::vector<Solution> solve(Tracer& tracer, std::span<const Target> targets, std::span<const Start> starts) {
  std::vector<Solution> solutions;
  for (std::size_t first = 0; first < starts.size(); first += starts_at_once) {
    const std::span<const Start> batch = starts.subspan(first, std::min(starts_at_once, starts.size() - first));
    std::vector<Start> moving(batch.begin(), batch.end());
    for (int step = 0; step <= most_steps && !moving.empty(); ++step) {
      std::vector<Ray> rays;
      rays.reserve(moving.size());
      for (const Start& start : moving) rays.push_back({start.at, targets[start.target].depth});
      const std::vector<Traced> traced = tracer.trace(rays);
      std::size_t kept = 0;
      for (std::size_t n = 0; n < moving.size(); ++n) {
        const auto solution = advance(moving[n], targets[moving[n].target].at, traced[n], step == most_steps);
        solution ? solutions.push_back(*solution) : void(moving[kept++] = moving[n]);
      }
      moving.resize(kept);
    }
  }
  return distinct(std::move(solutions));
}

std::vector<Solution> distinct(std::vector<Solution> solutions) {
  std::ranges::sort(solutions, {}, [](const Solution& s) {
    return std::tuple(s.target, s.miss_arcsec, s.at.x_arcsec, s.at.y_arcsec);
  });
  std::vector<Solution> kept;
  for (const Solution& next : solutions) {
    const auto is_same = [&](const Solution& other) { return distance(other.at, next.at) < 1e-4; };
    if (std::ranges::none_of(solutions_of(kept, next.target), is_same)) kept.push_back(next);
  }
  return kept;
}

std::span<const Solution> solutions_of(std::span<const Solution> all, int target) {
  return {std::ranges::lower_bound(all, target, {}, &Solution::target),
          std::ranges::upper_bound(all, target, {}, &Solution::target)};
}

}  // namespace startile::lens::detail

#include <cmath>
#include <numbers>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/newton.hpp>

namespace startile::lens::detail {

namespace {

constexpr int most_steps = 40;
constexpr int settling_steps = 6;  // In these last steps, a start on a ring only moves across the ring.
constexpr std::size_t starts_at_once = 1 << 18;
constexpr double loosest_miss_arcsec = 5e-10;
constexpr Index most_solutions = 50'000;

/// Moves a start by one step, unless it has converged. Beside a singular centre or a fold one axis is far softer than
/// the other, and a cap on the whole step would leave the stiff one's error in place. So each has a cap of its own.
std::optional<Solution> advance(Start& start, const Offset& source, const Traced& lens, int steps_left) {
  const Offset miss = from_to(lens.source_of(start.at), source);
  const Jacobian jacobian(lens);
  const double longest = std::clamp(distance(start.at, start.centre) / 2, start.least_cap, longest_step_arcsec);
  // On a ring, steps along it would never end.
  const bool settles = steps_left <= settling_steps && jacobian.soft_miss(miss) < 0.9 * loosest_miss_arcsec;
  const Offset step = jacobian.step(miss, settles ? 0 : longest, longest);
  const double size = distance(miss, {}) - rounding_of(start.at, source);
  // Beside a critical curve a small miss may still be far from the image. Beside a centre, rounding is magnified.
  if (steps_left == 0 ? size < loosest_miss_arcsec : size < 1e-10 && distance(step, {}) < 1e-7)
    return Solution{start.at, start.target, distance(miss, {}), lens};
  start.at = {start.at.x_arcsec + step.x_arcsec, start.at.y_arcsec + step.y_arcsec};
  return std::nullopt;
}

}  // namespace

// In complex numbers the Jacobian takes z to (1 − kappa − i·rotation)·z − gamma·conj(z).
Jacobian::Jacobian(const Traced& lens) {
  const std::complex<double> conformal(1 - lens.kappa, -lens.rotation);
  const double scale = std::sqrt(std::norm(conformal));
  if (scale > 0) turn_ = conformal / scale;
  const std::complex<double> shear = std::complex(lens.gamma1, lens.gamma2) * std::conj(turn_);
  const double gamma = std::sqrt(std::norm(shear));
  // The axis has half the shear's angle. Of two ways to find it, this takes the one in which nothing cancels.
  const std::complex<double> axis = shear.real() >= 0 ? std::complex(gamma + shear.real(), shear.imag())
                                                      : std::complex(shear.imag(), gamma - shear.real());
  if (gamma > 0) axis_ = axis / std::sqrt(std::norm(axis));
  soft_ = scale - gamma;
  stiff_ = scale + gamma;
}

std::complex<double> Jacobian::on_axes(const Offset& miss) const {
  return std::complex(miss.x_arcsec, miss.y_arcsec) * std::conj(turn_ * axis_);
}

Offset Jacobian::step(const Offset& miss, double longest_soft, double longest_stiff) const {
  const auto capped = [](double part, double stretch, double longest) {
    return std::abs(part) < longest * std::abs(stretch) ? part / stretch : std::copysign(longest, part * stretch);
  };
  const std::complex<double> parts = on_axes(miss);
  const std::complex<double> move =
      axis_ * std::complex(capped(parts.real(), soft_, longest_soft), capped(parts.imag(), stiff_, longest_stiff));
  return {move.real(), move.imag()};
}

double rounding_of(const Offset& at, const Offset& source) {
  return 4 * std::numeric_limits<double>::epsilon() * (distance(at, {}) + distance(source, {}));
}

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
      for (const Start& start : moving) rays.push_back({start.at, targets[start.target].nearness});
      const std::vector<Traced> traced = tracer.trace(rays);
      std::size_t kept = 0;
      for (std::size_t n = 0; n < moving.size(); ++n) {
        const auto solution = advance(moving[n], targets[moving[n].target].at, traced[n], most_steps - step);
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
    const std::span<const Solution> known = solutions_of(kept, next.target);
    if (std::ssize(known) > most_solutions) throw InputError("the model maps a whole area onto one source");
    if (std::ranges::none_of(known, is_same)) kept.push_back(next);
  }
  return kept;
}

std::span<const Solution> solutions_of(std::span<const Solution> all, int target) {
  return {std::ranges::lower_bound(all, target, {}, &Solution::target),
          std::ranges::upper_bound(all, target, {}, &Solution::target)};
}

}  // namespace startile::lens::detail

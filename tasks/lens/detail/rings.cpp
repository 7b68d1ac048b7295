#include <cmath>
#include <numbers>
#include <numeric>
#include <startile/tasks/lens/detail/rings.hpp>

namespace startile::lens::detail {

namespace {

constexpr double solved_arcsec = 1e-9;
/// Only solutions whose Jacobian has a singular value below this are linked. Distinct solutions lie at least 1e-4
/// arcsec apart, so with a larger one the points between them miss the source by more than `solved_arcsec`.
constexpr double softest_apart = 1e-4;
constexpr std::array probe_shares{0.25, 0.5, 0.75};
constexpr int ring_settling_steps = 6;

/// Joins a solution to its nearest neighbour on one side, along the axis in which the lens stretches an image most (the
/// soft axis). The link holds if the points between the two solve the lens equation as well.
struct Link {
  std::size_t from, to;
  bool holds = true;
};

bool solves(const Offset& at, const Traced& lens, const Offset& source) {
  return distance(lens.source_of(at), source) <= solved_arcsec + rounding_of(at, source);
}

void add_links(std::vector<Link>& links, std::span<const Solution> solutions, std::span<const std::size_t> soft) {
  for (const std::size_t from : soft) {
    const Offset axis = Jacobian(solutions[from].lens).soft_axis();
    std::array<std::pair<double, std::size_t>, 2> nearest{{{HUGE_VAL, from}, {HUGE_VAL, from}}};
    for (const std::size_t to : soft) {
      const auto [dx, dy] = from_to(solutions[from].at, solutions[to].at);
      auto& side = nearest[dx * axis.x_arcsec + dy * axis.y_arcsec < 0 ? 0 : 1];
      if (to != from) side = std::min(side, {dx * dx + dy * dy, to});
    }
    for (const auto& [apart, to] : nearest) {
      if (to != from) links.push_back({from, to});
    }
  }
}

/// An arc is curved, so points on a link's chord first settle on it, by steps along their stiff axes.
void test_links(std::vector<Link>& links, Tracer& tracer, std::span<const Target> targets,
                std::span<const Solution> solutions) {
  std::vector<Ray> probes;
  for (const Link& link : links) {
    const Solution& from = solutions[link.from];
    const auto [dx, dy] = from_to(from.at, solutions[link.to].at);
    for (const double share : probe_shares)
      probes.push_back({{from.at.x_arcsec + share * dx, from.at.y_arcsec + share * dy}, targets[from.target].nearness});
  }
  for (int step = 0; step <= ring_settling_steps; ++step) {
    const std::vector<Traced> traced = tracer.trace(probes);
    for (std::size_t n = 0; n < probes.size(); ++n) {
      Link& link = links[n / probe_shares.size()];
      Offset& at = probes[n].at;
      const Offset& source = targets[solutions[link.from].target].at;
      const Offset miss = from_to(traced[n].source_of(at), source);
      if (step == ring_settling_steps && !solves(at, traced[n], source)) link.holds = false;
      const double chord = distance(solutions[link.from].at, solutions[link.to].at);
      const Offset move = Jacobian(traced[n]).step(miss, 0, chord / 16);
      at = {at.x_arcsec + move.x_arcsec, at.y_arcsec + move.y_arcsec};
    }
  }
}

/// Fits x² + y² linearly in x and y, which is exact for points on a circle, however they are spread along it.
Circle circle_through(const std::vector<Offset>& points) {
  const auto count = static_cast<double>(points.size());
  Offset mean;
  for (const auto& [x, y] : points) mean = {mean.x_arcsec + x / count, mean.y_arcsec + y / count};
  double xx = 0;
  double xy = 0;
  double yy = 0;
  Offset moment;
  for (const Offset& point : points) {
    const auto [x, y] = from_to(mean, point);
    xx += x * x;
    xy += x * y;
    yy += y * y;
    moment = {moment.x_arcsec + x * (x * x + y * y) / 2, moment.y_arcsec + y * (x * x + y * y) / 2};
  }
  const double det = xx * yy - xy * xy;
  Circle circle{{mean.x_arcsec + (yy * moment.x_arcsec - xy * moment.y_arcsec) / det,
                 mean.y_arcsec + (xx * moment.y_arcsec - xy * moment.x_arcsec) / det}};
  for (const Offset& point : points) circle.radius_arcsec += distance(point, circle.centre) / count;
  return circle;
}

/// The edge of the searched field may cut a ring open. Returns whether an arc's solutions go on round its circle.
bool goes_round(const std::vector<Offset>& arc, Tracer& tracer, const Target& target) {
  constexpr int probes = 16;
  if (std::ssize(arc) < probes) return false;
  const auto [centre, radius] = circle_through(arc);
  if (!(radius < max_angle_arcsec)) return false;
  std::vector<Ray> rays;
  for (int n = 0; n < probes; ++n) {
    const double angle = 2 * std::numbers::pi * n / probes;
    rays.push_back(
        {{centre.x_arcsec + radius * std::cos(angle), centre.y_arcsec + radius * std::sin(angle)}, target.nearness});
  }
  for (auto ray = rays.begin(); const Traced& lens : tracer.trace(rays)) {
    if (!solves((ray++)->at, lens, target.at)) return false;
  }
  return true;
}

}  // namespace

JoinedSolutions join_arcs(Tracer& tracer, std::span<const Target> targets, std::span<const Solution> solutions) {
  std::vector<Link> links;
  std::vector<std::size_t> soft;
  for (std::size_t n = 0; n < solutions.size(); ++n) {
    if (Jacobian(solutions[n].lens).least_stretch() < softest_apart) soft.push_back(n);
    if (n + 1 == solutions.size() || solutions[n + 1].target != solutions[n].target)
      add_links(links, solutions, std::exchange(soft, {}));
  }
  test_links(links, tracer, targets, solutions);

  // Each solution leads to an earlier one of its image, and so in the end to the best.
  std::vector<std::size_t> leads(solutions.size());
  std::iota(leads.begin(), leads.end(), 0);
  const auto best_of = [&](std::size_t n) {
    while (leads[n] != n) n = leads[n] = leads[leads[n]];
    return n;
  };
  std::vector<int> neighbours(solutions.size());
  for (const Link& link : links) {
    if (!link.holds) continue;
    const auto [first, second] = std::minmax({best_of(link.from), best_of(link.to)});
    leads[second] = first;
    ++neighbours[link.from];
  }
  std::vector<std::vector<Offset>> members(solutions.size());
  std::vector<bool> has_end(solutions.size());
  for (std::size_t n = 0; n < solutions.size(); ++n) {
    members[best_of(n)].push_back(solutions[n].at);
    if (neighbours[n] < 2) has_end[best_of(n)] = true;
  }

  JoinedSolutions images;
  for (std::size_t n = 0; n < solutions.size(); ++n) {
    if (members[n].empty()) continue;
    images.solutions.push_back(solutions[n]);
    const bool is_ring = !has_end[n] || goes_round(members[n], tracer, targets[solutions[n].target]);
    images.rings.push_back(is_ring ? std::optional(circle_through(members[n])) : std::nullopt);
  }
  return images;
}

}  // namespace startile::lens::detail

#include <fmt/format.h>

#include <startile/codelets/radio/maths.hpp>
#include <startile/codelets/radio/projection.hpp>
#include <startile/codelets/radio/w_kernel.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/projection.hpp>
#include <startile/tasks/radio/detail/routing.hpp>

namespace startile::radio::detail {

namespace {

constexpr double oversampling = 1.5;
constexpr double mib = 1 << 20;

/// The least even length with no factor above 7. A longer one would widen the field, and so every kernel.
int grid_side(Index pixels) {
  for (Index side = round_up(static_cast<Index>(std::ceil(oversampling * static_cast<double>(pixels))), 2);;
       side += 2) {
    Index rest = side;
    for (const Index factor : {2, 3, 5, 7}) {
      while (rest % factor == 0) rest /= factor;
    }
    if (rest == 1) return narrow(side);
  }
}

Geometry projected_geometry(const Request& request) {
  Geometry g = geometry_of(request.field, grid_side(std::max<Index>(request.field.nx, 8)),
                           grid_side(std::max<Index>(request.field.ny, 8)));
  g.support = 1;
  g.oversample = request.oversample;
  return g;
}

/// Cut off at a thousandth of its peak, a kernel is seldom wider.
double likely_reach(const Geometry& g, int kernel) { return reach_bound(g, kernel_w(g, kernel)) - 3; }

void check_table(const Geometry& g, double w_most, double bytes) {
  if (bytes <= most_tile_bytes) return;
  throw InputError(
      fmt::format("w-projection needs {:.0f} MiB of tables for {} kernels up to |w| = {:.3g} wavelengths, and the "
                  "limit is {} whatever {} is: lower {} or {}, or use {}",
                  std::ceil(bytes / mib), g.kernels, w_most, most_tile_bytes >> 20, parameter("memory"),
                  parameter("w_planes"), parameter("oversample"), parameter("method", "wstack")));
}

/// Sets the plan's kernels, with their likely reach and size.
void space_kernels(const Request& request, double w_most, Plan& plan) {
  Geometry& g = plan.geometry;
  const double deepest = -Maths<double>::curvature(Maths<double>::off_axis(g, 0, 0));
  const double wanted = std::clamp<double>(std::ceil(1 + 50 * w_most * deepest), 16, max_w_planes);
  g.kernels = request.w_planes > 0 ? narrow(request.w_planes) : static_cast<int>(wanted);
  g.kernel_scale = w_most > 1e-100 ? std::pow(g.kernels - 1, 2) / w_most : 0;
  plan.table_bytes = 0;
  for (int k = 0; k < g.kernels; ++k) {
    plan.table_bytes += static_cast<double>(plan.complex_bytes()) * table_elements(g.oversample, likely_reach(g, k));
  }
  check_table(g, w_most, plan.table_bytes);
  g.reach = static_cast<int>(likely_reach(g, g.kernels - 1));
}

/// Runs of kernels, each with about the same share of the table.
std::vector<KernelArgs> runs_of(const Plan& plan, int workers) {
  const Geometry& g = plan.geometry;
  const double share =
      std::min(plan.table_bytes / (2 * workers), plan.table_bytes / 16) / static_cast<double>(plan.complex_bytes());
  std::vector<KernelArgs> runs;
  double taken = share;
  for (int k = 0; k < g.kernels; ++k) {
    if (taken >= share) runs.push_back({g, k}), taken = 0;
    ++runs.back().count;
    taken += table_elements(g.oversample, likely_reach(g, k));
  }
  return runs;
}

std::vector<int> measured_reaches(Graph& graph, const std::vector<KernelArgs>& runs) {
  std::vector<Tile<int>> reaches;
  for (const KernelArgs& run : runs) {
    reaches.push_back(graph.tile_on<int>(0, {run.count}));
    graph.submit<MeasureKernels>(Priority{1}, run, reaches.back());
  }
  return graph.fetch(reaches);
}

}  // namespace

void check_projection(const Request& request) {
  if (request.epsilon != Request().epsilon || request.kernel == Kernel::gauss)
    throw InputError(
        "epsilon and kernel are for w-stacking: w-projection has a kernel of its own, with errors of about 1%");
  if (request.field.l0 != 0 || request.field.m0 != 0)
    throw InputError("w-projection needs a field that is centred on l = m = 0");
  if (request.w_planes < 0 || request.w_planes > max_w_planes || request.oversample < 1 ||
      request.oversample > max_oversample) {
    throw InputError(fmt::format("w-projection takes up to {} planes, and an oversample from 1 to {}", max_w_planes,
                                 max_oversample));
  }
  if (const double squared = squared_field(projected_geometry(request)); squared >= 2) {
    throw InputError(
        fmt::format("the field is too wide for {}: its padded side is {:.3g} radians, which puts the "
                    "corners past the horizon; use {}",
                    parameter("method", "wproj"), std::sqrt(squared), parameter("method", "wstack")));
  }
}

Plan projection_plan(const Request& request, const Survey& survey) {
  Plan plan;
  plan.geometry = projected_geometry(request);
  plan.correction = projection_correction(request.oversample, oversampling);
  plan.oversampling = oversampling;
  plan.is_double = survey.is_double;
  plan.shares_evenly = request.overrides.shares_evenly;
  space_kernels(request, survey.w_most, plan);
  set_tiles(plan.geometry, request, survey);
  plan.loads = job_loads(plan, survey, false);
  return plan;
}

template <class T>
KernelTable<T> make_table(Graph& graph, const Request& request, const Survey& survey, double w_most, Plan& plan) {
  using Complex = std::complex<T>;
  const Ranks team = plan.team(graph);
  Machine machine = graph.machine();
  if (team.size() == 1) machine.ranks = {graph.own_rank()};
  const int group = plan.home_of(team.rank()).group;
  Geometry& g = plan.geometry;
  team.together([&] {
    space_kernels(request, w_most, plan);
    Plan trial = plan;  // The survey may have left out the largest w.
    if (const Index needed = divide_memory(machine, survey, trial); needed > 0) refuse_memory(machine, plan, needed);
  });
  std::vector<KernelArgs> runs = runs_of(plan, graph.own_rank().groups[0].count);
  // Two kinds of CPU could round a reach differently, and all ranks must plan with the same halo.
  const std::vector<int> reaches = team.from_root([&] { return measured_reaches(graph, runs); });
  g.reach = *std::max_element(reaches.begin(), reaches.end());

  std::vector<double> starts{0};
  for (const int reach : reaches) starts.push_back(starts.back() + table_elements(g.oversample, reach));
  team.together([&] { check_table(g, w_most, starts.back() * sizeof(Complex)); });
  const auto start_of = [&](int kernel) { return static_cast<int>(starts[kernel]); };
  std::vector<Projector> kernels(g.kernels);
  for (int k = 0; k < g.kernels; ++k) kernels[k] = {start_of(k) + STAMP_STEP, reaches[k]};

  KernelTable<T> table{graph.copy_of<Projector>(kernels), graph.tile_on<Complex>(group, {start_of(g.kernels)})};
  Routing<T, Complex> routing;
  for (KernelArgs& run : runs) {
    run.reaches.assign(reaches.begin() + run.first, reaches.begin() + run.first + run.count);
    const Tile<Complex> part = graph.tile_on<Complex>(0, {start_of(run.first + run.count) - start_of(run.first)});
    graph.submit<MakeKernels<T>>(run, part);
    routing.add(run.first, part, 0, start_of(run.first), part.size());
    if (8 * routing.elements() > table.taps.size() || &run == &runs.back()) routing.submit(graph, group, table.taps);
  }
  return table;
}

template KernelTable<float> make_table(Graph&, const Request&, const Survey&, double, Plan&);
template KernelTable<double> make_table(Graph&, const Request&, const Survey&, double, Plan&);

}  // namespace startile::radio::detail

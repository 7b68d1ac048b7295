#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <startile/apps/cli/workloads/splitmix.hpp>
#include <startile/apps/fields/baseline/plain_reduce.hpp>
#include <startile/apps/fields/domain.hpp>
#include <startile/runtime/detail/execution/guest_gpu.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/tasks/fields.hpp>
#include <startile/tasks/fields/reducer.hpp>

namespace startile::bench {

using namespace fields;
using startile::detail::GuestGpu;

namespace {

enum class Path { in_situ, graph, host, cub };

struct Case {
  const char* name;
  Index side;
  Path path = Path::in_situ;
  int components = 1;
  bool is_wide = false;
  bool is_weighted = false;  ///< The box is a spherical shell with a stretched radius.
};

constexpr Index ghosts = 3;

double uniform(std::uint64_t k) { return static_cast<double>(splitmix(k * splitmix_step) >> 11) * 0x1p-52 - 1; }

/// A shell from r = 1 to 2, whose cells grow in proportion to r, between walls at θ = 0.4 and 2.2.
void make_shell(Grid& grid) {
  const auto side = static_cast<double>(grid.size[0]);
  grid.system = System::spherical;
  grid.spacing = {0, 1.8 / (side - 1), 2 * std::numbers::pi / side};
  for (int n = 0; n < side; ++n) {
    const double r = grid.axes[0].coordinates.emplace_back(std::exp2(n / (side - 1)));
    grid.axes[0].inverse_spacing.push_back((side - 1) / (std::numbers::ln2 * r));
    grid.axes[1].coordinates.push_back(0.4 + 1.8 * n / (side - 1));
  }
  grid.axes[0].is_periodic = grid.axes[1].is_periodic = false;
}

/// The part of a cell's weight that varies along x or y, over its mean. Nothing varies along z.
std::vector<double> relative_weights(const Grid& grid, int axis) {
  std::vector<double> weights(grid.size[axis], 1);
  if (grid.is_even()) return weights;
  std::ranges::transform(grid.axes[axis].coordinates, weights.begin(),
                         [&](double x) { return axis == 0 ? x * x * x : std::sin(x); });
  weights.front() /= 2;
  weights.back() /= 2;
  const long double mean = std::accumulate(weights.begin(), weights.end(), 0.0L) / weights.size();
  for (double& weight : weights) weight = static_cast<double>(weight / mean);
  return weights;
}

template <class Sum>
void join(Five<Sum>& all, const auto& other) {
  all = {std::min(all.min, other.min), std::max(all.max, other.max), all.sum + other.sum, all.squares + other.squares,
         all.exp_squares + other.exp_squares};
}

template <class Sum>
Statistics statistics_of(const std::vector<Five<Sum>>& parts, Index cells) {
  Five<Sum> all{HUGE_VAL, -HUGE_VAL, 0, 0, 0};
  for (const Five<Sum>& part : parts) join(all, part);
  return {.min = all.min,
          .max = all.max,
          .sum = static_cast<double>(all.sum),
          .rms = static_cast<double>(std::sqrt(all.squares / cells)),
          .rms_exp = static_cast<double>(std::sqrt(all.exp_squares / cells))};
}

/// A workload's grid and request.
struct Problem {
  Grid grid;
  Request request;
  Triple strides;

  Problem(const Case& own, double scale) {
    const Index side = std::max<Index>(8, std::llround(static_cast<double>(own.side) * std::cbrt(scale)));
    grid = {{"a", "b", "c"}, {side, side, side}};
    strides = dense_strides({side + 2 * ghosts, side + 2 * ghosts, 1});
    if (own.is_weighted) make_shell(grid);
    grid.fields.resize(own.components);
    if (own.components > 1)
      request.fields.emplace(), request.derived = {{Derived::Kind::vector, "vector", grid.fields}};
    request.ops = {Op::min, Op::max, Op::sum, Op::rms, Op::rms_exp};
  }
};

/// One rank's planes of a box, with their ghosts.
class Slab : public Problem {
 public:
  Slab(const Case& own, double scale, Session& session, const Ranks& ranks) : Problem(own, scale) {
    const Index side = grid.size[0];
    const Index z = side * ranks.rank() / ranks.size();
    interior = {{0, 0, z}, {side, side, side * (ranks.rank() + 1) / ranks.size() - z}};
    stored = interior.grown({ghosts, ghosts, ghosts}).cells();
    for (int c = 0; c < own.components; ++c) {
      double* cells = arrays.emplace_back(session.allocate<double>(stored)).get();
      in_parallel(session, stored, [&](Index n) {
        const Index i = (c * (side + 2 * ghosts) + z) * strides[2] + n;
        cells[n] = uniform(2 * i) * uniform(2 * i + 1);
        if (own.is_wide) cells[n] /= 1 << static_cast<int>(10 * (uniform(i + (Index{1} << 50)) + 1));
      });
    }
    expected_ = statistics_of(ranks.all_gather(plain(session)), volume(grid.size));
  }

  [[nodiscard]] Index first() const { return offset_of({ghosts, ghosts, ghosts}, strides); }

  /// Returns the largest relative error of the statistics. A sum that cancels is judged by its likely size.
  [[nodiscard]] double error(const Statistics& found) const {
    double worst = 0;
    for (const Op op : request.ops) {
      const double likely = op == Op::sum ? expected_.rms * std::sqrt(volume(grid.size)) : 0;
      const double miss = std::abs(found[op] - expected_[op]) / std::max(std::abs(expected_[op]), likely);
      worst = std::isnan(miss) ? HUGE_VAL : std::max(worst, miss);
    }
    return worst;
  }

  Cuboid interior;
  Index stored = 0;
  std::vector<std::shared_ptr<double[]>> arrays;

 private:
  [[nodiscard]] Five<long double> plain(Session& session) const {
    constexpr Five<long double> none{HUGE_VAL, -HUGE_VAL, 0, 0, 0};
    std::vector planes(interior.size[2], none);
    const std::array weights{relative_weights(grid, 0), relative_weights(grid, 1)};
    in_parallel(session, interior.size[2], [&](Index z) {
      for (Index y = 0; y < interior.size[1]; ++y) {
        Five<long double> row = none;
        for (Index x = 0, at = first() + offset_of({0, y, z}, strides); x < interior.size[0]; ++x, ++at) {
          double square = 0;
          double exp_square = 0;
          for (const std::shared_ptr<double[]>& cells : arrays) {
            square += cells[at] * cells[at];
            exp_square += std::exp(2 * cells[at]);
          }
          const double v = arrays.size() == 1 ? arrays[0][at] : std::sqrt(square);
          const double weight = weights[0][x] * weights[1][y];
          join(row, Five<double>{v, v, v, weight * square, weight * exp_square});
        }
        join(planes[z], row);
      }
    });
    Five<long double> all = none;
    for (const Five<long double>& plane : planes) join(all, plane);
    return all;
  }

  Statistics expected_;
};

/// A slab's copy on a GPU, with a stream.
struct OnGpu {
  OnGpu(const Slab& slab, int device) : gpu(device), stream(gpu.new_stream()) {
    for (const std::shared_ptr<double[]>& cells : slab.arrays) {
      const Index bytes = slab.stored * Index{sizeof(double)};
      arrays.push_back(std::static_pointer_cast<double[]>(gpu.allocate(bytes)));
      gpu.copy(stream.get(), arrays.back().get(), cells.get(), bytes);
    }
    gpu.mark(stream.get());
    gpu.wait();
  }

  GuestGpu gpu;
  std::shared_ptr<void> stream;
  std::vector<std::shared_ptr<double[]>> arrays;
};

using Reduction = std::function<Statistics()>;

Reduction in_situ(const Slab& slab, const std::shared_ptr<OnGpu>& copy, const Ranks& ranks) {
  const Memory memory = copy ? Memory::gpu : Memory::host;
  std::vector<fields::View> views;
  for (const std::shared_ptr<double[]>& cells : copy ? copy->arrays : slab.arrays)
    views.push_back({cells.get() + slab.first(), memory, slab.interior.size, slab.strides, slab.interior.first});
  return [=, reducer = Reducer(slab.request, slab.grid, memory, ranks)]() mutable {
    return reducer.submit(views, copy ? copy->stream.get() : nullptr).get().quantities[0].total;
  };
}

Reduction by_cub([[maybe_unused]] const Slab& slab, [[maybe_unused]] const std::shared_ptr<OnGpu>& copy,
                 [[maybe_unused]] const Ranks& ranks) {
#ifdef STARTILE_CUDA
  const auto start = [&slab, copy](void* workspace, std::size_t bytes, Five<double>* out) {
    return cub_reduce(copy->arrays[0].get() + slab.first(), slab.interior.size, slab.strides, workspace, bytes, out,
                      copy->stream.get());
  };
  const std::size_t bytes = start(nullptr, 0, nullptr);
  return [=, &slab, workspace = copy->gpu.allocate(static_cast<Index>(bytes)),
          out = copy->gpu.allocate(sizeof(Five<double>)), home = copy->gpu.allocate_pinned(sizeof(Five<double>))] {
    start(workspace.get(), bytes, static_cast<Five<double>*>(out.get()));
    copy->gpu.copy(copy->stream.get(), home.get(), out.get(), sizeof(Five<double>));
    copy->gpu.mark(copy->stream.get());
    copy->gpu.wait();
    return statistics_of(ranks.all_gather(*static_cast<Five<double>*>(home.get())), volume(slab.grid.size));
  };
#else
  return {};
#endif
}

/// The tiles stay on their device from run to run, so they have a graph of their own.
std::function<Run(Graph&)> through_graph(const Slab& slab, Session& session, int group, Index tile, Statistics& found) {
  const auto graph = std::make_shared<Graph>(session, GraphOptions{.trace = true});
  Block block{slab.interior, {}, group};
  for (const std::shared_ptr<double[]>& cells : slab.arrays) {
    const Tile<const double> own = group == 0 ? graph->borrow(In<double>{cells.get(), {slab.stored}})
                                              : graph->copy_of(std::span<const double>(cells.get(), slab.stored));
    graph->prefetch(own, group);
    block.fields.push_back({own, slab.first(), slab.strides});
  }
  graph->finish();
  return [job = std::pair(graph, std::vector{block}), &slab, &found, tile](Graph&) {
    found = reduce(*job.first, slab.grid, job.second, slab.request, tile).quantities[0].total;
    return job.first->finish();
  };
}

Trial prepare(const Case& own, Session& session, double scale, Index tile) {
  const auto slab = std::make_shared<Slab>(own, scale, session, own.path == Path::host ? Ranks() : session.ranks());
  const auto found = std::make_shared<Statistics>();
  Trial trial{1e-9 * static_cast<double>(volume(slab->grid.size) * own.components * 8), {}, [slab, found] {
                return slab->error(std::exchange(*found, {}));
              }};
  if (own.path == Path::host) {
    trial.submit = [slab, found, tile](Graph& graph) {
      const Snapshot snapshot{slab->grid, {field_in_memory(slab->arrays[0].get() + slab->first(), slab->strides)}};
      *found = reduce(graph, {snapshot}, slab->request, tile)[0].quantities[0].total;
    };
    return trial;
  }
  const Machine machine = session.machine();
  const std::vector<WorkerGroup>& groups = machine.ranks[session.ranks().rank()].groups;
  const auto has_opencl = [](const Rank& rank) { return uses_opencl(rank.groups.back().kind); };
  if (own.path == Path::graph || std::ranges::any_of(machine.ranks, has_opencl)) {
    trial.run = through_graph(*slab, session, groups.size() > 1 ? 1 : 0, tile, *found);
    return trial;
  }
  const auto copy = groups.size() > 1 ? std::make_shared<OnGpu>(*slab, groups[1].index) : nullptr;
  trial.run = [found,
               reduction = (own.path == Path::cub ? by_cub : in_situ)(*slab, copy, session.ranks())](Graph& graph) {
    Run run = graph.finish();
    // A simulation keeps its GPU busy, so the timed call follows another.
    if (graph.machine().ranks[0].groups.size() > 1) reduction();
    const double start = startile::detail::now();
    *found = reduction();
    run.seconds.compute = run.seconds.kernels =
        graph.ranks().from_root([&] { return startile::detail::now() - start; });
    return run;
  };
  return trial;
}

Forecast forecast_of(const Case& own, const Machine& machine, double scale) {
  const Problem problem(own, scale);
  const double unused = 0;
  const std::vector<std::shared_ptr<const Field>> arrays(own.components, field_in_memory(&unused, problem.strides));
  Forecast all = ReduceJob({{problem.grid, arrays}}, problem.request).forecast(machine);
  if (own.path == Path::host) return all;
  // The cells are where they are reduced: on one accelerator, or for the in-situ call on one core.
  all.job = "reduce_blocks";
  all.loads[0].bytes_up = 0;
  if (own.path != Path::graph || machine.ranks[0].groups.size() > 1)
    all.loads[0].most_workers = narrow(std::ssize(machine.ranks));
  all.tasks = std::ssize(machine.ranks);
  return all;
}

Skeleton skeleton_of(const Problem& problem, Index tile) {
  const std::shared_ptr<void> memory = blank_memory(8 * static_cast<double>(problem.strides[2] * problem.grid.size[2]));
  return {[=](Graph& graph) {
    reduce(graph, {{problem.grid, {field_in_memory(static_cast<const double*>(memory.get()), problem.strides)}}},
           problem.request, tile);
  }};
}

}  // namespace

std::vector<Workload> fields_workloads() {
  std::vector<Workload> all;
  for (const Case& own : {Case{"box256", 256},
                          {"box512", 512},
                          {"box512-vector", 512, Path::in_situ, 3},
                          {"wide512", 512, Path::in_situ, 1, true},
                          {"box512-weighted", 512, Path::in_situ, 1, false, true},
                          {"box512-graph", 512, Path::graph},
                          {"box512-host", 512, Path::host},
                          {"box512-cub", 512, Path::cub}}) {
    const bool is_cub = own.path == Path::cub;
    all.push_back({own.name,
                   fmt::format("five statistics of {}^3 {}, {}", own.side,
                               own.components > 1 ? "vectors"
                               : own.is_wide      ? "doubles of many sizes"
                               : own.is_weighted  ? "doubles weighted by volume"
                                                  : "doubles",
                               is_cub                    ? "by CUB, inexactly"
                               : own.path == Path::graph ? "as tasks"
                               : own.path == Path::host  ? "from host memory"
                                                         : "in situ"),
                   "GB/s", is_cub ? 1e-11 : 1e-14,
                   [own](Session& session, double scale, Index tile) { return prepare(own, session, scale, tile); },
                   [own](const Machine& machine, double scale, Index) { return forecast_of(own, machine, scale); },
                   is_cub ? std::optional(Kind::cuda) : std::nullopt});
    if (own.path == Path::host)
      all.back().skeleton = [own](double scale, Index tile, int) { return skeleton_of(Problem(own, scale), tile); };
  }
  return all;
}

}  // namespace startile::bench

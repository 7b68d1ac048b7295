#include <cmath>
#include <numeric>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/fit/workers.hpp>

namespace startile::lens::detail {

namespace {

/// Returns a tile over some models' rows of `all`, which has `count` rows.
Tile<const double> input_rows(Graph& graph, const std::vector<double>& all, Index count, const Box& models) {
  const Index width = std::ssize(all) / count;
  return graph.constant(In<double>{all.data() + models.y * width, {width, models.ny}});
}

template <class T>
void append(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

ScoreModels::Args score_args(const FitTables& tables, Index models, bool with_gradient, bool with_images) {
  ScoreModels::Args args{{tables.shape, tables.method, narrow(models)}, with_images ? 1 : 0};
  args.method.slopes = with_gradient ? SLOPES_GRADIENT : SLOPES_NONE;
  return args;
}

FindPeaks::Args peak_args(const FitTables& tables, Index models, const FitMethod& method) {
  FindPeaks::Args args{{tables.shape, method, narrow(models)}};
  args.shape.sampler_doubles = search_doubles(&args.shape);
  args.method.slopes = SLOPES_JACOBIAN;
  return args;
}

AdvanceChains::Args chain_args(const FitTables& tables, Index models) {
  AdvanceChains::Args args{{tables.shape, tables.method, narrow(models)}};
  args.shape.sampler_doubles = chain_doubles(&args.shape);
  args.method.slopes = SLOPES_GRADIENT;
  // The wall against lost images stands just outside the likelihood's own, so it leaves the posterior as it is.
  args.method.softening = 0.2;
  args.method.pull_from = 0.1;
  args.method.pull = 5;
  return args;
}

std::vector<Score> scores_from(const ScoreModels::Args& args, const Delivery& delivery) {
  std::vector<Score> scores;
  const Index width = SCORE_DOUBLES + (args.method.slopes == SLOPES_NONE ? 0 : args.shape.parameters);
  for (Index n = 0; n < args.models; ++n) {
    const double* row = &delivery.rows[n * width];
    const FitScore sums{row[0], row[1], row[2], row[3]};
    const bool is_lost = sums.lost > 0;
    Score& score = scores.emplace_back(Score{is_lost ? NAN : sums.chi2, is_lost ? -HUGE_VAL : -sums.energy});
    for (Index p = SCORE_DOUBLES; p < width; ++p) score.gradient.push_back(is_lost ? NAN : -row[p]);
    for (Index i = 0; i < Index{args.with_images} * args.shape.images; ++i) {
      const ImageScore& image = delivery.images[n * args.shape.images + i];
      const bool has_none = image.status == IMAGE_LOST;
      score.images.push_back({has_none ? NAN : image.chi2,
                              has_none ? Offset{NAN, NAN} : Offset{image.dx, image.dy},
                              {image.source_dx, image.source_dy},
                              has_none,
                              image.shares_with,
                              image.status == IMAGE_FOUND});
    }
  }
  return scores;
}

FitWorkers::FitWorkers(Graph& graph, const FitTables& tables, Index tile)
    : graph_(graph), tile_(tile), tables_(graph.copy_of<char>(tables.bytes)) {
  AdvanceChains::Args typical = chain_args(tables, 64);
  typical.trajectories = 1;
  const Load load = load_of<AdvanceChains>(typical);
  // A rank uses its cores or its accelerators, whichever are faster. The two round differently, so with both, a chain
  // would depend on where each of its rounds happened to run.
  sites_ = graph.plan([&](const Machine& machine) {
    std::vector<Site> all;
    for (int r = 0; r < std::ssize(machine.ranks); ++r) {
      const Rank& rank = machine.ranks[r];
      std::array<std::vector<Site>, 2> kinds;
      std::array<double, 2> rates{};
      for (int g = 0; g < std::ssize(rank.groups); ++g) {
        if (!rank.takes(g, load)) continue;
        const double rate = rank.groups[g].count / std::max(machine.estimate(load, rank.groups[g]).kernel, 1e-12);
        kinds[g > 0 ? 1 : 0].push_back({r, g, rate});
        rates[g > 0 ? 1 : 0] += rate;
      }
      append(all, kinds[rates[1] > rates[0] ? 1 : 0]);
    }
    if (all.empty()) throw InputError("no worker can run a lens fit, which needs double precision");
    return all;
  });
}

void FitWorkers::follow(const std::function<void()>& lead) {
  const Ranks& ranks = graph_.ranks();
  std::exception_ptr failure;
  if (ranks.is_root()) {
    try {
      lead();
    } catch (const Error& error) {
      if (error.on_every_rank()) throw;
      failure = std::current_exception();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    static_cast<void>(ranks.from_root([] { return Order{}; }));
  } else {
    const auto next = [&] { return ranks.from_root([] { return Order{}; }); };
    for (Order order = next(); order.kind != Order::Kind::stop; order = next()) take_part(order);
  }
  ranks.together([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

Delivery FitWorkers::carry_out(const Order& order) {
  if (graph_.ranks().size() > 1) static_cast<void>(graph_.ranks().from_root([&] { return order; }));
  return take_part(order);
}

Delivery FitWorkers::take_part(const Order& order) {
  Delivery own;
  graph_.ranks().together([&] { graph_.run([&] { submit_own(order, own); }); });
  Delivery all;
  for (const Delivery& part : graph_.ranks().gather(own)) {
    append(all.rows, part.rows);
    append(all.curvatures, part.curvatures);
    append(all.images, part.images);
  }
  return all;
}

/// Calls `submit(placement, args, models, work)` for each task of this rank. `models` is a range of rows.
template <class C>
void FitWorkers::for_each_tile(const typename C::Args& all, const auto& submit) {
  const double total = std::transform_reduce(sites_.begin(), sites_.end(), 0.0, std::plus(), std::mem_fn(&Site::rate));
  std::vector<std::pair<int, Box>> runs;
  double rate_so_far = 0;
  Index first = 0;
  own_count_ = 0;
  for (const Site& site : sites_) {
    rate_so_far += site.rate;
    const Index end = &site == &sites_.back() ? all.models : std::llround(all.models * rate_so_far / total);
    if (site.rank == graph_.ranks().rank()) {
      runs.emplace_back(site.group, Box{0, first, 0, end - first});
      own_count_ += end - first;
      own_first_ = end - own_count_;
    }
    first = end;
  }
  const Rank& rank = graph_.own_rank();
  const Index doubles = work_doubles(all.shape);
  const Index room = std::min({Index{1} << 30, rank.memory_bytes / 2, startile::detail::least_device_bytes(rank) / 4});
  for (const auto& [group, run] : runs) {
    // Models take unequal times, so a core gets many small tasks. An accelerator needs all its models at once.
    const Index wanted = tile_ > 0   ? tile_
                         : group > 0 ? run.ny
                                     : std::min<Index>(run.ny / (Index{16} * rank.groups[0].count), 256);
    const Index size = std::max<Index>(1, std::min({wanted, run.ny, room / (doubles * Index{sizeof(double)})}));
    const Tile<double> work = graph_.device_scratch<double>({group > 0 ? doubles : 0, size});
    for (Index done = 0; done < run.ny; done += size) {
      typename C::Args args = all;
      args.models = narrow(std::min(size, run.ny - done));
      submit(Placement{group}, args, Box{0, run.y + done, 0, args.models}, work);
    }
  }
}

/// Returns a tile for some models' results, within this rank's.
template <class T>
Tile<T> FitWorkers::rows_for(std::vector<T>& own, Index width, const Box& models) {
  own.resize(own_count_ * width);
  return graph_.overwrite(View<T>{own.data() + (models.y - own_first_) * width, {width, models.ny}});
}

void FitWorkers::submit_own(const Order& order, Delivery& own) {
  if (order.kind == Order::Kind::scores) {
    for_each_tile<ScoreModels>(order.scores, [&](Placement at, const auto& a, const Box& models, const auto& work) {
      const Index width = SCORE_DOUBLES + (a.method.slopes == SLOPES_NONE ? 0 : a.shape.parameters);
      graph_.submit<ScoreModels>(at, a, tables_, input_rows(graph_, order.rows, order.scores.models, models), work,
                                 rows_for(own.rows, width, models),
                                 rows_for(own.images, a.with_images * a.shape.images, models));
    });
  } else if (order.kind == Order::Kind::peaks) {
    for_each_tile<FindPeaks>(order.peaks, [&](Placement at, const auto& a, const Box& models, const auto& work) {
      graph_.submit<FindPeaks>(
          at, a, tables_, input_rows(graph_, order.rows, order.peaks.models, models), work,
          rows_for(own.rows, record_doubles(&a.shape), models),
          rows_for(own.curvatures, a.with_curvatures * a.shape.parameters * a.shape.parameters, models));
    });
  } else {
    const Tile<double> metric = graph_.copy_of<double>(order.metric);
    for_each_tile<AdvanceChains>(order.chains, [&](Placement at, const auto& a, const Box& models, const auto& work) {
      graph_.submit<AdvanceChains>(at, a, tables_, metric, input_rows(graph_, order.rows, order.chains.models, models),
                                   input_rows(graph_, order.chances, order.chains.models, models), work,
                                   rows_for(own.rows, a.trajectories * record_doubles(&a.shape), models));
    });
  }
}

}  // namespace startile::lens::detail

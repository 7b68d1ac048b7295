#include <startile/codelets/radio/maths.hpp>
#include <startile/tasks/radio/detail/job.hpp>
#include <startile/tasks/radio/detail/stacker.hpp>

namespace startile::radio::detail {

void Tally::add(const Tally& other) {
  samples += other.samples;
  dropped += other.dropped;
  weight += other.weight;
  w_least = std::min(w_least, other.w_least);
  w_most = std::max(w_most, other.w_most);
  longest = std::max(longest, other.longest);
}

template <class V>
Tally scan_rows(In<double> uvw, In<V> weights, Index channels, double lowest, double highest) {
  Tally tally;
  for (Index row = 0; row < uvw.shape.ny; ++row) {
    const double* own = uvw.row(row);
    if (!Maths<double>::is_finite(own[0], own[1], own[2])) continue;
    Index count = weights.data == nullptr ? channels : 0;
    auto sum = static_cast<double>(count);
    for (Index channel = 0; channel < weights.shape.nx; ++channel) {
      count += weights(channel, row) != 0 ? 1 : 0;
      sum += weights(channel, row);
    }
    tally.add_row(own, count, sum, lowest, highest);
  }
  return tally;
}

template Tally scan_rows(In<double>, In<float>, Index, double, double);
template Tally scan_rows(In<double>, In<double>, Index, double, double);

namespace {

/// T is the precision of the grid.
template <class T, class V>
class Job {
  using Complex = std::complex<T>;

 public:
  Job(Graph& graph, const Plan& plan, const Survey& survey, Feed<V>& feed)
      : graph_(graph),
        plan_(plan),
        own_(plan.ranks[graph.ranks().rank()]),
        direction_(survey.direction),
        feed_(feed),
        reserved_(graph.reserve(own_.reserved_bytes)),
        shapes_(feed.cut(own_.chunk_samples)) {
    for (const Site& site : plan.sites) {
      if (site.rank == graph.ranks().rank()) groups_.push_back(site.group);
    }
    double bytes = 0;
    for (Index chunk = 0; chunk < std::ssize(shapes_); ++chunk) {
      const double more = static_cast<double>(shapes_[chunk].size()) * plan.sample_bytes;
      if (chunk > 0 && bytes + more > static_cast<double>(own_.pass_bytes)) pass_starts_.push_back(chunk), bytes = 0;
      bytes += more;
    }
    const std::vector<std::size_t> passes = graph.ranks().all_gather(pass_starts_.size());
    pass_starts_.resize(*std::max_element(passes.begin(), passes.end()) + 1, std::ssize(shapes_));

    graph.expect({direction_ == Direction::image ? "image" : "predict", plan.loads, own_.tasks_in_flight,
                  1.0 / graph.ranks().size()});
    graph.limit(own_.tasks_in_flight, 0);
    feed.begin(pass_starts_.size() == 2);
  }

  Outcome image(const std::vector<Product<V>>& products, bool divides_by_weight) {
    std::vector<Canvas> canvases(products.size(), Canvas(graph_, plan_));
    for (std::size_t pass = 0; pass + 1 < pass_starts_.size(); ++pass) {
      Pass sorted = sort(pass);
      // The first image's values are made while the sweep is planned.
      std::vector<Tile<Complex>> values = values_of(sorted, products[0].is_psf);
      const Directory directory = directory_of(sorted);
      const std::vector<Round> rounds = plan_sweep(plan_, direction_, directory.buckets());
      Stacker<T> stacker(graph_, plan_, directory, sorted.chunks);
      for (std::size_t p = 0; p < products.size(); ++p) {
        if (p > 0) values = values_of(sorted, products[p].is_psf);
        stacker.image(rounds, std::exchange(values, {}), canvases[p]);
      }
    }
    const Outcome result = outcome();
    const double weight = result.summary.weight_sum;
    for (std::size_t p = 0; p < products.size(); ++p) {
      canvases[p].finish(divides_by_weight && weight != 0 ? 1 / weight : 1, products[p].sink);
    }
    return result;
  }

  Outcome predict(const PixelSource<V>& model) {
    Canvas canvas(graph_, plan_);
    for (std::size_t pass = 0; pass + 1 < pass_starts_.size(); ++pass) {
      canvas.load(0, model);  // Nearly always needed, and it need not wait for the sort.
      Pass sorted = sort(pass);
      const Directory directory = directory_of(sorted);
      std::vector<Tile<Complex>> values = Stacker<T>(graph_, plan_, directory, sorted.chunks)
                                              .predict(plan_sweep(plan_, direction_, directory.buckets()), canvas,
                                                       [&](int site) { canvas.load(site, model); });
      sorted.chunks.positions.clear();
      for (std::size_t c = 0; c < values.size(); ++c) {
        const Chunk<V> chunk = std::move(sorted.inputs[c]);
        feed_.fill(pass_starts_[pass] + static_cast<Index>(c), [&](const Tile<std::complex<V>>& result) {
          graph_.submit<FromBuckets<T, V>>(Placement{sorted.chunks.groups[c]}, args_of(chunk), chunk.uvw,
                                           chunk.per_metre, chunk.weights, sorted.places[c],
                                           std::exchange(values[c], {}), result);
        });
      }
    }
    return outcome();
  }

 private:
  struct Pass {
    std::vector<Chunk<V>> inputs;
    std::vector<Tile<int>> places;
    SortedChunks<T> chunks;
    std::shared_ptr<std::vector<std::vector<Slice>>> buckets;
    Tile<char> listed;
  };

  [[nodiscard]] ChunkArgs args_of(const Chunk<V>& chunk) const {
    return {plan_.geometry, chunk.shape.ny, chunk.shape.nx};
  }

  /// Each chunk is sorted as soon as its range of w is known, while later ones are read.
  Pass sort(std::size_t index) {
    const Index first = pass_starts_[index];
    const Index count = pass_starts_[index + 1] - first;
    Pass pass{{}, {}, {}, std::make_shared<std::vector<std::vector<Slice>>>(count), graph_.latch()};
    for (Index c = 0; c < count; ++c) {
      for (Index next = std::ssize(pass.inputs); next < std::min(count, c + own_.chunks_ahead); ++next) {
        pass.chunks.groups.push_back(groups_[(first + next) % groups_.size()]);
        pass.inputs.push_back(feed_.open(first + next, pass.chunks.groups.back()));
      }
      graph_.wait_for(pass.inputs[c].done);
      sort_chunk(pass, c);
    }
    feed_.weigh(first, pass.inputs);
    for (const Chunk<V>& chunk : pass.inputs) tally_.add(chunk.scan->tally);
    return pass;
  }

  void sort_chunk(Pass& pass, Index c) {
    const Chunk<V>& chunk = pass.inputs[c];
    const Tally& scan = chunk.scan->tally;
    const int group = pass.chunks.groups[c];
    ChunkArgs args = args_of(chunk);
    const int end = first_planes(args.geometry, scan.w_most);
    args.first_plane = std::max(0, first_planes(args.geometry, std::min(scan.w_least, scan.w_most)) - 3);
    args.planes = end - args.first_plane;
    pass.places.push_back(graph_.tile_on<int>(group, {args.samples()}));
    pass.chunks.positions.push_back(graph_.tile_on<Located<T>>(group, {scan.samples}));
    const Tile<int> starts = graph_.tile_on<int>(group, {counters_with_sums(args.buckets())});
    graph_.submit<Sort<T, V>>(Placement{group}, args, chunk.uvw, chunk.per_metre, chunk.weights, pass.places.back(),
                              pass.chunks.positions.back(), starts);
    const auto list = [args, c, buckets = pass.buckets](In<int> start, In<char>) {
      const int tiles = args.geometry.tiles;
      for (int b = 0; b < args.buckets(); ++b) {
        if (start(b + 1) > start(b))
          (*buckets)[c].push_back({b % tiles, args.first_plane + b / tiles, start(b), start(b + 1) - start(b)});
      }
    };
    graph_.io<In<int>, In<char>>("radio_list", {1}, list, starts, pass.listed);
  }

  std::vector<Tile<Complex>> values_of(const Pass& pass, bool is_psf) {
    const Tile<const std::complex<V>> ones = graph_.tile<std::complex<V>>({0});
    std::vector<Tile<Complex>> values;
    for (std::size_t c = 0; c < pass.inputs.size(); ++c) {
      const Chunk<V>& chunk = pass.inputs[c];
      values.push_back(graph_.tile_on<Complex>(pass.chunks.groups[c], pass.chunks.positions[c].shape()));
      graph_.submit<ToBuckets<T, V>>(Placement{pass.chunks.groups[c]}, args_of(chunk), chunk.uvw, chunk.per_metre,
                                     chunk.weights, pass.places[c], is_psf ? ones : chunk.visibilities, values.back());
    }
    return values;
  }

  Directory directory_of(const Pass& pass) {
    graph_.wait_for(pass.listed);
    Directory directory(graph_.ranks(), *pass.buckets);
    for (const Slice& bucket : directory.buckets()) {
      lowest_plane_ = std::min(lowest_plane_, bucket.plane);
      planes_end_ = std::max(planes_end_, bucket.plane + plan_.geometry.support);
    }
    return directory;
  }

  [[nodiscard]] Outcome outcome() const {
    Tally all;
    for (const Tally& each : graph_.ranks().all_gather(tally_)) all.add(each);
    return {{.support = plan_.geometry.support,
             .oversampling = plan_.oversampling,
             .grid_nx = plan_.geometry.rows,
             .grid_ny = plan_.geometry.columns,
             .planes = std::max(0, planes_end_ - lowest_plane_),
             .is_double = plan_.is_double,
             .split = plan_.split,
             .passes = std::ssize(pass_starts_) - 1,
             .samples = all.samples,
             .dropped_samples = all.dropped,
             .weight_sum = all.weight},
            std::sqrt(all.longest)};
  }

  Graph& graph_;
  const Plan& plan_;
  const RankPlan& own_;
  Direction direction_;
  Feed<V>& feed_;
  std::shared_ptr<void> reserved_;
  std::vector<Shape> shapes_;
  std::vector<int> groups_;  // Of this rank's sites.
  std::vector<Index> pass_starts_{0};
  Tally tally_;
  int lowest_plane_ = std::numeric_limits<int>::max();
  int planes_end_ = 0;
};

template <class V, class Body>
Outcome with_job(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed, Body body) {
  const Plan plan = graph.plan([&](const Machine& machine) { return plan_job(machine, request, survey); });
  if constexpr (sizeof(V) == 4) {
    if (!plan.is_double) return body(Job<float, V>(graph, plan, survey, feed));
  }
  return body(Job<double, V>(graph, plan, survey, feed));
}

}  // namespace

template <class V>
Outcome make_images(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                    const std::vector<Product<V>>& products, bool divides_by_weight) {
  return with_job(graph, request, survey, feed, [&](auto&& job) { return job.image(products, divides_by_weight); });
}

template <class V>
Outcome make_visibilities(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                          const PixelSource<V>& model) {
  return with_job(graph, request, survey, feed, [&](auto&& job) { return job.predict(model); });
}

template Outcome make_images(Graph&, const Request&, const Survey&, Feed<float>&, const std::vector<Product<float>>&,
                             bool);
template Outcome make_images(Graph&, const Request&, const Survey&, Feed<double>&, const std::vector<Product<double>>&,
                             bool);
template Outcome make_visibilities(Graph&, const Request&, const Survey&, Feed<float>&, const PixelSource<float>&);
template Outcome make_visibilities(Graph&, const Request&, const Survey&, Feed<double>&, const PixelSource<double>&);

}  // namespace startile::radio::detail

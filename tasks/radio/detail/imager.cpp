#include <startile/tasks/radio/detail/imager.hpp>
#include <startile/tasks/radio/detail/sorter.hpp>

namespace startile::radio::detail {

namespace {

/// Ranks that image their own rows know only their own sites.
Plan as_followed(Plan plan, const Graph& graph) {
  const int rank = plan.own_rank(graph);
  if (plan.split == Split::rows) std::erase_if(plan.sites, [&](const Site& site) { return site.rank != rank; });
  return plan;
}

/// T is the precision of the grid.
template <class T, class V>
class Imager final : public ChannelImager<V> {
  using Complex = std::complex<T>;
  using Pass = typename Sorter<T, V>::Pass;
  using Values = typename Sorter<T, V>::Values;
  using Chunks = std::vector<Tile<Complex>>;

 public:
  Imager(Graph& graph, const Request& request, const Survey& survey, const Plan& plan, Feed<V>& feed,
         std::vector<ModelLoader> earlier)
      : graph_(graph),
        field_(request.field),
        polarisations_(survey.polarisations),
        plan_(as_followed(plan, graph)),
        feed_(feed),
        earlier_(std::move(earlier)),
        sorter_(graph, request, survey, plan_, feed) {}

  void keep_samples() override {
    if (sorter_.passes() > 1) return;
    kept_ = sorted(0, {true, std::vector<bool>(polarisations_, true), true});
    feed_.close();
  }

  const std::vector<Outcome>& outcomes() override {
    for (std::size_t index = 0; index < sorter_.passes() && outcomes_.empty(); ++index) {
      const std::shared_ptr<Sorted> own = kept_ ? kept_ : std::make_shared<Sorted>(Sorted{sorter_.sort(index)});
      list(*own, index);
    }
    return outcomes_;
  }

  void image(const std::vector<Product<V>>& products, bool divides_by_weight) override {
    Wanted wanted{false, std::vector<bool>(polarisations_), !earlier_.empty()};
    for (const Product<V>& product : products) {
      wanted.psf = wanted.psf || product.is_psf;
      if (!product.is_psf) wanted.polarisations[product.polarisation] = true;
      wanted.weights = wanted.weights || product.model;
    }
    std::vector<Canvas> canvases(products.size(), Canvas(graph_, plan_));
    for (std::size_t index = 0; index < sorter_.passes(); ++index) {
      const std::shared_ptr<Sorted> own = kept_ ? kept_ : sorted(index, wanted);
      Stacker<T> stacker = stacker_for(*own, index);
      for (std::size_t n = 0; n < products.size(); ++n) {
        const Product<V>& product = products[n];
        const std::vector<Round>& rounds = rounds_of(*own, Direction::image);
        stacker.image(rounds, values_for(product, *own, stacker), canvases[n]);
        if (index + 1 < sorter_.passes()) continue;
        const double weight = outcomes_[product.polarisation].summary.weight_sum;
        canvases[n].finish(divides_by_weight && weight != 0 ? 1 / weight : 1, product.sink);
      }
    }
  }

  void predict(const std::vector<ModelLoader>& models) override {
    std::optional<Canvas> canvas(std::in_place, graph_, plan_);
    for (std::size_t index = 0; index < sorter_.passes(); ++index) {
      if (!kept_) models[0](*canvas, 0);  // Nearly always needed, and it need not wait for the sort.
      const std::shared_ptr<Sorted> own = kept_ ? kept_ : std::make_shared<Sorted>(Sorted{sorter_.sort(index)});
      for (const ModelLoader& model : models) {
        Chunks values = predicted(*own, stacker_for(*own, index), *canvas, model);
        if (models.size() > 1) canvas.emplace(graph_, plan_);
        const bool is_last = !kept_ && &model == &models.back();
        fill_feed(is_last ? std::move(own->pass) : own->pass, std::move(values));
      }
    }
  }

  /// Like `keep_samples`, but keeps the samples' places in the sort rather than their values, for `image_given`.
  void keep_order() {
    if (sorter_.passes() > 1) return;
    kept_ = std::make_shared<Sorted>(Sorted{sorter_.sort(0)});
    list(*kept_, 0);
    for (const Direction direction : {Direction::predict, Direction::image}) rounds_of(*kept_, direction);
  }

  void image_given(const typename SortedSamples<V>::VisibilitySource& visibilities, const PixelSink<V>& sink) {
    Canvas canvas(graph_, plan_);
    for (std::size_t index = 0; index < sorter_.passes(); ++index) {
      const std::shared_ptr<Sorted> own = kept_ ? kept_ : std::make_shared<Sorted>(Sorted{sorter_.sort(index)});
      Pass pass = own->pass;
      for (Index chunk = pass.first_chunk; Chunk<V> & input : pass.inputs)
        input.polarisations[0].visibilities = visibilities(chunk++);
      Stacker<T> stacker = stacker_for(*own, index);
      stacker.image(rounds_of(*own, Direction::image), sorter_.values_of(pass, Values::visibilities), canvas);
    }
    canvas.finish(1, sink);
  }

 private:
  /// The values that some images need.
  struct Wanted {
    bool psf;
    std::vector<bool> polarisations;
    bool weights;
  };

  /// A pass, with its values in sorted order. What is optional is made when it is first needed.
  struct Sorted {
    Pass pass;
    Chunks psf = {};
    std::vector<Chunks> values = {};  ///< For each polarisation, as are the next two.
    std::vector<Chunks> weights = {};
    std::vector<ModelLoader> to_subtract = {};
    std::optional<Directory> directory = {};
    std::array<std::optional<std::vector<Round>>, 2> rounds = {};  ///< For each direction.
  };

  /// Lets go of the unsorted samples. The values are made while the rounds are planned.
  std::shared_ptr<Sorted> sorted(std::size_t index, const Wanted& wanted) {
    auto own = std::make_shared<Sorted>(Sorted{sorter_.sort(index)});
    own->values.resize(polarisations_);
    own->weights.resize(polarisations_);
    own->to_subtract = earlier_;
    for (std::size_t p = 0; p < polarisations_; ++p) {
      if (!wanted.polarisations[p]) continue;
      own->values[p] = sorter_.values_of(own->pass, Values::visibilities, p);
      if (wanted.weights) own->weights[p] = sorter_.values_of(own->pass, Values::weights, p);
    }
    if (wanted.psf) own->psf = sorter_.values_of(own->pass, Values::ones);
    own->pass.inputs.clear();
    own->pass.places.clear();
    return own;
  }

  /// Returns where the pass's buckets lie. The outcomes are known once the last pass has been listed.
  const Directory& list(Sorted& own, std::size_t index) {
    if (!own.directory) own.directory = sorter_.directory_of(own.pass);
    if (index + 1 == sorter_.passes() && outcomes_.empty()) tally_outcomes();
    return *own.directory;
  }

  Stacker<T> stacker_for(Sorted& own, std::size_t index) {
    return {graph_, plan_, sorter_.table(), list(own, index), own.pass.chunks};
  }

  const std::vector<Round>& rounds_of(Sorted& own, Direction direction) const {
    std::optional<std::vector<Round>>& rounds = own.rounds[direction == Direction::image ? 0 : 1];
    if (!rounds) rounds = plan_rounds(plan_, direction, own.directory.value().buckets());
    return *rounds;
  }

  template <class AnyStacker>
  Chunks predicted(Sorted& own, AnyStacker&& stacker, Canvas& canvas, const ModelLoader& model) const {
    return stacker.predict(rounds_of(own, Direction::predict), canvas, [&](int site) { model(canvas, site); });
  }

  /// Returns what a polarisation's values leave over a model.
  Chunks less_model(Sorted& own, Stacker<T>& stacker, std::size_t p, const ModelLoader& model) {
    Canvas sky(graph_, plan_);
    Chunks left = predicted(own, stacker, sky, model);
    for (std::size_t c = 0; c < left.size(); ++c) {
      graph_.submit<SubtractModel<T>>(Placement{own.pass.chunks.groups[c]}, left[c].size(), own.values[p][c],
                                      own.weights[p][c], left[c]);
    }
    return left;
  }

  /// Values that no later image needs are handed over, so that they go as soon as they are gridded.
  Chunks values_for(const Product<V>& product, Sorted& own, Stacker<T>& stacker) {
    if (product.is_psf) return kept_ && polarisations_ > 1 ? own.psf : std::exchange(own.psf, {});
    const std::size_t p = product.polarisation;
    if (!own.to_subtract.empty() && own.to_subtract[p])
      own.values[p] = less_model(own, stacker, p, std::exchange(own.to_subtract[p], {}));
    Chunks values = product.model ? less_model(own, stacker, p, product.model) : own.values[p];
    if (!kept_) own.values[p].clear();
    return values;
  }

  /// Lets go of each part of the pass as soon as it can.
  void fill_feed(Pass pass, Chunks values) {
    pass.chunks.positions.clear();
    for (std::size_t c = 0; c < values.size(); ++c) {
      const Chunk<V> chunk = std::move(pass.inputs[c]);
      feed_.fill(pass.first_chunk + static_cast<Index>(c), [&](const Tile<std::complex<V>>& result) {
        graph_.submit<FromBuckets<T, V>>(Placement{pass.chunks.groups[c]}, sorter_.args_of(chunk), chunk.uvw,
                                         chunk.per_metre, chunk.weights, pass.places[c], std::exchange(values[c], {}),
                                         result);
      });
    }
  }

  void tally_outcomes() {
    const Geometry& g = plan_.geometry;
    const int planes = is_projected(g) ? g.kernels : sorter_.planes();
    double fringe = 0;
    for (std::size_t p = 0; p < polarisations_; ++p) {
      const Tally all = sorter_.tally(p);
      if (p == 0 && all.longest > 0)
        fringe = 1 / (std::sqrt(all.longest) * std::min(std::abs(field_.dl), std::abs(field_.dm)));
      outcomes_.push_back({{.support = is_projected(g) ? 2 * g.reach + 1 : g.support,
                            .oversampling = plan_.oversampling,
                            .grid_nx = g.rows,
                            .grid_ny = g.columns,
                            .planes = planes,
                            .is_double = plan_.is_double,
                            .split = plan_.split,
                            .passes = static_cast<Index>(sorter_.passes()),
                            .samples = all.samples,
                            .dropped_samples = all.dropped,
                            .weight_sum = all.weight},
                           fringe});
    }
  }

  Graph& graph_;
  Field field_;
  std::size_t polarisations_;
  Plan plan_;
  Feed<V>& feed_;
  std::vector<ModelLoader> earlier_;
  Sorter<T, V> sorter_;
  std::shared_ptr<Sorted> kept_;
  std::vector<Outcome> outcomes_;
};

template <class T, class V>
class RepeatingImager final : public SortedSamples<V> {
 public:
  RepeatingImager(Graph& graph, const Request& request, const Plan& plan, const Survey& survey, Feed<V>& feed)
      : graph_(graph),
        request_(request),
        survey_(survey),
        steps_(forecast_of_steps(plan, request, survey)),
        reserved_(begin_job(graph, steps_.sorting, plan.ranks[graph.ranks().rank()])),
        imager_(graph, request_, survey_, plan, feed, {}) {
    imager_.keep_order();
  }

  Summary image(const typename SortedSamples<V>::VisibilitySource& visibilities, const PixelSink<V>& sink) override {
    graph_.expect(steps_.image);
    imager_.image_given(visibilities, sink);
    return imager_.outcomes()[0].summary;
  }
  Summary predict(const ModelLoader& model) override {
    graph_.expect(steps_.predict);
    imager_.predict({model});
    return imager_.outcomes()[0].summary;
  }

 private:
  Graph& graph_;
  Request request_;
  Survey survey_;
  StepForecasts steps_;
  std::shared_ptr<void> reserved_;
  Imager<T, V> imager_;
};

}  // namespace

std::shared_ptr<void> begin_job(Graph& graph, const Forecast& forecast, const RankPlan& own) {
  graph.expect(forecast);
  graph.limit(own.tasks_in_flight, 0);
  return graph.reserve(own.reserved_bytes);
}

template <class V>
std::unique_ptr<ChannelImager<V>> channel_imager(Graph& graph, const Request& request, const Survey& survey,
                                                 const Plan& plan, Feed<V>& feed, std::vector<ModelLoader> earlier) {
  if constexpr (sizeof(V) == 4) {
    if (!plan.is_double) return std::make_unique<Imager<float, V>>(graph, request, survey, plan, feed, earlier);
  }
  return std::make_unique<Imager<double, V>>(graph, request, survey, plan, feed, std::move(earlier));
}

template <class V>
std::unique_ptr<SortedSamples<V>> sort_samples(Graph& graph, const Request& request, const Survey& survey,
                                               Feed<V>& feed) {
  // A major cycle needs the same memory, and goes both ways too.
  Survey both_ways = survey;
  both_ways.major_cycles = 4;
  const Plan plan = graph.plan([&](const Machine& machine) { return plan_job(machine, request, both_ways); });
  if constexpr (sizeof(V) == 4) {
    if (!plan.is_double) return std::make_unique<RepeatingImager<float, V>>(graph, request, plan, survey, feed);
  }
  return std::make_unique<RepeatingImager<double, V>>(graph, request, plan, survey, feed);
}

template std::unique_ptr<SortedSamples<float>> sort_samples(Graph&, const Request&, const Survey&, Feed<float>&);
template std::unique_ptr<SortedSamples<double>> sort_samples(Graph&, const Request&, const Survey&, Feed<double>&);
template std::unique_ptr<ChannelImager<float>> channel_imager(Graph&, const Request&, const Survey&, const Plan&,
                                                              Feed<float>&, std::vector<ModelLoader>);
template std::unique_ptr<ChannelImager<double>> channel_imager(Graph&, const Request&, const Survey&, const Plan&,
                                                               Feed<double>&, std::vector<ModelLoader>);

}  // namespace startile::radio::detail

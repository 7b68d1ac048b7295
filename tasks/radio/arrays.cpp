// The jobs on the caller's arrays.
#include <startile/codelets/radio/maths.hpp>
#include <startile/tasks/radio/detail/imager.hpp>
#include <startile/tasks/radio/detail/wide/major_cycles.hpp>

namespace startile::radio {

using namespace detail;

namespace {

constexpr Index surveyed_rows = 4099;

template <class V>
void check_on_host(const Graph& graph, const Baselines<V>& baselines) {
  if (graph.is_on_gpu(baselines.uvw_metres.data) || graph.is_on_gpu(baselines.frequencies_hz.data))
    throw InputError("uvw and the frequencies must be in the host's memory, where the plan is made");
}

/// Surveys every `step`th row. Unless `weights` is empty, it has an entry for each of those, and 0 leaves the row out.
template <class V>
Survey survey_rows(const Baselines<V>& baselines, Index step, const std::vector<V>& weights) {
  const Shape shape = shape_of(baselines);
  Survey own{.is_double = sizeof(V) == 8, .samples = shape.size(), .longest_row = shape.nx};
  if (shape.nx == 0) return own;
  const double* hz = baselines.frequencies_hz.data;
  const double highest = *std::max_element(hz, hz + shape.nx) / speed_of_light;
  for (Index row = 0; row < shape.ny; row += step) {
    const double* uvw = baselines.uvw_metres.row(row);
    if (!Maths<double>::is_finite(uvw[0], uvw[1], uvw[2])) continue;
    if (weights.empty() || weights[row / step] != 0) own.include(uvw, highest);
  }
  return own;
}

template <class V>
class ArrayFeed final : public Feed<V> {
  using Complex = std::complex<V>;

 public:
  /// `is_constant`: the baselines will not change between the graph's waits.
  ArrayFeed(Graph& graph, const Baselines<V>& baselines, In<Complex> given, bool is_constant = false)
      : graph_(graph), baselines_(baselines), given_(given), is_constant_(is_constant), shape_(shape_of(baselines)) {
    for (Index channel = 0; channel < shape_.nx; ++channel) {
      per_metre_.push_back(baselines.frequencies_hz(channel) / speed_of_light);
      lowest_ = std::min(lowest_, per_metre_.back());
      highest_ = std::max(highest_, per_metre_.back());
    }
  }

  [[nodiscard]] const Shape& shape() const { return shape_; }

  void set_result(View<Complex> result) {
    check_shape("the array of visibilities", result, shape_, false);
    result_ = result;
  }
  [[nodiscard]] Tile<const Complex> part_of(In<Complex> visibilities, Index chunk) const {
    return borrow(visibilities, rows_of(chunk));
  }

  /// Collective.
  [[nodiscard]] Survey survey(Direction direction) const {
    const Index step = 1 + shape_.ny / surveyed_rows;
    const Survey own = survey_rows(baselines_, step, middle_weights(step));
    Survey all = own;
    all.direction = direction;
    all.samples = 0;
    for (const Survey& each : graph_.ranks().all_gather(own)) {
      all.samples += each.samples;
      all.longest_row = std::max(all.longest_row, each.longest_row);
      all.u_most = std::max(all.u_most, each.u_most);
      all.v_most = std::max(all.v_most, each.v_most);
      all.w_most = std::max(all.w_most, each.w_most);
    }
    return all;
  }

  std::vector<Shape> cut(Index samples, std::array<double, 2>) override {
    if (shape_.size() == 0) return {};
    const Index most_rows = std::clamp<Index>(samples / shape_.nx, 1, most_tile_bytes / 24);
    chunk_rows_ = ceil_div(shape_.ny, ceil_div(shape_.ny, most_rows));
    std::vector<Shape> shapes;
    for (Index chunk = 0; chunk * chunk_rows_ < shape_.ny; ++chunk) shapes.push_back({shape_.nx, rows_of(chunk).ny});
    return shapes;
  }

  Chunk<V> open(Index index, int group) override {
    const Box rows = rows_of(index);
    const Tile<const V> own_weights = baseline_rows(baselines_.weights, rows);
    Chunk<V> chunk{{shape_.nx, rows.ny}, baseline_rows(baselines_.uvw_metres, rows), graph_.copy_of<double>(per_metre_),
                   own_weights,          {{own_weights, borrow(given_, rows), {}}},  graph_.latch()};
    graph_.prefetch(chunk.per_metre, group);
    graph_.prefetch(chunk.uvw, group);
    graph_.prefetch(chunk.weights, group);
    graph_.prefetch(chunk.polarisations[0].visibilities, group);
    // A device's chunk is too large for one core to scan.
    const Index step = std::max<Index>(1, (Index{1} << 18) / (baselines_.weights.size() > 0 ? shape_.nx / 8 + 3 : 3));
    for (Index done = 0; done < rows.ny; done += step) {
      const Box part{0, rows.y + done, 0, std::min(step, rows.ny - done)};
      const auto body = [tally = chunk.scan, channels = shape_.nx, lowest = lowest_, highest = highest_](
                            In<double> uvw, In<V> weights, In<char>) {
        tally->add(scan_rows(uvw, weights, channels, lowest, highest));
      };
      graph_.io<In<double>, In<V>, In<char>>("radio_scan", {}, body, borrow(baselines_.uvw_metres, part),
                                             borrow(baselines_.weights, part), chunk.done);
    }
    return chunk;
  }

  void fill(Index chunk, const std::function<void(const Tile<Complex>&)>& make) override {
    const Tile<Complex> tile = borrow(result_, rows_of(chunk));
    make(tile);
    graph_.done_with(tile);
  }

 private:
  /// Returns the weights of the middle channel, in every `step`th row.
  [[nodiscard]] std::vector<V> middle_weights(Index step) const {
    const In<V>& all = baselines_.weights;
    if (all.size() == 0) return {};
    const In<V> column{all.data + shape_.nx / 2, {1, ceil_div(shape_.ny, step)}, step * all.row_stride};
    if (graph_.is_on_gpu(all.data)) return graph_.fetch(graph_.borrow(column));
    std::vector<V> values(column.size());
    for (Index row = 0; row < column.size(); ++row) values[row] = column(0, row);
    return values;
  }
  [[nodiscard]] Box rows_of(Index chunk) const {
    return {0, chunk * chunk_rows_, 0, std::min(chunk_rows_, shape_.ny - chunk * chunk_rows_)};
  }
  template <class T>
  static View<T> in_rows(const View<T>& view, const Box& rows) {
    return view.size() == 0 ? View<T>() : view.part({0, rows.y, view.shape.nx, rows.ny});
  }
  template <class T>
  Tile<T> borrow(const View<T>& view, const Box& rows) const {
    return graph_.borrow(in_rows(view, rows));
  }
  template <class T>
  Tile<const T> baseline_rows(const In<T>& view, const Box& rows) const {
    return is_constant_ ? graph_.constant<T>(in_rows(view, rows)) : borrow(view, rows);
  }

  Graph& graph_;
  Baselines<V> baselines_;
  In<Complex> given_;
  bool is_constant_;
  View<Complex> result_;
  Shape shape_;
  std::vector<double> per_metre_;
  double lowest_ = HUGE_VAL;
  double highest_ = 0;
  Index chunk_rows_ = 1;
};

template <class V>
PixelSink<V> sink_for(Graph& graph, const Field& field, View<V> dirty) {
  if (graph.ranks().is_root()) check_shape("the image", dirty, {field.nx, field.ny}, false);
  const auto fill = [&graph, dirty](const Box& box, const std::function<void(const Tile<V>&)>& make) {
    const Tile<V> band = graph.borrow(dirty.part(box));
    make(band);
    graph.done_with(band);
  };
  return {fill, true};
}

template <class V>
ModelLoader source_for(Graph& graph, const Field& field, In<V> model) {
  check_shape("the model", model, {field.nx, field.ny}, false);
  return loader_of<V>([&graph, model](const Box& box, int) { return graph.borrow(model.part(box)); });
}

/// Plans a job, calls `work` with its imager, and returns how it is done. Collective.
template <class V, class Work>
Summary with_imager(Graph& graph, const Request& request, Direction direction, ArrayFeed<V>& feed, Work work) {
  const Survey survey = feed.survey(direction);
  const Plan plan = graph.plan([&](const Machine& machine) { return plan_job(machine, request, survey); });
  const std::shared_ptr<void> reserved =
      begin_job(graph, forecast_of(plan, request, survey), plan.ranks[graph.ranks().rank()]);
  const std::unique_ptr<ChannelImager<V>> imager = channel_imager<V>(graph, request, survey, plan, feed);
  work(*imager);
  return imager->outcomes()[0].summary;
}

/// Makes a job on every rank, and runs it.
template <class ArrayJobType, class V, class... Rest>
auto run_together(Graph& graph, const Request& request, const Baselines<V>& baselines, const Rest&... rest) {
  std::optional<ArrayJobType> job;
  graph.ranks().together([&] {
    check_on_host(graph, baselines);
    job.emplace(request, baselines, rest...);
  });
  return job->run(graph);
}

}  // namespace

template <class V>
ArrayJob<V>::ArrayJob(const Request& request, const Baselines<V>& baselines)
    : request_(request), baselines_(baselines) {
  check(request);
  check_baselines(baselines);
}

template <class V>
WideSurvey ArrayJob<V>::survey_for(Index all_rows) const {
  const Shape shape = shape_of(baselines_);
  WideSurvey survey{request_, {survey_rows<V>(baselines_, 1 + shape.ny / surveyed_rows, {})}};
  survey.channels[0].samples = all_rows * shape.nx;
  describe(survey);
  return survey;
}

template <class V>
std::vector<Load> ArrayJob<V>::loads() const {
  return expected_loads(survey_for(shape_of(baselines_).ny));
}

template <class V>
Forecast ArrayJob<V>::forecast(const Machine& machine, Index all_rows) const {
  const WideSurvey survey = survey_for(all_rows > 0 ? all_rows : shape_of(baselines_).ny * std::ssize(machine.ranks));
  return forecast_of(plan_wide(machine, survey), survey);
}

template <class V>
ImageJob<V>::ImageJob(const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities,
                      View<V> dirty)
    : ArrayJob<V>(request, baselines), visibilities_(visibilities), dirty_(dirty) {
  check_shape("the array of visibilities", visibilities, shape_of(baselines), true);
}

template <class V>
Summary ImageJob<V>::run(Graph& graph) const {
  PixelSink<V> sink;
  graph.ranks().together([&] { sink = sink_for(graph, this->request().field, dirty_); });
  ArrayFeed<V> feed(graph, this->baselines(), visibilities_);
  return with_imager(graph, this->request(), Direction::image, feed, [&](ChannelImager<V>& imager) {
    imager.image({Product<V>{sink, false, 0, nullptr}}, false);
  });
}

template <class V>
PredictJob<V>::PredictJob(const Request& request, const Baselines<V>& baselines, In<V> model,
                          View<std::complex<V>> visibilities)
    : ArrayJob<V>(request, baselines), model_(model), visibilities_(visibilities) {
  check_shape("the model", model, {request.field.nx, request.field.ny}, false);
  check_shape("the array of visibilities", visibilities, shape_of(baselines), false);
}

template <class V>
void PredictJob<V>::describe(WideSurvey& survey) const {
  survey.channels[0].direction = Direction::predict;
}

template <class V>
Summary PredictJob<V>::run(Graph& graph) const {
  ArrayFeed<V> feed(graph, this->baselines(), {});
  feed.set_result(visibilities_);
  const ModelLoader source = source_for<V>(graph, this->request().field, model_);
  return with_imager(graph, this->request(), Direction::predict, feed,
                     [&](ChannelImager<V>& imager) { imager.predict({source}); });
}

template <class V>
CleanJob<V>::CleanJob(const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities,
                      Cleaning cleaning, ImageSet images)
    : ArrayJob<V>(request, baselines),
      visibilities_(visibilities),
      cleaning_(std::move(cleaning)),
      images_(std::move(images)) {
  check_shape("the array of visibilities", visibilities, shape_of(baselines), true);
  check(cleaning_, request.field);
}

template <class V>
void CleanJob<V>::describe(WideSurvey& survey) const {
  survey.add_cleaning(cleaning_);
}

template <class V>
Outcome CleanJob<V>::run(Graph& graph) const {
  auto feed = std::make_unique<ArrayFeed<V>>(graph, this->baselines(), visibilities_);
  WideSurvey survey{this->request(), {feed->survey(Direction::image)}};
  describe(survey);
  const WidePlan plan = graph.plan([&](const Machine& machine) { return plan_wide(machine, survey); });
  const FeedSource<V> feeds = [&](Range) {  // A lone channel is opened once.
    std::vector<std::unique_ptr<Feed<V>>> all;
    all.push_back(std::move(feed));
    return all;
  };
  return std::move(run_imaging<V>(graph, survey, plan, feeds, {}, {&images_, 1}).outcomes[0]);
}

template <class V>
Summary image(Graph& graph, const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities,
              View<V> dirty) {
  return run_together<ImageJob<V>>(graph, request, baselines, visibilities, dirty);
}

template <class V>
Summary predict(Graph& graph, const Request& request, const Baselines<V>& baselines, In<V> model,
                View<std::complex<V>> visibilities) {
  return run_together<PredictJob<V>>(graph, request, baselines, model, visibilities);
}

template <class V>
Outcome clean(Graph& graph, const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities,
              const Cleaning& cleaning, const ImageSet& images) {
  return run_together<CleanJob<V>>(graph, request, baselines, visibilities, cleaning, images);
}

template <class V>
class detail::OperatorState {
 public:
  Graph& graph;
  Field field;
  std::unique_ptr<ArrayFeed<V>> feed = {};
  std::unique_ptr<SortedSamples<V>> sorted = {};
};

template <class V>
Operator<V>::Operator(Graph& graph, const Request& request, const Baselines<V>& baselines)
    : state_(new OperatorState<V>{graph, request.field}) {
  graph.ranks().together([&] {
    check(request);
    check_on_host(graph, baselines);
    check_baselines(baselines);
    state_->feed = std::make_unique<ArrayFeed<V>>(graph, baselines, In<std::complex<V>>(), true);
  });
  state_->sorted = sort_samples<V>(graph, request, state_->feed->survey(Direction::image), *state_->feed);
}

template <class V>
Operator<V>::Operator(Operator&&) noexcept = default;
template <class V>
Operator<V>& Operator<V>::operator=(Operator&&) noexcept = default;
template <class V>
Operator<V>::~Operator() = default;

template <class V>
Summary Operator<V>::image(In<std::complex<V>> visibilities, View<V> dirty) {
  const ArrayFeed<V>& feed = *state_->feed;
  PixelSink<V> sink;
  state_->graph.ranks().together([&] {
    sink = sink_for(state_->graph, state_->field, dirty);
    check_shape("the array of visibilities", visibilities, feed.shape(), true);
  });
  return state_->sorted->image([&](Index chunk) { return feed.part_of(visibilities, chunk); }, sink);
}

template <class V>
Summary Operator<V>::predict(In<V> model, View<std::complex<V>> visibilities) {
  ModelLoader source;
  state_->graph.ranks().together([&] {
    source = source_for<V>(state_->graph, state_->field, model);
    state_->feed->set_result(visibilities);
  });
  return state_->sorted->predict(source);
}

template class ArrayJob<float>;
template class ArrayJob<double>;
template class ImageJob<float>;
template class ImageJob<double>;
template class PredictJob<float>;
template class PredictJob<double>;
template class CleanJob<float>;
template class CleanJob<double>;
template Outcome clean(Graph&, const Request&, const Baselines<float>&, In<std::complex<float>>, const Cleaning&,
                       const ImageSet&);
template Outcome clean(Graph&, const Request&, const Baselines<double>&, In<std::complex<double>>, const Cleaning&,
                       const ImageSet&);
template class Operator<float>;
template class Operator<double>;
template Summary image(Graph&, const Request&, const Baselines<float>&, In<std::complex<float>>, View<float>);
template Summary image(Graph&, const Request&, const Baselines<double>&, In<std::complex<double>>, View<double>);
template Summary predict(Graph&, const Request&, const Baselines<float>&, In<float>, View<std::complex<float>>);
template Summary predict(Graph&, const Request&, const Baselines<double>&, In<double>, View<std::complex<double>>);

}  // namespace startile::radio

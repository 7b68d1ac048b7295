#include <startile/tasks/radio/detail/recorded_feed.hpp>
#include <startile/tasks/radio/imaging.hpp>
#include <startile/tasks/radio/restore.hpp>

namespace startile::radio {

using namespace detail;

namespace {

template <class V>
Outcome image_group(Graph& graph, const Request& request, const Survey& survey, const Observation& observation,
                    const Weighting& weighting, const Cleaning& cleaning, const ImageSet& images) {
  const auto feed = recorded_feed<V>(graph, request.field, observation, Direction::image, weighting);
  if (cleaning.niter > 0) return make_clean_image<V>(graph, request, survey, *feed, cleaning, images);
  const auto sink = [&graph](const ImageStore& store) {
    const auto fill = [&graph, &store](const Box& box, const std::function<void(const Tile<V>&)>& make) {
      const Tile<V> band = graph.tile_on<V>(0, {box.nx, box.ny});
      make(band);
      write_band<V>(graph, store, box, band);
    };
    return PixelSink<V>{fill, !store.is_file};
  };
  return make_images<V>(graph, request, survey, *feed, {{false, sink(images.dirty)}, {true, sink(images.psf)}}, true);
}

template <class V>
Outcome predict_group(Graph& graph, const Request& request, const Survey& survey, const Observation& observation,
                      const ImageStore& model) {
  const PixelSource<V> source = [&](const Box& rows) {
    Tile<V> band = graph.tile_on<V>(0, {rows.nx, rows.ny});
    graph.read(model.is_file ? fits_reading_name : copying_name, band,
               [read = model.read, rows](Out<V> pixels) { read(rows, View<V>(pixels)); });
    return band;
  };
  const auto feed = recorded_feed<V>(graph, request.field, observation, Direction::predict, {});
  return make_visibilities<V>(graph, request, survey, *feed, source);
}

void check_usable(const Summary& all) {
  if (all.weight_sum != 0) return;
  throw InputError("there are no usable samples: " +
                   (all.samples > 0           ? "the uv range or the taper leaves them no weight"
                    : all.dropped_samples > 0 ? "every baseline is too long for this " + parameter("scale")
                                              : "in all that were chosen, a correlation that is needed is flagged"));
}

}  // namespace

ObservationJob::ObservationJob(const Request& request, std::vector<Group> groups)
    : request_(request), groups_(std::move(groups)) {
  if (groups_.empty()) throw InputError("there is no group of channels");
}

std::vector<Load> ObservationJob::loads() const {
  std::vector<Load> loads = expected_loads(request_, *groups_.back().survey);
  for (Load& load : loads) load = load.times(static_cast<double>(groups_.size()));
  return loads;
}

Forecast ObservationJob::forecast(const Machine& machine) const {
  Forecast all;
  for (const Group& group : groups_) all.add(detail::forecast(machine, request_, *group.survey));
  return all;
}

void ObservationJob::check_fits(const Graph& graph) const {
  graph.plan([&](const Machine& machine) {
    // The highest frequencies need the most memory, so their refusal names a figure that serves every group.
    for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) plan_job(machine, request_, *group->survey);
    return true;
  });
}

auto ObservationImageJob::surveyed(const Request& request, const std::vector<ChannelGroup>& channels,
                                   const Imaging& imaging) -> std::vector<Group> {
  check(request);
  check(imaging.weighting);
  if (imaging.cleaning.niter != 0) check(imaging.cleaning, request.field);
  std::vector<Group> groups;
  for (const ChannelGroup& each : channels) {
    Survey survey = survey_of(each.observation, request, imaging.weighting, Direction::image);
    if (imaging.cleaning.niter > 0) add_cleaning(survey, imaging.cleaning, request.field);
    groups.push_back({each.observation, std::make_shared<Survey>(survey)});
  }
  return groups;
}

ObservationImageJob::ObservationImageJob(const Request& request, const std::vector<ChannelGroup>& channels,
                                         Imaging imaging)
    : ObservationJob(request, surveyed(request, channels, imaging)), imaging_(std::move(imaging)) {}

std::vector<Outcome> ObservationImageJob::run(Graph& graph) const {
  check_fits(graph);
  const std::vector<ImageSet> sets = imaging_.open_images();
  std::vector<Outcome> outcomes;
  for (const auto& group : groups()) {
    graph.run([&] {
      Cleaning cleaning = imaging_.cleaning;
      if (cleaning.niter > 0 && imaging_.mask_for && graph.ranks().is_root()) {
        cleaning.mask = imaging_.mask_for(outcomes.size());
        check(cleaning, request().field);
      }
      outcomes.push_back(
          (group.survey->is_double ? image_group<double> : image_group<float>)(graph, request(), *group.survey,
                                                                               group.observation, imaging_.weighting,
                                                                               cleaning, sets.at(outcomes.size())));
    });
  }
  graph.ranks().together([&] { check_usable(combined(outcomes).summary); });
  return outcomes;
}

auto ObservationPredictJob::surveyed(const Request& request, const std::vector<ChannelGroup>& channels,
                                     const Ranks& ranks) -> std::vector<Group> {
  const std::vector<Survey> surveys = ranks.from_root([&] {
    check(request);
    std::vector<Survey> all;
    all.reserve(channels.size());
    for (const ChannelGroup& each : channels)
      all.push_back(survey_of(each.observation, request, {}, Direction::predict));
    return all;
  });
  std::vector<Group> groups;
  groups.reserve(surveys.size());
  for (const Survey& survey : surveys)
    groups.push_back(
        {ranks.is_root() ? channels[groups.size()].observation : Observation(), std::make_shared<Survey>(survey)});
  return groups;
}

ObservationPredictJob::ObservationPredictJob(const Request& request, const std::vector<ChannelGroup>& channels,
                                             std::function<ImageStore(std::size_t group)> model_for, const Ranks& ranks)
    : ObservationJob(request, surveyed(request, channels, ranks)), model_for_(std::move(model_for)) {}

std::vector<Outcome> ObservationPredictJob::run(Graph& graph) const {
  check_fits(graph);
  std::vector<Outcome> outcomes;
  for (const auto& group : groups()) {
    graph.run([&] {
      outcomes.push_back(
          (group.survey->is_double ? predict_group<double> : predict_group<float>)(graph, request(), *group.survey,
                                                                                   group.observation,
                                                                                   model_for_(outcomes.size())));
    });
  }
  return outcomes;
}

}  // namespace startile::radio

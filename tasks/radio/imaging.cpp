#include <startile/tasks/radio/detail/recorded_feed.hpp>
#include <startile/tasks/radio/detail/stokes.hpp>
#include <startile/tasks/radio/detail/survey.hpp>
#include <startile/tasks/radio/detail/wide/major_cycles.hpp>
#include <startile/tasks/radio/detail/wide/model_writer.hpp>
#include <startile/tasks/radio/detail/wide/models.hpp>

namespace startile::radio {

using namespace detail;

namespace {

void check_has_channels(const std::vector<ChannelGroup>& channels) {
  if (channels.empty()) throw InputError("there is no group of channels");
}

WideSurvey imaging_survey(const Request& request, const std::vector<ChannelGroup>& channels, const Imaging& imaging) {
  check_has_channels(channels);
  check(request);
  check(imaging.weighting);
  check_stokes(imaging.stokes);
  const std::vector<int> stokes = imaging.stokes.empty() ? std::vector{1} : imaging.stokes;
  if (imaging.cleaning.niter != 0) check(imaging.cleaning, request.field, std::ssize(channels), stokes);
  for (const ChannelGroup& channel : channels) {
    for (const Band& band : channel.observation) {
      for (const int each : imaging.stokes) recipe_for(*band.window, each);
    }
  }
  const int count = narrow(std::ssize(stokes));
  WideSurvey survey{request, survey_channels(channels, request, Direction::image, count)};
  survey.stokes = stokes;
  survey.weighting = imaging.weighting;
  // Even natural weights are 0 in a cell that the grid has not summed. A limit that cuts nothing brings in the grid.
  if (count > 1) survey.weighting.maxuv_l = std::min(survey.weighting.maxuv_l, 1e100);
  survey.cleaning = imaging.cleaning;
  std::ranges::transform(channels, survey.hz.begin(), &ChannelGroup::centre_hz);
  for (Survey& channel : survey.channels) {
    channel.images = std::max(1, (imaging.makes_dirty ? count : 0) + (imaging.makes_psf ? 1 : 0));
    channel.is_reweighted = survey.weighting.needs_cells();
    channel.has_earlier_models = imaging.earlier_model_for && (imaging.makes_dirty || imaging.cleaning.niter > 0);
    if (imaging.mask_for) channel.held_bytes += 2 * request.field.nx * request.field.ny;
  }
  if (imaging.cleaning.niter > 0) survey.add_cleaning(imaging.cleaning);
  return survey;
}

WideSurvey prediction_survey(const Request& request, const std::vector<ChannelGroup>& channels,
                             const std::vector<int>& stokes, const Ranks& ranks) {
  WideSurvey survey{request, ranks.from_root([&] {
                      check_has_channels(channels);
                      check(request);
                      check_stokes(stokes);
                      if (stokes.empty()) throw InputError("there is no Stokes parameter to predict");
                      return survey_channels(channels, request, Direction::predict, narrow(std::ssize(stokes)));
                    })};
  survey.stokes = stokes;
  return survey;
}

/// Returns whether every rank can write all that the job makes.
bool are_files(const Imaging& imaging, const std::vector<ImageSet>& sets) {
  const auto is_shared = [](bool is_made, const ImageStore& store) {
    return !is_made || !store.write || store.is_file;
  };
  return std::ranges::all_of(sets, [&](const ImageSet& set) {
    return is_shared(imaging.makes_dirty, set.dirty) && is_shared(imaging.makes_psf, set.psf) &&
           is_shared(imaging.cleaning.niter > 0, set.residual);
  });
}

void check_usable(const std::vector<Outcome>& outcomes) {
  const auto any = [&](auto member) {
    return std::ranges::any_of(outcomes, [&](const Outcome& each) { return each.summary.*member != 0; });
  };
  if (any(&Summary::weight_sum)) return;
  throw InputError("there are no usable samples: " +
                   (any(&Summary::samples) ? "the uv range or the taper leaves them no weight"
                    : any(&Summary::dropped_samples)
                        ? "every baseline is too long for this " + parameter("scale")
                        : "in all that were chosen, a correlation that is needed is flagged"));
}

template <class V>
ImagingResult image_channels(Graph& graph, const std::vector<ChannelGroup>& channels, const WideSurvey& survey,
                             const WidePlan& plan, const Imaging& imaging, const std::vector<ImageSet>& sets) {
  return run_imaging<V>(graph, survey, plan,
                        recorded_feeds<V>(graph, channels, imaging.stokes, survey, plan.own(graph)), imaging, sets);
}

template <class V>
std::vector<Outcome> predict_channels(Graph& graph, std::span<const ChannelGroup> channels, const WideSurvey& survey,
                                      const WidePlan& plan, const Prediction& prediction) {
  const Assignment& own = plan.own(graph);
  const std::shared_ptr<void> reserved = begin_job(graph, forecast_of(plan, survey), own.demands(graph));
  Painter painter(graph, {survey.request.field.nx, survey.request.field.ny});
  const std::vector<Range> batches = own.batches();
  std::vector<Outcome> outcomes;
  for (const Range& batch : batches) {
    const auto feeds = writing_feeds<V>(graph, channels.subspan(batch.begin, batch.end - batch.begin), survey.stokes,
                                        own.crews[0].plan.ranks[0].block_samples);
    for (int k = batch.begin; k < batch.end; ++k) {
      std::vector<ModelLoader> models;
      for (std::size_t p = 0; p < survey.stokes.size(); ++p) {
        const ImageModel model = prediction.model_for(k, p);
        models.push_back(loader_of<V>(graph, painter, model.pixels, model.components));
      }
      const Crew& crew = own.crew_of(k);
      const auto imager = channel_imager<V>(graph, survey.request, crew.survey, crew.plan, *feeds[k - batch.begin]);
      imager->predict(models);
      outcomes.push_back(imager->outcomes()[0]);
      outcomes.back().summary.passes = std::max(outcomes.back().summary.passes, std::ssize(batches));
    }
    graph.wait();  // The next batch writes the same windows.
  }
  return outcomes;
}

}  // namespace

ObservationJob::ObservationJob(std::vector<ChannelGroup> channels, WideSurvey survey)
    : channels_(std::move(channels)), survey_(std::make_shared<WideSurvey>(std::move(survey))) {
  channels_.resize(survey_->channels.size());
}

std::vector<Load> ObservationJob::loads() const { return expected_loads(*survey_); }

Forecast ObservationJob::forecast(const Machine& machine) const {
  return forecast_of(plan_wide(machine, *survey_), *survey_);
}

void ObservationJob::check_fits(const Graph& graph) const {
  graph.plan([&](const Machine& machine) { return plan_wide(machine, *survey_, false).deals_to_ranks(); });
}

ObservationImageJob::ObservationImageJob(const Request& request, const std::vector<ChannelGroup>& channels,
                                         Imaging imaging)
    : ObservationJob(channels, imaging_survey(request, channels, imaging)), imaging_(std::move(imaging)) {}

ImagingResult ObservationImageJob::run(Graph& graph) const {
  const auto plan_for = [&](bool may_deal_to_ranks) {
    return graph.plan([&](const Machine& machine) { return plan_wide(machine, survey(), may_deal_to_ranks); });
  };
  WidePlan plan = plan_for(true);
  const std::vector<ImageSet> sets = imaging_.open_images();
  graph.ranks().together([&] {
    if (sets.size() < channels().size() * survey().stokes.size())
      throw InputError("each channel needs a set of images for each polarisation");
  });
  if (plan.deals_to_ranks() && !graph.ranks().from_root([&] { return are_files(imaging_, sets); }))
    plan = plan_for(false);
  ImagingResult result;
  graph.run([&] {
    result =
        (survey().channels[0].is_double ? image_channels<double> : image_channels<float>)(graph, channels(), survey(),
                                                                                          plan, imaging_, sets);
  });
  graph.ranks().together([&] {
    if (!imaging_.allows_no_samples) check_usable(result.outcomes);
  });
  return result;
}

ObservationPredictJob::ObservationPredictJob(const Request& request, const std::vector<ChannelGroup>& channels,
                                             Prediction prediction, const Ranks& ranks)
    : ObservationJob(ranks.is_root() ? channels : std::vector<ChannelGroup>(),
                     prediction_survey(request, channels, prediction.stokes, ranks)),
      prediction_(std::move(prediction)) {}

std::vector<Outcome> ObservationPredictJob::run(Graph& graph) const {
  const WidePlan plan = graph.plan([&](const Machine& machine) { return plan_wide(machine, survey()); });
  std::vector<Outcome> outcomes;
  graph.run([&] {
    outcomes = (survey().channels[0].is_double ? predict_channels<double> : predict_channels<float>)(graph, channels(),
                                                                                                     survey(), plan,
                                                                                                     prediction_);
  });
  return outcomes;
}

}  // namespace startile::radio

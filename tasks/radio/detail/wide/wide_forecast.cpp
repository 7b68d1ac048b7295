// The work of all channels and polarisations together.
#include <startile/tasks/radio/detail/wide/wide_plan.hpp>

namespace startile::radio::detail {

namespace {

/// Returns the minor cycles of all sets of images.
std::vector<Load> cleaning_loads(const WideSurvey& survey) {
  if (!survey.cleans()) return {};
  const Index sets = (survey.joins_channels() ? 1 : survey.channel_count()) * std::ssize(survey.stokes) /
                     survey.joined_polarisations();
  std::vector<Load> loads = deconvolver_loads(survey.likely_images(), survey.cleaning, survey.channels[0].major_cycles);
  for (Load& load : loads) load = load.times(static_cast<double>(sets));
  return loads;
}

/// Returns how often a channel is read and sorted, and how often its residuals are written.
struct Repeats {
  double readings = 1;
  double sortings = 1;
  double writings = 1;
};

Repeats repeats_of(const WideSurvey& survey, const Assignment& assignment, int channel) {
  Repeats repeats;
  const Survey& own = survey.channels[channel];
  const Plan& plan = assignment.crew_of(channel).plan;
  const bool takes_passes =
      !assignment.is_gathered() && static_cast<double>(own.samples) * plan.ranks[0].row_share * plan.sample_bytes >
                                       static_cast<double>(plan.ranks[0].pass_bytes);
  const bool has_batches = assignment.batches().size() > 1;
  if (survey.cleans()) {
    // One visit finds the weights, and then each set of polarisations takes one for its images and one for each cycle.
    const auto visits = static_cast<double>(1 + (own.repeated_psfs + 1) * (own.major_cycles + 1));
    const bool is_joined = survey.joins_channels();
    if (takes_passes || (is_joined && has_batches)) repeats.readings = visits;
    if (takes_passes || (is_joined && assignment.is_gathered() && !assignment.holding.keeps_joined))
      repeats.sortings = visits;
    repeats.sortings = std::max(repeats.sortings, repeats.readings);
    if (is_joined && !assignment.holding.holds_residuals) repeats.writings = static_cast<double>(own.major_cycles + 1);
  }
  if (own.is_reweighted && (takes_passes || (survey.shares_grid() && (has_batches || !assignment.is_gathered()))))
    ++repeats.readings;
  return repeats;
}

Forecast channel_forecast(const WideSurvey& survey, const Assignment& assignment, int channel) {
  const Crew& crew = assignment.crew_of(channel);
  Survey own = survey.channels[channel];
  own.batch_samples = crew.survey.batch_samples;
  Plan plan = crew.plan;
  plan.loads = job_loads(plan, own, plan.sites[0].is_device);
  const Repeats repeats = repeats_of(survey, assignment, channel);
  for (const LoadIndex each : {sorting, converting}) plan.loads[each] = plan.loads[each].times(repeats.sortings);
  Forecast forecast = forecast_of(plan, survey.request, own);
  Forecast again{forecast.job, reading_loads(own, narrow(std::ssize(plan.ranks)))};
  for (Load& load : again.loads) load = load.times(repeats.readings - 1);
  if (repeats.writings > 1) {
    const Field& field = survey.request.field;
    const double bytes = own.real_bytes() * static_cast<double>(own.polarisations * field.nx * field.ny);
    again.loads.push_back(io_load(fits_writing_name, (repeats.writings - 1) * bytes));
  }
  forecast.add(again);
  return forecast;
}

}  // namespace

Forecast forecast_of(const WidePlan& plan, const WideSurvey& survey, int rank) {
  Forecast all;
  int busy_ranks = 0;
  int busy_crews = 0;
  for (const Assignment& assignment : plan.assignments) {
    const Range& channels = assignment.channels;
    for (int k = channels.begin; k < channels.end; ++k) all.add(channel_forecast(survey, assignment, k));
    Index memory = 0;
    for (const Crew& crew : assignment.crews)
      memory += std::ranges::max(crew.plan.ranks, {}, &RankPlan::expected_bytes).expected_bytes;
    all.memory_bytes = std::max(all.memory_bytes, memory);
    busy_ranks += channels.end > channels.begin ? 1 : 0;
    busy_crews += std::min(channels.end - channels.begin, narrow(std::ssize(assignment.crews)));
  }
  for (Load& load : all.loads) load.most_workers *= load.is_io ? busy_ranks : busy_crews;

  const Assignment& own = plan.assignments[plan.deals_to_ranks() ? rank : 0];
  const Plan& first = plan.assignments[0].crews[0].plan;
  all.own_fraction = static_cast<double>(own.channels.end - own.channels.begin) / survey.channel_count() /
                     static_cast<double>(first.ranks.size());
  Forecast cleaning{all.job, cleaning_loads(survey)};
  for (Load& load : cleaning.loads) {
    const int workers = load.most_workers > 0 ? load.most_workers : first.home_of(0).workers;
    load.most_workers = workers * (survey.joins_channels() ? 1 : busy_crews);
  }
  if (survey.joins_channels() && plan.deals_to_ranks()) {
    // Each group of channels comes to rank 0 in every cycle, from the ranks that have a channel of it.
    const Survey& channel = survey.channels[0];
    const Index groups = survey.cleaning.deconvolution_channels;
    const Index abroad = survey.channel_count() - plan.assignments[0].channels.end;
    const double images = static_cast<double>(groups > 0 ? std::min(abroad, groups + busy_ranks - 1) : abroad) *
                          (channel.traversals() - static_cast<double>(channel.polarisations * channel.major_cycles));
    const double bytes = images * static_cast<double>(Index{sizeof(float)} * first.geometry.nx * first.geometry.ny);
    cleaning.traffic = {bytes, bytes, images};
  }
  all.add(cleaning);
  return all;
}

std::vector<Load> expected_loads(const WideSurvey& survey) {
  const Plan plan = accurate_plans(survey.request, survey.largest()).back();
  Forecast all;
  for (const Survey& channel : survey.channels) {
    all.add({{}, job_loads(plan, channel, false)});
    all.add({{}, file_loads(survey.request.field, channel, 1)});
  }
  all.add({{}, cleaning_loads(survey)});
  return all.loads;
}

}  // namespace startile::radio::detail

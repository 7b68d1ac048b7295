// The plans of wide-band jobs, for machines that need not be at hand.
#include <startile/tasks/radio/detail/wide/wide_plan.hpp>
#include <startile/tests/support/radio.hpp>

namespace startile::radio::detail {
namespace {

constexpr Index gib = Index{1} << 30;

Machine machine_of(int ranks, int gpus, Index memory_bytes) {
  Rank rank{{{.name = "cores", .count = 16, .busy = 16, .computes = gpus == 0}}, memory_bytes};
  for (int index = 0; index < gpus; ++index)
    rank.groups.push_back(
        {.kind = Kind::opencl, .name = "card", .index = index, .on_host = false, .memory_bytes = 76 * gib});
  return {std::vector(ranks, rank), session().machine().models};
}

/// MeerKAT's L band in a Measurement Set, with 12.5 million samples in each channel, and a pipeline's settings.
WideSurvey survey_of(int channels, Index side, bool joins) {
  constexpr double pixel = 5.3e-6;
  WideSurvey survey{{{side, side, -pixel, pixel}, 1e-4}, std::vector<Survey>(channels)};
  for (int k = 0; k < channels; ++k) {
    survey.hz[k] = 0.9e9 + 0.8e9 * k / channels;
    const double longest = 7700 * survey.hz[k] / speed_of_light;
    survey.channels[k] = {.samples = 12'500'000,
                          .longest_row = 1024,
                          .u_most = longest,
                          .v_most = longest,
                          .w_most = longest / 2,
                          .own_bytes = 12.2,
                          .raw_bytes = 52,
                          .is_in_tables = true,
                          .is_reweighted = true};
  }
  survey.weighting = {.weight = Weighting::Scheme::briggs, .rank_filter = 3, .mf_weighting = joins};
  survey.add_cleaning({.niter = 80000,
                       .auto_mask = 4,
                       .multiscale = Multiscale(),
                       .local_rms = LocalRms(),
                       .join_channels = joins,
                       .fit_spectral_pol = joins ? 4 : 0});
  return survey;
}

TEST(WidePlan, TheMinorCycleTakesOnlyTheSpareMemoryThatItCanUse) {
  WideSurvey survey = survey_of(2, 256, true);
  const auto spare = [&] {
    return plan_wide(machine_of(1, 0, 64 * gib), survey).assignments.at(0).holding.for_minor_cycle;
  };
  EXPECT_GT(spare(), 0);
  EXPECT_LT(spare(), gib / 16);
  survey.cleaning.multiscale.reset();
  EXPECT_EQ(spare(), 0);
}

TEST(WidePlan, APipelinesImageKeepsAllItsSamplesAndResidualsIn40GiB) {
  const WidePlan plan = plan_wide(machine_of(1, 1, 40 * gib), survey_of(8, 10240, true));
  const Assignment& own = plan.assignments.at(0);
  EXPECT_TRUE(own.crews.at(0).plan.sites.at(0).is_device);
  EXPECT_EQ(own.batches().size(), 1U);
  EXPECT_TRUE(own.holding.keeps_joined);
  EXPECT_TRUE(own.holding.holds_residuals);
  // A chunk for each channel lets gridding read the samples in place.
  EXPECT_GE(own.crews[0].plan.ranks[0].chunk_samples, 12'500'000);
}

TEST(WidePlan, RanksAndGpusTakeWholeChannels) {
  const WidePlan plan = plan_wide(machine_of(2, 2, 40 * gib), survey_of(12, 4096, true));
  ASSERT_EQ(plan.assignments.size(), 2U);
  EXPECT_EQ(plan.assignments[0].channels.end, plan.assignments[1].channels.begin);
  EXPECT_GE(plan.assignments[0].channels.end, 6);  // Low frequencies have fewer planes.
  EXPECT_LE(plan.assignments[0].channels.end, 8);
  for (const Assignment& own : plan.assignments) {
    ASSERT_EQ(own.crews.size(), 2U);
    for (const Crew& crew : own.crews) EXPECT_EQ(crew.plan.sites.size(), 1U);
    EXPECT_NE(own.crews[0].plan.sites[0].group, own.crews[1].plan.sites[0].group);
    EXPECT_NE(own.crews_of.at(0), own.crews_of.at(1));
  }
}

TEST(WidePlan, AChannelIsSplitIfRanksWouldBeIdleOrIfThatIsAsked) {
  EXPECT_FALSE(plan_wide(machine_of(32, 0, 40 * gib), survey_of(2, 8192, false)).deals_to_ranks());
  WideSurvey survey = survey_of(8, 4096, false);
  EXPECT_TRUE(plan_wide(machine_of(4, 0, 40 * gib), survey).deals_to_ranks());
  survey.request.split = Split::strips;
  EXPECT_FALSE(plan_wide(machine_of(4, 0, 40 * gib), survey).deals_to_ranks());
}

TEST(WidePlan, TheForecastCountsTheReadingsThatLittleMemoryAdds) {
  const WideSurvey survey = survey_of(8, 1024, true);
  const auto bytes_read = [&](Index memory_bytes) {
    const Forecast forecast = forecast_of(plan_wide(machine_of(1, 0, memory_bytes), survey), survey);
    const auto is_reading = [](const Load& load) { return load.model.codelet == reading_name(true); };
    return std::ranges::find_if(forecast.loads, is_reading)->work[0];
  };
  EXPECT_DOUBLE_EQ(bytes_read(40 * gib), 52 * 1e8);
  EXPECT_GE(bytes_read(gib), 6 * 52 * 1e8);
}

}  // namespace
}  // namespace startile::radio::detail

// What `image` and `predict` share.
#pragma once

#include <startile/apps/cli/invocation.hpp>
#include <startile/apps/radio/formats/model.hpp>
#include <startile/tasks/radio/detail/observation.hpp>

namespace startile::cli {

inline constexpr Index most_channels_out = 2000;

/// The options that both commands take.
std::vector<Option> radio_options();

/// With no field yet.
radio::Request radio_request(const Invocation& invocation);
std::optional<int> field_number(const Arguments& arguments);

/// Watches an input that has been opened, and logs what was chosen in it.
void note_input(Invocation& invocation, const std::string& path, const formats::Recording& recording);

/// The channels that make one image.
struct ChannelRun {
  radio::detail::Observation observation;
  double low_hz = HUGE_VAL;  ///< From edge to edge.
  double high_hz = 0;
  radio::detail::Survey survey = {};

  [[nodiscard]] formats::FrequencyBand band() const { return {(low_hz + high_hz) / 2, high_hz - low_hz}; }
};

/// Gives each channel to one of `count` runs, by its frequency.
std::vector<ChannelRun> runs_by(const radio::detail::Observation& all, Index count,
                                const std::function<Index(double hz)>& run_of);
/// Cuts the distinct frequencies, in order, into `--channels-out` runs.
std::vector<ChannelRun> channel_runs(const Arguments& arguments, const radio::detail::Observation& all);
/// Of the runs that rank 0 will write. Collective.
void survey_for_predict(const Ranks& ranks, const radio::Request& request, std::vector<ChannelRun>& runs);
/// `later` follow the runs. It refers to all three.
Outline outline_of(const radio::Request& request, const std::vector<ChannelRun>& runs,
                   const std::vector<ChannelRun>& later);

/// Refuses now, before anything is written, what any of the runs would refuse. Collective.
void check_plans(const Graph& graph, const radio::Request& request, const std::vector<ChannelRun>& runs);

/// The report's own keys.
nlohmann::ordered_json radio_keys(const radio::Request& request, const std::vector<radio::detail::Outcome>& outcomes);

}  // namespace startile::cli

// What `image` and `predict` share.
#pragma once

#include <startile/apps/cli/job_command.hpp>
#include <startile/apps/radio/formats/bands.hpp>
#include <startile/tasks/radio/imaging.hpp>

namespace startile::cli {

inline constexpr Index most_channels_out = 2000;

/// Returns the options that both commands take.
std::vector<Option> radio_options();

/// Returns the request that the flags make. Its field is not set.
radio::Request radio_request(const Inputs& inputs);
std::vector<int> field_number(const Arguments& arguments);

/// Adds a recording that has been opened to the inputs, with its parts, and logs what was chosen in it.
void add_recording(Inputs& inputs, const std::string& path, const formats::Recording& recording, Use use);

/// Returns the `--channels-out` groups of the channels.
std::vector<radio::ChannelGroup> channel_groups(const Arguments& arguments, const radio::Observation& all);

/// Measurement Sets whose column is to be written. Only rank 0 opens them, so on other ranks this is empty.
struct ModelColumns {
  formats::MeasurementSets opened;
  std::vector<std::string> paths;

  /// Notes that the sets and their parts will change.
  void claim(Outputs& outputs) const;
};

/// Returns the report's own keys.
ReportKeys radio_keys(const radio::Request& request, const std::vector<radio::Outcome>& outcomes);

}  // namespace startile::cli

// What the radio commands share: the flags that choose the method, the report's keys, and the two jobs.
#pragma once

#include <startile/apps/cli/job_command.hpp>
#include <startile/apps/radio/commands/settings.hpp>
#include <startile/tasks/radio/imaging.hpp>

namespace startile::cli {

/// Returns the flags that choose the method.
std::vector<Option> radio_options();
/// Returns the request that those flags make. Its field is not set.
radio::Request radio_request(const Inputs& inputs);

/// The counts of all of a command's jobs.
class RadioTotals {
 public:
  /// `outcome` is that of an output channel.
  void add(const radio::Outcome& outcome);
  void add(const radio::ImagingResult& result, Index polarizations);

  [[nodiscard]] radio::Summary summary() const;
  [[nodiscard]] ReportKeys keys(const radio::Request& request) const;

 private:
  std::vector<radio::Outcome> channels_;  // Without their models.
  Index major_cycles_ = 0;
  Index rounds_ = 0;
  Index components_ = 0;
};

/// A front end: it returns the complete settings that the command's words give.
using SettingsReader = RadioSettings (*)(const Inputs&);

void run_imaging(Driver& driver, SettingsReader read_settings);
void run_prediction(Driver& driver, SettingsReader read_settings);

}  // namespace startile::cli

// What imaging tells the user: its progress, its log and its warnings.
#pragma once

#include <startile/apps/radio/commands/options.hpp>

namespace startile::cli {

/// Returns the end of a message on baselines that are too long, which is empty if the scale was given with its unit.
std::string scale_remark(const RadioSettings& settings);

void tell_of_cycle(Console& console, const RadioSettings& settings, Index interval, const radio::CycleReport& report);
/// Tells what each CLEAN of an interval found, and warns of channels with no samples, of empty models and of a
/// source list that no longer matches.
void tell_of_interval(const Inputs& inputs, const RadioSettings& settings, Index interval,
                      const radio::ImagingResult& result);
/// `all` sums the output channels of all intervals.
void tell_of_samples(const Inputs& inputs, const RadioSettings& settings, const radio::Summary& all);

}  // namespace startile::cli

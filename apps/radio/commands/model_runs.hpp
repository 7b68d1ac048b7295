// Tells the model files of one run from those that an earlier run left under the same prefix.
#pragma once

#include <filesystem>
#include <functional>
#include <startile/apps/radio/commands/settings.hpp>

namespace startile::cli {

/// Refuses a `count` of output channels that is below that of the run which wrote the first model, or that takes in
/// another run's models. `member` gives the name of an output channel's model.
void check_one_run(const std::function<std::string(Index)>& member, Index count);

/// Refuses models that were made for other intervals than those of `settings`, whose `interval_starts` must be set.
/// The check may open the Measurement Sets, so it must come before they are opened for writing.
void check_model_intervals(const RadioSettings& settings);

}  // namespace startile::cli

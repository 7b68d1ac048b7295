// The flags of `image` and `predict`, which refuse a flag that cannot act.
#pragma once

#include <startile/apps/radio/commands/options.hpp>

namespace startile::cli {

/// Returns the flags of the option table that `predict` takes, or else those of `image`.
std::vector<Option> native_options(bool predicts);

RadioSettings image_settings(const Inputs& inputs);
RadioSettings predict_settings(const Inputs& inputs);

}  // namespace startile::cli

// What `image` is asked to do, from its flags and its inputs' headers.
#pragma once

#include <startile/apps/radio/commands/options.hpp>
#include <startile/apps/radio/formats/images.hpp>
#include <startile/apps/radio/formats/model.hpp>

namespace startile::cli {

struct ImageSettings {
  radio::Request request;
  radio::Weighting weighting;
  radio::Cleaning cleaning;  ///< The mask is not set, since each group of channels may have its own.
  formats::ImageLabels labels = {};

  [[nodiscard]] bool cleans() const { return cleaning.niter > 0; }
};

/// Returns what the flags alone give.
ImageSettings image_settings(const Inputs& inputs);

/// Opens the inputs, adds them to `inputs`, and completes the labels from their headers.
std::vector<radio::ChannelGroup> open_channels(Inputs& inputs, formats::ImageLabels& labels);
/// Returns the middle and the width of each group.
std::vector<formats::FrequencyBand> frequency_bands(const std::vector<radio::ChannelGroup>& groups);

/// Opens MODEL_DATA for the rows that are imaged. No set is changed yet.
ModelColumns open_model_columns(const Arguments& arguments);
/// Returns the groups of the channels that are imaged, in those sets.
std::vector<radio::ChannelGroup> model_channels(const Arguments& arguments, const ModelColumns& columns);

}  // namespace startile::cli

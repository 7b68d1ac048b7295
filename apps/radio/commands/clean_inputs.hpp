// The FITS files that CLEAN reads: its mask, and the models from which it continues.
#pragma once

#include <startile/apps/radio/commands/recordings.hpp>

namespace startile::cli {

/// Returns `Imaging::mask_for`, which is empty if there is no mask. Only rank 0 reads the file. Collective.
decltype(radio::Imaging::mask_for) open_mask(Inputs& inputs, const RadioSettings& settings, const ImageLayout& layout);

/// Returns the earlier model of each output channel and polarisation of an interval, or none if the job does not
/// continue. Refuses models that do not have the image's pixels, or that are not finite.
std::vector<radio::ImageStore> open_earlier_models(Inputs& inputs, const RadioSettings& settings,
                                                   const ImageLayout& layout, Index interval);

}  // namespace startile::cli

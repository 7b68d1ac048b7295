// The names of radio images, which are WSClean's: NAME[-t0003][-0007 or -MFS][-Q]-KIND.fits.
#pragma once

#include <filesystem>
#include <startile/apps/radio/commands/settings.hpp>

namespace startile::cli {

/// Returns NAME, with the interval's part if there are several intervals.
std::string interval_name(const RadioSettings& settings, Index interval);
/// A `channel` of `channels_out` stands for the mean, and a `stokes` of 0 for the PSF, which has no polarisation.
std::string image_name(const RadioSettings& settings, Index interval, Index channel, int stokes, std::string_view kind);
std::string source_list_name(const RadioSettings& settings, Index interval);

/// The files that hold one polarisation of an interval's model.
struct ModelNames {
  std::vector<std::filesystem::path> paths;
  bool has_stokes = false;  ///< True if the names give the polarisation.
};

/// Returns whether an interval has a model on the disk, with this polarisation or none in its name.
bool has_models(const RadioSettings& settings, Index interval, int stokes);

/// Refuses a number of output channels that is not that of the run which wrote the models.
ModelNames model_names(const RadioSettings& settings, Index interval, int stokes);

}  // namespace startile::cli

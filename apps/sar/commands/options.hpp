// What `resample` and `interferogram` share.
#pragma once

#include <startile/apps/cli/invocation.hpp>
#include <startile/apps/sar/formats/images.hpp>
#include <startile/apps/sar/formats/rasters.hpp>

namespace startile::cli {

/// --coherence, --looks, --frequency, --pol, --png, --svg, and those of every computing command.
std::vector<Option> sar_options();
sar::Looks looks_from(const Arguments& arguments);

/// Opens a command's images, and remembers what they are read from.
class SarInputs {
 public:
  explicit SarInputs(const Arguments& arguments);

  /// The first HDF5 product settles the frequency and the polarisation for the rest.
  formats::RasterFile open(const std::string& path);

  formats::RasterChoice choice;
  std::vector<std::filesystem::path> files;
  std::vector<std::function<Index(Index)>> memory_limits;
  bool uses_frequency = false;  ///< Whether any input was read at `choice`'s frequency, and next its polarisation.
  bool uses_polarisation = false;
  std::optional<formats::MapGrid> grid;  ///< Of the first image that is geocoded.
  std::string summary;                   ///< Of the headers and parameters, which must be the same on every rank.
};

struct SarJob {
  Shape shape;  ///< Before any looks.
  sar::Looks looks;
  std::string slc;  ///< These two are the outputs' paths, and empty for one that is not made.
  std::string fringes;
  std::vector<Load> loads;
  /// A resampling returns this rank's filled pixels.
  std::function<std::optional<Index>(Graph&, const formats::SarImages&)> submit = {};
  std::function<Forecast(const Machine&, const formats::SarImages&)> forecast = {};
};

/// Makes the outputs, runs the job, and finishes the command.
void run_sar_job(Invocation& invocation, const SarInputs& inputs, const SarJob& job);

}  // namespace startile::cli

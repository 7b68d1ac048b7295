// What a processor's own metadata says about an SLC.
#pragma once

#include <startile/apps/sar/formats/input_files.hpp>
#include <startile/tasks/sar/coregister.hpp>

namespace startile::formats {

struct Product {
  std::string name;
  Index lines = 0;
  Index samples = 0;
  sar::RangeGeometry geometry = {};
  sar::Parameters phases = {};  ///< The image's Doppler and carrier.
  bool is_rslc = false;
};

/// Reads one burst of a swath such as IW1.xml. `burst` counts from 1, and may be 0 for a swath of one. Refusals call it
/// `burst_parameter`. `image` is the burst's file, or empty. The product is refused if the swath gives that file's name
/// to another burst.
Product read_tops_burst(const std::filesystem::path& path, Index burst, std::string_view burst_parameter,
                        const std::filesystem::path& image = {});
/// If the names of an image's files show that it is Sentinel-1 TOPS data, returns the swath that describes it.
std::optional<std::string> tops_swath_of(const RasterFile& image);
/// Reads an RSLC's metadata at the frequency that `inputs` has chosen, and records its files there.
Product read_rslc(const std::filesystem::path& path, bool with_doppler, SarInputFiles& inputs);
/// Reads an RSLC's orbit too, and opens its image.
sar::Acquisition read_rslc_acquisition(const std::filesystem::path& path, SarInputFiles& inputs);

}  // namespace startile::formats

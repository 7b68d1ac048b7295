// Sentinel-1's IW SLC products, as .SAFE folders or zips, and their orbit files.
#pragma once

#include <set>
#include <startile/apps/formats/xml.hpp>
#include <startile/apps/sar/formats/stack/scenes.hpp>
#include <startile/apps/sar/formats/tops_phases.hpp>
#include <startile/apps/sar/formats/utc.hpp>

namespace startile::formats {

/// A state vector whose time counts from the start of `day`.
struct DatedState {
  Index day = 0;
  sar::StateVector state;
};

/// One swath of one product.
struct SentinelSwath {
  struct Burst {
    Utc start;
    Box valid;
    RangePolynomial centroid_hz;
    RangePolynomial fm_rate_hz_s;
  };

  std::string mission;    ///< Such as S1A.
  std::string data_take;  ///< The slices of one date share it.
  int number = 0;
  sar::Raster pixels;  ///< The bursts, one below another.
  Shape burst_shape;
  sar::RadarGrid grid;  ///< Without its time.
  double steering_rad_s = 0;
  std::vector<Burst> bursts;
  std::vector<DatedState> states;  ///< The annotation's own orbit.
};

/// Returns true for a zip, a folder or a manifest.safe.
bool is_safe(const std::filesystem::path& path);
/// Reads the chosen swaths of a product, or all if none is chosen. The first product settles the polarisation.
std::vector<SentinelSwath> read_safe(const std::filesystem::path& path, const std::set<int>& swaths,
                                     SarInputFiles& inputs);

/// Returns a date's orbit. `source` becomes the name of the chosen file, or the word `annotation`.
sar::Orbit sentinel_orbit(const SceneChoice& choice, const std::vector<SentinelSwath>& swaths, const std::string& name,
                          Index day, std::string& source, SarInputFiles& inputs);

}  // namespace startile::formats

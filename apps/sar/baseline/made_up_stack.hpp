// Invented orbits and hills, for the benchmark, the calibration and the tests.
#pragma once

#include <startile/tasks/sar/coregister.hpp>

namespace startile::bench {

/// Where a made-up scene lies, and how it is seen. The defaults are those of Sentinel-1.
struct MadeUpScene {
  double lon_deg = 20;  ///< Of the radar, at the time 0.
  double lat_deg = 40;
  double heading_deg = -12;
  double altitude_m = 700e3;
  double speed_m_s = 7590;
  sar::RadarGrid grid{0, 2.0555563e-3, {0.05546576, 845e3, 2.329562}};
  double post_deg = 1.0 / 3600;
  double slope = 0.1;  ///< The rms slope of the hills.
};

/// Returns an acquisition of one image, from a circular path that lies `baseline_m` to the right of the scene's own.
sar::Acquisition made_up_acquisition(const MadeUpScene& scene, const sar::Raster& image, double baseline_m);
/// Returns hills all around the Earth, whose posts are worked out when they are read.
sar::Dem made_up_dem(const MadeUpScene& scene);

}  // namespace startile::bench

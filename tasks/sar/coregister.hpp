/// @file
/// Puts the radar images of many dates on the grid of one, from their orbits and a height model. docs/coregister.md
/// describes the method.
#pragma once

#include <startile/tasks/sar.hpp>
#include <startile/tasks/sar/geometry.hpp>

namespace startile::sar {

/// The most secondaries in one job.
inline constexpr Index max_secondaries = 2000;

/// A Sentinel-1 burst, or the whole image of a stripmap product.
struct Burst {
  Raster image;
  RadarGrid grid;
  Box valid;               ///< The part of the image that holds data.
  int swath = 0;           ///< A burst is paired only with bursts of the same swath.
  Parameters phases = {};  ///< The image's Doppler and carrier. The offsets and the flattening are not used.
};

/// A date's true position in its own image less the position that its orbit gives, in its own pixels.
struct Shift {
  double lines = 0;
  double samples = 0;
};

/// The images of one date.
struct Acquisition {
  std::string name;  ///< What messages call the date.
  Index day = 0;     ///< The day from whose start the times count, in days since 1 January 1970.
  Orbit orbit;
  std::vector<Burst> bursts;  ///< At least one. Only an acquisition with `is_tops` may have more.
  bool is_tops = false;
  /// For a secondary that an earlier job has coregistered. Such a date is not computed again, and serves to refine its
  /// neighbours in time, on each axis whose shift is not 0.
  std::optional<Shift> known_shift = {};
};

/// A digital elevation model (DEM): heights above the WGS84 ellipsoid on a grid of posts. Several CPU workers call its
/// functions at a time.
struct Dem {
  std::string name;  ///< What messages call the DEM.
  Shape posts;       ///< The columns and the rows.
  /// Replaces longitudes and latitudes, in degrees, by fractional columns and rows. Posts are at whole numbers.
  std::function<void(std::span<double>, std::span<double>)> locate;
  /// Copies a box of posts, in metres, with no gaps between rows. A post without data is NaN.
  std::function<void(const Box&, float*)> read;
  /// For a grid of longitudes, the number of columns in 360 degrees, and else 0. A DEM with that many wraps around.
  double columns_per_turn = 0;
};

/// The input of a `CoregisterJob`.
struct Coregistration {
  Acquisition reference;
  std::vector<Acquisition> secondaries;
  Dem dem;
  bool refines = true;             ///< Whether to measure each date's `Shift`, which is otherwise 0.
  std::optional<Box> window = {};  ///< The part of the stack's grid to compute. The results then start at its corner.
  Index tile = 0;                  ///< The lines in a tile, or 0 to size tiles from the performance models.
};

/// The grid of a stack, which holds all of the reference's bursts.
struct StackGrid {
  Shape shape;
  RadarGrid grid;
};

/// Returns the grid of a reference. Throws InputError if its bursts do not make one.
StackGrid stack_grid(const Acquisition& reference);

/// What an offsets' sink gets for a pixel that has no ground point, or no paired burst.
inline constexpr double no_offset = -999999;

/// Where one secondary's results go.
struct DateSinks {
  Sink<std::complex<float>> slc = {};  ///< The flattened image, with 0 as its fill.
  /// A pixel's line in the secondary's burst less that in the reference's, without the shift. This sink is optional.
  Sink<double> azimuth_offsets = {};
  Sink<double> range_offsets = {};  ///< The same in samples. Give both offsets' sinks, or neither.
};

/// Where the ground points go. Give all five sinks, or none.
struct GeometrySinks {
  Sink<double> lon_deg = {};
  Sink<double> lat_deg = {};
  Sink<double> height_m = {};
  Sink<double> incidence_deg = {};  ///< The direction to the radar, from the ellipsoid's normal.
  Sink<double> azimuth_deg = {};    ///< The direction to the radar, anticlockwise from north.
  double fill = 0;                  ///< For a pixel that has no ground point.
};

/// Where a stack goes. Every result has the shape of the window.
struct StackSinks {
  std::vector<DateSinks> secondaries = {};  ///< One for each secondary. Those of a date with a `known_shift` are empty.
  Sink<std::complex<float>> reference = {};  ///< The reference's own pixels, merged. This sink is optional.
  GeometrySinks geometry = {};
};

/// What the job has found for one secondary.
struct DateResult {
  Shift shift;
  bool is_azimuth_refined = false;
  bool is_range_refined = false;
  Index filled_pixels = 0;  ///< 0 for a date with a `known_shift`.
  /// At the middle of the scene. It is positive if the secondary sees the ground under a greater look angle.
  double perpendicular_baseline_m = 0;
};

/// The result of a `CoregisterJob`.
struct StackResult {
  std::vector<DateResult> secondaries;
  Index pixels_outside_bursts = 0;  ///< The pixels that lie outside their burst's valid part, and so are always filled.
  Index pixels_without_ground = 0;  ///< The other pixels that have no ground point on the DEM.
};

/// Finds each reference pixel's ground point, and resamples every secondary there.
class CoregisterJob {
 public:
  /// Checks the input, and throws InputError if it is bad. Needs no session, and touches no pixel.
  /// @param request The acquisitions and the DEM. The job keeps it, but not the pixels that it points to.
  /// @param sinks Take the results.
  CoregisterJob(Coregistration request, const StackSinks& sinks);

  /// Returns the job's work, for `SessionOptions::expected`.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts the work and memory of `run` on this machine, without running it.
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
  /// Runs the job to its end, and returns the same result on every rank. Collective. Each rank delivers its own tiles.
  StackResult run(Graph& graph) const;  // NOLINT(modernize-use-nodiscard): a caller may want only the images.

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace startile::sar

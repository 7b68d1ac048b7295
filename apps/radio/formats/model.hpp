// A FITS image of the sky that is read: a model, or a mask.
#pragma once

#include <startile/apps/radio/formats/recording.hpp>
#include <startile/runtime/error.hpp>
#include <variant>

namespace startile::formats {

struct FrequencyBand {
  double middle_hz = 0;
  double width_hz = 0;  ///< 0 if the header gives none.
};

/// Where an image's pixels lie on the plane that touches the sky at `reference`.
struct SkyCoordinates {
  enum class Projection { sin, tan };
  Projection projection = Projection::sin;
  Direction reference;
  std::array<double, 2> reference_pixel{};  ///< Counted from 0.
  std::array<double, 2> along_x{};          ///< The change of l and m from one pixel to the next, in radians.
  std::array<double, 2> along_y{};
  /// The writer laid the pixels along the u and v axes of the data, and did not record which way those point.
  bool follows_uvw = false;
};

class SkyImage {
 public:
  SkyImage() = default;
  SkyImage(const SkyImage&) = delete;
  SkyImage& operator=(const SkyImage&) = delete;
  virtual ~SkyImage() = default;

  /// Reads whole rows of a plane from row `y` on, with NaN for blanks. `stokes_place` counts through `stokes`. Any
  /// thread may call it. The file is open only during the call, since a job may have thousands of models.
  virtual void read(Index channel, Index stokes_place, Index y, std::variant<View<float>, View<double>> rows) const = 0;

  [[noreturn]] void refuse(const std::string& message) const { throw InputError(name + ": " + message); }
  /// Call this before planes are matched to channels. Planes that have a spectral axis must not go by their order.
  void require_known_spectral_axis() const {
    if (!spectral_axis_fault.empty()) refuse(spectral_axis_fault + ": give that axis as FREQ, in Hz");
  }

  std::string name;
  Index nx = 0;
  Index ny = 0;
  Index channels = 1;                ///< The planes along the axis that is not Stokes.
  std::vector<double> stokes{1};     ///< The code of each plane along the Stokes axis; 1 is I.
  std::vector<FrequencyBand> bands;  ///< One for each channel, or none if the header gives no frequencies.
  std::string spectral_axis_fault;   ///< Why the header's spectral axis gives no `bands`; usually empty.
  std::string spectral_frame;        ///< Empty if the header gives none.
  std::string unit;
  std::optional<SkyCoordinates> coordinates;

  // The rest are empty unless StarTile or WSClean wrote the image.
  std::string history;                   ///< It holds the command line.
  std::optional<Range> time_steps;       ///< Those that the run was given, over all its intervals.
  std::optional<Index> first_time_step;  ///< That of the image's own interval. WSClean does not record it.
};

}  // namespace startile::formats

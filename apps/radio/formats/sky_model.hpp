// The model of `predict`: one or more FITS images on one grid, placed by their headers.
#pragma once

#include <startile/apps/radio/formats/model.hpp>
#include <startile/tasks/radio.hpp>

namespace startile::formats {

/// The factor from a unit such as `mJy/pixel` to Jy per pixel. Empty for any other kind of unit.
std::optional<double> jansky_per_pixel(const std::string& unit);

/// The planes of all the files are counted in one list.
class ModelPlanes {
 public:
  /// `jansky` overrides the files' own units, as a factor to Jy per pixel. Reads only the headers.
  ModelPlanes(const std::vector<std::filesystem::path>& paths, std::optional<double> jansky, const PhaseCentre& centre,
              radio::Method method);

  /// The pixels that `read` gives, along the axes of `turned` windows.
  [[nodiscard]] const radio::Field& field() const { return field_; }
  /// A view of `window` whose u and v are turned to lie along the model's pixels.
  [[nodiscard]] std::shared_ptr<SpectralWindow> turned(std::shared_ptr<SpectralWindow> window) const;

  [[nodiscard]] Index size() const { return std::ssize(planes_); }
  /// Whether there are several planes, and their headers give each its own frequency.
  [[nodiscard]] bool goes_by_frequency() const { return !bands_.empty(); }
  /// Refuses a frequency that no plane is near.
  [[nodiscard]] Index plane_for(double hz) const;
  void check_spectral_frames(const std::set<std::string>& frames_of_data) const;

  /// Reads every pixel of a plane once, and refuses one that is not finite or is polarised.
  void check_pixels(Index plane) const;
  /// Whole rows of Stokes I, in Jy. Any thread may call it.
  template <class V>
  void read(Index plane, const Box& rows, View<V> pixels) const;

 private:
  struct Plane {
    std::shared_ptr<SkyImage> image;
    Index channel;
    Index stokes_place;
    double jansky;
  };

  void find_bands();
  void pad_to_the_centre();

  std::vector<Plane> planes_;
  std::vector<FrequencyBand> bands_;
  radio::Field field_;
  std::array<double, 2> up_{0, 1};  // The direction of the model's y axis, in l and m.
  std::array<Index, 2> padding_{};  // The field's pixels before the model's first column and row.
};

}  // namespace startile::formats

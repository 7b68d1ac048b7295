// A model that is predicted, or that CLEAN continues from: one or more FITS images on one grid, placed by their
// headers.
#pragma once

#include <startile/apps/radio/formats/model.hpp>
#include <startile/tasks/radio/images.hpp>

namespace startile::formats {

/// The factor from a unit such as `mJy/pixel` to Jy per pixel. Empty for any other kind of unit.
std::optional<double> jansky_per_pixel(const std::string& unit);

/// How the files of a model are read.
struct ModelReading {
  PhaseCentre centre;
  radio::Method method = radio::Method::wstack;
  std::optional<double> jansky = {};  ///< Overrides the files' own units, as a factor to Jy per pixel.
  int stokes = 1;                     ///< From 1 to 4 for I, Q, U and V.
  /// True if the files' names give `stokes`. A file of one polarisation may then keep the default label, which is I.
  bool is_named = false;
};

/// One polarisation of a model. The planes of all the files are counted in one list.
class ModelPlanes {
 public:
  /// Reads only the headers.
  ModelPlanes(const std::vector<std::filesystem::path>& paths, const ModelReading& reading);

  [[nodiscard]] const std::string& name() const { return planes_[0].image->name; }
  /// Returns whether both models have the same pixels, and planes for the same frequencies.
  [[nodiscard]] bool is_like(const ModelPlanes& other) const;
  /// Returns whether the model has these pixels, along the data's own u and v.
  [[nodiscard]] bool lies_on(const radio::Field& field) const;
  /// Returns the other Stokes parameters in which some file has flux. Refuses flux in a plane such as XX.
  [[nodiscard]] std::set<int> other_stokes() const;

  /// The pixels that `store` gives, along the axes of `turned` windows.
  [[nodiscard]] const radio::Field& field() const { return field_; }
  /// A view of `window` whose u and v are turned to lie along the model's pixels.
  [[nodiscard]] std::shared_ptr<SpectralWindow> turned(std::shared_ptr<SpectralWindow> window) const;

  [[nodiscard]] Index size() const { return std::ssize(planes_); }
  /// Whether there are several planes, and their headers give each its own frequency.
  [[nodiscard]] bool goes_by_frequency() const { return !bands_.empty(); }
  /// Refuses a frequency that no plane is near.
  [[nodiscard]] Index plane_for(double hz) const;
  void check_spectral_frames(const std::set<std::string>& frames_of_data) const;

  /// Reads every pixel of a plane once, and refuses one that is not finite.
  void check_pixels(Index plane) const;
  /// Returns a store that reads a plane in Jy per pixel. Any thread may use it, and it may outlive this object.
  [[nodiscard]] radio::ImageStore store(Index plane) const;

 private:
  struct Plane {
    std::shared_ptr<SkyImage> image;
    Index channel;
    Index stokes_place;
    double jansky;
  };

  template <class V>
  static void read(const Plane& plane, std::array<Index, 2> padding, const Box& rows, View<V> pixels);
  void find_bands();
  void pad_to_the_centre();

  std::vector<Plane> planes_;
  std::vector<FrequencyBand> bands_;
  radio::Field field_;
  std::array<double, 2> up_{0, 1};  // The direction of the model's y axis, in l and m.
  std::array<Index, 2> padding_{};  // The field's pixels before the model's first column and row.
};

}  // namespace startile::formats

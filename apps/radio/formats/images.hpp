// Radio images with the axes, units and keys that WSClean writes.
#pragma once

#include <atomic>
#include <startile/apps/formats/fits.hpp>
#include <startile/apps/radio/formats/recording.hpp>
#include <startile/tasks/radio/beam.hpp>
#include <variant>

namespace startile::formats {

struct ImageLabels {
  radio::Field field;
  PhaseCentre centre;
  double low_hz = 0;  ///< The band's edges.
  double high_hz = 0;
  std::string spectral_frame;  ///< SPECSYS; empty if it is not known.
  int stokes = 1;
  std::optional<double> start_mjd;
  std::string telescope;
  std::string observer;
  std::string object;
  FitsHeader settings;  ///< Cards that record the job's settings.
  std::string command;
  bool is_per_pixel = false;  ///< If false, the unit is Jy per beam.
};

/// What an image's header says of the job's result.
struct ImageFacts {
  radio::Beam beam;
  double weight = 0;  ///< The sum of the imaging weights.
  Index samples = 0;
  Index w_planes = 0;
  Index major_cycles = 0;
  Index components = 0;
};

/// Accepts the FITS images that StarTile or WSClean wrote.
Replaces earlier_radio_image();

class RadioImage {
 public:
  /// Collective.
  RadioImage(Outputs& outputs, const std::string& name, const ImageLabels& labels, bool is_double,
             const Replaces& replaces);

  [[nodiscard]] const ImageLabels& labels() const { return labels_; }

  /// Any worker of any rank may write its own rows to the store. Rank 0 may read it once all ranks have written.
  [[nodiscard]] radio::ImageStore store() const;
  /// Returns whether every pixel that this rank has written is finite in the file's precision.
  [[nodiscard]] bool is_finite() const { return *is_finite_; }

  // The rest are for rank 0, once all ranks have written.

  [[nodiscard]] std::vector<double> read_row(Index y) const;
  void set_facts(const ImageFacts& facts) const;

 private:
  ImageLabels labels_;
  std::variant<FitsImage<float>, FitsImage<double>> file_;
  std::shared_ptr<std::atomic<bool>> is_finite_ = std::make_shared<std::atomic<bool>>(true);  // Copies share it.
};

}  // namespace startile::formats

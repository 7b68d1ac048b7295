// The FITS files of `image`, under WSClean's names.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/radio/commands/image_input.hpp>

namespace startile::cli {

/// The files of one group of channels, or of the mean of all groups.
class ImageFiles {
 public:
  /// Creates START-dirty.fits and the rest, for the band from `low_hz` to `high_hz`. Collective.
  ImageFiles(Outputs& outputs, const std::string& start, const ImageSettings& settings, double low_hz, double high_hz);

  [[nodiscard]] radio::ImageSet stores() const;
  /// Refuses images of which this rank has written a pixel that is not finite.
  void check_finite() const;

  // The rest are for rank 0, once the images are complete.

  void set_beam(const radio::Beam& beam) const;
  [[nodiscard]] formats::drawing::Figure figure(const radio::Beam& beam) const;

 private:
  enum Kind { dirty, psf, residual, model, restored };
  /// Returns null for CLEAN's images, if the job does not clean.
  [[nodiscard]] const formats::RadioImage* find(Kind kind) const {
    return kind < files_.size() ? &files_[kind] : nullptr;
  }

  std::vector<formats::RadioImage> files_;
};

/// Returns the files of each group, followed by those of their mean if there are several groups. Collective.
std::vector<ImageFiles> create_image_files(Outputs& outputs, const std::string& prefix, const ImageSettings& settings,
                                           const std::vector<radio::ChannelGroup>& groups);

}  // namespace startile::cli

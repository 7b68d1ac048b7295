// CLEAN's mask, from a FITS image or cube on any grid.
#pragma once

#include <startile/apps/radio/formats/images.hpp>
#include <startile/apps/radio/formats/model.hpp>

namespace startile::formats {

class CleanMask {
 public:
  /// `labels` describe the image that is cleaned, and `channels` are its output channels. Refuses a mask that cannot
  /// be placed, or that lies wholly outside the image.
  CleanMask(const std::filesystem::path& path, const ImageLabels& labels, const std::vector<FrequencyBand>& channels);

  /// For each pixel of an output channel: 1 where the mask at that place on the sky is neither 0 nor NaN, else 0.
  std::shared_ptr<const std::vector<char>> pixels_for(std::size_t channel);

 private:
  [[nodiscard]] std::vector<Index> planes_for(const FrequencyBand& band) const;
  [[nodiscard]] std::vector<char> union_of(const std::vector<Index>& planes) const;
  [[nodiscard]] std::array<double, 2> place_of(Index x, Index y) const;
  [[nodiscard]] bool is_on_the_field() const;
  [[nodiscard]] std::vector<char> on_the_field(std::vector<char> own) const;

  std::shared_ptr<SkyImage> image_;
  radio::Field field_;
  std::array<UnitVector, 3> axes_{};
  Index stokes_place_ = 0;
  std::vector<std::vector<Index>> planes_;  // For each output channel.
  std::vector<Index> last_planes_;
  std::shared_ptr<const std::vector<char>> last_pixels_;
};

}  // namespace startile::formats

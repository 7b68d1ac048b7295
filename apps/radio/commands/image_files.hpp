// The files that imaging writes.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/radio/commands/recordings.hpp>

namespace startile::cli {

/// The kinds of image that the settings ask for.
struct ImageKinds {
  explicit ImageKinds(const RadioSettings& settings);

  bool dirty;
  bool psf;
  bool residual;
  bool model;
  bool restored;
};

/// The files of one interval.
class ImageFiles {
 public:
  /// Creates the files. Collective.
  ImageFiles(Outputs& outputs, const RadioSettings& settings, const ImageLayout& layout, Index interval);

  /// Returns a set for each output channel and polarisation, and then for each polarisation's mean if there are
  /// several channels.
  [[nodiscard]] std::vector<radio::ImageSet> stores() const;
  /// Refuses images of which this rank has written a pixel that is not finite.
  void check_finite() const;

  // The rest are for rank 0, once the images are complete. There is a beam for each of the stores' sets.

  /// Completes the headers, and writes any source list.
  void finish(const radio::ImagingResult& result, const std::vector<radio::Beam>& beams) const;
  /// Returns the figure of the first polarisation's mean.
  [[nodiscard]] formats::drawing::Figure figure(const std::vector<radio::Beam>& beams) const;

 private:
  enum Kind { dirty, psf, residual, model, restored };
  using Set = std::array<std::optional<formats::RadioImage>, 5>;

  [[nodiscard]] formats::ImageFacts facts_of(std::size_t set, const radio::ImagingResult& result) const;

  const RadioSettings* settings_;
  formats::Direction centre_;
  double middle_hz_ = 0;
  std::vector<Set> sets_;
  OutputFile* sources_ = nullptr;
};

}  // namespace startile::cli

// Images as the spectra of their padded copies, on one site. codelets/radio/clean/spectra.hpp gives the layout.
#pragma once

#include <startile/codelets/radio/clean/spectra.hpp>
#include <startile/tasks/radio/components.hpp>
#include <startile/tasks/radio/detail/clean/areas.hpp>

namespace startile::radio::detail {

/// A tile for each band of columns.
using Spectrum = std::vector<Tile<std::complex<float>>>;

/// The spectrum of one scale's kernel.
struct Filter {
  Passband passband = {};
  std::vector<Tile<float>> bands = {};  ///< Those within the passband, or none for scale 0.
};

/// Returns the padding in which a PSF that is as large as the image wraps around from none of its pixels.
Padding padding_of(const Shape& image);
/// Returns the passband of a scale's kernel. Cutting the kernel's spectrum there changes it by about 1e-4 of its peak.
Passband passband_of(const Padding& padding, ScaleShape shape, double scale);

class Spectra {
 public:
  /// `table` is a Joining's. No tile will hold more than `most_planes` planes, or images in all its scales.
  Spectra(const Areas& areas, const std::vector<float>& table, Index most_planes);
  /// Returns the most memory that the transforms hold beside their inputs and results.
  static Index workspace_bytes(const Shape& image, bool is_device);

  [[nodiscard]] const Tile<float>& table() const { return table_; }

  /// Returns the spectrum of each image as one plane, and lets go of the images.
  [[nodiscard]] Spectrum forward(std::vector<Image> images) const;
  [[nodiscard]] Filter filter(ScaleShape shape, double scale) const;

  /// Submits the first half of the way back to images, for these rows. Returns its tiles, and InvertRows' arguments as
  /// far as they follow from it.
  [[nodiscard]] std::pair<Spectrum, InvertRows::Args> invert_columns(const Spectrum& spectrum, const Blend& blend,
                                                                     const std::vector<const Filter*>& filters,
                                                                     const Box& rows) const;
  /// Submits the second half for one box, and returns the tile of its peaks.
  [[nodiscard]] Tile<int> invert_rows(const InvertRows::Args& args, const Spectrum& halves, const Tile<float>& factors,
                                      const Tile<unsigned>& mask, const std::vector<Tile<float>>& results) const;
  /// Returns SampleSpectra's sums, in parts that are to be added.
  [[nodiscard]] std::vector<Tile<float>> sample(const Spectrum& spectrum, const Blend& blend, const Filter& filter,
                                                const Listed& listed) const;
  /// Subtracts the sources in FindJoined's result from the residuals.
  void subtract(const Spectrum& residuals, const Spectrum& psfs, const Joining& joining, const Filter& filter,
                const Tile<Spot>& result, int sources) const;

 private:
  [[nodiscard]] fft::Lines lines(int length, fft::Sign sign) const {
    return {length, capacity_, sign, is_worth_tuning_};
  }
  [[nodiscard]] Tile<float> part_of(const Filter& filter, std::size_t band) const;
  [[nodiscard]] Spectrum allocate(Index planes, const Passband& passband) const;
  void transform(Image image, const Passband& passband, Index plane, const Spectrum& spectrum) const;

  const Areas& areas_;
  Graph& graph_;
  Padding padding_;
  Tile<float> table_;
  bool is_worth_tuning_;
  std::vector<ColumnBand> bands_;
  Index capacity_ = 1;
  Tile<std::complex<float>> workspace_;
};

}  // namespace startile::radio::detail

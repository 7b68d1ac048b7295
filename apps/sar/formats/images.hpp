// Output images: bare little-endian pixels, with a header each for ISCE, GDAL and ENVI.
#pragma once

#include <startile/runtime/output.hpp>
#include <startile/tasks/sar.hpp>

namespace startile::formats {

/// T is float, double or std::complex<float>.
template <class T>
class FlatOutput {
 public:
  /// Collective. `kind` is ISCE's `image_type`. The planes of `shape` are the bands, which take turns line by line.
  FlatOutput(Outputs& outputs, const std::filesystem::path& path, const Shape& shape, std::string_view kind);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] sar::Sink<T> sink(Index band = 0) const;
  /// Returns whole lines of what was written to an image of one band.
  [[nodiscard]] std::vector<T> read_lines(Index first, Index count) const;

 private:
  const OutputFile* file_;
  Shape shape_;
};

using ComplexOutput = FlatOutput<std::complex<float>>;

/// Whichever of them a job makes.
struct SarImages {
  std::optional<ComplexOutput> slc;
  std::optional<ComplexOutput> fringes;
  std::optional<FlatOutput<float>> coherence;

  [[nodiscard]] sar::InterferogramSinks interferogram() const;
};

}  // namespace startile::formats

// Output images: bare little-endian pixels, with a header each for ISCE, GDAL and ENVI.
#pragma once

#include <startile/runtime/output.hpp>
#include <startile/tasks/sar.hpp>

namespace startile::formats {

/// T is float or std::complex<float>.
template <class T>
class FlatOutput {
 public:
  /// Collective. `kind` is ISCE's `image_type`.
  FlatOutput(Outputs& outputs, const std::filesystem::path& path, const Shape& shape, std::string_view kind);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] sar::Sink<T> sink() const;
  /// Returns whole lines of what was written.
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

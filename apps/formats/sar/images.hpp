// Output images: bare little-endian pixels, with a header each for ISCE, GDAL and ENVI.
#pragma once

#include <startile/apps/formats/picture.hpp>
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
  /// What was written, as a panel of these dots. Each is the mean of `seen(pixel)` near it, passed through `shown`.
  [[nodiscard]] Panel panel(const char* title, Panel::Scale scale, const Shape& dots, const std::function<T(T)>& seen,
                            const std::function<double(T)>& shown) const;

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
  /// A PNG of the amplitude, the fringes and the coherence.
  [[nodiscard]] std::string quick_look() const;
};

}  // namespace startile::formats

// A set of lens maps on disk: one FITS image each, with the sky's coordinates.
#pragma once

#include <startile/apps/formats/fits.hpp>
#include <startile/tasks/lens.hpp>

namespace startile::formats {

template <class T>
class LensMapFiles {
 public:
  /// Makes PREFIX-NAME.fits for each map. Collective.
  LensMapFiles(Outputs& outputs, const std::string& prefix, const lens::Model& model, const std::string& model_name,
               const lens::MapRequest& request);

  void write(const Box& box, In<T> planes) const;
  /// A PNG of all the maps, sampled from the files.
  [[nodiscard]] std::string quick_look() const;
  /// Whether the edges, where deflections and potentials are largest, outgrow what T holds to the stated accuracy.
  [[nodiscard]] bool outgrows_precision() const;

 private:
  lens::MapRequest request_;
  std::vector<FitsImage<T>> images_;
};

}  // namespace startile::formats

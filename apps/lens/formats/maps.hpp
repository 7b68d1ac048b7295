// A set of lens maps on disk: one FITS image each, with the sky's coordinates.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/formats/fits.hpp>
#include <startile/tasks/lens.hpp>

namespace startile::formats {

struct MapSet {
  lens::MapRequest request;
  Index samples = 0;     ///< Above 0, the planes are a posterior's summaries.
  bool is_mass = false;  ///< If true, the request's one map, kappa, stands for the surface density.
};

template <class T>
class LensMapFiles {
 public:
  /// Makes PREFIX-NAME.fits for each plane. Collective.
  LensMapFiles(Outputs& outputs, const std::string& prefix, const lens::Model& model, const std::string& model_name,
               MapSet set);

  void write(const Box& box, In<T> planes) const;
  [[nodiscard]] Index size() const { return std::ssize(planes_); }
  /// Returns a panel for each plane, sampled from its file at no more than `side` places along each axis.
  [[nodiscard]] std::vector<drawing::Panel> panels(const lens::Model& model, Index side) const;

 private:
  struct Plane {
    lens::Map map;
    std::string name;
    FitsImage<T> image;
  };

  MapSet set_;
  std::vector<Plane> planes_;
};

}  // namespace startile::formats

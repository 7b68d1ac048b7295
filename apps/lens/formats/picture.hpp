// Figures of a lens: its maps, and its magnification with critical curves, caustics and images.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/lens/formats/par.hpp>
#include <startile/tasks/lens/curves.hpp>

namespace startile::formats {

struct Mark {
  lens::Offset at;
  std::string label = {};
  double radius_arcsec = 0;  ///< Above 0, the mark is an Einstein ring around `at`.
};

struct Marks {
  std::vector<Mark> sources;
  std::vector<Mark> images;  ///< Predicted by the model.
  std::vector<Mark> observed;
};

/// Returns the points at which to compute a figure of this field that has one panel.
lens::Grid picture_grid(const lens::Field& field);

/// Returns a figure with no panels yet. Its titles name the model, the origin of the axes and any source's redshift.
drawing::Figure lens_figure(const ParFile& par, const lens::Field& field, std::optional<double> z_source);

/// Returns the panel of a map. `name` is that of the map's file, such as `kappa`, `mass` or `mu-p16`. The nx × ny
/// `values` are samples that cover the grid evenly, from its lowest row up.
drawing::Panel map_panel(const lens::Model& model, const lens::Grid& grid, lens::Map map, const std::string& name,
                         const Shape& samples, std::vector<double> values);

/// Returns the figure of the magnification `mu` on a grid, with curves and marks over it.
drawing::Figure magnification_figure(const ParFile& par, const lens::Grid& grid, double z_source,
                                     std::vector<double> mu, std::span<const lens::Curve> curves, const Marks& marks);

}  // namespace startile::formats

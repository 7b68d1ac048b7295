// An image lies as far from its source as its ray is deflected. So none lies in a shell about the sources whose inner
// edge is farther from them than the halos can deflect any ray in that shell.
#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/image_field.hpp>

namespace startile::lens::detail {

namespace {

constexpr double widest_margin_arcsec = 3600;

/// Returns a bound on the deflection of the rays between two distances from the sources' field. Unless halos `fade`
/// with distance, each counts at its greatest.
double greatest_in_shell(const LensPlanes& planes, const Field& sources, double inner, double outer, bool fade = true) {
  const double diagonal = std::hypot(sources.x_max - sources.x_min, sources.y_max - sources.y_min);
  double sum = 0;
  for (const LensPlane& plane : planes.all()) {
    const double shift = planes.is_traced() ? sum : 0;  // The nearer planes move a ray by no more than this.
    const double ratio = plane.ratio(planes.farthest_nearness());
    for (Deflector halo : plane.halos) {
      const double dx = halo.x_arcsec - std::clamp(halo.x_arcsec, sources.x_min, sources.x_max);
      const double dy = halo.y_arcsec - std::clamp(halo.y_arcsec, sources.y_min, sources.y_max);
      const double apart = std::sqrt(dx * dx + dy * dy);
      halo.amplitude *= ratio;
      sum += greatest_deflection(halo, fade ? std::max({0.0, inner - apart - shift, apart - outer - shift}) : 0,
                                 outer + apart + diagonal + shift);
    }
  }
  return sum;
}

}  // namespace

Field field_of_all_images(const LensPlanes& planes, const Field& sources) {
  // With every halo at its greatest, only sheets grow with the margin, and in proportion. So a margin that exceeds
  // that bound also exceeds it everywhere further out.
  double margin = 1;
  while (margin < max_angle_arcsec && greatest_in_shell(planes, sources, 0, margin, false) >= margin) margin *= 2;
  constexpr double shell = 0.9;
  while (margin > 1 && margin < max_angle_arcsec &&
         greatest_in_shell(planes, sources, shell * margin, margin) < shell * margin)
    margin *= shell;
  if (margin > widest_margin_arcsec)
    throw InputError("this model may put images over a degree from their source: give " + parameter("field") +
                     ", the part to search");
  return widened(sources, margin);
}

}  // namespace startile::lens::detail

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/constants.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>

namespace startile::lens::detail {

void check_model(const Model& model, double farthest_source, const std::string& given_by) {
  double nearest = normalised;
  for (std::size_t i = 0; i < model.halos.size(); ++i) {
    const std::string fault = fault_of(model.halos[i]);
    if (!fault.empty()) throw InputError(fmt::format("halo {}: {}", i + 1, fault));
    nearest = std::min(nearest, model.halos[i].z);
  }
  if (model.halos.empty()) throw InputError("the model has no `potential`");
  if (!(nearest < farthest_source)) {
    throw InputError(fmt::format("{}: no halo is in front of redshift {}; the nearest is at {}", given_by,
                                 farthest_source, nearest));
  }
}

Deflector::Shape shape_of(Profile profile) {
  switch (profile) {
    case Profile::dpie:
    case Profile::piemd:
      return Deflector::Shape::isothermal;
    case Profile::sie:
      return Deflector::Shape::sie;
    case Profile::nfw:
      return Deflector::Shape::nfw;
    case Profile::point_mass:
      return Deflector::Shape::point;
    case Profile::sheet:
      return Deflector::Shape::sheet;
  }
  throw InputError(fmt::format("`profile` {} is not known", static_cast<int>(profile)));
}

Deflector deflector_of(const Halo& halo, double lens_mpc) {
  const Deflector::Shape shape = shape_of(halo.profile);
  const bool is_point = shape == Deflector::Shape::point;
  if (is_point && lens_mpc == 0) throw InputError("a point mass needs a `z_lens` above 0");
  return {.shape = shape,
          .x_arcsec = halo.x_arcsec,
          .y_arcsec = halo.y_arcsec,
          .angle_rad = halo.angle_deg * rad_per_deg,
          .ellipticity = is_point ? 0 : halo.ellipticity,
          .amplitude = amplitude_of(static_cast<int>(shape), halo.v_disp_km_s, halo.mass_solar, lens_mpc),
          .core_arcsec = halo.core_arcsec,
          .cut_arcsec = halo.profile == Profile::piemd ? HUGE_VAL : halo.cut_arcsec,
          .kappa = halo.kappa,
          .gamma = halo.gamma};
}

double reach_of(const Deflector& halo) {
  if (halo.shape == Deflector::Shape::point) return std::sqrt(std::abs(halo.amplitude));
  return halo.shape == Deflector::Shape::sheet ? 0 : halo.amplitude;
}

double flatness_of(const Deflector& halo) {
  if (halo.shape == Deflector::Shape::sheet) return 1;
  const double e = halo.shape == Deflector::Shape::sie ? halo.ellipticity / 3 : halo.ellipticity;
  return std::sqrt((1 - e) / (1 + e));
}

double smooth_radius_of(const Deflector& halo) {
  if (halo.shape == Deflector::Shape::sheet) return HUGE_VAL;
  return halo.shape == Deflector::Shape::isothermal ? flatness_of(halo) * std::min(halo.core_arcsec, halo.cut_arcsec)
                                                    : 0;
}

double greatest_deflection(const Deflector& halo, double nearest, double farthest) {
  const double b = std::abs(halo.amplitude);
  switch (halo.shape) {
    case Deflector::Shape::isothermal:  // A round halo gives b at most, and b·cut/r. The factors allow for a flat one.
      return 1.05 * b * std::min(1.0, 1.5 * halo.cut_arcsec / nearest);
    case Deflector::Shape::sie:
      return b * std::sqrt(1 + halo.ellipticity / 3);
    case Deflector::Shape::nfw: {
      const double t = std::max(1.0, std::sqrt(1 - halo.ellipticity) * nearest / halo.core_arcsec);
      return b * std::sqrt(1 + halo.ellipticity) * std::min(0.32, std::log1p(t) / t);
    }
    case Deflector::Shape::point:  // At a quarter of the Einstein radius, |mu| is 1/255.
      return b == 0 ? 0 : b / std::max(nearest, reach_of(halo) / 4);
    default:
      return b * (std::abs(halo.kappa) + std::abs(halo.gamma)) * farthest;
  }
}

}  // namespace startile::lens::detail

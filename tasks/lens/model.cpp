#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <startile/tasks/lens/detail/constants.hpp>
#include <startile/tasks/lens/detail/distances.hpp>

namespace startile::lens {

using namespace detail;

void set_concentration(Halo& halo, const Cosmology& cosmology, double concentration, double m200_solar) {
  const Surroundings around = surroundings_at(cosmology, halo.z);
  if (m200_solar != 0) halo.core_arcsec = r200_arcsec_of(&around, m200_solar) / concentration;
  halo.v_disp_km_s = nfw_v_disp(&around, halo.core_arcsec, concentration);
}

std::string fault_of(const Halo& halo) {
  std::string fault;
  const auto require = [&](const char* key, double value, double least, double most) {
    if (fault.empty() && !(value >= least && value <= most)) {
      fault = fmt::format("`{}` is {:g}, and must be from {:g} to {:g}", key, value, least, most);
    }
  };
  require("z_lens", halo.z, 0, 1e4);
  require("x_centre", halo.x_arcsec, -max_angle_arcsec, max_angle_arcsec);
  require("y_centre", halo.y_arcsec, -max_angle_arcsec, max_angle_arcsec);
  require("angle_pos", halo.angle_deg, -1e6, 1e6);
  if (halo.profile == Profile::sheet) {
    require("kappa", halo.kappa, -1e3, 1e3);
    require("gamma", halo.gamma, -1e3, 1e3);
    return fault;
  }
  if (halo.profile == Profile::point_mass) {
    if (fault.empty() && halo.z == 0) fault = "`z_lens` is 0, and a point mass needs a distance";
    if (fault.empty() && !(halo.mass_solar >= 0 && halo.mass_solar <= 1e18))
      fault = fmt::format("`masse` comes to {:g} solar masses, and must be from 0 to 1e18", halo.mass_solar);
    return fault;
  }
  if (fault.empty() && !(halo.ellipticity >= 0 && halo.ellipticity < 1)) {
    fault = fmt::format("`ellipticity` is {:g}, and must be at least 0 and under 1", halo.ellipticity);
  }
  if (halo.profile == Profile::nfw) require("scale_radius", halo.core_arcsec, 1 / max_angle_arcsec, max_angle_arcsec);
  if (halo.profile == Profile::piemd || halo.profile == Profile::dpie) {
    require("core_radius", halo.core_arcsec, 0, max_angle_arcsec);
  }
  if (halo.profile == Profile::dpie) require("cut_radius", halo.cut_arcsec, 1 / max_angle_arcsec, HUGE_VAL);
  require("v_disp", halo.v_disp_km_s, -light_km_s, light_km_s);
  return fault;
}

double nearest_redshift(const Model& model) {
  return model.halos.empty() ? normalised : std::ranges::min(model.halos, {}, &Halo::z).z;
}

Field including(const Field& field, const Offset& at, double radius_arcsec) {
  return {std::min(field.x_min, at.x_arcsec - radius_arcsec), std::max(field.x_max, at.x_arcsec + radius_arcsec),
          std::min(field.y_min, at.y_arcsec - radius_arcsec), std::max(field.y_max, at.y_arcsec + radius_arcsec)};
}

Field widened(const Field& field, double margin_arcsec) {
  return {field.x_min - margin_arcsec, field.x_max + margin_arcsec, field.y_min - margin_arcsec,
          field.y_max + margin_arcsec};
}

Offset offset_of(const SkyPosition& position, const SkyPosition& reference) {
  const double east_deg = std::remainder(position.ra_deg - reference.ra_deg, 360.0);
  return {-arcsec_per_deg * east_deg * std::cos(reference.dec_deg * rad_per_deg) + 0.0,
          arcsec_per_deg * (position.dec_deg - reference.dec_deg)};
}

SkyPosition position_of(const Offset& offset, const SkyPosition& reference) {
  return {reference.ra_deg - offset.x_arcsec / arcsec_per_deg / std::cos(reference.dec_deg * rad_per_deg),
          reference.dec_deg + offset.y_arcsec / arcsec_per_deg};
}

}  // namespace startile::lens

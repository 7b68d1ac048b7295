#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/constants.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/distances.hpp>

namespace startile::lens::detail {

void check_model(const Model& model, double farthest_source, const char* given_by) {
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

std::vector<Deflector> deflectors(std::span<const Halo> halos, const Cosmology& cosmology, double z_source) {
  const double source = comoving(cosmology, z_source);
  std::map<double, double> ratios;
  std::vector<Deflector> list;
  for (const Halo& halo : halos) {
    if (halo.z >= z_source) continue;
    const auto [at, is_new] = ratios.try_emplace(halo.z, 1);
    if (is_new && z_source != normalised) at->second = ratio_between(cosmology, comoving(cosmology, halo.z), source);
    const double ratio = at->second;
    const double strength = ratio * arcsec_per_km2_s2 * halo.v_disp_km_s * halo.v_disp_km_s;
    Deflector deflector{.x_arcsec = halo.x_arcsec,
                        .y_arcsec = halo.y_arcsec,
                        .angle_rad = halo.angle_deg * rad_per_deg,
                        .ellipticity = halo.ellipticity,
                        .amplitude = 6 * strength,
                        .core_arcsec = halo.core_arcsec,
                        .cut_arcsec = halo.cut_arcsec,
                        .kappa = halo.kappa,
                        .gamma = halo.gamma};
    switch (halo.profile) {
      case Profile::dpie:
        break;
      case Profile::piemd:
        deflector.cut_arcsec = std::numeric_limits<double>::infinity();
        break;
      case Profile::sie:
        deflector.shape = Deflector::Shape::sie;
        deflector.amplitude = 4 * strength;
        break;
      case Profile::nfw:
        deflector.shape = Deflector::Shape::nfw;
        break;
      case Profile::sheet:
        deflector.shape = Deflector::Shape::sheet;
        deflector.amplitude = ratio;
        break;
      default:
        throw InputError(fmt::format("`profile` {} is not known", static_cast<int>(halo.profile)));
    }
    list.push_back(deflector);
  }
  return list;
}

double reach_of(const Deflector& halo) { return halo.shape == Deflector::Shape::sheet ? 0 : halo.amplitude; }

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

}  // namespace startile::lens::detail

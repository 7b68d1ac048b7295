#include <startile/tasks/lens/detail/distances.hpp>
#include <startile/tasks/lens/nfw.hpp>

namespace startile::lens {

NfwSize deciding_members(const NfwSize& size) {
  const auto [c, m200, r200, rs, v_disp] = size;
  if (c > 0 && m200 > 0) return {.concentration = c, .m200_solar = m200};
  if (c > 0 && r200 > 0) return {.concentration = c, .r200_arcsec = r200};
  if (c > 0 && rs > 0) return {.concentration = c, .scale_arcsec = rs};
  if (rs > 0 && m200 > 0) return {.m200_solar = m200, .scale_arcsec = rs};
  if (rs > 0 && r200 > 0) return {.r200_arcsec = r200, .scale_arcsec = rs};
  if (m200 > 0) return {.m200_solar = m200};
  return {.scale_arcsec = rs, .v_disp_km_s = v_disp};
}

void set_nfw_size(Halo& halo, const Cosmology& cosmology, const NfwSize& size) {
  const auto [c, m200, r200, rs, v_disp] = deciding_members(size);
  const detail::Surroundings around = detail::surroundings_at(cosmology, halo.z);
  const detail::NfwScale scale = detail::nfw_scale(&around, c, m200, r200, rs, v_disp);
  halo.core_arcsec = scale.scale_arcsec;
  halo.v_disp_km_s = scale.v_disp;
}

}  // namespace startile::lens

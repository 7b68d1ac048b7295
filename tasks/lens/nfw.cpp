#include <cmath>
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
  auto [c, m200, r200, rs, v_disp] = deciding_members(size);
  if (m200 > 0) {
    set_concentration(halo, cosmology, 1, m200);  // At a concentration of 1, the scale radius is r200.
    r200 = halo.core_arcsec;
  }
  if (c == 0 && r200 > 0) {
    // A mass alone takes the mass-concentration relation of Macciò et al. (2008).
    c = rs > 0 ? r200 / rs : std::pow(10, 0.830 - 0.098 * (std::log10(m200) - 12));
  }
  halo.core_arcsec = rs == 0 && c > 0 ? r200 / c : rs;
  halo.v_disp_km_s = v_disp;
  if (c > 0) set_concentration(halo, cosmology, c);
}

}  // namespace startile::lens

/// @file
/// The ways in which Lenstool lets an NFW halo's size and strength be given.
#pragma once

#include <startile/tasks/lens/model.hpp>

namespace startile::lens {

/// What is known of an NFW halo. A member of 0 is not known. Throughout, r200 = concentration · scale radius.
struct NfwSize {
  double concentration = 0;
  double m200_solar = 0;
  double r200_arcsec = 0;
  double scale_arcsec = 0;
  double v_disp_km_s = 0;
};

/// Returns only the members that set the halo, which are the first of these that are known: c and m200; c and r200;
/// c and rs; rs and m200; rs and r200; m200 alone; or else v_disp and rs.
NfwSize deciding_members(const NfwSize& size);

/// Sets the scale radius and velocity of `halo`, at its redshift, from the deciding members of `size`.
void set_nfw_size(Halo& halo, const Cosmology& cosmology, const NfwSize& size);

}  // namespace startile::lens

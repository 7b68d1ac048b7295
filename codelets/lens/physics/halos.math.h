// From a halo's velocity, mass or luminosity to the amplitude of its deflection. The constants are Lenstool's, to its
// digits.

ST_CONSTEXPR double arcsec_per_km2_s2 = 7.209970e-6;             // K = π/c², with π radians in arcsec
ST_CONSTEXPR double inverse_gravity = 2.325968e8;                // M☉/(Mpc·(km/s)²)
ST_CONSTEXPR double arcsec2_mpc_per_solar_mass = 8135.0155e-12;  // 4G/c², for a point mass

// The amplitude at a distance ratio of 1: 6Kσ², or 4Kσ² for an SIE, or a point mass's b in arcsec², or 1 for a sheet.
ST_FN double amplitude_of(int shape, double v_disp, double mass_solar, double lens_mpc) {
  if (shape == SHAPE_SHEET) return 1;
  if (shape == SHAPE_POINT) return arcsec2_mpc_per_solar_mass * mass_solar / lens_mpc;
  return (shape == SHAPE_SIE ? 4 : 6) * (arcsec_per_km2_s2 * v_disp * v_disp);
}

// The factors by which a galaxy's luminosity multiplies a potfile's velocity and cut radius.
ST_FN double v_disp_factor(double luminosity, double vdslope) { return pow(luminosity, 1 / vdslope); }
ST_FN double cut_factor(double luminosity, double slope) { return pow(luminosity, 2 / slope); }

// What the size of an NFW halo depends on at its redshift.
typedef struct {
  double critical_density;  // M☉/Mpc³
  double mpc_per_arcsec;
} Surroundings;

ST_FN Surroundings surroundings_of(const Universe* u, double z, double lens_mpc) {
  const double hubble = u->h0 * expansion_of(u, z);
  const Surroundings around = {3 * hubble * hubble * inverse_gravity / (8 * half_turn), mpc_per_arcsec_at(lens_mpc)};
  return around;
}

ST_FN double r200_arcsec_of(const Surroundings* around, double m200_solar) {
  return cbrt(3 * m200_solar / (800 * half_turn * around->critical_density)) / around->mpc_per_arcsec;
}

ST_FN double nfw_v_disp(const Surroundings* around, double scale_arcsec, double c) {
  const double scale_mpc = scale_arcsec * around->mpc_per_arcsec;
  const double overdensity = 200.0 / 3 * c * c * c / (log1p(c) - c / (1 + c));
  return sqrt(8.0 / 3 * scale_mpc * scale_mpc * around->critical_density * overdensity / inverse_gravity);
}

typedef struct {
  double scale_arcsec, v_disp;
} NfwScale;

// Takes the two values that set an NFW halo, or its mass alone. The other values must be 0.
ST_FN NfwScale nfw_scale(const Surroundings* around, double c, double m200_solar, double r200_arcsec,
                         double scale_arcsec, double v_disp) {
  const double r200 = m200_solar > 0 ? r200_arcsec_of(around, m200_solar) : r200_arcsec;
  double concentration = c;
  if (c == 0 && r200 > 0) {
    // A mass alone takes the mass-concentration relation of Macciò et al. (2008).
    concentration = scale_arcsec > 0 ? r200 / scale_arcsec : pow(10.0, 0.830 - 0.098 * (log10(m200_solar) - 12));
  }
  const double scale = scale_arcsec == 0 && concentration > 0 ? r200 / concentration : scale_arcsec;
  const NfwScale size = {scale, concentration > 0 ? nfw_v_disp(around, scale, concentration) : v_disp};
  return size;
}

// Distances in an FLRW universe without radiation, in units of c/H0 unless a name gives another unit.

ST_CONSTEXPR double light_km_s = 299792.458;
ST_CONSTEXPR double half_turn = 3.141592653589793;

ST_FN double omega_k_of(const Universe* u) { return 1 - u->omega_m - u->omega_x; }
ST_FN bool is_flat(const Universe* u) { return fabs(omega_k_of(u)) <= 1e-9; }

// H/H0, where `growth` is 1 + z and `log_growth` is its logarithm.
ST_FN double expansion_at(const Universe* u, double growth, double log_growth) {
  const bool is_constant = u->w0 == -1 && u->wa == 0;
  const double dark = is_constant ? 1 : exp(3 * (1 + u->w0 + u->wa) * log_growth - 3 * u->wa * (1 - 1 / growth));
  return sqrt((u->omega_m * growth + omega_k_of(u)) * growth * growth + u->omega_x * dark);
}

ST_FN double expansion_of(const Universe* u, double z) { return expansion_at(u, 1 + z, log1p(z)); }

// The comoving distance, integrated over ln(1 + z). It is NaN if the universe never had this redshift.
ST_FN double comoving_distance(const Universe* u, double z, ST_GLOBAL const DistanceNode* nodes, int count) {
  const double half_range = log1p(z) / 2;
  double sum = 0;
  for (int n = 0; n < count; ++n) {
    const double log_growth = half_range * (1 + nodes[n].x);
    const double growth = exp(log_growth);
    sum += nodes[n].weight * growth / expansion_at(u, growth, log_growth);
  }
  return sum * half_range;
}

// The sine of a comoving distance, in the geometry of the universe.
ST_FN double transverse_distance(const Universe* u, double comoving) {
  if (is_flat(u)) return comoving;
  const double curvature = sqrt(fabs(omega_k_of(u)));
  return (omega_k_of(u) > 0 ? sinh(curvature * comoving) : sin(curvature * comoving)) / curvature;
}

// A smaller distance counts as this, so that a lens at redshift 0 keeps its distance ratios of 1.
ST_CONSTEXPR double least_distance = 1e-150;

// The cosine of a comoving distance over its sine, which planes.math.h calls the nearness.
ST_FN double nearness_at(const Universe* u, double comoving) {
  const double distance = comoving < least_distance ? least_distance : comoving;
  if (is_flat(u)) return 1 / distance;
  const double curvature = sqrt(fabs(omega_k_of(u)));
  return curvature / (omega_k_of(u) > 0 ? tanh(curvature * distance) : tan(curvature * distance));
}

ST_FN double angular_mpc(const Universe* u, double transverse, double z) {
  return light_km_s / u->h0 * transverse / (1 + z);
}

ST_FN double mpc_per_arcsec_at(double mpc) { return mpc * half_turn / (180 * 3600); }

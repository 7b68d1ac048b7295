// The coordinates in which a sampler moves. A distance ratio is nearly linear in the inverse of a source's redshift.

ST_FN double coordinate_at(const FitParameter* p, double value) {
  return p->coordinate == COORDINATE_INVERSE ? 1 / value : p->coordinate == COORDINATE_ROOT ? sqrt(value) : value;
}

ST_FN double value_at(const FitParameter* p, double x) {
  return p->coordinate == COORDINATE_INVERSE ? 1 / x : p->coordinate == COORDINATE_ROOT ? x * x : x;
}

// The derivative of the value by the coordinate.
ST_FN double value_slope(const FitParameter* p, double x) {
  return p->coordinate == COORDINATE_INVERSE ? -1 / (x * x) : p->coordinate == COORDINATE_ROOT ? 2 * x : 1;
}

// The derivative of ln |value_slope| by the coordinate.
ST_FN double slope_growth(const FitParameter* p, double x) {
  return p->coordinate == COORDINATE_INVERSE ? -2 / x : p->coordinate == COORDINATE_ROOT ? 1 / x : 0;
}

// The value's distance from the mean of its Gaussian prior, in standard deviations. It is 0 for a flat prior.
ST_FN double prior_sigmas(const FitParameter* p, double x) { return (value_at(p, x) - p->mean) * p->inverse_sigma; }

// −ln of the prior's density in the coordinate, but for a constant.
ST_FN double prior_energy(const FitParameter* p, double x) {
  const double sigmas = prior_sigmas(p, x);
  return sigmas * sigmas / 2 - (p->coordinate == COORDINATE_VALUE ? 0 : log(fabs(value_slope(p, x))));
}

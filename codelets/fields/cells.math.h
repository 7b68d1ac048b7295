// What is computed of a cell. Every operation is a correctly rounded one, so all back ends give the same bits.

/// e^t for t from -708 to 709.78, to 0.87 units of the last place: t = k ln 2 + r, and Taylor's series of e^r.
ST_FN real exp_in_range(real t) {
  const real shifter = 0x1.8p52;
  const real shifted = fused(t, 1.4426950408889634, shifter);
  const real k = shifted - shifter;
  const real r = fused(k, -2.3190468138462996e-17, fused(k, -0.6931471805599453, t));
  real sum = 1.0 / 6227020800;
  double factorial = 6227020800;
  ST_UNROLL for (int n = 13; n > 0; --n) {
    factorial /= n;
    sum = fused(sum, r, 1 / factorial);
  }
  return with_exponent_raised(sum, shifted);  // By the integer in its last bits, which is k.
}

ST_FN real exponential(real t) {
  const real beyond = if_less(t, -708.0, 0.0, t + (double)INFINITY);  // A NaN stays one.
  return if_less(t, 0x1.62e42fefa39f0p9, if_less(t, -708.0, beyond, exp_in_range(t)), beyond);
}

/// ln x, to a few units of the last place: x = 2^k m with m within a factor of root 2 of 1, and the series of
/// ln m = 2 artanh((m - 1) / (m + 1)).
ST_FN real natural_log(real x) {
  const real normal = if_less(x, 0x1p-1000, rounded_product(x, 0x1p100), x);
  const real binade = exponent_of(rounded_product(normal, 1.4142135623730951));
  const real m = with_exponent_raised(normal, 0x1.8p52 - binade);
  const real s = exact_quotient(m - 1.0, m + 1.0);
  real series = 0.0;
  ST_UNROLL for (int n = 23; n > 0; n -= 2) series = fused(series, rounded_product(s, s), 2.0 / n);
  const real k = if_less(x, 0x1p-1000, binade - 100.0, binade);
  const real finite = fused(k, 0.6931471805599453, fused(k, 2.3190468138462996e-17, rounded_product(s, series)));
  const real not_positive = if_less(x, 0.0, (double)NAN, x - (double)INFINITY);  // A NaN stays one.
  return if_less(0.0, x, if_less(x, (double)INFINITY, finite, x), not_positive);
}

/// Where |a| is under this, `square_of_exp` may be told so.
#define MODERATE 352.0

ST_FN real square_of_exp(real a, bool is_moderate) { return is_moderate ? exp_in_range(a + a) : exponential(a + a); }

ST_FN real dot_of(real a, real b, real c, real u, real v, real w) {
  return fused(c, w, fused(b, v, rounded_product(a, u)));
}

ST_FN real length_of(real a, real b, real c) { return exact_root(dot_of(a, b, c, a, b, c)); }

ST_FN real speed_in_density(real a, real b, real c, real density) {
  return exact_root(exact_quotient(dot_of(a, b, c, a, b, c), density));
}

ST_FN real alfven_speed(real a, real b, real c, real log_density) {
  return speed_in_density(a, b, c, exponential(log_density));
}

/// a b less its rounded value.
ST_FN real product_remainder(real a, real b, real product) { return fused(a, b, -product); }

/// v^2 less its rounded value p.
ST_FN real square_remainder(real v, real p) { return product_remainder(v, v, p); }

ST_FN real derivative(real first, real second, real third, double spacing) {
  return exact_quotient(first_difference(first, second, third), 60 * spacing);
}

/// A rung of a ladder is a double that stays in one binade. This adds to it the bits of x that it has room for, and
/// returns the rest. Nothing is lost.
ST_FN real climb(real* rung, real x) {
  const real before = *rung;
  *rung = before + x;
  return x - (*rung - before);
}

// The maths on one cell at a time, for all accelerators.

typedef double real;

ST_FN real fused(real a, real b, real c) { return fma(a, b, c); }
ST_FN real if_less(real a, real b, real x, real y) { return a < b ? x : y; }
ST_FN real exact_root(real a) { return sqrt(a); }
ST_FN real exact_quotient(real a, real b) { return a / b; }
ST_FN real with_exponent_raised(real a, real by) {
  return double_from((int)((unsigned)high_bits_of(a) + ((unsigned)low_bits_of(by) << 20)), low_bits_of(a));
}
/// The binade of a positive number.
ST_FN real exponent_of(real a) { return (high_bits_of(a) >> 20) - 1023; }

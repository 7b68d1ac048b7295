// What resample.math.h and lattice.math.h need on a device, where a thread takes its pixels one by one.

typedef float real;
typedef double wide;

ST_FN wide rounded_down(wide a) { return floor(a); }
ST_FN wide nearest(wide a) { return rint(a); }
ST_FN wide if_less(wide a, wide b, wide x, wide y) { return a < b ? x : y; }
ST_FN wide looked_up(ST_GLOBAL const double* table, wide at) { return table[(int)at]; }

ST_FN real if_below(real a, real b, real x, real y) { return a < b ? x : y; }
ST_FN real whole_part(real a) { return floor(a); }
ST_FN real quotient(real a, real b) { return a / b; }
ST_FN bool any_positive(real a) { return a > 0; }
ST_FN real post_at(ST_GLOBAL const float* posts, real at) { return posts[(int)at]; }

ST_FN real weighted_posts(ST_GLOBAL const float* posts, int columns, real first, const real* across, const real* down) {
  real sum = 0;
  ST_UNROLL for (int row = 0; row < SPLINE_POSTS; ++row) {
    real line = 0;
    ST_UNROLL for (int n = 0; n < SPLINE_POSTS; ++n) line += across[n] * posts[(int)first + row * columns + n];
    sum += down[row] * line;
  }
  return sum;
}

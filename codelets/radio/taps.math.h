// A sample's weights on the grid. `scalar` is the precision of taps, grids and transforms.

typedef struct __attribute__((aligned(2 * sizeof(scalar)))) {
  scalar re;
  scalar im;
} Pair;

// For w-stacking, a sample's first cell within its tile, and on each axis how far it lies past that cell's reach, from
// -1 to 1. For w-projection, its nearest cell, the whole steps to that cell, and the number of its kernel.
typedef struct __attribute__((aligned(16))) {
  unsigned cell;  // row << 16 | column
  scalar across;
  scalar down;
  scalar deep;
} Position;

ST_FN Pair times(Pair a, Pair b) {
  const Pair result = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  return result;
}

// In this order it is four fused steps.
ST_FN Pair plus_times(Pair sum, Pair a, Pair b) {
  const Pair result = {sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
  return result;
}

// The adjoint of multiplying by `tap`.
ST_FN Pair times_conjugate(Pair a, Pair tap) {
  const Pair back = {tap.re, -tap.im};
  return times(a, back);
}

typedef struct __attribute__((aligned(16))) {
  scalar at[FOOTPRINT];  // NOLINT(modernize-avoid-c-arrays): std::array is not for devices.
} Eight;

// W-stacking's taps on one axis. The polynomials have their highest power first.
ST_FN Eight eight_taps(ST_LOCAL const Eight* polynomials, int degree, scalar x) {
  Eight sum = polynomials[0];
  ST_UNROLL_IN_HARDWARE for (int d = 1; d <= degree; ++d) {
    const Eight terms = polynomials[d];
    ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k) sum.at[k] = sum.at[k] * x + terms.at[k];
  }
  return sum;
}

// W-projection's taps for one sample: tap (j, k), with both from -reach to reach, is at middle + k * step + j.
typedef struct {
  int middle;
  int step;
  int reach;
} Stamp;

// A row of taps ends in zeros, so that it can be read from up to STAMP_STEP - 1 places before its start.
ST_FN int stamp_stride(int reach) { return (2 * reach + 2 * STAMP_STEP - 1) / STAMP_STEP * STAMP_STEP; }

// A kernel has a stamp for each step across, and each step down from 0. It is even, so the rest are those upside down.
ST_FN Stamp stamp_of(Projector own, int oversample, int across, int down) {
  const int stride = stamp_stride(own.reach);
  const int which = (across + oversample / 2) * (oversample / 2 + 1) + (down < 0 ? -down : down);
  const Stamp stamp = {own.first + (which * (2 * own.reach + 1) + own.reach) * stride + own.reach,
                       down < 0 ? -stride : stride, own.reach};
  return stamp;
}

ST_FN Stamp stamp_at(ST_GLOBAL const Projector* kernels, int oversample, Position position) {
  return stamp_of(kernels[(int)position.deep], oversample, (int)position.across, (int)position.down);
}

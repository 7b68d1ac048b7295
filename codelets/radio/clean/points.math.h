// CLEAN's formulas for one pixel. A pixel that is exactly 0 is not a candidate, and takes part in nothing.

// Positive floats sort as their bits do.
ST_FN int key_of(Binning b, float value) {
  const int bits = bits_of(value - b.centre);
  return bits >= 0 ? bits : b.is_signed ? bits ^ 0x7fffffff : bits & 0x7fffffff;
}

// LEVELS or more if the key is outside the histogram.
ST_FN unsigned level_of(Binning b, int key) {
  return key > b.top ? (unsigned)LEVELS : ((unsigned)b.top - (unsigned)key) >> b.shift;
}

ST_FN int magnitude_key(float value) { return bits_of(value) & 0x7fffffff; }

// Where `at` lies in a PSF of this side, on one axis, when that is centred on `source`.
ST_FN int in_psf(int at, int source, int side) { return at - source + side / 2; }

// A peak above this, after the peaks so far, means that the PSF's edge has misled the minor cycle.
ST_FN float runaway_peak(float so_far, float peak) { return 1.5F * peak < so_far ? 1.5F * peak : so_far; }

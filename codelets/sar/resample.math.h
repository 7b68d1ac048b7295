// Where an output pixel lies in the secondary, its phases, and its weights. `wide` holds doubles and `real` floats, as
// many as the back end takes at a time. The back end gives rounded_down, nearest, if_less and looked_up for `wide`.
// ST_TERMS is the address space of the coefficients, and ST_ROWS and ST_COLUMNS bound the loops over them.

ST_FN wide on_axis(Axis axis, wide at) { return at * axis.scale + axis.shift; }

// Coefficients come in fours, which a GPU takes in two loads.
typedef struct __attribute__((aligned(16))) {
  double of[4];
} Four;

enum { MOST_AT_ONCE = 4 };

// At up to MOST_AT_ONCE places, which share the loads of the coefficients, and more where they have the same x.
ST_FN void polynomial_at(Surface p, ST_TERMS const double* terms, int count, const wide* y, const wide* x, wide* sums) {
  ST_UNROLL for (int n = 0; n < count; ++n) sums[n] = p.rows == 0 ? p.level : 0.0;
  if (p.rows == 0) return;
  wide v[MOST_AT_ONCE];
  ST_UNROLL for (int n = 0; n < count; ++n) v[n] = on_axis(p.across, x[n]);
  ST_EACH_TERM for (int column = ST_COLUMNS(p) - 4; column >= 0; column -= 4) {
    wide part[MOST_AT_ONCE];
    ST_UNROLL for (int n = 0; n < count; ++n) part[n] = 0.0;
    int at = p.first + column + ST_ROWS(p) * p.stride;
    ST_EACH_TERM for (int m = ST_ROWS(p); m > 0; --m) {
      at -= p.stride;
      const Four c = *(ST_TERMS const Four*)(terms + at);
      ST_UNROLL for (int n = 0; n < count; ++n) {
        const wide across = ((v[n] * c.of[3] + c.of[2]) * v[n] + c.of[1]) * v[n] + c.of[0];
        part[n] = part[n] * on_axis(p.down, y[n]) + across;
      }
    }
    ST_UNROLL for (int n = 0; n < count; ++n) sums[n] = sums[n] * ((v[n] * v[n]) * (v[n] * v[n])) + part[n];
  }
}

ST_FN wide polynomial(Surface p, ST_TERMS const double* terms, wide y, wide x) {
  wide sum;
  polynomial_at(p, terms, 1, &y, &x, &sum);
  return sum;
}

// NaN gives `high`, which keeps a filled pixel inside the table.
ST_FN wide clamped(wide value, double low, double high) {
  return if_less(value, low, low, if_less(value, high, value, high));
}

// It holds the edge values outside the grid, whose last row and column are stored twice.
ST_FN wide bilinear(Surface g, ST_GLOBAL const double* table, wide y, wide x) {
  const wide u = clamped(on_axis(g.down, y), 0.0, g.rows - 1.0);
  const wide v = clamped(on_axis(g.across, x), 0.0, g.columns - 1.0);
  const wide row = rounded_down(u);
  const wide column = rounded_down(v);
  const wide at = row * (double)g.stride + column;
  ST_GLOBAL const double* top = table + g.first;
  const wide top_left = looked_up(top, at);
  const wide bottom_left = looked_up(top + g.stride, at);
  const wide upper = top_left + (v - column) * (looked_up(top + 1, at) - top_left);
  const wide lower = bottom_left + (v - column) * (looked_up(top + g.stride + 1, at) - bottom_left);
  return upper + (u - row) * (lower - upper);
}

// Devices round a polynomial differently. Rounding it again, to 2^-30 pixels, makes all agree on a position that is a
// whole number, and so on which pixels are filled.
ST_FN wide offset_polynomial(Surface p, ST_TERMS const double* terms, wide i, wide j) {
  if (p.rows == 0) return p.level;
  return (polynomial(p, terms, i, j) + 0x1.8p22) - 0x1.8p22;
}

typedef struct {
  wide y;
  wide x;
  wide computed;  // 1, or 0 for a pixel that is filled.
} Position;

ST_FN wide if_within(wide at, double limit, wide yes) { return if_less(at, limit, if_less(at, 4.0, 0.0, yes), 0.0); }

// Of output pixel (i, j), given its values in the two rasters. NaN fails the test, as every marker of "no offset" does.
ST_FN Position position_of(const Frame* f, ST_TERMS const double* terms, wide i, wide j, wide azimuth, wide range) {
  const wide y = i + offset_polynomial(f->azimuth_offset, terms, i, j) + azimuth;
  const wide x = j + offset_polynomial(f->range_offset, terms, i, j) + range;
  const Position p = {y, x, if_within(y, f->y_limit, if_within(x, f->x_limit, 1.0))};
  return p;
}

ST_FN void carriers_at(const Frame* f, ST_TERMS const double* terms, int count, const wide* y, const wide* x,
                       wide* carriers) {
  wide in_range[MOST_AT_ONCE];
  polynomial_at(f->azimuth_carrier, terms, count, y, x, carriers);
  polynomial_at(f->range_carrier, terms, count, y, x, in_range);
  ST_UNROLL for (int n = 0; n < count; ++n) carriers[n] = carriers[n] + in_range[n];
}

ST_FN wide carrier_at(const Frame* f, ST_TERMS const double* terms, wide y, wide x) {
  wide carrier;
  carriers_at(f, terms, 1, &y, &x, &carrier);
  return carrier;
}

ST_FN wide within_turn(wide turns) { return turns - nearest(turns); }

// The angle that takes a carrier off a pixel of the secondary.
ST_FN wide deramping(wide carrier) { return within_turn(-carrier); }

// All but the first two fit a float.
typedef struct {
  wide row;  // Of the first tap, in the secondary.
  wide column;
  wide down;  // 2q - 1, for the fraction q in steps of 1/8192.
  wide across;
  wide doppler;
  wide phase;
} Taps;

ST_FN wide quantised(wide fraction) { return rounded_down(fraction * 8192.0) * 0x1p-12 - 1.0; }

// Of pixels in column j; those of a filled one mean nothing. The phase allows for add_row, which counts the Doppler
// from the last row of taps.
ST_FN void taps_down(const Frame* f, ST_TERMS const double* terms, ST_GLOBAL const double* table, int count,
                     const wide* y, const wide* x, wide j, Taps* taps) {
  wide dopplers[MOST_AT_ONCE];
  wide carriers[MOST_AT_ONCE];
  if (f->doppler_grid.rows > 0) {
    ST_UNROLL for (int n = 0; n < count; ++n) dopplers[n] = bilinear(f->doppler_grid, table, y[n], x[n]);
  } else {
    polynomial_at(f->doppler, terms, count, y, x, dopplers);
  }
  carriers_at(f, terms, count, y, x, carriers);
  ST_UNROLL for (int n = 0; n < count; ++n) {
    const wide ky = rounded_down(y[n]);
    const wide kx = rounded_down(x[n]);
    const wide flattening = x[n] * f->flat_per_x + (f->flat - j * f->flat_per_j);
    const wide phase = carriers[n] + dopplers[n] * (y[n] - ky - (double)(TAPS - 1 - TAPS_BEFORE)) + flattening;
    const Taps own = {ky - (double)TAPS_BEFORE, kx - (double)TAPS_BEFORE, quantised(y[n] - ky),
                      quantised(x[n] - kx),     within_turn(dopplers[n]), within_turn(phase)};
    taps[n] = own;
  }
}

ST_FN Taps taps_at(const Frame* f, ST_TERMS const double* terms, ST_GLOBAL const double* table, wide y, wide x,
                   wide j) {
  Taps taps;
  taps_down(f, terms, table, 1, &y, &x, j, &taps);
  return taps;
}

typedef struct {
  real re;
  real im;
} Value;

ST_FN Value product(Value a, Value b) {
  const Value both = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  return both;
}

// exp(2 pi i t) for |t| <= 1/2, from fits to the sine and cosine of half the angle that are good to 6e-8.
ST_FN Value turned(real t) {
#ifdef __CUDA_ARCH__
  // In this range the hardware's are good to 5e-7.
  return {__cosf(6.28318531F * t), __sinf(6.28318531F * t)};
#else
  const real t2 = t * t;
  const real s = t * ((((t2 * 0.0772183836F - 0.598044217F) * t2 + 2.55003119F) * t2 - 5.16770697F) * t2 + 3.1415925F);
  const real c =
      ((((t2 * -0.0244173054F + 0.234951735F) * t2 - 1.33521557F) * t2 + 4.05870962F) * t2 - 4.93480206F) * t2 + 1.0F;
  const Value phasor = {c * c - s * s, (s + s) * c};
  return phasor;
#endif
}

// The weights of taps t = -3..4 are g(q - t) / sum g, with g(d) = sinc(d) cos^2(pi d / 8). These polynomials in
// s = 2q - 1 interpolate the first four at ten Chebyshev points, and are good to 7e-8. The rest are their mirror
// images.
ST_FN void sinc_weights(real s, real* weights) {
  const float fits[TAPS / 2][10] = {
      {-0.00345091033F, 0.00730590476F, -3.94844901e-05F, -0.00852872431F, 0.00439325674F, 0.00123152032F,
       -0.00096632482F, 1.50422704e-06F, 6.34628595e-05F, -1.02051754e-05F},
      {0.0391804352F, -0.0308630597F, -0.0400268584F, 0.036850661F, -0.0002509568F, -0.00623347471F, 0.00121283624F,
       0.000218931513F, -0.000115456336F, 2.69411521e-05F},
      {-0.146262452F, 0.087132439F, 0.15353334F, -0.0992532596F, -0.00602999795F, 0.0124827763F, -0.00143485563F,
       -0.000290879398F, 0.000193970482F, -7.10733002e-05F},
      {0.610532939F, -0.658223331F, -0.113466993F, 0.173207551F, 0.00188769796F, -0.0149015971F, 0.00118834421F,
       -0.000232548977F, -0.000141976998F, 0.000149950371F}};
  const real s2 = s * s;
  ST_UNROLL for (int t = 0; t < TAPS / 2; ++t) {
    const real even = (((s2 * fits[t][8] + fits[t][6]) * s2 + fits[t][4]) * s2 + fits[t][2]) * s2 + fits[t][0];
    const real odd = (((s2 * fits[t][9] + fits[t][7]) * s2 + fits[t][5]) * s2 + fits[t][3]) * s2 + fits[t][1];
    weights[t] = even + s * odd;
    weights[TAPS - 1 - t] = even - s * odd;
  }
}

// Horner's rule in the Doppler's phasor, from the first row of taps to the last.
ST_FN Value add_row(Value sum, int row, const Value* taps, const real* across, const real* down, Value doppler) {
  Value line = {taps[0].re * across[0], taps[0].im * across[0]};
  ST_UNROLL for (int t = 1; t < TAPS; ++t) {
    line.re = line.re + taps[t].re * across[t];
    line.im = line.im + taps[t].im * across[t];
  }
  const Value first = {line.re * down[row], line.im * down[row]};
  const Value later = {first.re + sum.re * doppler.re - sum.im * doppler.im,
                       first.im + sum.re * doppler.im + sum.im * doppler.re};
  return row == 0 ? first : later;
}

// A cell's polynomials, and the search for a pixel's height on the DEM. `wide` holds doubles and `real` floats.

// Returns where a pixel lies along a side of its cell, whose outer edges are at -1 and 1.
ST_FN wide along_side(wide pixel, int first, int count) {
  return (pixel - (first + 0.5 * (count - 1))) * (2.0 / count);
}

// Returns term n of both functions on one line of a cell. The first function has the terms under LINE_TERMS.
ST_FN double line_term(ST_GLOBAL const Cell* cell, int line, int n) {
  const double y = (2.0 * (line - cell->area.y) + 1 - cell->area.ny) / cell->area.ny;
  double sum = 0;
  ST_UNROLL for (int power = SIDE_TERMS - 1; power >= 0; --power) sum =
      sum * y + cell->terms[n / LINE_TERMS][power * LINE_TERMS + n % LINE_TERMS];
  return sum;
}

#define ST_CUBIC(terms, x) ((((x) * (terms)[3] + (terms)[2]) * (x) + (terms)[1]) * (x) + (terms)[0])

// Returns a function's value from its terms on a line. `z` is the height's coordinate.
ST_FN wide field_at(ST_LOCAL const double* terms, wide x, wide z) {
  wide sum = 0.0;
  ST_UNROLL for (int at = LINE_TERMS - SIDE_TERMS; at >= 0; at -= SIDE_TERMS) sum = sum * z + ST_CUBIC(terms + at, x);
  return sum;
}

ST_FN wide finished(wide value, double period, double fill) {
  if (period != 0) value = value - nearest(value * (1 / period)) * period;
  return if_less(value, 1e300, value, fill);
}

// The weights of the natural cubic spline through six posts, at the fraction f beyond the second.
ST_FN void spline_weights(real f, real* weights) {
  const float terms[SPLINE_POSTS][4] = {{0, -97, 168, -71}, {209, -45, -381, 217}, {0, 180, 270, -241},
                                        {0, -48, -72, 120}, {0, 12, 18, -30},      {0, -2, -3, 5}};
  ST_UNROLL for (int n = 0; n < SPLINE_POSTS; ++n) {
    const float scaled[4] = {terms[n][0] / 209, terms[n][1] / 209, terms[n][2] / 209, terms[n][3] / 209};
    weights[n] = ST_CUBIC(scaled, f);
  }
}

// NaN gives `most`.
ST_FN real kept_within(real value, real least, real most) {
  return if_below(value, least, least, if_below(value, most, value, most));
}

// What the search knows from the pixels above.
typedef struct {
  real height;  // Of the last pixel. Like the posts, it counts from the cell's `middle`.
  real rise;    // From the pixel before that.
  real slope;   // The derivative of the DEM's height less the trial height, by the trial height.
} Descent;

// Returns the height at which a pixel's circle meets the DEM, or NaN. `terms` are those of the pixel's line, and
// `run_line` is that line's place in its run. The secant method does the search, within a bracket that it halves if the
// secants make slow progress. No pixel depends on its neighbours in the line.
ST_FN real height_of(ST_GLOBAL const Cell* cell, ST_GLOBAL const float* all_posts, ST_LOCAL const float* terms, real x,
                     int run_line, Descent* above) {
  real curves[2 * HEIGHT_TERMS];
  ST_UNROLL for (int n = 0; n < 2 * HEIGHT_TERMS; ++n) curves[n] = ST_CUBIC(terms + (long)n * SIDE_TERMS, x);
  ST_GLOBAL const float* posts = all_posts + cell->first_post;
  const int columns = cell->columns;
  const float per_metre = 1 / cell->reach;
  real low = -cell->reach;
  real high = cell->reach;
  real height = 0.0F;
  real slope = -1.0F;
  if (run_line > 0) {
    height = kept_within(above->height + above->rise, low, high);
    slope = above->slope;
  }
  real open = 1.0F;
  real first = 0.0F;
  real last_height = 0.0F;
  real last_miss = 0.0F;
  ST_KEEP_LOOP for (int step = 0; step < 64; ++step) {
    const real z = height * per_metre;
    real u = curves[HEIGHT_TERMS - 1];
    real v = curves[2 * HEIGHT_TERMS - 1];
    ST_UNROLL for (int power = HEIGHT_TERMS - 2; power >= 0; --power) {
      u = u * z + curves[power];
      v = v * z + curves[HEIGHT_TERMS + power];
    }
    const real column = kept_within(whole_part(u), 1.0F, (float)(columns - SPLINE_POSTS + 1));
    const real row = kept_within(whole_part(v), 1.0F, (float)(cell->rows - SPLINE_POSTS + 1));
    real across[SPLINE_POSTS];
    real down[SPLINE_POSTS];
    spline_weights(u - column, across);
    spline_weights(v - row, down);
    first = (row - 1.0F) * (float)columns + (column - 1.0F);
    const real miss = weighted_posts(posts, columns, first, across, down) - height;
    if (step > 0) {
      const real secant = kept_within(quotient(miss - last_miss, height - last_height), -100.0F, -0.03F);
      slope = if_below(0.0F, open, secant, slope);
    }
    // In metres. On a cliff, the floats may allow no better than the second figure.
    const float tolerance = step < 32 ? 0.01F : 0.04F;
    open = if_below(miss * miss, tolerance * tolerance, 0.0F, open);
    if (!any_positive(open)) break;
    low = if_below(0.0F, miss, height, low);
    high = if_below(0.0F, miss, high, height);
    last_height = height;
    last_miss = miss;
    real next = (low + high) * 0.5F;
    if (step < 6 || step % 2 == 0) {
      const real secant = height - quotient(miss, slope);
      next = if_below(0.0F, (secant - low) * (high - secant), secant, next);
    }
    height = if_below(0.0F, open, next, height);
  }
  above->rise = 0.0F;
  if (run_line > 0) above->rise = height - above->height;
  above->height = height;
  above->slope = slope;
  if (cell->has_voids != 0) height = height + post_at(posts + (long)columns * cell->rows, first);
  return if_below(0.0F, open, float_of(NAN_FILL), height + cell->middle);
}

#undef ST_CUBIC

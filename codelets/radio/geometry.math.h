// The formulas for one sample or one pixel. Coordinates and phases are doubles until they are reduced to a cell or a
// turn. It follows taps.math.h.

// NOLINTNEXTLINE(misc-redundant-expression)
ST_FN bool is_finite(double u, double v, double w) { return (u - u) + (v - v) + (w - w) == 0; }

// A sample is mirrored to w >= 0, which conjugates it and halves the planes.
ST_FN double mirror_sign(double w_metres) { return w_metres < 0 ? -1.0 : 1.0; }

// Tap k of a sample at `at` lies at floor(at) + k, when `at` is counted from 1 - support / 2 cells before the sample.
ST_FN int first_tap(double at, scalar* fraction) {
  const double first = floor(at);
  *fraction = (scalar)(2 * (at - first) - 1);
  return (int)first;
}

// The grid is periodic, so a baseline of any length has a cell. The fused steps round alike in every kernel.
ST_FN double within_period(double wavelengths, double pixel) {
  const double periods = ST_FUSED(wavelengths, pixel, -rint(wavelengths * pixel));
  return periods < -0.5 ? -0.5 : periods > 0.5 ? 0.5 : periods;
}

ST_FN int wrapped(int at, int length) { return at < 0 ? at + length : at >= length ? at - length : at; }

ST_FN int first_cell(double wavelengths, double pixel, int cells, int support, scalar* fraction) {
  const double at = ST_FUSED(within_period(wavelengths, pixel), (double)cells, 1 - 0.5 * support);
  return wrapped(first_tap(at, fraction) + cells / 2, cells);
}

// Also gives the steps from the sample to that cell, from -oversample / 2 to oversample / 2.
ST_FN int nearest_cell(double wavelengths, double pixel, int cells, int oversample, scalar* steps) {
  const double at = ST_FUSED(within_period(wavelengths, pixel), (double)cells, 0.0);
  const int most = oversample / 2;
  const int nearest = (int)rint((rint(at) - at) * oversample);
  *steps = (scalar)(nearest < -most ? -most : nearest > most ? most : nearest);
  return wrapped((int)rint(at) + cells / 2, cells);
}

// Planes are numbered so that w = 0 starts on plane 0.
ST_FN double plane_w(Geometry g, int plane) { return (plane + 1 - 0.5 * g.support) * g.dw; }

ST_FN int tile_of(Geometry g, int row, int column, Position* position) {
  const int within = (1 << g.tile_bits) - 1;
  position->cell = (unsigned)((row & within) << 16 | (column & within));
  return (row >> g.tile_bits) * g.tiles_across + (column >> g.tile_bits);
}

// These take mirrored coordinates in wavelengths, and return the sample's bucket: its first plane, then its tile.
ST_FN int locate_stacked(Geometry g, int first_plane, double u, double v, double w, Position* position) {
  const int row = first_cell(u, g.dl, g.rows, g.support, &position->down);
  const int column = first_cell(v, g.dm, g.columns, g.support, &position->across);
  const int plane = first_tap(ST_FUSED(w, 1 / g.dw, 0.0), &position->deep);
  return (plane - first_plane) * g.tiles + tile_of(g, row, column, position);
}

ST_FN int locate_projected(Geometry g, double u, double v, double w, Position* position) {
  const int row = nearest_cell(u, g.dl, g.rows, g.oversample, &position->down);
  const int column = nearest_cell(v, g.dm, g.columns, g.oversample, &position->across);
  position->deep = (scalar)rint(sqrt(w * g.kernel_scale));
  return tile_of(g, row, column, position);
}

ST_FN int locate(Geometry g, int first_plane, double u, double v, double w, Position* position) {
  return g.oversample > 0 ? locate_projected(g, u, v, w, position) : locate_stacked(g, first_plane, u, v, w, position);
}

// sin(2 pi t) for |t| <= 1/4, by its series.
ST_FN scalar quarter_sine(scalar t) {
  const scalar x = ST_CONSTANT(6.283185307179586477) * t;
  scalar sum = 1;
  ST_UNROLL for (int k = sizeof(scalar) == 8 ? 10 : 6; k > 0; --k) {
    sum = 1 - sum * (x * x * ST_CONSTANT(1.0 / (2 * k * (2 * k + 1))));
  }
  return x * sum;
}

// exp(2 pi i turns)
ST_FN Pair phasor(double turns) {
  const scalar t = (scalar)(turns - rint(turns));
  const scalar from_top = ST_CONSTANT(0.25) - (t < 0 ? -t : t);
  const scalar sine = quarter_sine(from_top < 0 ? ST_CONSTANT(0.25) + from_top : t < 0 ? -t : t);
  const Pair result = {quarter_sine(from_top), t < 0 ? -sine : sine};
  return result;
}

// Moves a sample to the image's centre and to the middle of its range of n. It takes the coordinates as stored, and
// comes before the mirroring.
ST_FN Pair centring(Geometry g, double u, double v, double w) { return phasor(w * g.shift - u * g.l0 - v * g.m0); }

ST_FN Pair for_gridding(Pair visibility, scalar weight, Pair centre, scalar mirror) {
  const Pair moved = times(visibility, centre);
  const Pair result = {weight * moved.re, weight * mirror * moved.im};
  return result;
}

// The adjoint of for_gridding.
ST_FN Pair from_degridding(Pair value, scalar weight, Pair centre, scalar mirror) {
  const Pair weighted = {weight * value.re, weight * mirror * value.im};
  return times_conjugate(weighted, centre);
}

// for_gridding of a visibility less the model's, which would be from_degridding of `predicted` with no weight.
ST_FN Pair less_model(Pair value, scalar weight, Pair predicted) {
  const Pair result = {value.re - weight * predicted.re, value.im - weight * predicted.im};
  return result;
}

// l^2 + m^2
ST_FN double off_axis(Geometry g, int x, int y) {
  const int across = x - g.nx / 2;
  const int up = y - g.ny / 2;
  const double l = g.l0 + across * g.dl;
  const double m = g.m0 + up * g.dm;
  return l * l + m * m;
}

// n - 1, without cancellation. Beyond the horizon it is that of the horizon.
ST_FN double curvature(double squared) {
  const double inside = squared < 1 ? squared : 1;
  return -inside / (1 + sqrt(1 - inside));
}

// What pixel (x, y) turns by for each wavelength of w.
ST_FN double turns_per_w(Geometry g, int x, int y) { return curvature(off_axis(g, x, y)) + g.shift; }

// A plane's share of a real pixel, and its adjoint.
ST_FN scalar turned_back(Pair value, Pair turn) { return value.re * turn.re + value.im * turn.im; }
ST_FN Pair turned(scalar pixel, Pair turn) {
  const Pair result = {pixel * turn.re, pixel * turn.im};
  return result;
}

// `t` is in turns per cell.
ST_FN double kernel_transform(Correction c, double t) {
  const double s = t * t * (2 / (c.reach * c.reach)) - 1;
  double sum = c.terms[0];
  ST_UNROLL for (int k = 1; k < CORRECTION_TERMS; ++k) sum = sum * s + c.terms[k];
  return sum;
}

// Undoes the taper that the kernel puts on the image. It is 0 beyond the horizon.
ST_FN double corrected(Geometry g, Correction c, int x, int y, double pixel) {
  const double squared = off_axis(g, x, y);
  const int across = x - g.nx / 2;
  const int up = y - g.ny / 2;
  const double taper = kernel_transform(c, across * (1.0 / g.rows)) * kernel_transform(c, up * (1.0 / g.columns)) *
                       kernel_transform(c, turns_per_w(g, x, y) * g.dw);
  return squared < 1 ? pixel / (taper * (1 + c.divides_by_n * curvature(squared))) : 0;
}

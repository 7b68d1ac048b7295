// The SAR kernels for CUDA, HIP and OpenCL.

// This thread's column and first row, when teams cover `nx` columns and each thread takes `rows` rows.
ST_FN void place_thread(int nx, int rows, int* x, int* y) {
  const unsigned teams = (unsigned)(nx + TEAM_ACROSS - 1) / TEAM_ACROSS;
  *x = (int)((unsigned)team_x() % teams) * TEAM_ACROSS + team_thread() % TEAM_ACROSS;
  *y = ((int)((unsigned)team_x() / teams) * TEAM_DOWN + team_thread() / TEAM_ACROSS) * rows;
}

ST_FN float2 pair_of(float re, float im) {
  float2 pair;
  pair.x = re;
  pair.y = im;
  return pair;
}

ST_FN Pixel load_pixel(int type, ST_GLOBAL const unsigned* words, int at) {
  if (type != COMPLEX64) return pixel_at(type, words, at);
  const float2 both = ((ST_GLOBAL const float2*)words)[at];
  const Pixel whole = {both.x, both.y};
  return whole;
}

// Turns a window of the secondary into floats, without its carrier.
ST_KERNEL sar_deramp(Frame f, Area window, ST_GLOBAL const double* ST_RESTRICT table,
                     ST_GLOBAL const unsigned* ST_RESTRICT stored, ST_GLOBAL float2* ST_RESTRICT deramped) {
  int x;
  int y;
  place_thread(window.nx, DERAMPED_ROWS, &x, &y);
  if (x >= window.nx) return;
  Pixel pixels[DERAMPED_ROWS];
  // The usual type has a loop of its own, whose loads are in flight together.
  if (f.secondary_type == COMPLEX64) {
    ST_UNROLL for (int n = 0; n < DERAMPED_ROWS; ++n) pixels[n] =
        load_pixel(COMPLEX64, stored, min(y + n, window.ny - 1) * window.nx + x);
  } else {
    ST_UNROLL for (int n = 0; n < DERAMPED_ROWS; ++n) pixels[n] =
        load_pixel(f.secondary_type, stored, min(y + n, window.ny - 1) * window.nx + x);
  }
  wide lines[DERAMPED_ROWS];
  wide samples[DERAMPED_ROWS];
  wide carriers[DERAMPED_ROWS];
  ST_UNROLL for (int n = 0; n < DERAMPED_ROWS; ++n) {
    lines[n] = (wide)(window.y + y) + n;
    samples[n] = window.x + x;
  }
  carriers_at(&f, table, DERAMPED_ROWS, lines, samples, carriers);
  ST_UNROLL for (int n = 0; n < DERAMPED_ROWS; ++n) {
    Value value = {pixels[n].re, pixels[n].im};
    if (f.has_carrier != 0) value = product(value, turned((real)deramping(carriers[n])));
    if (y + n < window.ny) deramped[(y + n) * window.nx + x] = pair_of(value.re, value.im);
  }
}

// An offset as it is stored. Fetching takes no branch, so that the loads of both rasters are in flight together.
typedef struct {
  unsigned words[2];
} StoredOffset;

ST_FN StoredOffset fetch_offset(int type, ST_GLOBAL const unsigned* raster, int at) {
  const StoredOffset stored = {
      {type == ABSENT ? 0 : raster[type == FLOAT64 ? 2 * at : at], type == FLOAT64 ? raster[2 * at + 1] : 0}};
  return stored;
}

ST_FN double offset_of(int type, StoredOffset stored) {
  return type == FLOAT64 ? double_of((long)((unsigned long)stored.words[1] << 32 | stored.words[0]))
                         : (double)float_of((int)stored.words[0]);
}

ST_FN int place_in(Area area, int row, int column) { return (row - area.y) * area.nx + column - area.x; }

// A pixel's Taps in floats, with the place of the first in the window, or -1 if the pixel is filled.
typedef struct {
  int first;
  real down;
  real across;
  real doppler;
  real phase;
} Stencil;

// Of pixels whose taps each start one row below those of the pixel before, so that a row is loaded once for all.
ST_FN void interpolate(int count, const Stencil* stencils, ST_GLOBAL const float2* first, int stride, Value* sums) {
  real across[STACKED_ROWS][TAPS];
  real down[STACKED_ROWS][TAPS];
  Value doppler[STACKED_ROWS];
  ST_UNROLL for (int n = 0; n < count; ++n) {
    sinc_weights(stencils[n].across, across[n]);
    sinc_weights(stencils[n].down, down[n]);
    doppler[n] = turned(stencils[n].doppler);
  }
  ST_UNROLL for (int row = 0; row < TAPS + count - 1; ++row, first += stride) {
    Value line[TAPS];
    ST_UNROLL for (int t = 0; t < TAPS; ++t) {
      const float2 tap = first[t];
      line[t].re = tap.x;
      line[t].im = tap.y;
    }
    ST_UNROLL for (int n = 0; n < count; ++n) {
      if (row >= n && row - n < TAPS) sums[n] = add_row(sums[n], row - n, line, across[n], down[n], doppler[n]);
    }
  }
  ST_UNROLL for (int n = 0; n < count; ++n) sums[n] = product(sums[n], turned(stencils[n].phase));
}

// Smooth offsets let most pixels share rows with the one below. Neighbours choose together, or they would take both
// ways in turn.
ST_FN void interpolate_stack(const Taps* taps, const bool* is_computed, Area window, ST_GLOBAL const float2* deramped,
                             Value* values) {
  Stencil stencils[STACKED_ROWS];
  bool is_apart = false;
  ST_UNROLL for (int n = 0; n < STACKED_ROWS; ++n) {
    const Stencil own = {is_computed[n] ? place_in(window, (int)taps[n].row, (int)taps[n].column) : -1,
                         (real)taps[n].down, (real)taps[n].across, (real)taps[n].doppler, (real)taps[n].phase};
    stencils[n] = own;
    values[n].re = values[n].im = 0;
    is_apart = is_apart || own.first < 0 || own.first != stencils[0].first + n * window.nx;
  }
  if (!any_neighbour(is_apart)) {
    interpolate(STACKED_ROWS, stencils, deramped + stencils[0].first, window.nx, values);
    return;
  }
  ST_UNROLL for (int n = 0; n < STACKED_ROWS; ++n) {
    if (is_computed[n]) interpolate(1, stencils + n, deramped + stencils[n].first, window.nx, values + n);
  }
}

// Computes `part` of `tile`. Both are in the output's coordinates.
ST_KERNEL sar_resample(Frame f, Area tile, Area part, Area window, ST_GLOBAL const double* ST_RESTRICT table,
                       ST_GLOBAL const unsigned* ST_RESTRICT azimuth, ST_GLOBAL const unsigned* ST_RESTRICT range,
                       ST_GLOBAL const float2* ST_RESTRICT deramped, ST_GLOBAL float2* ST_RESTRICT out) {
  int x;
  int y;
  place_thread(part.nx, RESAMPLED_ROWS, &x, &y);
  if (y >= part.ny) return;
  // A thread past the edge repeats the last column, since its neighbours need its vote.
  const int j = part.x + min(x, part.nx - 1);
  const int last = part.y + min(y + RESAMPLED_ROWS, part.ny) - 1;
  StoredOffset down[STACKED_ROWS];
  StoredOffset across[STACKED_ROWS];
  ST_UNROLL for (int n = 0; n < STACKED_ROWS; ++n) {
    const int at = place_in(tile, min(part.y + y + n, last), j);
    down[n] = fetch_offset(f.azimuth_type, azimuth, at);
    across[n] = fetch_offset(f.range_type, range, at);
  }
  ST_KEEP_LOOP for (int i = part.y + y; i <= last; i += STACKED_ROWS) {
    wide ys[STACKED_ROWS];
    wide xs[STACKED_ROWS];
    bool is_computed[STACKED_ROWS];
    ST_UNROLL for (int n = 0; n < STACKED_ROWS; ++n) {
      const Position p = position_of(&f, table, min(i + n, last), j, offset_of(f.azimuth_type, down[n]),
                                     offset_of(f.range_type, across[n]));
      const int next = place_in(tile, min(i + n + STACKED_ROWS, last), j);
      down[n] = fetch_offset(f.azimuth_type, azimuth, next);
      across[n] = fetch_offset(f.range_type, range, next);
      ys[n] = p.y;
      xs[n] = p.x;
      is_computed[n] = p.computed > 0;
    }
    Taps taps[STACKED_ROWS];
    taps_down(&f, table, table, STACKED_ROWS, ys, xs, j, taps);
    Value values[STACKED_ROWS];
    interpolate_stack(taps, is_computed, window, deramped, values);
    ST_UNROLL for (int n = 0; n < STACKED_ROWS; ++n) {
      if (x >= part.nx || i + n > last) continue;
      out[place_in(tile, i + n, j)] = pair_of(stored_part(values[n].re, is_computed[n], f.fill_bits),
                                              stored_part(values[n].im, is_computed[n], f.fill_bits));
    }
  }
}

// A thread for each of nx by ny looks. The images are `width` pixels wide.
ST_KERNEL sar_interfere(Pairing p, int width, int nx, int ny, ST_GLOBAL const unsigned* ST_RESTRICT first,
                        ST_GLOBAL const unsigned* ST_RESTRICT second, ST_GLOBAL float2* ST_RESTRICT fringes,
                        ST_GLOBAL float* ST_RESTRICT coherence) {
  int x;
  int y;
  place_thread(nx, 1, &x, &y);
  if (x >= nx || y >= ny) return;
  Look sum = {0, 0, 0, 0};
  for (int line = 0; line < p.lines; ++line) {
    const int start = (y * p.lines + line) * width + x * p.samples;
    for (int n = 0; n < p.samples; ++n) {
      sum = add_to_look(sum, load_pixel(p.first_type, first, start + n), load_pixel(p.second_type, second, start + n),
                        p.any_nan_is_fill);
    }
  }
  const Pixel mean = look_mean(sum, p);
  fringes[y * nx + x] = pair_of(mean.re, mean.im);
  if (coherence != 0) coherence[y * nx + x] = look_coherence(sum);
}

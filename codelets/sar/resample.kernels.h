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
  wide lines[DERAMPED_ROWS / 2];
  wide carriers[2][DERAMPED_ROWS / 2];
  ST_UNROLL for (int n = 0; n < DERAMPED_ROWS / 2; ++n) lines[n] = wide_of(2 * n, 2 * n + 1) + (double)(window.y + y);
  polynomial_down(f.azimuth_carrier, table, DERAMPED_ROWS / 2, lines, (double)(window.x + x), carriers[0]);
  polynomial_down(f.range_carrier, table, DERAMPED_ROWS / 2, lines, (double)(window.x + x), carriers[1]);
  ST_UNROLL for (int n = 0; n < DERAMPED_ROWS; ++n) {
    Value value = {pixels[n].re, pixels[n].im};
    const real angle = (real)lane_of(deramping(carriers[0][n / 2] + carriers[1][n / 2]), n % 2);
    if (f.has_carrier != 0) value = product(value, turned(angle));
    if (y + n < window.ny) deramped[(y + n) * window.nx + x] = pair_of(value.re, value.im);
  }
}

// The offsets of two pixels, as they are stored. They are fetched long before they are used.
typedef struct {
  unsigned words[2][2];
} StoredOffsets;

ST_FN StoredOffsets fetch_offsets(int type, ST_GLOBAL const unsigned* raster, int first, int second) {
  StoredOffsets stored = {{{0, 0}, {0, 0}}};
  ST_UNROLL for (int n = 0; n < 2; ++n) {
    const int at = n == 0 ? first : second;
    if (type == FLOAT32) stored.words[n][0] = raster[at];
    if (type == FLOAT64) {
      const uint2 both = ((ST_GLOBAL const uint2*)raster)[at];
      stored.words[n][0] = both.x;
      stored.words[n][1] = both.y;
    }
  }
  return stored;
}

ST_FN double offset_of(int type, const unsigned* words) {
  return type == FLOAT64 ? double_of((long)((unsigned long)words[1] << 32 | words[0]))
                         : (double)float_of((int)words[0]);
}

ST_FN void load_line(ST_GLOBAL const float2* from, Value* line) {
  ST_UNROLL for (int t = 0; t < TAPS; ++t) {
    const float2 tap = from[t];
    line[t].re = tap.x;
    line[t].im = tap.y;
  }
}

// Two pixels, of which at least one is computed. The taps of the second are nearly always one row under those of the
// first, and then both use the same loads.
ST_FN void interpolate(Taps taps, const bool* is_computed, Area window, ST_GLOBAL const float2* deramped, Value* sums) {
  int first[2];
  real across[2][TAPS];
  real down[2][TAPS];
  Value doppler[2];
  ST_UNROLL for (int n = 0; n < 2; ++n) {
    first[n] = is_computed[n]
                   ? ((int)lane_of(taps.row, n) - window.y) * window.nx + (int)lane_of(taps.column, n) - window.x
                   : 0;
    sinc_weights((real)lane_of(taps.across, n), across[n]);
    sinc_weights((real)lane_of(taps.down, n), down[n]);
    doppler[n] = turned((real)lane_of(taps.doppler, n));
  }
  const bool is_under = first[1] == first[0] + window.nx;
  Value line[TAPS];
  ST_UNROLL for (int row = 0; row <= TAPS; ++row) {
    load_line(deramped + (first[0] + (row < TAPS || is_under ? row : 0) * window.nx), line);
    if (row < TAPS) sums[0] = add_row(sums[0], row, line, across[0], down[0], doppler[0]);
    if (row > 0) sums[1] = add_row(sums[1], row - 1, line, across[1], down[1], doppler[1]);
  }
  if (!is_under && is_computed[1]) {
    ST_UNROLL for (int row = 0; row < TAPS; ++row) {
      load_line(deramped + (first[1] + row * window.nx), line);
      sums[1] = add_row(sums[1], row, line, across[1], down[1], doppler[1]);
    }
  }
  ST_UNROLL for (int n = 0; n < 2; ++n) sums[n] = product(sums[n], turned((real)lane_of(taps.phase, n)));
}

// Computes `part` of `tile`. Both are in the output's coordinates.
ST_KERNEL sar_resample(Frame f, Area tile, Area part, Area window, ST_GLOBAL const double* ST_RESTRICT table,
                       ST_GLOBAL const unsigned* ST_RESTRICT azimuth, ST_GLOBAL const unsigned* ST_RESTRICT range,
                       ST_GLOBAL const float2* ST_RESTRICT deramped, ST_GLOBAL float2* ST_RESTRICT out) {
  int x;
  int y;
  place_thread(part.nx, RESAMPLED_ROWS, &x, &y);
  if (x >= part.nx || y >= part.ny) return;
  const wide j = (double)(part.x + x);
  const int end = part.y + min(y + RESAMPLED_ROWS, part.ny);
  int at = (part.y + y - tile.y) * tile.nx + part.x + x - tile.x;
  const int last = at + (end - 1 - part.y - y) * tile.nx;
  StoredOffsets down = fetch_offsets(f.azimuth_type, azimuth, at, min(at + tile.nx, last));
  StoredOffsets across = fetch_offsets(f.range_type, range, at, min(at + tile.nx, last));
  ST_KEEP_LOOP for (int i = part.y + y; i < end; i += 2, at += 2 * tile.nx) {
    const Position p =
        position_of(&f, table, wide_of(0, 1) + (double)i, j,
                    wide_of(offset_of(f.azimuth_type, down.words[0]), offset_of(f.azimuth_type, down.words[1])),
                    wide_of(offset_of(f.range_type, across.words[0]), offset_of(f.range_type, across.words[1])));
    const int next = min(at + 2 * tile.nx, last);
    down = fetch_offsets(f.azimuth_type, azimuth, next, min(next + tile.nx, last));
    across = fetch_offsets(f.range_type, range, next, min(next + tile.nx, last));
    const bool is_computed[2] = {lane_of(p.computed, 0) > 0, i + 1 < end && lane_of(p.computed, 1) > 0};
    Value values[2] = {{0, 0}, {0, 0}};
    if (is_computed[0] || is_computed[1])
      interpolate(taps_at(&f, table, table, p.y, p.x, j), is_computed, window, deramped, values);
    ST_UNROLL for (int n = 0; n < 2; ++n) {
      if (i + n < end)
        out[at + n * tile.nx] = pair_of(stored_part(values[n].re, is_computed[n], f.fill_bits),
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

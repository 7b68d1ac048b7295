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
  wide carriers[2][DERAMPED_ROWS];
  ST_UNROLL for (int n = 0; n < DERAMPED_ROWS; ++n) lines[n] = (wide)(window.y + y) + n;
  polynomial_down(f.azimuth_carrier, table, DERAMPED_ROWS, lines, window.x + x, carriers[0]);
  polynomial_down(f.range_carrier, table, DERAMPED_ROWS, lines, window.x + x, carriers[1]);
  ST_UNROLL for (int n = 0; n < DERAMPED_ROWS; ++n) {
    Value value = {pixels[n].re, pixels[n].im};
    if (f.has_carrier != 0) value = product(value, turned((real)deramping(carriers[0][n] + carriers[1][n])));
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

ST_FN Value interpolated(Taps taps, ST_GLOBAL const float2* first, int stride) {
  real across[TAPS];
  real down[TAPS];
  sinc_weights((real)taps.across, across);
  sinc_weights((real)taps.down, down);
  const Value doppler = turned((real)taps.doppler);
  Value sum = {0, 0};
  ST_UNROLL for (int row = 0; row < TAPS; ++row, first += stride) {
    Value line[TAPS];
    ST_UNROLL for (int t = 0; t < TAPS; ++t) {
      const float2 tap = first[t];
      line[t].re = tap.x;
      line[t].im = tap.y;
    }
    sum = add_row(sum, row, line, across, down, doppler);
  }
  return product(sum, turned((real)taps.phase));
}

// Computes `part` of `tile`. Both are in the output's coordinates.
ST_KERNEL sar_resample(Frame f, Area tile, Area part, Area window, ST_GLOBAL const double* ST_RESTRICT table,
                       ST_GLOBAL const unsigned* ST_RESTRICT azimuth, ST_GLOBAL const unsigned* ST_RESTRICT range,
                       ST_GLOBAL const float2* ST_RESTRICT deramped, ST_GLOBAL float2* ST_RESTRICT out) {
  int x;
  int y;
  place_thread(part.nx, RESAMPLED_ROWS, &x, &y);
  if (x >= part.nx || y >= part.ny) return;
  const wide j = part.x + x;
  const int end = part.y + min(y + RESAMPLED_ROWS, part.ny);
  int at = (part.y + y - tile.y) * tile.nx + part.x + x - tile.x;
  StoredOffset down = fetch_offset(f.azimuth_type, azimuth, at);
  StoredOffset across = fetch_offset(f.range_type, range, at);
  ST_KEEP_LOOP for (int i = part.y + y; i < end; ++i, at += tile.nx) {
    const Position p = position_of(&f, table, i, j, offset_of(f.azimuth_type, down), offset_of(f.range_type, across));
    const int next = i + 1 < end ? at + tile.nx : at;
    down = fetch_offset(f.azimuth_type, azimuth, next);
    across = fetch_offset(f.range_type, range, next);
    Value value = {0, 0};
    if (p.computed > 0) {
      const Taps taps = taps_at(&f, table, table, p.y, p.x, j);
      value = interpolated(taps, deramped + (((int)taps.row - window.y) * window.nx + (int)taps.column - window.x),
                           window.nx);
    }
    out[at] =
        pair_of(stored_part(value.re, p.computed > 0, f.fill_bits), stored_part(value.im, p.computed > 0, f.fill_bits));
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

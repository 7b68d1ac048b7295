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
  ST_UNROLL for (int n = 0; n < DERAMPED_ROWS; ++n) {
    pixels[n] = load_pixel(f.secondary_type, stored, min(y + n, window.ny - 1) * window.nx + x);
  }
  ST_UNROLL for (int n = 0; n < DERAMPED_ROWS; ++n) {
    Value value = {pixels[n].re, pixels[n].im};
    if (f.has_carrier != 0)
      value = product(value, turned((real)deramping_at(&f, table, window.y + y + n, window.x + x)));
    if (y + n < window.ny) deramped[(y + n) * window.nx + x] = pair_of(value.re, value.im);
  }
}

// Computes `part` of `tile`. Both are in the output's coordinates.
ST_KERNEL sar_resample(Frame f, Area tile, Area part, Area window, ST_GLOBAL const double* ST_RESTRICT table,
                       ST_GLOBAL const unsigned* ST_RESTRICT azimuth, ST_GLOBAL const unsigned* ST_RESTRICT range,
                       ST_GLOBAL const float2* ST_RESTRICT deramped, ST_GLOBAL float2* ST_RESTRICT out) {
  int x;
  int y;
  place_thread(part.nx, RESAMPLED_ROWS, &x, &y);
  if (x >= part.nx || y >= part.ny) return;
  const int first_at = (part.y + y - tile.y) * tile.nx + part.x + x - tile.x;
  const wide j = part.x + x;
  wide offsets[RESAMPLED_ROWS][2];
  ST_UNROLL for (int n = 0; n < RESAMPLED_ROWS; ++n) {
    const int at = first_at + (y + n < part.ny ? n * tile.nx : 0);
    offsets[n][0] = offset_at(f.azimuth_type, azimuth, at);
    offsets[n][1] = offset_at(f.range_type, range, at);
  }

  bool is_computed[RESAMPLED_ROWS];
  int first_tap[RESAMPLED_ROWS];
  real across[RESAMPLED_ROWS][TAPS];
  real down[RESAMPLED_ROWS][TAPS];
  real phase[RESAMPLED_ROWS];
  Value doppler[RESAMPLED_ROWS];
  Value sums[RESAMPLED_ROWS] = {{0, 0}};
  ST_UNROLL for (int n = 0; n < RESAMPLED_ROWS; ++n) {
    const Position p = position_of(&f, table, part.y + y + n, j, offsets[n][0], offsets[n][1]);
    is_computed[n] = p.computed > 0;
    const Taps taps = taps_at(&f, table, table, is_computed[n] ? p.y : 0.0, is_computed[n] ? p.x : 0.0, j);
    first_tap[n] = max(0, min((int)taps.row - window.y, window.ny - TAPS)) * window.nx +
                   max(0, min((int)taps.column - window.x, window.nx - TAPS));
    sinc_weights((real)taps.across, across[n]);
    sinc_weights((real)taps.down, down[n]);
    doppler[n] = turned((real)taps.doppler);
    phase[n] = (real)taps.phase;
  }

  if (window.ny > 0) {
    // A pixel whose taps lie one row under those of the pixel above uses the row that has just been loaded.
    ST_UNROLL for (int step = 0; step < TAPS + RESAMPLED_ROWS - 1; ++step) {
      Value line[TAPS];
      ST_UNROLL for (int n = 0; n < RESAMPLED_ROWS; ++n) {
        const int row = step - n;
        if (row < 0 || row >= TAPS) continue;
        if (n == 0 || row == TAPS - 1 || first_tap[n] != first_tap[max(n - 1, 0)] + window.nx) {
          ST_GLOBAL const float2* from = deramped + (first_tap[n] + row * window.nx);
          ST_UNROLL for (int t = 0; t < TAPS; ++t) {
            const float2 tap = from[t];
            line[t].re = tap.x;
            line[t].im = tap.y;
          }
        }
        sums[n] = add_row(sums[n], row, line, across[n], down[n], doppler[n]);
      }
    }
  }

  ST_UNROLL for (int n = 0; n < RESAMPLED_ROWS; ++n) {
    const Value value = product(sums[n], turned(phase[n]));
    if (y + n >= part.ny) break;
    out[first_at + n * tile.nx] =
        pair_of(stored_part(value.re, is_computed[n], f.fill_bits), stored_part(value.im, is_computed[n], f.fill_bits));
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

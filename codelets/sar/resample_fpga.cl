// The SAR kernels on an FPGA.

enum { BLOCK_ROWS = 16, BLOCK_COLUMNS = 64, HELD_ROWS = 32, HELD_COLUMNS = 96, LOOKS_AT_ONCE = 64 };

// A patch of the secondary lies in 8 x 8 banks, so that any pixel's 64 taps are in different ones.
ST_FN int word_of(int row, int column) { return row / TAPS * (HELD_COLUMNS / TAPS) + column / TAPS; }
ST_FN int bank_of(int row, int column) { return row % TAPS * TAPS + column % TAPS; }

// A block of the output is computed in passes, at a pixel in each cycle. A pass finishes the pixels whose taps are in
// the patch on the chip, and the first that is left over places the next patch. Smooth offsets need one pass.
ST_TASK sar_resample_v1(Frame f, Area tile, Area part, Area window, __global const double* restrict table,
                        __global const unsigned* restrict azimuth, __global const unsigned* restrict range,
                        __global const unsigned* restrict stored, __global float2* restrict out) {
  double terms[5 * PADDED_ROWS * PADDED_COLUMNS] __attribute__((aligned(16)));
  Value held[HELD_ROWS * HELD_COLUMNS / (TAPS * TAPS)][TAPS * TAPS] ST_BANKS(64, 8);
  bool is_done[BLOCK_ROWS * BLOCK_COLUMNS];
  ST_PIPELINE for (int n = 0; n < 5 * PADDED_ROWS * PADDED_COLUMNS; ++n) terms[n] = table[n];

  const int blocks_across = (part.nx + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS;
  const int blocks = blocks_across * ((part.ny + BLOCK_ROWS - 1) / BLOCK_ROWS);
  // The first patch of a block is a guess, from how far the last block's patch was from that block.
  int2 lead = (int2)(window.x - part.x, window.y - part.y);
  for (int block = 0; block < blocks; ++block) {
    const int2 corner =
        (int2)(part.x + block % blocks_across * BLOCK_COLUMNS, part.y + block / blocks_across * BLOCK_ROWS);
    for (bool is_first = true, is_left_over = true; is_left_over; is_first = false) {
      const int2 patch = corner + lead;
      ST_PIPELINE for (int n = 0; n < HELD_ROWS * HELD_COLUMNS; ++n) {
        const int row = n / HELD_COLUMNS;
        const int column = n % HELD_COLUMNS;
        const int y = patch.y + row - window.y;
        const int x = patch.x + column - window.x;
        if (y < 0 || y >= window.ny || x < 0 || x >= window.nx) continue;
        const Pixel pixel = pixel_at(f.secondary_type, stored, y * window.nx + x);
        Value value = {pixel.re, pixel.im};
        if (f.has_carrier != 0)
          value = product(value, turned((real)deramping(carrier_at(&f, terms, window.y + y, window.x + x))));
        held[word_of(row, column)][bank_of(row, column)] = value;
      }

      is_left_over = false;
      ST_PIPELINE for (int n = 0; n < BLOCK_ROWS * BLOCK_COLUMNS; ++n) {
        const int i = corner.y + n / BLOCK_COLUMNS;
        const int j = corner.x + n % BLOCK_COLUMNS;
        if (i >= part.y + part.ny || j >= part.x + part.nx || (!is_first && is_done[n])) continue;
        const int at = (i - tile.y) * tile.nx + j - tile.x;
        const Position p =
            position_of(&f, terms, i, j, offset_at(f.azimuth_type, azimuth, at), offset_at(f.range_type, range, at));
        const bool is_computed = p.computed > 0;
        const Taps taps = taps_at(&f, terms, table, is_computed ? p.y : 0.0, is_computed ? p.x : 0.0, j);
        const int2 first = (int2)((int)taps.column, (int)taps.row) - patch;
        const int2 within = clamp(first, (int2)(0), (int2)(HELD_COLUMNS - TAPS, HELD_ROWS - TAPS));
        const bool can_finish = !is_computed || (first.x == within.x && first.y == within.y);
        is_done[n] = can_finish;
        if (!can_finish) {
          // The patch that would have this block in its middle, if all of it were displaced as this pixel is.
          const int2 margin = (int2)(HELD_COLUMNS - BLOCK_COLUMNS - TAPS, HELD_ROWS - BLOCK_ROWS - TAPS) / 2;
          if (!is_left_over) lead = first + patch - (int2)(j, i) - margin;
          is_left_over = true;
          continue;
        }

        // Each bank is read once, and the taps are then picked from what the banks gave.
        Value banks[TAPS * TAPS];
        ST_UNROLL for (int bank = 0; bank < TAPS * TAPS; ++bank) {
          const int row = within.y + ((bank / TAPS - within.y) & (TAPS - 1));
          const int column = within.x + ((bank % TAPS - within.x) & (TAPS - 1));
          banks[bank] = held[word_of(row, column)][bank];
        }
        real across[TAPS];
        real down[TAPS];
        sinc_weights((real)taps.across, across);
        sinc_weights((real)taps.down, down);
        const Value doppler = turned((real)taps.doppler);
        Value sum = {0, 0};
        ST_UNROLL for (int row = 0; row < TAPS; ++row) {
          Value line[TAPS];
          ST_UNROLL for (int t = 0; t < TAPS; ++t) line[t] = banks[bank_of(within.y + row, within.x + t)];
          sum = add_row(sum, row, line, across, down, doppler);
        }
        sum = product(sum, turned((real)taps.phase));
        out[at] =
            (float2)(stored_part(sum.re, is_computed, f.fill_bits), stored_part(sum.im, is_computed, f.fill_bits));
      }
    }
  }
}

// The sums of 64 looks stay on the chip and take turns, so that none waits for its adder.
ST_TASK sar_interfere_v2(Pairing p, int width, int nx, int ny, int wants_coherence,
                         __global const unsigned* restrict first, __global const unsigned* restrict second,
                         __global float2* restrict fringes, __global float* restrict coherence) {
  Look sums[LOOKS_AT_ONCE];
  const Look nothing = {0, 0, 0, 0};
  for (int start = 0; start < nx * ny; start += LOOKS_AT_ONCE) {
    ST_APART(64) for (long step = 0; step < (long)p.lines * p.samples * LOOKS_AT_ONCE; ++step) {
      const int slot = (int)(step % LOOKS_AT_ONCE);
      const int pixel = (int)(step / LOOKS_AT_ONCE);
      const int look = start + slot;
      if (look >= nx * ny) continue;
      const int at = (look / nx * p.lines + pixel / p.samples) * width + look % nx * p.samples + pixel % p.samples;
      sums[slot] = add_to_look(pixel == 0 ? nothing : sums[slot], pixel_at(p.first_type, first, at),
                               pixel_at(p.second_type, second, at), p.any_nan_is_fill);
    }
    ST_PIPELINE for (int slot = 0; slot < min((int)LOOKS_AT_ONCE, nx * ny - start); ++slot) {
      const Pixel mean = look_mean(sums[slot], p);
      fringes[start + slot] = (float2)(mean.re, mean.im);
      if (wants_coherence != 0) coherence[start + slot] = look_coherence(sums[slot]);
    }
  }
}

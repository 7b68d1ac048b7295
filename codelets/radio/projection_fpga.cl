// W-projection. An iteration takes 8 columns of one row of a stamp. A stamp is clipped to the window, and its sample is
// taken again for each window that it touches, so a kernel may be of any width.

#define SIDE 128
#define WORDS (SIDE * SIDE / BANKS)

// A stamp within the window.
typedef struct {
  Bounds cells;
  int origin;  // Where the window's corner would lie in the table.
  int step;
  int number;
} Clipped;

ST_FN Bounds bounds_of(Projecting p, ST_GLOBAL const Projector* restrict kernels, Position position) {
  return around(position, stamp_at(kernels, p.oversample, position).reach);
}

// Keeps those of samples `first` to `end` that touch the window. Returns how many, and the most blocks of 8 that any
// has on a side. All take that many, so that no branch of the main loop waits for data.
ST_FN int2 stage(Projecting p, ST_GLOBAL const Projector* restrict kernels,
                 ST_GLOBAL const Position* restrict positions, int first, int end, int left, int top, Clipped* staged) {
  int kept = 0;
  int widest = 0;
  ST_PIPELINE for (int k = first; k < end; ++k) {
    const Stamp stamp = stamp_at(kernels, p.oversample, positions[k]);
    const Bounds middle = around(positions[k], 0);
    const Clipped own = {clipped(around(positions[k], stamp.reach), left, top, SIDE),
                         stamp.middle + (top - middle.top) * stamp.step + left - middle.left, stamp.step, k};
    if (is_empty(own.cells)) continue;
    staged[kept++] = own;
    widest = max(widest, max(own.cells.right - own.cells.left, own.cells.bottom - own.cells.top));
  }
  return (int2)(kept, widest / BANKS + 1);
}

// The counters of the main loop, innermost first.
typedef struct {
  int slot;
  int across;
  int down;
  int sample;
} Step;

ST_FN Step next_step(Step at, int blocks) {
  const bool ends_block = at.slot == BANKS - 1;
  const bool ends_band = ends_block && at.across == blocks - 1;
  const bool ends_sample = ends_band && at.down == blocks - 1;
  const Step next = {(at.slot + 1) % BANKS, ends_band ? 0 : at.across + (ends_block ? 1 : 0),
                     ends_sample ? 0 : at.down + (ends_band ? 1 : 0), at.sample + (ends_sample ? 1 : 0)};
  return next;
}

// One wide read of the table. Returns the first cell, and how many of the 8 are in the stamp.
ST_FN int3 read_taps(ST_GLOBAL const Pair* restrict table, Clipped own, Step at, Pair* taps) {
  const int x = own.cells.left + BANKS * at.across;
  const int y = own.cells.top + BANKS * at.down + turn_of(at.slot, own.cells.top);
  const int count = y <= own.cells.bottom ? own.cells.right + 1 - x : 0;
  ST_UNROLL for (int j = 0; j < BANKS; ++j) {
    if (j < count) taps[j] = table[own.origin + y * own.step + x + j];
  }
  return (int3)(x, y, count);
}

ST_FN int word_of(int x, int y) { return y * (SIDE / BANKS) + x / BANKS; }

ST_TASK wproj_grid_v1(Projecting p, ST_GLOBAL const Projector* restrict kernels, ST_GLOBAL const Pair* restrict table,
                      ST_GLOBAL const Segment* restrict segments, ST_GLOBAL const Position* restrict positions,
                      ST_GLOBAL const Pair* restrict values, ST_GLOBAL Pair* restrict patch) {
  Sum window[WORDS][BANKS] ST_BANKS(8, 16);
  Clipped staged[BATCH];
  clear(patch, p.patch.columns * p.patch.rows);
  ST_PIPELINE for (int word = 0; word < WORDS; ++word) {
    ST_UNROLL for (int bank = 0; bank < BANKS; ++bank) window[word][bank] = 0;
  }

  for (int which = 0; which < p.segments; ++which) {
    const Segment segment = segments[which];
    const int end = segment.from + segments[which + 1].first - segment.first;
    Bounds touched = no_bounds();
    int exponent = 0;
    ST_PIPELINE for (int k = segment.from; k < end; ++k) {
      touched = joined(touched, bounds_of(p, kernels, positions[k]));
      exponent = larger_exponent(exponent, values[k]);
    }
    for (int top = touched.top; top <= touched.bottom; top += SIDE) {
      for (int left = touched.left; left <= touched.right; left += SIDE) {
        for (int first = segment.from; first < end; first += BATCH) {
          const int2 batch = stage(p, kernels, positions, first, min(first + BATCH, end), left, top, staged);
          ST_APART(8) for (Step at = {0, 0, 0, 0}; at.sample < batch.x; at = next_step(at, batch.y)) {
            Pair taps[BANKS];
            const int3 row = read_taps(table, staged[at.sample], at, taps);
            const Pair value = scaled(values[staged[at.sample].number], to_units(exponent));
            ST_UNROLL for (int bank = 0; bank < BANKS; ++bank) {
              const int j = turn_of(bank, row.x);
              if (j < row.z) window[word_of(row.x + j, row.y)][bank] += fixed(times(value, taps[j]));
            }
          }
        }
        const Bounds cells = clipped(touched, left, top, SIDE);
        ST_GLOBAL Pair* corner = patch + (corner_in(p.patch, segment) + top * p.patch.columns + left);
        ST_APART(8) for (int x = 0, y = 0, plane = 0; plane == 0; advance(cells, &x, &y, &plane)) {
          add_to(corner + y * p.patch.columns + x, taken_from(&window[word_of(x, y)][x % BANKS], from_units(exponent)));
        }
      }
    }
  }
}

ST_TASK wproj_degrid_v1(Projecting p, ST_GLOBAL const Projector* restrict kernels, ST_GLOBAL const Pair* restrict table,
                        ST_GLOBAL const Segment* restrict segments, ST_GLOBAL const Position* restrict positions,
                        ST_GLOBAL const Pair* restrict patch, ST_GLOBAL Pair* restrict values) {
  Pair window[WORDS][BANKS] ST_BANKS(8, 8);
  Clipped staged[BATCH];
  Pair results[BATCH];
  const Pair zero = {0, 0};
  clear(values, p.samples);

  for (int which = 0; which < p.segments; ++which) {
    const Segment segment = segments[which];
    const int end = segment.from + segments[which + 1].first - segment.first;
    Bounds touched = no_bounds();
    ST_PIPELINE for (int k = segment.from; k < end; ++k) touched = joined(touched, bounds_of(p, kernels, positions[k]));
    for (int top = touched.top; top <= touched.bottom; top += SIDE) {
      for (int left = touched.left; left <= touched.right; left += SIDE) {
        const Bounds cells = clipped(touched, left, top, SIDE);
        ST_GLOBAL const Pair* corner = patch + (corner_in(p.patch, segment) + top * p.patch.columns + left);
        ST_PIPELINE for (int x = 0, y = 0, plane = 0; plane == 0; advance(cells, &x, &y, &plane)) {
          window[word_of(x, y)][x % BANKS] = corner[y * p.patch.columns + x];
        }
        for (int first = segment.from; first < end; first += BATCH) {
          const int2 batch = stage(p, kernels, positions, first, min(first + BATCH, end), left, top, staged);
          Pair rows[BANKS] = {{0, 0}};
          ST_PIPELINE for (Step at = {0, 0, 0, 0}; at.sample < batch.x; at = next_step(at, batch.y)) {
            Pair taps[BANKS];
            const int3 row = read_taps(table, staged[at.sample], at, taps);
            Pair columns[BANKS];
            ST_UNROLL for (int bank = 0; bank < BANKS; ++bank) {
              const int j = turn_of(bank, row.x);
              columns[bank] = j < row.z ? times_conjugate(window[word_of(row.x + j, row.y)][bank], taps[j]) : zero;
            }
            shift_in(rows, sum_of_eight(columns), at.across + at.down == 0);
            if (next_step(at, batch.y).sample > at.sample) results[at.sample] = sum_of_eight(rows);
          }
          ST_APART(256) for (int e = 0; e < batch.x; ++e) {
            add_to(values + (segment.first + staged[e].number - segment.from), results[e]);
          }
        }
      }
    }
  }
}

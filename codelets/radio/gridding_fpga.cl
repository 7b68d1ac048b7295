// W-stacking with a support of up to 8. An iteration takes one row of a sample: 8 columns of 8 planes.

#define DEGREE 10  // Of the widest kernel's polynomials. A lower one is padded with zeros.
#define WINDOW 64  // The side of the cells that samples start on,
#define SIDE 72    // and with their halo.
#define WORDS (SIDE * SIDE / BANKS)

typedef struct {
  Eight across;
  Eight down;
  Eight deep;
} Taps;

ST_FN void load_polynomials(Sweep s, ST_GLOBAL const scalar* restrict taps, Eight* polynomials) {
  for (int at = 0; at < (DEGREE + 1) * FOOTPRINT; ++at) {
    const int power = at / FOOTPRINT - (DEGREE - s.degree);
    polynomials[at / FOOTPRINT].at[at % FOOTPRINT] = power < 0 ? 0 : taps[power * MAX_SUPPORT + at % FOOTPRINT];
  }
}

// Keeps those of samples `first` to `end` that start in the window, with their taps. Returns how many.
ST_FN int stage(const Eight* polynomials, ST_GLOBAL const Position* restrict positions, int first, int end, int left,
                int top, Taps* taps, int2* places, int* numbers) {
  int kept = 0;
  ST_PIPELINE for (int k = first; k < end; ++k) {
    const Position position = positions[k];
    const Bounds own = clipped(around(position, 0), left, top, WINDOW);
    if (is_empty(own)) continue;
    const Taps made = {eight_taps(polynomials, DEGREE, position.across), eight_taps(polynomials, DEGREE, position.down),
                       eight_taps(polynomials, DEGREE, position.deep)};
    taps[kept] = made;
    places[kept] = (int2)(own.left, own.top);
    numbers[kept++] = k;
  }
  return kept;
}

ST_FN int word_of(int x, int y) { return y * (SIDE / BANKS) + x / BANKS; }

// The cells that samples within `starts` reach from this window.
ST_FN Bounds reached(Bounds starts, int left, int top) {
  Bounds cells = clipped(starts, left, top, WINDOW);
  cells.right += FOOTPRINT - 1;
  cells.bottom += FOOTPRINT - 1;
  return cells;
}

ST_FN bool is_live(Sweep s, Segment segment, int plane) {
  const int in_patch = segment.plane + plane - s.patch.plane;
  return plane < s.support && in_patch >= 0 && in_patch < s.patch.planes;
}

ST_FN int cell_at(Sweep s, Segment segment, int x, int y, int plane) {
  return ((segment.plane + plane - s.patch.plane) * s.patch.rows + y) * s.patch.columns + x +
         corner_in(s.patch, segment);
}

ST_TASK wstack_grid_v1(Sweep s, ST_GLOBAL const scalar* restrict all_taps, ST_GLOBAL const Segment* restrict segments,
                       ST_GLOBAL const Position* restrict positions, ST_GLOBAL const Pair* restrict values,
                       ST_GLOBAL Pair* restrict patch) {
  Sum window[WORDS][BANKS * FOOTPRINT] ST_BANKS(64, 16);
  Eight polynomials[DEGREE + 1];
  Taps taps[BATCH];
  int2 places[BATCH];
  int numbers[BATCH];
  load_polynomials(s, all_taps, polynomials);
  clear(patch, s.patch.columns * s.patch.rows * s.patch.planes);
  ST_PIPELINE for (int word = 0; word < WORDS; ++word) {
    ST_UNROLL for (int bank = 0; bank < BANKS * FOOTPRINT; ++bank) window[word][bank] = 0;
  }

  for (int which = 0; which < s.segments; ++which) {
    const Segment segment = segments[which];
    const int end = segment.from + segments[which + 1].first - segment.first;
    Bounds starts = no_bounds();
    int exponent = 0;
    ST_PIPELINE for (int k = segment.from; k < end; ++k) {
      starts = joined(starts, around(positions[k], 0));
      exponent = larger_exponent(exponent, values[k]);
    }
    for (int top = starts.top; top <= starts.bottom; top += WINDOW) {
      for (int left = starts.left; left <= starts.right; left += WINDOW) {
        int taken = 0;
        for (int first = segment.from; first < end; first += BATCH) {
          const int kept =
              stage(polynomials, positions, first, min(first + BATCH, end), left, top, taps, places, numbers);
          taken += kept;
          ST_APART(8) for (int step = 0; step < kept * BANKS; ++step) {
            const Taps own = taps[step / BANKS];
            const int2 place = places[step / BANKS];
            const int k = turn_of(step, place.y);
            const Pair row = scaled(scaled(values[numbers[step / BANKS]], to_units(exponent)), own.down.at[k]);
            ST_UNROLL for (int bank = 0; bank < BANKS; ++bank) {
              const int j = turn_of(bank, place.x);
              const Pair column = scaled(row, own.across.at[j]);
              ST_UNROLL for (int plane = 0; plane < FOOTPRINT; ++plane) {
                window[word_of(place.x + j, place.y + k)][bank * FOOTPRINT + plane] +=
                    fixed(scaled(column, own.deep.at[plane]));
              }
            }
          }
        }
        const Bounds cells = reached(starts, left, top);
        ST_APART(8)
        for (int x = 0, y = 0, plane = 0; taken > 0 && plane < FOOTPRINT; advance(cells, &x, &y, &plane)) {
          const Pair sum = taken_from(&window[word_of(x, y)][x % BANKS * FOOTPRINT + plane], from_units(exponent));
          if (is_live(s, segment, plane)) add_to(patch + cell_at(s, segment, left + x, top + y, plane), sum);
        }
      }
    }
  }
}

ST_TASK wstack_degrid_v1(Sweep s, ST_GLOBAL const scalar* restrict all_taps, ST_GLOBAL const Segment* restrict segments,
                         ST_GLOBAL const Position* restrict positions, ST_GLOBAL const Pair* restrict patch,
                         ST_GLOBAL Pair* restrict values) {
  Pair window[WORDS][BANKS * FOOTPRINT] ST_BANKS(64, 8);
  Eight polynomials[DEGREE + 1];
  Taps taps[BATCH];
  int2 places[BATCH];
  int numbers[BATCH];
  load_polynomials(s, all_taps, polynomials);
  const Pair zero = {0, 0};

  for (int which = 0; which < s.segments; ++which) {
    const Segment segment = segments[which];
    const int end = segment.from + segments[which + 1].first - segment.first;
    Bounds starts = no_bounds();
    ST_PIPELINE for (int k = segment.from; k < end; ++k) starts = joined(starts, around(positions[k], 0));
    for (int top = starts.top; top <= starts.bottom; top += WINDOW) {
      for (int left = starts.left; left <= starts.right; left += WINDOW) {
        const Bounds cells = reached(starts, left, top);
        ST_PIPELINE for (int x = 0, y = 0, plane = 0; plane < FOOTPRINT; advance(cells, &x, &y, &plane)) {
          window[word_of(x, y)][x % BANKS * FOOTPRINT + plane] =
              is_live(s, segment, plane) ? patch[cell_at(s, segment, left + x, top + y, plane)] : zero;
        }
        for (int first = segment.from; first < end; first += BATCH) {
          const int kept =
              stage(polynomials, positions, first, min(first + BATCH, end), left, top, taps, places, numbers);
          Pair rows[BANKS] = {{0, 0}};
          ST_PIPELINE for (int step = 0; step < kept * BANKS; ++step) {
            const Taps own = taps[step / BANKS];
            const int2 place = places[step / BANKS];
            const int k = turn_of(step, place.y);
            Pair columns[BANKS];
            ST_UNROLL for (int bank = 0; bank < BANKS; ++bank) {
              const int j = turn_of(bank, place.x);
              Pair planes[FOOTPRINT];
              ST_UNROLL for (int plane = 0; plane < FOOTPRINT; ++plane) {
                planes[plane] =
                    scaled(window[word_of(place.x + j, place.y + k)][bank * FOOTPRINT + plane], own.deep.at[plane]);
              }
              columns[bank] = scaled(sum_of_eight(planes), own.across.at[j]);
            }
            shift_in(rows, scaled(sum_of_eight(columns), own.down.at[k]), true);
            if (step % BANKS == BANKS - 1)
              values[segment.first + numbers[step / BANKS] - segment.from] = sum_of_eight(rows);
          }
        }
      }
    }
  }
}

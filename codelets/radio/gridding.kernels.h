// The device kernels of gridding.hpp.
//
// The samples of each segment are ordered along a snake through its tile. A team of one wavefront then follows a run
// of them with a footprint of 8 x 8 cells and 8 planes in its registers. A thread owns the cells whose column and row
// are its own modulo 8 (Romein, 2012), so a step of the footprint exchanges only the cells that leave it. With 64
// threads that is one cell each; with 32, a thread also owns the cell 4 rows on. A wider kernel is done in several
// launches, one for each cube of its taps.
//
// A team of either width prepares 32 samples at a time. Local memory limits how many teams fit one of AMD's compute
// units, and 64 prepared samples would nearly halve their number.
//
// Where thousands of samples share a footprint, a float cell would lose their sum. Every ANCHOR_STEP-th sample is
// therefore an anchor, with a footprint of doubles in the workspace. A team that finds an anchor with its own footprint
// adds to that, and the anchors go to the patch at the end.

enum {
  OWNED_CELLS = FOOTPRINT * FOOTPRINT / ST_WAVEFRONT,  // By each thread.
  // The degridder adds up the threads' parts of this many samples at a time. Each real or imaginary part of a sample
  // is split between ADDERS threads.
  SAMPLES_ADDED = 512 / ST_WAVEFRONT,
  ADDERS = ST_WAVEFRONT / (2 * SAMPLES_ADDED)
};

// Which of a batch's 32 samples this thread loads. The upper half of a team of 64 repeats the lower half.
ST_FN int own_sample() { return ST_WAVEFRONT == 32 ? team_thread() : team_thread() % 32; }
ST_FN bool is_upper_half() { return ST_WAVEFRONT > 32 && team_thread() >= 32; }

ST_FN int segment_of(ST_GLOBAL const Segment* segments, int count, int sample) {
  int low = 0;
  for (int span = count; span > 1; span -= span / 2) {
    if (segments[low + span / 2].first <= sample) low += span / 2;
  }
  return low;
}

ST_KERNEL count_cells(int tile_bits, int samples, int segment_count, ST_GLOBAL const Segment* segments,
                      ST_GLOBAL const Position* positions, ST_GLOBAL int* workspace, int tickets) {
  int which = segment_of(segments, segment_count, min(team_x() * 1024 + team_thread(), samples - 1));
  for (int k = 0; k < 4; ++k) {
    const int at = team_x() * 1024 + k * 256 + team_thread();
    if (at >= samples) return;
    while (segments[which + 1].first <= at) ++which;
    const Segment s = segments[which];
    const unsigned cell = positions[s.from + at - s.first].cell;
    const int side_bits = tile_bits - s.bin_bits;
    const int column = (int)(cell & 0xffff) >> s.bin_bits;
    const int row = (int)(cell >> 16) >> s.bin_bits;
    const int bin = s.first_bin + (column << side_bits) + (column & 1 ? (1 << side_bits) - 1 - row : row);
    workspace[tickets + samples + at] = take_ticket(workspace, bin);
    workspace[tickets + at] = bin;
  }
}

ST_KERNEL place_cells(int samples, ST_GLOBAL int* workspace, int tickets, int order) {
  const int at = thread_index();
  if (at < samples) workspace[order + workspace[workspace[tickets + at]] + workspace[tickets + samples + at]] = at;
}

// Within the patch.
typedef struct __attribute__((aligned(16))) {
  int column;
  int row;
  int plane;
  int unused;
} Corner;

ST_FN bool same_corner(Corner a, Corner b) { return a.column == b.column && a.row == b.row && a.plane == b.plane; }

ST_FN Corner corner_of(Sweep s, Segment segment, unsigned cell) {
  // A kernel narrower than the footprint leaves room to move in steps of two, which halves the exchanges.
  const unsigned step = s.support < FOOTPRINT ? cell & 0xfffefffe : cell;
  const Corner corner = {segment.column - s.patch.column + (int)(step & 0xffff) + s.across,
                         segment.row - s.patch.row + (int)(step >> 16) + s.down, segment.plane - s.patch.plane + s.deep,
                         0};
  return corner;
}

ST_FN Corner corner_at(Sweep s, ST_GLOBAL const Segment* segments, ST_GLOBAL const Position* positions,
                       ST_GLOBAL const int* workspace, int sorted) {
  const Segment segment = segments[segment_of(segments, s.segments, sorted)];
  return corner_of(s, segment, positions[segment.from + workspace[s.order + sorted] - segment.first].cell);
}

// What one thread prepares for its whole team.
typedef struct {
  Eight deep;
  Pair across[FOOTPRINT];    // Times the value, by column modulo 8.
  Pair down[FOOTPRINT / 2];  // For rows r and r + 4, modulo 8.
  Corner corner;
} Prepared;

ST_FN void load_polynomials(Sweep s, ST_GLOBAL const scalar* taps, ST_LOCAL Eight* polynomials) {
  for (int at = team_thread(); at < (s.degree + 1) * FOOTPRINT; at += ST_WAVEFRONT) {
    ST_GLOBAL const scalar* terms = taps + at / FOOTPRINT * MAX_SUPPORT + at % FOOTPRINT;
    polynomials[at / FOOTPRINT].at[at % FOOTPRINT] = terms[s.across];
    polynomials[MAX_TAP_TERMS + at / FOOTPRINT].at[at % FOOTPRINT] = terms[s.down];
    polynomials[2 * MAX_TAP_TERMS + at / FOOTPRINT].at[at % FOOTPRINT] = terms[s.deep];
  }
  team_barrier();
}

ST_FN void prepare(Sweep s, ST_LOCAL const Eight* polynomials, Segment segment, Position position, Pair value,
                   ST_LOCAL Prepared* mine) {
  if (is_upper_half()) return;
  const Eight across = eight_taps(polynomials, s.degree, position.across);
  ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k) {
    const Pair weighted = {across.at[k] * value.re, across.at[k] * value.im};
    mine->across[(position.cell + k) & 7] = weighted;
  }
  const Eight down = eight_taps(polynomials + MAX_TAP_TERMS, s.degree, position.down);
  ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k) {
    const unsigned row = (position.cell >> 16) + k;
    ((ST_LOCAL scalar*)mine->down)[2 * (row & 3) + (row >> 2 & 1)] = down.at[k];
  }
  mine->deep = eight_taps(polynomials + 2 * MAX_TAP_TERMS, s.degree, position.deep);
  mine->corner = corner_of(s, segment, position.cell);
}

// The sample's tap for the row of the thread's first cell in `re`, and for its second cell, if it has one, in `im`.
ST_FN Pair own_row_taps(ST_LOCAL const Prepared* sample) {
  Pair down = sample->down[own_sample() / 8];
  if (is_upper_half()) down.re = down.im;
  return down;
}

// One cell of a footprint, through its planes.
typedef struct {
  int cell;  // Within a plane of the patch.
  int plane;
  Pair sums[FOOTPRINT];
} Owned;

// `owner` counts a footprint's 64 cells by row and column modulo 8. A patch's corner is a multiple of 8.
ST_FN int owned_cell(Sweep s, Corner corner, int owner) {
  return (corner.row + ((owner / 8 - corner.row) & 7)) * s.patch.columns + corner.column +
         ((owner - corner.column) & 7);
}

// A bit for each of a footprint's planes that the patch holds and the kernel reaches.
ST_FN unsigned live_planes(Sweep s, int plane) {
  const int low = min(max(-plane, 0), (int)FOOTPRINT);
  const int high = max(min(min(s.patch.planes - plane, s.support - s.deep), (int)FOOTPRINT), low);
  return (1U << high) - (1U << low);
}

ST_FN void empty(Owned* own) { ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k) own->sums[k].re = own->sums[k].im = 0; }

ST_FN void flush(Sweep s, Owned* own, ST_GLOBAL Pair* patch) {
  const unsigned live = live_planes(s, own->plane);
  const unsigned stride = s.patch.columns * s.patch.rows;
  unsigned at = own->plane * stride + own->cell;
  ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k, at += stride) {
    if (live >> k & 1) add_atomically(&patch[at].re, own->sums[k].re, own->sums[k].im);
  }
  empty(own);
}

ST_FN void fetch(Sweep s, Owned* own, ST_GLOBAL const Pair* patch) {
  const unsigned live = live_planes(s, own->plane);
  const unsigned stride = s.patch.columns * s.patch.rows;
  unsigned at = own->plane * stride + own->cell;
  empty(own);
  ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k, at += stride) {
    if (live >> k & 1) own->sums[k] = patch[at];
  }
}

// Moves the thread's cells to a new footprint.
ST_FN void move_to(Sweep s, Corner corner, Owned* cells, bool is_gridding, ST_GLOBAL Pair* patch) {
  ST_UNROLL for (int n = 0; n < OWNED_CELLS; ++n) {
    const int cell = owned_cell(s, corner, team_thread() + 32 * n);
    if (cell == cells[n].cell && corner.plane == cells[n].plane) continue;
    if (is_gridding) flush(s, cells + n, patch);
    cells[n].cell = cell;
    cells[n].plane = corner.plane;
    if (!is_gridding) fetch(s, cells + n, patch);
  }
}

// Far enough below the patch to have no live plane.
#define ST_NOWHERE (-2 * MAX_SUPPORT)

ST_FN void start_nowhere(Owned* cells) {
  ST_UNROLL for (int n = 0; n < OWNED_CELLS; ++n) {
    cells[n].cell = 0;
    cells[n].plane = ST_NOWHERE;
    empty(cells + n);
  }
}

// A bit for each of the 32 prepared samples that may need another footprint than the one before it.
ST_FN unsigned moves_among(ST_LOCAL const Prepared* prepared, ST_LOCAL unsigned* votes) {
  const int t = own_sample();
  team_barrier();
  return team_vote(t == 0 || !same_corner(prepared[t].corner, prepared[max(t - 1, 0)].corner), votes);
}

// False if no anchor has this footprint.
ST_FN bool add_to_anchor(Sweep s, ST_GLOBAL const Segment* segments, ST_GLOBAL const Position* positions,
                         ST_GLOBAL int* workspace, int sorted, Corner corner, const Owned* cells) {
  // The farthest anchor first, so that few of them are used.
  for (int step = 256 * ANCHOR_STEP; step >= ANCHOR_STEP; step /= 16) {
    const int anchor = sorted / step * step;
    if (!same_corner(corner, corner_at(s, segments, positions, workspace, anchor))) continue;
    ST_GLOBAL double* sums = (ST_GLOBAL double*)(workspace + s.sums) + anchor / ANCHOR_STEP * 1024 + 2 * team_thread();
    ST_UNROLL for (int n = 0; n < OWNED_CELLS; ++n) {
      ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k) {
        add_doubles_atomically(sums + 128 * k + 64 * n, cells[n].sums[k].re, cells[n].sums[k].im);
      }
    }
    return true;
  }
  return false;
}

ST_KERNEL grid(Sweep s, ST_GLOBAL const scalar* taps, ST_GLOBAL const Segment* __restrict segments,
               ST_GLOBAL const Position* __restrict positions, ST_GLOBAL const Pair* __restrict values,
               ST_GLOBAL int* workspace, ST_GLOBAL Pair* patch) {
  ST_SHARED Eight polynomials[3 * MAX_TAP_TERMS];
  ST_SHARED Prepared prepared[32];
  ST_SHARED unsigned votes;
  load_polynomials(s, taps, polynomials);
  const int t = own_sample();
  const int begin = team_x() * GRID_RUN;
  const int end = min(begin + GRID_RUN, s.samples);
  int which = segment_of(segments, s.segments, begin);
  Owned cells[OWNED_CELLS];
  start_nowhere(cells);
  bool is_crowded = sizeof(scalar) == 4;

  for (int first = begin; first < end; first += 32) {
    // Past the end, the last sample stands in with no value.
    const int sorted = min(first + t, end - 1);
    while (segments[which + 1].first <= sorted) ++which;
    const Segment segment = segments[which];
    const int from = segment.from + workspace[s.order + sorted] - segment.first;
    Pair value = values[from];
    if (first + t >= end) value.re = value.im = 0;
    prepare(s, polynomials, segment, positions[from], value, prepared + t);
    const unsigned moves = moves_among(prepared, &votes);

    _Pragma("unroll 4") for (int e = 0; e < 32; ++e) {
      if (moves >> e & 1) move_to(s, prepared[e].corner, cells, true, patch);
      const Eight deep = prepared[e].deep;
      const Pair across = prepared[e].across[t % 8];
      const Pair down = own_row_taps(prepared + e);
      ST_UNROLL for (int n = 0; n < OWNED_CELLS; ++n) {
        const scalar re = across.re * (n == 0 ? down.re : down.im);
        const scalar im = across.im * (n == 0 ? down.re : down.im);
        ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k) {
          cells[n].sums[k].re += re * deep.at[k];
          cells[n].sums[k].im += im * deep.at[k];
        }
      }
    }
    is_crowded = is_crowded && moves == 1;
    team_barrier();
  }
  if (is_crowded && add_to_anchor(s, segments, positions, workspace, end - 1, prepared[31].corner, cells)) return;
  flush(s, cells, patch);
  if (OWNED_CELLS > 1) flush(s, cells + 1, patch);
}

// A team of 64 for each anchor. It leaves their sums clear.
ST_KERNEL merge_anchors(Sweep s, ST_GLOBAL const Segment* segments, ST_GLOBAL const Position* positions,
                        ST_GLOBAL int* workspace, ST_GLOBAL Pair* patch) {
  ST_GLOBAL double* sums = (ST_GLOBAL double*)(workspace + s.sums) + team_x() * 1024 + 2 * team_thread();
  Owned own;
  bool is_used = false;
  ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k) {
    own.sums[k].re = (scalar)sums[128 * k];
    own.sums[k].im = (scalar)sums[128 * k + 1];
    is_used = is_used || own.sums[k].re != 0 || own.sums[k].im != 0;
  }
  if (!is_used) return;
  ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k) sums[128 * k] = sums[128 * k + 1] = 0;
  const Corner corner = corner_at(s, segments, positions, workspace, team_x() * ANCHOR_STEP);
  own.cell = owned_cell(s, corner, team_thread());
  own.plane = corner.plane;
  flush(s, &own, patch);
}

ST_FN scalar weigh_rows(scalar first, scalar second, Pair down) {
  return OWNED_CELLS == 1 ? first * down.re : first * down.re + second * down.im;
}

// Each thread's part of some samples goes through local memory, where the whole team adds the parts up.
ST_KERNEL degrid(Sweep s, ST_GLOBAL const scalar* taps, ST_GLOBAL const Segment* __restrict segments,
                 ST_GLOBAL const Position* __restrict positions, ST_GLOBAL Pair* __restrict patch,
                 ST_GLOBAL const int* __restrict workspace, ST_GLOBAL Pair* __restrict values) {
  ST_SHARED Eight polynomials[3 * MAX_TAP_TERMS];
  ST_SHARED Prepared prepared[32];
  ST_SHARED Pair parts[SAMPLES_ADDED][ST_WAVEFRONT + 1];
  ST_SHARED scalar results[64 * ADDERS];  // For each adder, the real and imaginary parts of 32 samples.
  ST_SHARED unsigned votes;
  load_polynomials(s, taps, polynomials);
  const int t = own_sample();
  const int begin = team_x() * GRID_RUN;
  const int end = min(begin + GRID_RUN, s.samples);
  int which = segment_of(segments, s.segments, begin);
  Owned cells[OWNED_CELLS];
  start_nowhere(cells);

  for (int first = begin; first < end; first += 32) {
    const int sorted = min(first + t, end - 1);
    while (segments[which + 1].first <= sorted) ++which;
    const Segment segment = segments[which];
    const int own = workspace[s.order + sorted];
    const Pair one = {1, 0};
    prepare(s, polynomials, segment, positions[segment.from + own - segment.first], one, prepared + t);
    const unsigned moves = moves_among(prepared, &votes);

    for (int part = 0; part < 32; part += SAMPLES_ADDED) {
      _Pragma("unroll 4") for (int e = part; e < part + SAMPLES_ADDED; ++e) {
        if (moves >> e & 1) move_to(s, prepared[e].corner, cells, false, patch);
        const Eight deep = prepared[e].deep;
        const scalar across = prepared[e].across[t % 8].re;
        const Pair down = own_row_taps(prepared + e);
        Pair sums[2] = {{0, 0}, {0, 0}};
        ST_UNROLL for (int n = 0; n < OWNED_CELLS; ++n) {
          ST_UNROLL for (int k = 0; k < FOOTPRINT; ++k) {
            sums[n].re += cells[n].sums[k].re * deep.at[k];
            sums[n].im += cells[n].sums[k].im * deep.at[k];
          }
        }
        const Pair sum = {across * weigh_rows(sums[0].re, sums[1].re, down),
                          across * weigh_rows(sums[0].im, sums[1].im, down)};
        parts[e - part][team_thread()] = sum;
      }
      team_barrier();
      scalar total = 0;
      const int adder = ADDERS == 1 ? 0 : team_thread() / (2 * SAMPLES_ADDED);
      const int number = team_thread() - adder * (2 * SAMPLES_ADDED);
      ST_UNROLL for (int k = 0; k < ST_WAVEFRONT / ADDERS; ++k) {
        total += ((ST_LOCAL const scalar*)parts[number / 2])[2 * (k + adder * (ST_WAVEFRONT / ADDERS)) + number % 2];
      }
      results[64 * adder + 2 * part + number] = total;
      team_barrier();
    }
    if (first + t < end && !is_upper_half()) {
      Pair value = {results[2 * t], results[2 * t + 1]};
      ST_UNROLL for (int adder = 1; adder < ADDERS; ++adder) {
        value.re += results[64 * adder + 2 * t];
        value.im += results[64 * adder + 2 * t + 1];
      }
      if (s.across + s.down + s.deep > 0) {
        value.re += values[own].re;
        value.im += values[own].im;
      }
      values[own] = value;
    }
  }
}

#undef ST_NOWHERE

// The device kernels of projection.hpp.
//
// For gridding, samples are ordered by squares of 4 x 4 cells. A team holds 16 x 16 cells in its registers while it
// goes through the samples of one square, which covers stamps of up to 13 x 13; wider ones take several such blocks. So
// there is one atomic add for each cell and square, and none for each tap.

typedef struct __attribute__((aligned(16))) {
  int column;  // Of the stamp's middle, from the corner of the patch's first tile.
  int row;
  int middle;
  int step;
} Placed;

typedef struct __attribute__((aligned(16))) {
  Pair value;
  int reach;
  int goes_on;  // The reach again if the sample before it has the same square, and otherwise -1.
} Weighted;

// A team's threads cover a band of a block's rows at a time.
enum { BAND_ROWS = ST_WAVEFRONT / 16, BANDS = 16 / BAND_ROWS };

// The block's first cell is (column, row). Each thread has a cell in each of `bands` bands.
ST_FN void project_block(Projecting p, ST_GLOBAL const Pair* __restrict table, ST_LOCAL const Placed* placed,
                         ST_LOCAL const Weighted* weighted, int begin, int end, int column, int row, int bands,
                         ST_GLOBAL Pair* patch) {
  column += team_thread() % 16;
  row += team_thread() / 16;
  Pair sums[BANDS];
  ST_UNROLL for (int n = 0; n < BANDS; ++n) sums[n].re = sums[n].im = 0;
  _Pragma("unroll 2") for (int e = begin; e < end; ++e) {
    const Placed at = placed[e];
    const Weighted own = weighted[e];
    const int j = column - at.column;
    const int k = row - at.row;
    const unsigned side = (unsigned)(j + own.reach) <= 2 * own.reach ? 2 * own.reach + 1 : 0;
    ST_GLOBAL const Pair* taps = table + (at.middle + j + k * at.step);
    ST_UNROLL for (int n = 0; n < BANDS; ++n) {
      Pair tap = {0, 0};
      if (n < bands && (unsigned)(k + own.reach + BAND_ROWS * n) < side) tap = taps[(long)at.step * (BAND_ROWS * n)];
      if (n < bands) sums[n] = plus_times(sums[n], own.value, tap);
    }
  }
  ST_UNROLL for (int n = 0; n < BANDS; ++n) {
    const int y = row + BAND_ROWS * n + p.reach;
    const int x = column + p.reach;
    if (n < bands && (sums[n].re != 0 || sums[n].im != 0) && y < p.patch.rows && x < p.patch.columns) {
      add_atomically(&patch[y * p.patch.columns + x].re, sums[n].re, sums[n].im);
    }
  }
}

ST_FN bool share_a_square(Placed a, Placed b) { return ((a.column ^ b.column) | (a.row ^ b.row)) >> 2 == 0; }

ST_FN Placed placed_at(Projecting p, Segment segment, Position position, Stamp stamp) {
  const Placed at = {segment.column - p.patch.column - p.reach + (int)(position.cell & 0xffff),
                     segment.row - p.patch.row - p.reach + (int)(position.cell >> 16), stamp.middle, stamp.step};
  return at;
}

ST_KERNEL project(Projecting p, ST_GLOBAL const Projector* __restrict kernels, ST_GLOBAL const Pair* __restrict table,
                  ST_GLOBAL const Segment* __restrict segments, ST_GLOBAL const Position* __restrict positions,
                  ST_GLOBAL const Pair* __restrict values, ST_GLOBAL const int* __restrict workspace,
                  ST_GLOBAL Pair* patch) {
  ST_SHARED Placed placed[PROJECT_RUN];
  ST_SHARED Weighted weighted[PROJECT_RUN];
  const int first = team_x() * PROJECT_RUN;
  const int count = min((int)PROJECT_RUN, p.samples - first);
  int which = segment_of(segments, p.segments, first);
  for (int e = team_thread(); e < count; e += ST_WAVEFRONT) {
    while (segments[which + 1].first <= first + e) ++which;
    const Segment segment = segments[which];
    const int from = segment.from + workspace[p.order + first + e] - segment.first;
    const Position position = positions[from];
    const Stamp stamp = stamp_at(kernels, p.oversample, position);
    placed[e] = placed_at(p, segment, position, stamp);
    weighted[e].value = values[from];
    weighted[e].reach = stamp.reach;
  }
  team_barrier();

  for (int e = team_thread(); e < count; e += ST_WAVEFRONT) {
    weighted[e].goes_on = share_a_square(placed[e], placed[max(e - 1, 0)]) ? weighted[e].reach : -1;
  }
  team_barrier();

  for (int begin = 0, end = 0; begin < count; begin = end) {
    int reach = weighted[begin].reach;
    while (++end < count && weighted[end].goes_on >= 0) reach = max(reach, weighted[end].goes_on);
    // nvcc 13.0 runs a loop from -reach to reach + 4 in steps of 16 only once, so the blocks are counted.
    const int side = 2 * reach + 4;
    const int blocks = (side + 15) / 16;
    for (int down = 0; down < blocks; ++down) {
      for (int across = 0; across < blocks; ++across) {
        const int column = (placed[begin].column & ~3) - reach + 16 * across;
        const int row = (placed[begin].row & ~3) - reach + 16 * down;
        // Each number of rows has a loop of its own, with no branch between its loads.
        if (side - 16 * down <= 4) {
          project_block(p, table, placed, weighted, begin, end, column, row, 4 / BAND_ROWS, patch);
        } else if (side - 16 * down <= 12) {
          project_block(p, table, placed, weighted, begin, end, column, row, 12 / BAND_ROWS, patch);
        } else {
          project_block(p, table, placed, weighted, begin, end, column, row, BANDS, patch);
        }
      }
    }
  }
}

// Eight threads take the columns of each of 32 samples.
ST_KERNEL deproject(Projecting p, ST_GLOBAL const Projector* __restrict kernels, ST_GLOBAL const Pair* __restrict table,
                    ST_GLOBAL const Segment* __restrict segments, ST_GLOBAL const Position* __restrict positions,
                    ST_GLOBAL const Pair* __restrict patch, ST_GLOBAL Pair* __restrict values) {
  ST_SHARED Pair parts[256];
  const int sample = min(thread_index() / 8, p.samples - 1);
  const Segment segment = segments[segment_of(segments, p.segments, sample)];
  const Position position = positions[segment.from + sample - segment.first];
  const Stamp stamp = stamp_at(kernels, p.oversample, position);
  const Placed at = placed_at(p, segment, position, stamp);
  const int middle = (at.row + p.reach) * p.patch.columns + at.column + p.reach;
  Pair sum = {0, 0};
  for (int j = team_thread() % 8 - stamp.reach; j <= stamp.reach; j += 8) {
    _Pragma("unroll 4") for (int k = -stamp.reach; k <= stamp.reach; ++k) {
      const Pair term =
          times_conjugate(patch[middle + k * p.patch.columns + j], table[stamp.middle + k * stamp.step + j]);
      sum.re += term.re;
      sum.im += term.im;
    }
  }
  parts[team_thread()] = sum;
  team_barrier();
  if (team_thread() % 8 != 0 || thread_index() / 8 >= p.samples) return;
  ST_UNROLL for (int n = 1; n < 8; ++n) {
    sum.re += parts[team_thread() + n].re;
    sum.im += parts[team_thread() + n].im;
  }
  values[sample] = sum;
}

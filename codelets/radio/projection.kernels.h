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
} Weighted;

enum { BLOCK_ROWS = PROJECT_TEAM / 16, OWN_CELLS = 16 / BLOCK_ROWS };

// The block's first cell is (column, row).
ST_FN void project_block(Projecting p, ST_GLOBAL const Pair* __restrict table, ST_LOCAL const Placed* placed,
                         ST_LOCAL const Weighted* weighted, int begin, int end, int column, int row,
                         ST_GLOBAL Pair* patch) {
  column += team_thread() % 16;
  row += team_thread() / 16;
  Pair sums[OWN_CELLS];
  ST_UNROLL for (int n = 0; n < OWN_CELLS; ++n) sums[n].re = sums[n].im = 0;
  _Pragma("unroll 4") for (int e = begin; e < end; ++e) {
    const Placed at = placed[e];
    const Weighted own = weighted[e];
    const int j = column - at.column;
    const int k = row - at.row;
    const unsigned side = (unsigned)(j + own.reach) <= 2 * own.reach ? 2 * own.reach + 1 : 0;
    ST_UNROLL for (int n = 0; n < OWN_CELLS; ++n) {
      Pair tap = {0, 0};
      if ((unsigned)(k + n * BLOCK_ROWS + own.reach) < side)
        tap = table[at.middle + j + (k + n * BLOCK_ROWS) * at.step];
      const Pair term = times(own.value, tap);
      sums[n].re += term.re;
      sums[n].im += term.im;
    }
  }
  ST_UNROLL for (int n = 0; n < OWN_CELLS; ++n) {
    const int y = row + n * BLOCK_ROWS + p.reach;
    const int x = column + p.reach;
    if ((sums[n].re != 0 || sums[n].im != 0) && y < p.patch.rows && x < p.patch.columns) {
      add_atomically(&patch[y * p.patch.columns + x].re, sums[n].re, sums[n].im);
    }
  }
}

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
  for (int e = team_thread(); e < count; e += PROJECT_TEAM) {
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

  for (int begin = 0, end = 0; begin < count; begin = end) {
    const int column = placed[begin].column & ~3;
    const int row = placed[begin].row & ~3;
    int reach = 0;
    for (; end < count && (placed[end].column & ~3) == column && (placed[end].row & ~3) == row; ++end) {
      reach = max(reach, weighted[end].reach);
    }
    // nvcc 13.0 runs a loop from -reach to reach + 4 in steps of 16 only once, so the blocks are counted.
    const int blocks = (2 * reach + 4 + 15) / 16;
    for (int down = 0; down < blocks; ++down) {
      for (int across = 0; across < blocks; ++across) {
        project_block(p, table, placed, weighted, begin, end, column - reach + 16 * across, row - reach + 16 * down,
                      patch);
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

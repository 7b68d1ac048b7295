// The device kernels of planes.hpp. They work on a batch of dense lines, of which the first is `first_line`.

ST_FN int quarter_index(int n) { return team_x() * 1024 + n * 256 + team_thread(); }

// Adds a piece's part of one line to the thread's four elements.
ST_FN void add_piece(Piece piece, ST_GLOBAL const Pair* __restrict tile, int line, int length, Pair* sums) {
  if (line < piece.first_line || line >= piece.first_line + piece.lines) return;
  ST_GLOBAL const Pair* stretch = tile + piece.offset + (line - piece.first_line) * piece.stride;
  // With its halo, a piece can be longer than the line.
  for (int lap = 0; lap < piece.length; lap += length) {
    ST_UNROLL for (int n = 0; n < 4; ++n) {
      const int k = lap + wrapped(quarter_index(n) - piece.position, length);
      if (k >= piece.length) continue;
      const Pair term = stretch[k];
      sums[n].re += term.re;
      sums[n].im += term.im;
    }
  }
}

// Each piece comes with its tile. Pieces that are not needed have no lines.
ST_KERNEL gather_lines(Pieces pieces, ST_GLOBAL const Pair* a, ST_GLOBAL const Pair* b, ST_GLOBAL const Pair* c,
                       ST_GLOBAL const Pair* d, ST_GLOBAL const Pair* e, ST_GLOBAL const Pair* f, int adds,
                       int first_line, int slot, int length, ST_GLOBAL Pair* lines) {
  ST_GLOBAL Pair* line = lines + (slot + team_y()) * length;
  Pair sums[4];
  ST_UNROLL for (int n = 0; n < 4; ++n) {
    sums[n].re = sums[n].im = 0;
    if (adds && quarter_index(n) < length) sums[n] = line[quarter_index(n)];
  }
  add_piece(pieces.at[0], a, first_line + team_y(), length, sums);
  add_piece(pieces.at[1], b, first_line + team_y(), length, sums);
  add_piece(pieces.at[2], c, first_line + team_y(), length, sums);
  add_piece(pieces.at[3], d, first_line + team_y(), length, sums);
  add_piece(pieces.at[4], e, first_line + team_y(), length, sums);
  add_piece(pieces.at[5], f, first_line + team_y(), length, sums);
  ST_UNROLL for (int n = 0; n < 4; ++n) {
    if (quarter_index(n) < length) line[quarter_index(n)] = sums[n];
  }
}

// The piece lies within the batch.
ST_KERNEL store_lines(Piece piece, int first_line, int length, ST_GLOBAL const Pair* __restrict lines,
                      ST_GLOBAL Pair* __restrict tile) {
  ST_GLOBAL const Pair* line = lines + (piece.first_line - first_line + team_y()) * length;
  Pair taken[4];
  ST_UNROLL for (int n = 0; n < 4; ++n) taken[n] = line[(unsigned)(piece.position + quarter_index(n)) % length];
  ST_UNROLL for (int n = 0; n < 4; ++n) {
    if (quarter_index(n) < piece.length) tile[piece.offset + team_y() * piece.stride + quarter_index(n)] = taken[n];
  }
}

// A team turns a square of 32 elements of 32 lines.
ST_KERNEL store_transposed(Piece piece, int first_line, int length, ST_GLOBAL const Pair* __restrict lines,
                           ST_GLOBAL Pair* __restrict tile) {
  ST_SHARED Pair square[32][33];
  const int fast = team_thread() % 32;
  const int at = (int)((unsigned)(piece.position + team_x() * 32 + fast) % length);
  ST_UNROLL for (int n = 0; n < 4; ++n) {
    const int slow = team_thread() / 32 + 8 * n;
    const int line = min(team_y() * 32 + slow, piece.lines - 1);
    square[slow][fast] = lines[(piece.first_line - first_line + line) * length + at];
  }
  team_barrier();
  ST_UNROLL for (int n = 0; n < 4; ++n) {
    const int slow = team_thread() / 32 + 8 * n;
    const int k = team_x() * 32 + slow;
    const int line = team_y() * 32 + fast;
    if (k < piece.length && line < piece.lines) tile[piece.offset + k * piece.stride + line] = square[fast][slow];
  }
}

// The batch holds `count` rows of the image for each of `planes` planes, from plane `first_plane` on.
ST_KERNEL stack_lines(Geometry g, int first_plane, int planes, int first_line, int count, int skipped, int starts,
                      ST_GLOBAL const Pair* __restrict lines, ST_GLOBAL double* __restrict band) {
  const int x = thread_index();
  if (x >= g.nx) return;
  ST_GLOBAL double* pixel = band + (skipped + team_y()) * g.nx + x;
  double sum = starts ? 0 : *pixel;
  const double turns = turns_per_w(g, x, first_line + team_y());
  ST_GLOBAL const Pair* value = lines + team_y() * g.rows + wrapped(x - g.nx / 2, g.rows);
  _Pragma("unroll 4") for (int p = 0; p < planes; ++p) {
    sum += turned_back(value[p * count * g.rows], phasor(plane_w(g, first_plane + p) * turns));
  }
  *pixel = sum;
}

ST_KERNEL unstack_lines(Geometry g, int first_plane, int planes, int first_line, int count, int skipped,
                        ST_GLOBAL const double* __restrict band, ST_GLOBAL Pair* __restrict lines) {
  const int at = thread_index();
  if (at >= g.rows) return;
  const int x = wrapped(at + g.nx / 2, g.rows);
  ST_GLOBAL Pair* value = lines + team_y() * g.rows + at;
  if (x >= g.nx) {
    const Pair zero = {0, 0};
    for (int p = 0; p < planes; ++p) value[p * count * g.rows] = zero;
    return;
  }
  const scalar pixel = (scalar)band[(skipped + team_y()) * g.nx + x];
  const double turns = turns_per_w(g, x, first_line + team_y());
  for (int p = 0; p < planes; ++p)
    value[p * count * g.rows] = turned(pixel, phasor(plane_w(g, first_plane + p) * turns));
}

ST_KERNEL correct(Geometry g, Correction c, int first_line, int pixels, double scale, ST_GLOBAL const void* from,
                  int from_double, ST_GLOBAL void* to, int to_double) {
  const int at = thread_index();
  if (at >= pixels) return;
  const double value = read_real(from, from_double, at);
  write_real(to, to_double, at, corrected(g, c, at % g.nx, first_line + at / g.nx, scale * value));
}

// The device kernels of spectra.hpp. Teams have 256 threads. A batch holds `count` dense lines for each image.

ST_FN bool is_in_passband(Padding p, Passband passband, int row) { return min(row, p.height - row) <= passband.rows; }

// `plane_cells` lie between the planes. The batch starts at the band's column `skipped`.
ST_KERNEL filter_columns(Padding p, Passband passband, int plane_cells, int first_plane, int summed, int convolutions,
                         int skipped, int first_share, ST_GLOBAL const float* __restrict table,
                         ST_GLOBAL const Pair* __restrict spectra, ST_GLOBAL const float* __restrict response,
                         ST_GLOBAL Pair* __restrict lines) {
  const int row = thread_index();
  if (row >= p.height) return;
  Pair sum = {0, 0};
  if (is_in_passband(p, passband, row)) {
    const int cell = (skipped + team_y()) * p.height + row;
    const float once = response ? response[cell] : 1;
    const float factor = (convolutions == 2 ? once * once : once) / ((float)p.width * p.height);
    _Pragma("unroll 4") for (int k = 0; k < summed; ++k) {
      const Pair term = spectra[(first_plane + k) * plane_cells + cell];
      const float share = summed == 1 ? factor : factor * table[first_share + k];
      sum.re += share * term.re;
      sum.im += share * term.im;
    }
  }
  lines[team_y() * p.height + row] = sum;
}

// Fills `filled` columns of the lines from `first_column` on, and their opposites. The band has `columns` of them, and
// the rest are 0. The batch's rows begin at `start` in the band, and there are `rows` of them.
ST_KERNEL pair_rows(Padding p, int first_column, int columns, int filled, int start, int rows, int slot,
                    ST_GLOBAL const Pair* __restrict halves, ST_GLOBAL Pair* __restrict lines) {
  const int k = thread_index();
  if (k >= filled) return;
  const Pair zero = {0, 0};
  const int y = 2 * team_y();
  Pair lower = k < columns ? halves[start + y * columns + k] : zero;
  Pair upper = k < columns && y + 1 < rows ? halves[start + (y + 1) * columns + k] : zero;
  ST_GLOBAL Pair* line = lines + (slot + team_y()) * p.width;
  const int column = first_column + k;
  if (is_own_mirror(p, column)) {
    lower.im = upper.im = 0;
  } else {
    line[p.width - column] = paired_opposite(lower, upper);
  }
  line[column] = paired(lower, upper);
}

// The box is `box_nx` wide from `box_x`. The batch has `rows` rows from the image's row `y`, which is the box's row
// `skipped`. The peaks start clear.
ST_KERNEL take_candidates(Padding p, Joining j, Allowed allowed, int is_plain, int images, int count, int box_x,
                          int box_nx, int y, int skipped, int rows, int scale, ST_GLOBAL const Pair* __restrict lines,
                          ST_GLOBAL const float* __restrict factors, ST_GLOBAL const unsigned* __restrict mask,
                          ST_GLOBAL float* __restrict candidates, ST_GLOBAL int* peaks) {
  ST_SHARED int team_peak;
  if (team_thread() == 0) team_peak = 0;
  team_barrier();
  int peak = 0;
  ST_UNROLL for (int n = 0; n < 4; ++n) {
    if (quarter_index(n) >= box_nx) continue;
    const int x = box_x + quarter_index(n);
    Pair sums = {0, 0};
    for (int image = 0; image < images; ++image) {
      const Pair both = lines[(image * count + team_y()) * p.width + in_padded(x, p.nx, p.width)];
      sums.re += is_plain ? both.re : linked_term(j, both.re);
      sums.im += is_plain ? both.im : linked_term(j, both.im);
    }
    ST_UNROLL for (int upper = 0; upper < 2; ++upper) {
      const int row = 2 * team_y() + upper;
      if (row >= rows) continue;
      const int at = (skipped + row) * box_nx + quarter_index(n);
      const bool is_allowed = x >= allowed.left && x < allowed.right && y + row >= allowed.bottom &&
                              y + row < allowed.top && (!mask || (mask[at] & allowed.bit) != 0);
      const float sum = upper ? sums.im : sums.re;
      const float value = is_plain ? sum : is_allowed ? strength_of(j, sum) * (factors ? factors[at] : 1) : 0;
      candidates[at] = value;
      peak = max(peak, magnitude_key(value));
    }
  }
  raise_locally(&team_peak, peak);
  team_barrier();
  if (team_thread() == 0 && team_peak > 0) raise_globally(peaks + scale, team_peak);
}

// A thread sums SAMPLED_COLUMNS lines for one listed pixel.
ST_KERNEL sample_lines(Padding p, int first_column, int count, int listed, int image,
                       ST_GLOBAL const Spot* __restrict list, ST_GLOBAL const Pair* __restrict lines,
                       ST_GLOBAL float* sums) {
  const int k = thread_index();
  if (k >= listed) return;
  const int x = list[1 + k].pixel % p.nx;
  ST_GLOBAL const Pair* cells = lines + in_padded(list[1 + k].pixel / p.nx, p.ny, p.height);
  const int first = team_y() * SAMPLED_COLUMNS;
  const Pair step = column_phasor(p, 1, x);
  Pair turn = column_phasor(p, first_column + first, x);
  float sum = 0;
  _Pragma("unroll 8") for (int line = first; line < min(first + (int)SAMPLED_COLUMNS, count); ++line) {
    sum += (is_own_mirror(p, first_column + line) ? 1 : 2) * times(cells[line * p.height], turn).re;
    turn = times(turn, step);
  }
  add_float(sums + image * listed + k, sum);
}

// Transforms one source along x, for a block's planes. The lines start clear.
ST_KERNEL spread_sources(Padding p, Joining j, int first_plane, int first_column, int count,
                         ST_GLOBAL const Spot* __restrict result, ST_GLOBAL float* lines) {
  const int line = thread_index();
  if (line >= count) return;
  ST_GLOBAL const Spot* terms = result + RESULT_HEADER + team_y() * planes_of(j) + first_plane;
  const Pair turn = column_phasor(p, first_column + line, terms[0].pixel % p.nx);
  const int row = in_padded(terms[0].pixel / p.nx, p.ny, p.height);
  for (int i = 0; i < j.terms; ++i) {
    ST_GLOBAL float* cell = lines + 2 * ((i * count + line) * p.height + row);
    add_float(cell, terms[i].value * turn.re);
    add_float(cell + 1, -terms[i].value * turn.im);
  }
}

// `terms` is a constant that is at least the block's, so that the sums stay in registers.
ST_FN void subtract_cell(Joining j, int terms, float response, int line_cells, int plane_cells,
                         ST_GLOBAL const float* __restrict table, ST_GLOBAL const Pair* __restrict model,
                         ST_GLOBAL const Pair* __restrict psfs, ST_GLOBAL Pair* __restrict residuals) {
  Pair own[MAX_TERMS];
  Pair left[MAX_TERMS];
  ST_UNROLL for (int i = 0; i < MAX_TERMS; ++i) {
    if (i < terms && i < j.terms) own[i] = model[i * line_cells], left[i] = residuals[i * plane_cells];
  }
  _Pragma("unroll 4") for (int d = 0; d < j.groups; ++d) {
    Pair flux = {0, 0};
    ST_UNROLL for (int i = 0; i < MAX_TERMS; ++i) {
      if (i >= terms || i >= j.terms) continue;
      const float factor = response * table[groups_by_terms(j) + d * j.terms + i];
      flux.re += factor * own[i].re;
      flux.im += factor * own[i].im;
    }
    const Pair seen = times(flux, psfs[d * plane_cells]);
    ST_UNROLL for (int i = 0; i < MAX_TERMS; ++i) {
      if (i >= terms || i >= j.terms) continue;
      const float factor = table[terms_by_groups(j) + i * j.groups + d];
      left[i].re -= factor * seen.re;
      left[i].im -= factor * seen.im;
    }
  }
  ST_UNROLL for (int i = 0; i < MAX_TERMS; ++i) {
    if (i < terms && i < j.terms) residuals[i * plane_cells] = left[i];
  }
}

// The lines hold the spectra of a block's components. Most fits have few terms, and that kernel needs few registers.
#define ST_SUBTRACT_SPECTRA(name, most)                                                                      \
  ST_KERNEL name(Padding p, Joining j, Passband passband, int plane_cells, int first_plane, int first_group, \
                 int skipped, int count, ST_GLOBAL const float* table, ST_GLOBAL const Pair* lines,          \
                 ST_GLOBAL const float* response, ST_GLOBAL const Pair* psfs, ST_GLOBAL Pair* residuals) {   \
    const int row = thread_index();                                                                          \
    if (row >= p.height || !is_in_passband(p, passband, row)) return;                                        \
    const int cell = (skipped + team_y()) * p.height + row;                                                  \
    subtract_cell(j, most, response ? response[cell] : 1, p.height* count, plane_cells,                      \
                  table + first_plane / (j.blocks * j.terms) * j.part, lines + team_y() * p.height + row,    \
                  psfs + first_group * plane_cells + cell, residuals + first_plane * plane_cells + cell);    \
  }
ST_SUBTRACT_SPECTRA(subtract_few_terms, FEW_TERMS)
ST_SUBTRACT_SPECTRA(subtract_many_terms, MAX_TERMS)
#undef ST_SUBTRACT_SPECTRA

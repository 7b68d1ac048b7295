// The lattice's kernels for CUDA, HIP and OpenCL.

// A team's run of lines, and a thread's sample in it. The thread writes the lines from `first_kept` up to `end`.
typedef struct {
  int cell;
  int first;
  int first_kept;
  int end;
  int sample;
  bool has_sample;
} Strip;

ST_FN Strip strip_of_team(Area tile, ST_GLOBAL const Cell* cells) {
  const int across = (int)CELL_SAMPLES / TEAM_SAMPLES;
  const int down = (int)CELL_LINES / RUN_LINES;
  Strip strip;
  strip.cell = team_x() / (across * down);
  const Area area = cells[strip.cell].area;
  strip.first = area.y + team_x() / across % down * RUN_LINES;
  strip.first_kept = max(strip.first, tile.y);
  strip.end = min(strip.first + (int)RUN_LINES, min(area.y + area.ny, tile.y + tile.ny));
  strip.sample = area.x + team_x() % across * TEAM_SAMPLES + team_thread();
  strip.has_sample =
      strip.sample >= tile.x && strip.sample < min(area.x + area.nx, tile.x + tile.nx) && strip.first_kept < strip.end;
  return strip;
}

// Gives the sum of the team's counts to its place in `counts`. `sum` was set to 0 before the last barrier.
ST_FN void count_for_team(unsigned own, ST_LOCAL unsigned* sum, ST_GLOBAL int* counts) {
  add_locally(sum, own);
  team_barrier();
  if (team_thread() == 0) counts[team_x()] = (int)*sum;
}

ST_KERNEL sar_heights(Area tile, ST_GLOBAL const Cell* ST_RESTRICT cells, ST_GLOBAL const float* ST_RESTRICT posts,
                      ST_GLOBAL float* ST_RESTRICT heights, ST_GLOBAL int* ST_RESTRICT counts) {
  ST_SHARED float terms[2 * LINE_TERMS * RUN_LINES];
  ST_SHARED unsigned sum;
  const Strip strip = strip_of_team(tile, cells);
  ST_GLOBAL const Cell* cell = cells + strip.cell;
  for (int n = team_thread(); n < (strip.end - strip.first) * 2 * LINE_TERMS; n += TEAM_SAMPLES)
    terms[n] = (float)line_term(cell, strip.first + n / (2 * LINE_TERMS), n % (2 * LINE_TERMS));
  if (team_thread() == 0) sum = 0;
  team_barrier();

  const real x = (real)along_side(strip.sample, cell->area.x, cell->area.nx);
  Descent above = {0, 0, 0};
  unsigned found = 0;
  for (int line = strip.first; line < strip.end && strip.has_sample; ++line) {
    const int run_line = line - strip.first;
    const real height = cell->columns == 0
                            ? float_of(NAN_FILL)
                            : height_of(cell, posts, terms + run_line * 2 * LINE_TERMS, x, run_line, &above);
    if (line < strip.first_kept) continue;
    heights[place_in(tile, line, strip.sample)] = height;
    found += is_nan(height) ? 0 : 1;
  }
  count_for_team(found, &sum, counts);
}

ST_FN void load_line_terms(Strip strip, ST_GLOBAL const Cell* cell, ST_LOCAL double* terms) {
  for (int n = team_thread(); n < (strip.end - strip.first_kept) * 2 * LINE_TERMS; n += TEAM_SAMPLES)
    terms[n] = line_term(cell, strip.first_kept + n / (2 * LINE_TERMS), n % (2 * LINE_TERMS));
  team_barrier();
}

ST_FN void fields_of_pixel(Strip strip, ST_GLOBAL const Cell* cell, ST_LOCAL const double* terms, int line,
                           float height, wide* values) {
  const wide x = along_side(strip.sample, cell->area.x, cell->area.nx);
  const wide z = ((wide)height - cell->middle) * (1.0 / cell->reach);
  ST_UNROLL for (int n = 0; n < 2; ++n) values[n] =
      field_at(terms + (2 * (line - strip.first_kept) + n) * LINE_TERMS, x, z);
}

ST_KERNEL sar_fields(Area tile, Finish finish, int has_second, ST_GLOBAL const Cell* ST_RESTRICT cells,
                     ST_GLOBAL const float* ST_RESTRICT heights, ST_GLOBAL double* ST_RESTRICT first,
                     ST_GLOBAL double* ST_RESTRICT second) {
  ST_SHARED double terms[2 * LINE_TERMS * RUN_LINES];
  const Strip strip = strip_of_team(tile, cells);
  load_line_terms(strip, cells + strip.cell, terms);
  for (int line = strip.first_kept; line < strip.end && strip.has_sample; ++line) {
    const int at = place_in(tile, line, strip.sample);
    wide values[2];
    fields_of_pixel(strip, cells + strip.cell, terms, line, heights[at], values);
    first[at] = finished(values[0], finish.periods[0], finish.fill);
    if (has_second != 0) second[at] = finished(values[1], finish.periods[1], finish.fill);
  }
}

// Writes the offsets for sar_resample, and counts the pixels that it will compute.
ST_KERNEL sar_offsets(Frame f, Area tile, ST_GLOBAL const double* ST_RESTRICT table,
                      ST_GLOBAL const Cell* ST_RESTRICT cells, ST_GLOBAL const float* ST_RESTRICT heights,
                      ST_GLOBAL double* ST_RESTRICT azimuth, ST_GLOBAL double* ST_RESTRICT range,
                      ST_GLOBAL int* ST_RESTRICT counts) {
  ST_SHARED double terms[2 * LINE_TERMS * RUN_LINES];
  ST_SHARED unsigned sum;
  const Strip strip = strip_of_team(tile, cells);
  if (team_thread() == 0) sum = 0;
  load_line_terms(strip, cells + strip.cell, terms);
  unsigned computed = 0;
  for (int line = strip.first_kept; line < strip.end && strip.has_sample; ++line) {
    const int at = place_in(tile, line, strip.sample);
    wide values[2];
    fields_of_pixel(strip, cells + strip.cell, terms, line, heights[at], values);
    azimuth[at] = values[0];
    range[at] = values[1];
    computed += position_of(&f, table, line, strip.sample, values[0], values[1]).computed > 0 ? 1 : 0;
  }
  count_for_team(computed, &sum, counts);
}

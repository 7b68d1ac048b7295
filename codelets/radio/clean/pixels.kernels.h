// The device kernels of pixels.hpp. Teams have 256 threads.

ST_KERNEL add_pixels(Addition a, int overwrites, ST_GLOBAL const void* from, int is_double,
                     ST_GLOBAL const unsigned* mask, ST_GLOBAL float* to) {
  const int at = thread_index();
  if (at >= a.pixels) return;
  const float value = (float)read_real(from, is_double, a.from_offset + at * a.from_step);
  ST_GLOBAL float* target = to + a.to_offset + at * a.to_step;
  *target = after_addition(a, overwrites ? 0 : *target, !mask || mask[at] ? added_term(a, value) : 0);
}

ST_KERNEL slide_window(Sliding s, int first_line, ST_GLOBAL const float* __restrict taps,
                       ST_GLOBAL const float* __restrict image, ST_GLOBAL float* __restrict result) {
  const int x = thread_index();
  if (x >= s.nx) return;
  ST_GLOBAL const float* line = image + (s.is_vertical ? x : team_y() * s.nx);
  const int first = (s.is_vertical ? first_line + team_y() : x) - s.before;
  const int length = s.is_vertical ? s.ny : s.nx;
  const int step = s.is_vertical ? s.nx : 1;
  float found = s.takes_minimum ? line[slid_to(s, first, length) * step] : 0;
  _Pragma("unroll 8") for (int k = 0; k < s.count; ++k) {
    const float value = line[slid_to(s, first + k, length) * step];
    found = !s.takes_minimum ? found + taps[k] * value : value < found ? value : found;
  }
  result[team_y() * s.nx + x] = found;
}

// For a few large components: a thread sums all that reach its pixel, and needs no atomic add.
ST_KERNEL gather_components(int nx, int first_line, int reach, int count, ST_GLOBAL const Drawn* __restrict components,
                            ST_GLOBAL const float* __restrict quadrant, ST_GLOBAL double* __restrict rows) {
  const int x = thread_index();
  if (x >= nx) return;
  double sum = 0;
  _Pragma("unroll 4") for (int k = 0; k < count; ++k) {
    const Drawn own = components[k];
    const int across = max(x - own.x, own.x - x);
    const int up = max(first_line + team_y() - own.y, own.y - first_line - team_y());
    if (across <= reach && up <= reach) sum += own.flux * quadrant[up * (reach + 1) + across];
  }
  if (sum != 0) rows[team_y() * nx + x] += sum;
}

// A team draws 8 rows of one component.
ST_KERNEL draw_components(int nx, int first_line, int lines, int reach, ST_GLOBAL const Drawn* __restrict components,
                          ST_GLOBAL const float* __restrict quadrant, ST_GLOBAL double* rows) {
  const Drawn own = components[team_x()];
  const int y = max(own.y - reach, first_line) + 8 * team_y() + team_thread() / 32;
  if (y > own.y + reach || y >= first_line + lines) return;
  ST_GLOBAL const float* profile = quadrant + (y < own.y ? own.y - y : y - own.y) * (reach + 1);
  for (int x = max(own.x - reach, 0) + team_thread() % 32; x <= min(own.x + reach, nx - 1); x += 32)
    add_double(rows + (y - first_line) * nx + x, own.flux * profile[x < own.x ? own.x - x : x - own.x]);
}

// The device kernels of cleaning.hpp. Teams have 256 threads.

ST_KERNEL copy_masked(int pixels, int offset, ST_GLOBAL const void* from, int is_double, ST_GLOBAL const char* mask,
                      ST_GLOBAL float* to) {
  const int at = thread_index();
  if (at < pixels) to[offset + at] = !mask || mask[at] ? (float)read_real(from, is_double, at) : 0;
}

// Each of `teams` takes every so many pixels. The counts start clear.
ST_KERNEL count_levels(Binning b, int pixels, int teams, ST_GLOBAL const float* __restrict candidates,
                       ST_GLOBAL int* counts) {
  ST_SHARED int own[LEVELS + 1];
  for (int level = team_thread(); level <= LEVELS; level += 256) own[level] = 0;
  team_barrier();
  int peak = 0;
  _Pragma("unroll 4") for (int at = thread_index(); at < pixels; at += 256 * teams) {
    const float value = candidates[at];
    const unsigned level = level_of(b, key_of(b, value));
    peak = max(peak, magnitude_key(value));
    if (value != 0 && level < LEVELS) count_locally(own + level);
  }
  raise_locally(own + LEVELS, peak);
  team_barrier();
  for (int level = team_thread(); level < LEVELS; level += 256) {
    if (own[level] > 0) add_count(counts + level, own[level]);
  }
  if (team_thread() == 0) raise_globally(counts + LEVELS, own[LEVELS]);
}

// The list's first element counts the rest, and starts clear.
ST_KERNEL shortlist(int pixels, int first_pixel, int listed_key, int kept_key, ST_GLOBAL float* candidates,
                    ST_GLOBAL Spot* list) {
  const int at = thread_index();
  if (at >= pixels) return;
  const Spot spot = {first_pixel + at, candidates[at]};
  if (spot.value == 0) return;
  if (magnitude_key(spot.value) < kept_key) candidates[at] = 0;
  if (magnitude_key(spot.value) >= listed_key) list[1 + take_ticket((ST_GLOBAL int*)list, 0)] = spot;
}

// The threads take turns to unpack the sources.
ST_KERNEL subtract_sources(int nx, int ny, int first_line, int count, ST_GLOBAL const float* __restrict psf,
                           ST_GLOBAL const Spot* __restrict sources, ST_GLOBAL float* __restrict candidates) {
  ST_SHARED Quad places[256];
  const int x = thread_index();
  const float before = x < nx ? candidates[team_y() * nx + x] : 0;
  float sum = 0;
  for (int first = 0; first < count; first += 256) {
    const Spot source = sources[min(first + team_thread(), count - 1)];
    const Quad place = {
        {source.pixel % nx, in_psf(first_line + team_y(), source.pixel / nx, ny), bits_of(source.value), 0}};
    team_barrier();
    places[team_thread()] = place;
    team_barrier();
    const int taken = before != 0 ? min(256, count - first) : 0;
    _Pragma("unroll 8") for (int k = 0; k < taken; ++k) {
      const Quad own = places[k];
      const int column = in_psf(x, own.at[0], nx);
      const float value = (unsigned)column < nx && (unsigned)own.at[1] < ny ? psf[own.at[1] * nx + column] : 0;
      sum += float_of(own.at[2]) * value;
    }
  }
  if (before != 0) candidates[team_y() * nx + x] = before - sum;
}

// The device kernels of samples.hpp, and the counting sort's scan. Teams have 256 threads. Tiles are under 2 GiB, so
// indices are ints.

typedef struct __attribute__((aligned(16))) {
  int at[4];
} Quad;

ST_FN int thread_index() { return team_x() * 256 + team_thread(); }

// The caller's data may be float or double.
ST_FN double read_real(ST_GLOBAL const void* data, int is_double, int at) {
  return is_double ? ((ST_GLOBAL const double*)data)[at] : ((ST_GLOBAL const float*)data)[at];
}
ST_FN void write_real(ST_GLOBAL void* data, int is_double, int at, double value) {
  if (is_double) {
    ((ST_GLOBAL double*)data)[at] = value;
  } else {
    ((ST_GLOBAL float*)data)[at] = (float)value;
  }
}

ST_KERNEL clear(ST_GLOBAL Quad* data, int count) {
  const Quad zero = {{0, 0, 0, 0}};
  ST_UNROLL for (int k = 0; k < 4; ++k) {
    const int at = team_x() * 1024 + k * 256 + team_thread();
    if (at < count) data[at] = zero;
  }
}

// The sum of the threads before this one. `shared` has 512 elements.
ST_FN int sum_before(int own, ST_LOCAL int* shared) {
  const int t = team_thread();
  int sum = own;
  ST_UNROLL for (int step = 0; step < 8; ++step) {
    shared[(~step & 1) * 256 + t] = sum;
    team_barrier();
    if (t >= 1 << step) sum += shared[(~step & 1) * 256 + t - (1 << step)];
  }
  return sum - own;
}

ST_KERNEL sum_blocks(ST_GLOBAL int* counters, int blocks) {
  ST_SHARED int shared[512];
  int own = 0;
  ST_UNROLL for (int k = 0; k < SCAN_BLOCK; k += 256) own += counters[team_x() * SCAN_BLOCK + k + team_thread()];
  const int before = sum_before(own, shared);
  if (team_thread() == 255) counters[blocks * SCAN_BLOCK + team_x()] = before + own;
}

// One team.
ST_KERNEL scan_sums(ST_GLOBAL int* counters, int blocks) {
  ST_SHARED int shared[512];
  ST_GLOBAL int* sums = counters + blocks * SCAN_BLOCK;
  const int share = (blocks + 255) / 256;
  const int end = min(blocks, (team_thread() + 1) * share);
  int own = 0;
  for (int at = team_thread() * share; at < end; ++at) own += sums[at];
  int after = sum_before(own, shared) + own;
  for (int at = end - 1; at >= team_thread() * share; --at) sums[at] = after -= sums[at];
}

// Each counter becomes the sum of those before it.
ST_KERNEL scan_blocks(ST_GLOBAL int* counters, int blocks) {
  ST_SHARED int shared[512];
  ST_GLOBAL Quad* mine = (ST_GLOBAL Quad*)counters + 2 * thread_index();
  Quad both[2] = {mine[0], mine[1]};
  int own = 0;
  ST_UNROLL for (int k = 0; k < 8; ++k) own += both[k / 4].at[k % 4];
  int after = counters[blocks * SCAN_BLOCK + team_x()] + sum_before(own, shared) + own;
  ST_UNROLL for (int k = 7; k >= 0; --k) both[k / 4].at[k % 4] = after -= both[k / 4].at[k % 4];
  mine[0] = both[0];
  mine[1] = both[1];
}

typedef struct {
  double u;
  double v;
  double w;
  double sign;
} Sample;

ST_FN Sample sample_at(ST_GLOBAL const double* uvw, ST_GLOBAL const double* per_metre, int channels, int at) {
  const int row = (int)((unsigned)at / (unsigned)channels);
  const double scale = per_metre[at - row * channels];
  const Sample s = {uvw[3 * row] * scale, uvw[3 * row + 1] * scale, uvw[3 * row + 2] * scale,
                    mirror_sign(uvw[3 * row + 2])};
  return s;
}

ST_KERNEL count_buckets(Geometry g, int first_plane, int samples, int channels, ST_GLOBAL const double* uvw,
                        ST_GLOBAL const double* per_metre, ST_GLOBAL const void* weights, int is_double,
                        ST_GLOBAL int* places, ST_GLOBAL int* counters) {
  const int at = thread_index();
  if (at >= samples) return;
  const Sample s = sample_at(uvw, per_metre, channels, at);
  Position position;
  const bool counts = is_finite(s.u, s.v, s.w) && (!weights || read_real(weights, is_double, at) != 0);
  places[at] =
      counts ? take_ticket(counters, locate(g, first_plane, s.sign * s.u, s.sign * s.v, s.sign * s.w, &position)) : -1;
}

ST_KERNEL place_samples(Geometry g, int first_plane, int samples, int channels, ST_GLOBAL const double* uvw,
                        ST_GLOBAL const double* per_metre, ST_GLOBAL const int* starts, ST_GLOBAL int* places,
                        ST_GLOBAL Position* positions) {
  const int at = thread_index();
  if (at >= samples) return;
  const int ticket = places[at];
  const Sample s = sample_at(uvw, per_metre, channels, at);
  if (ticket < 0) return;
  Position position;
  const int place = ticket + starts[locate(g, first_plane, s.sign * s.u, s.sign * s.v, s.sign * s.w, &position)];
  places[at] = place;
  positions[place] = position;
}

ST_KERNEL to_buckets(Geometry g, int samples, int channels, ST_GLOBAL const double* uvw,
                     ST_GLOBAL const double* per_metre, ST_GLOBAL const void* weights, int is_double,
                     ST_GLOBAL const int* places, ST_GLOBAL const void* visibilities, ST_GLOBAL Pair* values) {
  const int at = thread_index();
  if (at >= samples) return;
  const int place = places[at];
  const Sample s = sample_at(uvw, per_metre, channels, at);
  const Pair given = {visibilities ? (scalar)read_real(visibilities, is_double, 2 * at) : 1,
                      visibilities ? (scalar)read_real(visibilities, is_double, 2 * at + 1) : 0};
  const scalar weight = weights ? (scalar)read_real(weights, is_double, at) : 1;
  if (place >= 0) values[place] = for_gridding(given, weight, centring(g, s.u, s.v, s.w), (scalar)s.sign);
}

ST_KERNEL from_buckets(Geometry g, int samples, int channels, ST_GLOBAL const double* uvw,
                       ST_GLOBAL const double* per_metre, ST_GLOBAL const void* weights, int is_double,
                       ST_GLOBAL const int* places, ST_GLOBAL const Pair* values, ST_GLOBAL void* visibilities) {
  const int at = thread_index();
  if (at >= samples) return;
  const int place = places[at];
  const Sample s = sample_at(uvw, per_metre, channels, at);
  const scalar weight = weights ? (scalar)read_real(weights, is_double, at) : 1;
  Pair result = {0, 0};
  if (place >= 0) result = from_degridding(values[place], weight, centring(g, s.u, s.v, s.w), (scalar)s.sign);
  write_real(visibilities, is_double, 2 * at, result.re);
  write_real(visibilities, is_double, 2 * at + 1, result.im);
}

ST_KERNEL subtract_model(int samples, ST_GLOBAL const Pair* values, ST_GLOBAL const Pair* weights,
                         ST_GLOBAL Pair* predicted) {
  const int at = thread_index();
  if (at < samples) predicted[at] = less_model(values[at], weights[at].re, predicted[at]);
}

// A team for each move.
ST_KERNEL route(ST_GLOBAL const Move* moves, int first_move, int words, int adds,
                ST_GLOBAL const scalar* __restrict source, ST_GLOBAL scalar* __restrict target) {
  const Move move = moves[first_move + team_x()];
  const int count = move.count * words;
  for (int first = team_thread(); first < count; first += 1024) {
    scalar taken[4];
    ST_UNROLL for (int k = 0; k < 4; ++k) {
      const int at = min(first + 256 * k, count - 1);
      taken[k] = source[move.from * words + at];
      if (adds) taken[k] += target[move.to * words + at];
    }
    ST_UNROLL for (int k = 0; k < 4; ++k) {
      if (first + 256 * k < count) target[move.to * words + first + 256 * k] = taken[k];
    }
  }
}

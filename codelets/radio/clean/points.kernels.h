// The device kernels of points.hpp. Teams have 256 threads.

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
ST_KERNEL shortlist(int pixels, int first_pixel, int listed_key, int kept_key, int room, ST_GLOBAL float* candidates,
                    ST_GLOBAL Spot* list) {
  const int at = thread_index();
  if (at >= pixels) return;
  const Spot spot = {first_pixel + at, candidates[at]};
  if (spot.value == 0) return;
  if (magnitude_key(spot.value) < kept_key) candidates[at] = 0;
  if (magnitude_key(spot.value) < listed_key) return;
  const int place = 1 + take_ticket((ST_GLOBAL int*)list, 0);
  if (place < room) list[place] = spot;
}

// A listed pixel, with its place as y << 16 | x.
ST_FN Spot unpacked(Spot spot, int nx) {
  spot.pixel = spot.pixel / nx << 16 | spot.pixel % nx;
  return spot;
}

// It has no branch, so that many of its loads can be in flight.
ST_FN float less_source(Spot spot, Spot source, int nx, int ny, ST_GLOBAL const float* __restrict psf) {
  const unsigned x = in_psf(spot.pixel & 0xffff, source.pixel & 0xffff, nx);
  const unsigned y = in_psf(spot.pixel >> 16, source.pixel >> 16, ny);
  const bool is_inside = (x < nx) & (y < ny);
  return spot.value - (is_inside ? source.value : 0) * psf[is_inside ? y * nx + x : 0];
}

// If it is a peak, its place and sign, as a number that is largest for the first pixel. Else 0.
ST_FN int claim_of(Spot spot, int peak) {
  const int place = (spot.pixel & 0x7fff0000) | (spot.pixel & 0x7fff) << 1 | (spot.value < 0 ? 1 : 0);
  return magnitude_key(spot.value) == peak ? 0x7fffffff - place : 0;
}

enum { HELD = 32, HELD_TOGETHER = 8 };

// One team. Each thread holds HELD of the pixels in its registers, and any more are in `room`.
ST_KERNEL find_components(int nx, int ny, int listed, int most_steps, float gain, float least,
                          ST_GLOBAL const float* __restrict psf, ST_GLOBAL const Spot* __restrict list,
                          ST_GLOBAL Spot* __restrict room, ST_GLOBAL Spot* __restrict result) {
  ST_SHARED int peaks[2];  // Steps take turns with these.
  ST_SHARED int claims[2];
  const int t = team_thread();
  const Spot nowhere = {0xffff, 0};
  Spot held[HELD];
  ST_UNROLL for (int n = 0; n < HELD; ++n) held[n] =
      256 * n + t < listed ? unpacked(list[1 + 256 * n + t], nx) : nowhere;
  for (int k = t; k < listed; k += 256) {
    const Spot none = {list[1 + k].pixel, 0};
    result[1 + k] = none;
    room[k] = unpacked(list[1 + k], nx);
  }
  if (t < 2) peaks[t] = claims[t] = 0;
  team_barrier();

  Spot source = {0, 0};
  float most = 1e38F;
  for (int step = 0;; ++step) {
    int own = 0;
    ST_UNROLL for (int first = 0; first < HELD; first += HELD_TOGETHER) {
      if (256 * first >= listed) continue;
      ST_UNROLL for (int n = first; n < first + HELD_TOGETHER; ++n) {
        held[n].value = less_source(held[n], source, nx, ny, psf);
      }
    }
    _Pragma("unroll 8") for (int k = 256 * HELD + t; k < listed; k += 256) {
      const float left = less_source(room[k], source, nx, ny, psf);
      room[k].value = left;
      own = max(own, magnitude_key(left));
    }
    ST_UNROLL for (int n = 0; n < HELD; ++n) own = max(own, magnitude_key(held[n].value));
    raise_locally(peaks + (step & 1), own);
    team_barrier();

    const int peak = peaks[step & 1];
    if (t == 0) peaks[~step & 1] = claims[~step & 1] = 0;
    int claim = 0;
    int claimed = 0;
    if (own == peak) {
      ST_UNROLL for (int n = 0; n < HELD; ++n) {
        claimed = claim_of(held[n], peak) > claim ? 256 * n + t : claimed;
        claim = max(claim, claim_of(held[n], peak));
      }
      for (int k = 256 * HELD + t; k < listed; k += 256) {
        if (claim_of(room[k], peak) > claim) claim = claim_of(room[k], peak), claimed = k;
      }
      raise_locally(claims + (step & 1), claim);
    }
    team_barrier();

    const bool runs_away = !(float_of(peak) <= most);
    if (step == most_steps || runs_away || float_of(peak) < least) {
      const Spot ending = {step, runs_away ? 1.0F : 0};
      if (t == 0) result[0] = ending;
      return;
    }
    most = runaway_peak(most, float_of(peak));
    const int place = 0x7fffffff - claims[step & 1];
    source.pixel = (place & 0x7fff0000) | (place & 0xffff) >> 1;
    source.value = gain * (place & 1 ? -float_of(peak) : float_of(peak));
    if (claim == claims[step & 1]) add_float(&result[1 + claimed].value, source.value);
  }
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

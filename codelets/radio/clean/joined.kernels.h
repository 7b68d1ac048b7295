// The device kernels of joined.hpp. The workspace holds the listed pixels' values, and then for each pixel its place as
// y << 16 | x, the factor of its strength, and its number among the sources or -1. Values are kept in runs of 4, or
// singly if a polarisation has one, as [run][pixel].

typedef struct __attribute__((aligned(16))) {
  float at[4];
} Four;

ST_FN int value_index(Joining j, int listed, int k, int value) {
  return j.stride == 1 ? value * listed + k : (value / 4 * listed + k) * 4 + value % 4;
}

// Teams have 256 threads, each of which takes one pixel.
ST_KERNEL start_joined(Joining j, Search s, ST_GLOBAL const float* __restrict table,
                       ST_GLOBAL const Spot* __restrict list, ST_GLOBAL const float* __restrict sums,
                       ST_GLOBAL float* __restrict workspace) {
  const int k = thread_index();
  if (k >= s.listed) return;
  float sum = 0;
  for (int p = 0; p < j.polarisations; ++p) {
    float mean = 0;
    for (int d = 0; d < j.stride; ++d) {
      float value = 0;
      for (int i = 0; i < j.terms && d < j.blocks * j.groups; ++i) {
        const int plane = (p * j.blocks + d / j.groups) * j.terms + i;
        value += table[p * j.part + groups_by_terms(j) + d % j.groups * j.terms + i] * sums[plane * s.listed + k];
      }
      workspace[value_index(j, s.listed, k, p * j.stride + d)] = value;
      mean += table[p * j.part + d] * value;
    }
    sum += j.linked >> p & 1 ? linked_term(j, mean) : 0;
  }
  const Spot spot = unpacked(list[1 + k], s.nx);
  ST_GLOBAL float* rest = workspace + j.polarisations * j.stride * s.listed;
  rest[k] = float_of(spot.pixel);
  rest[s.listed + k] = strength_of(j, sum) > 0 ? spot.value / strength_of(j, sum) : 0;
  rest[2 * s.listed + k] = float_of(-1);
}

// Subtracts a source from one pixel's values, and returns the sum over its linked polarisations.
ST_FN float less_joined(Joining j, Search s, int k, int place, int source, ST_LOCAL const float* shares,
                        ST_LOCAL const float* fluxes, ST_GLOBAL const float* __restrict patch,
                        ST_GLOBAL float* __restrict values) {
  const unsigned x = in_psf(place & 0xffff, source & 0xffff, s.patch_nx);
  const unsigned y = in_psf(place >> 16, source >> 16, s.patch_ny);
  const bool is_inside = (x < s.patch_nx) & (y < s.patch_ny);
  const float reaches = is_inside ? 1 : 0;
  ST_GLOBAL const float* psfs = patch + (is_inside ? (y * s.patch_nx + x) * j.stride : 0);
  float sum = 0;
  for (int p = 0; p < j.polarisations; ++p) {
    float mean = 0;
    if (j.stride == 1) mean = values[p * s.listed + k] -= reaches * fluxes[p] * psfs[0];
    _Pragma("unroll 2") for (int run = 0; run < j.stride / 4; ++run) {
      ST_GLOBAL Four* own = (ST_GLOBAL Four*)values + (p * j.stride / 4 + run) * s.listed + k;
      const Four psf = ((ST_GLOBAL const Four*)psfs)[run];
      Four left = *own;
      ST_UNROLL for (int n = 0; n < 4; ++n) {
        left.at[n] -= reaches * fluxes[p * j.stride + 4 * run + n] * psf.at[n];
        mean += shares[p * j.stride + 4 * run + n] * left.at[n];
      }
      *own = left;
    }
    sum += j.linked >> p & 1 ? linked_term(j, mean) : 0;
  }
  return sum;
}

ST_FN long largest_of_neighbours(long claim) {
  ST_UNROLL for (int bits = 1; bits < ST_NEIGHBOURS; bits *= 2) {
    const long other = from_neighbour(claim, bits);
    claim = other > claim ? other : claim;
  }
  return claim;
}

// One team of `threads`, which has at most 256 groups of neighbours. A thread alone touches its pixels' part of the
// workspace. The result starts clear.
ST_KERNEL find_joined(Joining j, Search s, int threads, ST_GLOBAL const float* __restrict table,
                      ST_GLOBAL const float* __restrict patch, ST_GLOBAL float* __restrict workspace,
                      ST_GLOBAL Spot* __restrict result) {
  ST_SHARED float shares[MAX_VALUES];
  ST_SHARED float fluxes[MAX_VALUES];
  ST_SHARED float chosen[MAX_VALUES];
  ST_SHARED long claims[256];
  ST_SHARED int chosen_place;
  ST_SHARED int chosen_number;
  ST_SHARED float chosen_sum;
  const int t = team_thread();
  const int values = j.polarisations * j.stride;
  ST_GLOBAL float* rest = workspace + values * s.listed;
  for (int v = t; v < values; v += threads) shares[v] = table[v / j.stride * j.part + v % j.stride], fluxes[v] = 0;
  team_barrier();

  int source = 0;
  int sources = 0;
  float most = 1e38F;
  for (int step = 0;; ++step) {
    long own = -1;  // A strength's bits, and under them a number that is largest for the first pixel.
    float own_sum = 0;
    int own_place = 0;
    _Pragma("unroll 2") for (int k = t; k < s.listed; k += threads) {
      const int place = bits_of(rest[k]);
      const float factor = rest[s.listed + k];
      const float sum = less_joined(j, s, k, place, source, shares, fluxes, patch, workspace);
      const long claim = (long)magnitude_key(factor * strength_of(j, sum)) << 32 | (s.listed - k);
      if (claim > own) own = claim, own_sum = sum, own_place = place;
    }
    long best = largest_of_neighbours(own);
    if (t % ST_NEIGHBOURS == 0) claims[t / ST_NEIGHBOURS] = best;
    team_barrier();

    for (int k = t % ST_NEIGHBOURS; k < threads / ST_NEIGHBOURS; k += ST_NEIGHBOURS)
      best = claims[k] > best ? claims[k] : best;
    best = largest_of_neighbours(best);
    if (own == best) {
      const int k = s.listed - (int)(best & 0x7fffffff);
      const int number = bits_of(rest[2 * s.listed + k]);
      _Pragma("unroll 8") for (int v = 0; v < values; ++v) chosen[v] = workspace[value_index(j, s.listed, k, v)];
      if (number < 0) rest[2 * s.listed + k] = float_of(sources);
      chosen_number = number < 0 ? sources : number;
      chosen_place = own_place;
      chosen_sum = own_sum;
    }
    team_barrier();

    const float strength = float_of((int)(best >> 32));
    const int ending = ending_of(s, step, sources, strength, chosen_sum, most);
    if (ending >= 0) {
      const Spot header = {step, (float)ending};
      if (t == 0) result[0] = header, result[1].pixel = sources;
      return;
    }
    most = runaway_peak(most, strength);
    source = chosen_place;
    sources = max(sources, chosen_number + 1);
    // The first threads fit the values, and the last ones record the terms.
    for (int v = t; v < values; v += threads) {
      const int d = v % j.stride;
      ST_GLOBAL const float* row = table + v / j.stride * j.part + groups_by_groups(j) + d % j.groups * j.groups;
      float fitted = 0;
      for (int e = 0; e < j.groups && d < j.blocks * j.groups; ++e) fitted += row[e] * chosen[v - d % j.groups + e];
      fluxes[v] = s.gain * fitted;
    }
    for (int plane = threads - 1 - t; plane < planes_of(j); plane += threads) {
      const int block = plane / j.terms;
      const int first = block / j.blocks * j.stride + block % j.blocks * j.groups;
      ST_GLOBAL const float* row = table + block / j.blocks * j.part + terms_by_groups(j) + plane % j.terms * j.groups;
      float term = 0;
      for (int e = 0; e < j.groups; ++e) term += row[e] * chosen[first + e];
      ST_GLOBAL Spot* record = result + RESULT_HEADER + chosen_number * planes_of(j) + plane;
      record->pixel = (source >> 16) * s.nx + (source & 0xffff);
      add_float(&record->value, s.gain * term);
    }
    team_barrier();
  }
}

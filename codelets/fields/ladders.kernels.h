// Exact sums on a GPU. Each thread has a ladder for each sum, and neighbours share its E. Ladders empty into the team's
// long accumulators, and those into the result. All atomics are on integers, so their order is immaterial.

/// 64-bit atomics in local memory are slow. So a team's accumulator is two numbers in 32-bit words, of its positive
/// and its negative terms, and whoever overflows a word carries. The counts follow the accumulators.
enum { TEAM_COUNTS = 2 * (int)CELLS, TEAM_WORDS = TEAM_COUNTS + (ADDED_WORDS - CELLS) };

/// With `in_step`, all neighbours call it, and none leaves before the others. Shuffles are slow among threads that have
/// parted.
ST_FN void add_to_team(ST_LOCAL unsigned* team, int sum, Scaled x, bool in_step) {
  ST_LOCAL unsigned* limbs = team + (x.integer < 0 ? CELLS : 0) + sum * LIMBS + x.position / 32;
  unsigned long carry = 0;
  ST_KEEP_LOOP for (int n = 0; n < 3 || (in_step ? any_neighbour(carry != 0) : carry != 0); ++n) {
    carry += n < 3 ? piece_of(x, n) : 0;
    if ((unsigned)carry != 0) carry += add_locally(limbs + n, (unsigned)carry);
    carry >>= 32;
  }
}

ST_FN void count_in_team(ST_LOCAL unsigned* team, int word) { add_locally(team + TEAM_COUNTS + (word - CELLS), 1); }

ST_NOT_INLINED void add_stray(ST_LOCAL unsigned* team, int sum, double x) {
  if (is_finite(x)) {
    add_to_team(team, sum, scaled_of(x), false);
  } else if (sum != SUM_L) {
    count_in_team(team, overflows_of(sum));
  }
}

/// Magnitudes are compared by their ranks, which are their leading bits.
ST_FN int rank_of(double x) { return high_bits_of(x) & 0x7fffffff; }
ST_FN int rank_of_power(int e) { return (e + 1023) << 20; }
ST_FN int power_of_rank(int rank) { return (rank >> 20) - 1023; }

typedef struct {
  double rungs[3];
  int ceiling;  ///< The rank of 2^E.
} Ladder;

ST_FN void start_ladder(Ladder* ladder, int ceiling) {
  ladder->ceiling = ceiling;
  ST_UNROLL for (int n = 0; n < 3; ++n) ladder->rungs[n] = rung_start(power_of_rank(ceiling), n);
}

/// Adds up what rung n of all neighbours has gained. Neighbour n keeps that in `own`, to add it to the team later. A
/// thread that has no neighbours adds it at once.
ST_FN void collect_rung(ST_LOCAL unsigned* team, int sum, int n, double rung, double start, Scaled* own) {
  Scaled gain = gain_of(rung, start);
  ST_UNROLL for (int bits = 1; bits < ST_NEIGHBOURS; bits *= 2) gain.integer += from_neighbour(gain.integer, bits);
  if (n == team_thread() % ST_NEIGHBOURS) *own = gain;
  if (n >= ST_NEIGHBOURS) add_to_team(team, sum, gain, false);
}

/// A ceiling for the neighbours' terms up to the ranks `top`, with room for larger terms to come.
ST_FN int ceiling_for(int top) {
  const int e = power_of_rank((int)most_among_neighbours(top)) + 3;
  return rank_of_power(e < LEAST_E ? LEAST_E : e > GREATEST_E ? GREATEST_E : e);
}

/// Empties the neighbours' ladders, and returns their next ceiling.
ST_NOT_INLINED int empty_ladders(ST_LOCAL unsigned* team, int sum, Ladder ladder, int top) {
  Scaled own = {0, 0};
  ST_UNROLL for (int n = 0; n < 3; ++n) {
    collect_rung(team, sum, n, ladder.rungs[n], rung_start(power_of_rank(ladder.ceiling), n), &own);
  }
  add_to_team(team, sum, own, true);
  return ceiling_for(top);
}

typedef struct {
  int bottom;
  int top;
} Ranks;

ST_FN Ranks ranks_in(const double* x, int batch, bool has_signs) {
  Ranks ranks = {0x7fffffff, 0};
  ST_UNROLL for (int k = 0; k < batch; ++k) {
    const int rank = has_signs ? rank_of(x[k]) : high_bits_of(x[k]);
    ranks.bottom = min(ranks.bottom, rank);
    ranks.top = max(ranks.top, rank);
  }
  return ranks;
}

/// `is_due` says that the ladder could not take another batch.
ST_FN void add_batch(ST_LOCAL unsigned* team, int sum, Ladder* ladder, double* x, int batch, Ranks ranks, bool is_due) {
  const int window = LADDER_WINDOW << 20;
  const bool is_high = is_due || ranks.top >= ladder->ceiling;
  // Most batches lie so close to the ceiling that two rungs take every bit.
  if (!any_neighbour(is_high || ranks.bottom < ladder->ceiling - ((LADDER_WINDOW - RUNG_SPACING) << 20))) {
    ST_UNROLL for (int k = 0; k < batch; ++k) ladder->rungs[1] += climb(&ladder->rungs[0], x[k]);
    return;
  }
  if (any_neighbour(is_high || ranks.bottom < ladder->ceiling - window)) {
    // E follows the terms up at once, and down when all have sunk far below it.
    const bool has_sunk =
        any_neighbour(ranks.top > rank_of_power(LEAST_E)) && !any_neighbour(ranks.top > ladder->ceiling - window / 2);
    if (is_due || has_sunk || any_neighbour(ranks.top >= ladder->ceiling))
      start_ladder(ladder, empty_ladders(team, sum, *ladder, ranks.top));
    ST_UNROLL for (int k = 0; k < batch; ++k) {
      if (x[k] == 0 || (rank_of(x[k]) < ladder->ceiling && rank_of(x[k]) >= ladder->ceiling - window)) continue;
      add_stray(team, sum, x[k]);
      x[k] = 0;
    }
  }
  ST_UNROLL for (int k = 0; k < batch; ++k) ladder->rungs[2] +=
      climb(&ladder->rungs[1], climb(&ladder->rungs[0], x[k]));
}

/// Widens `least` and `most` to include a full batch of finite values.
ST_FN void widen_extremes(double* least, double* most, const double* v, int batch) {
  ST_UNROLL for (int k = 0; k < batch; ++k) {
    *least = v[k] < *least ? v[k] : *least;
    *most = v[k] > *most ? v[k] : *most;
  }
}

/// Widens the extremes to include any batch of `count` cells. Values that are not finite are counted and set to 0. The
/// exponential terms of NaNs, and of what is no cell, become 0 too.
ST_FN void keep_finite(ST_LOCAL unsigned* team, double* least, double* most, double* v, double* exp_terms, int batch,
                       int count) {
  ST_UNROLL for (int k = 0; k < batch; ++k) {
    if (k >= count || isnan(v[k])) exp_terms[k] = 0;
    if (k < count && !is_finite(v[k])) count_in_team(team, oddity_of(v[k]));
    const bool is_kept = k < count && is_finite(v[k]);
    *least = is_kept && v[k] < *least ? v[k] : *least;
    *most = is_kept && v[k] > *most ? v[k] : *most;
    v[k] = is_kept ? v[k] : 0;
  }
}

/// Offers a thread's finite extremes, of which it has none if `least` is above `most`.
ST_FN void raise_extremes(ST_GLOBAL long* partial, double least, double most) {
  raise_word(partial + MIN_KEY, least <= most ? key_of(-least) : 0);
  raise_word(partial + MAX_KEY, least <= most ? key_of(most) : 0);
}

/// Adds the team's sums and counts to the first `words` words of a partial. One team counts the cells for all.
ST_FN void add_team_words(ST_GLOBAL long* partial, ST_LOCAL unsigned* team, ReduceArgs args, int words) {
  for (int n = team_thread(); n < words; n += TEAM) {
    long word = n < CELLS ? (long)team[n] - team[CELLS + n] : team[TEAM_COUNTS + (n - CELLS)];
    if (n == CELLS && team_x() == plane_of_team(args))
      word = (long)args.size[0] * args.size[1] * (args.per_plane != 0 ? 1 : args.size[2]);
    if (word != 0) add_long(partial + n, word);
  }
}

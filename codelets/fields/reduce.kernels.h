// The fused reduction on a GPU. Each thread has a ladder for each sum, and neighbours share its E. Ladders empty into
// the team's long accumulators, and those into the result. All atomics are on integers, so their order is immaterial.

/// 64-bit atomics in local memory are slow. So a team's accumulator is two numbers in 32-bit words, of its positive
/// and its negative terms, and whoever overflows a word carries. The counts follow the accumulators.
enum { TEAM_COUNTS = 2 * (int)CELLS, TEAM_WORDS = TEAM_COUNTS + (ADDED_WORDS - CELLS) };

ST_FN void add_to_team(ST_LOCAL unsigned* team, int sum, Scaled x) {
  ST_LOCAL unsigned* limbs = team + (x.integer < 0 ? CELLS : 0) + sum * LIMBS + x.position / 32;
  unsigned long carry = 0;
  ST_KEEP_LOOP for (int n = 0; n < 3 || carry != 0; ++n) {
    carry += n < 3 ? piece_of(x, n) : 0;
    if ((unsigned)carry != 0) carry += add_locally(limbs + n, (unsigned)carry);
    carry >>= 32;
  }
}

ST_FN void count_in_team(ST_LOCAL unsigned* team, int word) { add_locally(team + TEAM_COUNTS + (word - CELLS), 1); }

ST_RARELY_CALLED void add_stray(ST_LOCAL unsigned* team, int sum, double x) {
  if (is_finite(x)) {
    add_to_team(team, sum, scaled_of(x));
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

/// Empties the neighbours' ladders, and returns a ceiling for their terms up to the ranks `top`.
ST_RARELY_CALLED int empty_ladders(ST_LOCAL unsigned* team, int sum, Ladder ladder, int top) {
  Scaled gains[3];
  ST_UNROLL for (int n = 0; n < 3; ++n) {
    gains[n] = gain_of(ladder.rungs[n], rung_start(power_of_rank(ladder.ceiling), n));
    ST_UNROLL for (int bits = 1; bits < ST_NEIGHBOURS; bits *= 2) gains[n].integer +=
        from_neighbour(gains[n].integer, bits);
  }
  ST_KEEP_LOOP for (int n = team_thread() % ST_NEIGHBOURS; n < 3; n += ST_NEIGHBOURS) {
    add_to_team(team, sum, n == 0 ? gains[0] : n == 1 ? gains[1] : gains[2]);
  }
  const int e = power_of_rank((int)most_among_neighbours(top)) + 3;  // With room for larger terms to come.
  return rank_of_power(e < LEAST_E ? LEAST_E : e > GREATEST_E ? GREATEST_E : e);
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

ST_FN void take_exp_terms(double* e, const Batches* cells, int kind, bool is_moderate) {
  ST_UNROLL for (int k = 0; k < batch_of(kind); ++k) {
    e[k] = exp_term_of(kind, cells->of[0][k], kind == FIELD ? 0 : cells->of[1][k], kind == FIELD ? 0 : cells->of[2][k],
                       is_moderate);
  }
}

ST_FN void reduce_cells(int kind, Measuring job, Covering cover, Cells a, Cells b, Cells c, Cells d,
                        ST_GLOBAL long* result, ST_LOCAL unsigned* team) {
  const int batch = batch_of(kind);
  Cursor cursor = first_batch(job, cover, batch);
  Batches raw;
  int coming = start_batches(&raw, kind, job, cover, cursor, a, b, c, d);
  for (int n = team_thread(); n < TEAM_WORDS; n += TEAM) team[n] = 0;
  team_barrier();

  Ladder ladders[SUMS];
  ST_UNROLL for (int sum = 0; sum < SUMS; ++sum) start_ladder(&ladders[sum], rank_of_power(LEAST_E));
  double least = INFINITY;
  double most = -INFINITY;
  const bool wants_e = kind != ALFVEN && (job.sums >> SUM_E & 1) != 0;
  for (int room = LADDER_TERMS / batch; cursor.left > 0; --room) {
    const int count = coming;
    Batches cells;
    end_batches(&cells, &raw, kind, job);
    advance(&cursor, cover, batch);
    coming = start_batches(&raw, kind, job, cover, cursor, a, b, c, d);
    const bool is_due = room == 0;
    if (is_due) room = LADDER_TERMS / batch;

    double v[FIELD_BATCH];
    double terms[FIELD_BATCH];
    ST_UNROLL for (int k = 0; k < batch; ++k) v[k] = value_in(&cells, kind, k);
    Ranks ranks = ranks_in(v, batch, true);
    if (count >= batch && ranks.top < rank_of(wants_e ? MODERATE : INFINITY)) {
      if (wants_e) take_exp_terms(terms, &cells, kind, true);
      ST_UNROLL for (int k = 0; k < batch; ++k) {
        least = v[k] < least ? v[k] : least;
        most = v[k] > most ? v[k] : most;
      }
    } else {
      if (wants_e) take_exp_terms(terms, &cells, kind, false);
      ST_UNROLL for (int k = 0; k < batch; ++k) {
        if (k >= count || isnan(v[k])) terms[k] = 0;
        if (k < count && !is_finite(v[k])) count_in_team(team, oddity_of(v[k]));
        const bool is_kept = k < count && is_finite(v[k]);
        least = is_kept && v[k] < least ? v[k] : least;
        most = is_kept && v[k] > most ? v[k] : most;
        v[k] = is_kept ? v[k] : 0;
      }
      ranks = ranks_in(v, batch, true);
    }

    if (wants_e) add_batch(team, SUM_E, &ladders[SUM_E], terms, batch, ranks_in(terms, batch, false), is_due);
    if ((job.sums >> SUM_L & 1) != 0) {
      ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = square_remainder(v[k], rounded_product(v[k], v[k]));
      add_batch(team, SUM_L, &ladders[SUM_L], terms, batch, ranks_in(terms, batch, true), is_due);
    }
    if ((job.sums >> SUM_P & 1) != 0) {
      ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = rounded_product(v[k], v[k]);
      add_batch(team, SUM_P, &ladders[SUM_P], terms, batch, ranks_in(terms, batch, false), is_due);
    }
    if ((job.sums >> SUM_V & 1) != 0) add_batch(team, SUM_V, &ladders[SUM_V], v, batch, ranks, is_due);
  }

  ST_UNROLL for (int sum = 0; sum < SUMS; ++sum) {
    if ((job.sums >> sum & 1) != 0) empty_ladders(team, sum, ladders[sum], 0);
  }
  ST_GLOBAL long* partial = result + job.partial_at + (long)plane_of_team(job) * PARTIAL_WORDS;
  raise_word(partial + MIN_KEY, least <= most ? key_of(-least) : 0);
  raise_word(partial + MAX_KEY, least <= most ? key_of(most) : 0);
  team_barrier();
  for (int n = team_thread(); n < ADDED_WORDS; n += TEAM) {
    long word = n < CELLS ? (long)team[n] - team[CELLS + n] : team[TEAM_COUNTS + (n - CELLS)];
    if (n == CELLS && team_x() == plane_of_team(job))
      word = (long)job.size[0] * job.size[1] * (job.per_plane != 0 ? 1 : job.size[2]);
    if (word != 0) add_long(partial + n, word);
  }
}

#define ST_REDUCER(name, kind)                                                                                \
  ST_KERNEL name(Measuring job, Covering cover, Cells a, Cells b, Cells c, Cells d, ST_GLOBAL long* result) { \
    ST_SHARED unsigned team[TEAM_WORDS];                                                                      \
    reduce_cells(kind, job, cover, a, b, c, d, result, team);                                                 \
  }
ST_REDUCER(fields_reduce_field, FIELD)
ST_REDUCER(fields_reduce_vector, VECTOR)
ST_REDUCER(fields_reduce_alfven, ALFVEN)

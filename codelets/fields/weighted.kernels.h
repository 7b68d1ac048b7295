// The fused reduction with volume weights on a GPU. A weighted term is a rounded product and its remainder. Each of the
// two has a ladder, and the remainders' ladder stays 53 binades below the products', so that a product which fits its
// ladder has a remainder which fits too.

enum { REMAINDER_DROP = 53 };

/// A thread's registers have no room for these ladders, so they lie in local memory: the three rungs of the products
/// and then those of the remainders, each TEAM doubles after the one before.
typedef ST_LOCAL double* Rungs;
enum { ALL_RUNGS = 6 * TEAM };

ST_FN double start_of_rung(int ceiling, int n) {
  return n < 3 ? rung_start(power_of_rank(ceiling), n) : rung_start(power_of_rank(ceiling) - REMAINDER_DROP, n - 3);
}

/// Returns the ceiling, which is raised if the remainders' rungs would not be normal numbers.
ST_FN int start_rungs(Rungs rungs, int wanted) {
  const int ceiling = max(wanted, rank_of_power((int)LEAST_E + REMAINDER_DROP));
  ST_UNROLL for (int n = 0; n < 6; ++n) rungs[n * TEAM] = start_of_rung(ceiling, n);
  return ceiling;
}

/// Empties both ladders of the neighbours, and starts them again for products up to the ranks `top`.
ST_NOT_INLINED int restart_rungs(ST_LOCAL unsigned* team, int sum, Rungs rungs, int ceiling, int top) {
  Scaled own = {0, 0};
  ST_KEEP_LOOP for (int n = 0; n < 6; ++n) collect_rung(team, sum, n, rungs[n * TEAM], start_of_rung(ceiling, n), &own);
  add_to_team(team, sum, own, true);
  return start_rungs(rungs, ceiling_for(top));
}

ST_NOT_INLINED void add_stray_product(ST_LOCAL unsigned* team, int sum, double w, double x) {
  const double product = rounded_product(w, x);
  if (is_finite(product)) {
    const double remainder = product_remainder(w, x, product);
    ST_KEEP_LOOP for (int n = 0; n < 2; ++n) add_to_team(team, sum, scaled_of(n == 0 ? product : remainder), false);
  } else if (sum != SUM_L) {
    count_in_team(team, overflows_of_product(sum, product));
  }
}

/// Adds a batch's products to the first two or three rungs of both ladders.
ST_FN void climb_rungs(Rungs rungs, int count, const double* w, const double* x, int batch) {
  double own[2][3];
  ST_UNROLL for (int n = 0; n < 6; ++n) {
    if (n % 3 < count) own[n / 3][n % 3] = rungs[n * TEAM];
  }
  ST_UNROLL for (int k = 0; k < batch; ++k) {
    const double product = rounded_product(w[k], x[k]);
    ST_UNROLL for (int n = 0; n < 2; ++n) {
      const double rest = climb(&own[n][0], n == 0 ? product : product_remainder(w[k], x[k], product));
      own[n][count - 1] += count == 2 ? rest : climb(&own[n][1], rest);
    }
  }
  ST_UNROLL for (int n = 0; n < 6; ++n) {
    if (n % 3 < count) rungs[n * TEAM] = own[n / 3][n % 3];
  }
}

/// Bounds the ranks of the products of numbers of these ranks, so that the products need not be kept for a test. A rank
/// is nearly a logarithm: a product's is at least the sum, less that of 1, and at most a quarter of a binade more.
ST_FN Ranks ranks_of_products(Ranks w, Ranks x) {
  const int one = rank_of_power(0);
  const unsigned sum = (unsigned)w.top + (unsigned)x.top;
  const bool may_overflow = x.top >= rank_of(INFINITY) || sum >= (unsigned)one + rank_of_power(GREATEST_E);
  const bool has_subnormals = min(w.bottom, x.bottom) < rank_of_power(-1022);
  const Ranks ranks = {has_subnormals ? 0 : (int)(min((unsigned)w.bottom + x.bottom, 0x7fffffffU + one) - one),
                       may_overflow ? 0x7fffffff : max((int)(sum - one) + (1 << 18), 0)};
  return ranks;
}

/// 1 or 0, so that callers can join such tests without a branch.
ST_FN int fits_two_rungs(Ranks ranks, int ceiling) {
  return (ranks.top < ceiling) & (ranks.bottom >= ceiling - ((LADDER_WINDOW - RUNG_SPACING) << 20));
}

/// Adds w x for a batch, as `add_batch` adds x. `ranks` bound the products.
ST_FN void add_products(ST_LOCAL unsigned* team, int sum, Rungs rungs, int* ceiling, const double* w, const double* x,
                        int batch, Ranks ranks, bool is_due) {
  const int window = LADDER_WINDOW << 20;
  const bool is_high = is_due || ranks.top >= *ceiling;
  if (!any_neighbour(is_due || !fits_two_rungs(ranks, *ceiling))) {
    climb_rungs(rungs, 2, w, x, batch);
    return;
  }
  double kept[FIELD_BATCH];
  ST_UNROLL for (int k = 0; k < batch; ++k) kept[k] = x[k];
  if (any_neighbour(is_high || ranks.bottom < *ceiling - window)) {
    const bool has_sunk = any_neighbour(ranks.top > rank_of_power((int)LEAST_E + REMAINDER_DROP)) &&
                          !any_neighbour(ranks.top > *ceiling - window / 2);
    if (has_sunk || any_neighbour(is_high)) *ceiling = restart_rungs(team, sum, rungs, *ceiling, ranks.top);
    ST_UNROLL for (int k = 0; k < batch; ++k) {
      const double product = rounded_product(w[k], x[k]);
      if (product == 0 || (rank_of(product) < *ceiling && rank_of(product) >= *ceiling - window)) continue;
      add_stray_product(team, sum, w[k], x[k]);
      kept[k] = 0;
    }
  }
  climb_rungs(rungs, 3, w, kept, batch);
}

/// The factors of a batch's weights. A batch lies along the first loop.
typedef struct {
  double cells[FIELD_BATCH];
  double row;
  double plane;
} BatchFactors;

ST_FN void start_factors(BatchFactors* factors, Factors weights, Covering cover, Cursor cursor, int batch, int count,
                         ST_GLOBAL const double* table) {
  ST_GLOBAL const double* first = table + (weights.of[0].at + weights.of[0].step * cursor.x);
  const int step = weights.of[0].step << cover.width_bits;
  if (count >= batch) {
    ST_UNROLL for (int k = 0; k < batch; ++k) factors->cells[k] = first[k * step];
  } else {
    ST_UNROLL for (int k = 0; k < batch; ++k) factors->cells[k] = k < count ? first[k * step] : 0;
  }
  factors->row = table[count > 0 ? weights.of[1].at + weights.of[1].step * cursor.y : 0];
  factors->plane = table[weights.of[2].at + weights.of[2].step * cursor.z];
}

/// (wx wy) wz, whichever loop runs along z.
ST_FN void take_weights(double* w, const BatchFactors* factors, Factors weights, int batch) {
  const double inner = weights.last == 0   ? rounded_product(factors->row, factors->plane)
                       : weights.last == 1 ? factors->plane
                                           : factors->row;
  const double outer = weights.last == 0 ? 1 : weights.last == 1 ? factors->row : factors->plane;
  ST_UNROLL for (int k = 0; k < batch; ++k) w[k] = rounded_product(rounded_product(factors->cells[k], inner), outer);
}

/// What the leading 32 bits of a batch's values tell. As floats, those bits sort as the values do, up to 2^1017.
typedef struct {
  Ranks ranks;
  float lowest;
  float highest;
} LeadingBits;

ST_FN LeadingBits leading_bits_of(const double* v, int batch) {
  // With a sign, the greatest word is the largest positive value's. Without, it is the largest negative value's.
  int least = high_bits_of(v[0]);
  int most = least;
  unsigned least_unsigned = least;
  unsigned most_unsigned = least;
  ST_UNROLL for (int k = 1; k < batch; ++k) {
    least = min(least, high_bits_of(v[k]));
    most = max(most, high_bits_of(v[k]));
    least_unsigned = min(least_unsigned, (unsigned)high_bits_of(v[k]));
    most_unsigned = max(most_unsigned, (unsigned)high_bits_of(v[k]));
  }
  const LeadingBits bits = {
      {min(least & 0x7fffffff, (int)(least_unsigned & 0x7fffffff)), max(most, (int)(most_unsigned & 0x7fffffff))},
      float_of(least < 0 ? (int)most_unsigned : least),
      float_of(most < 0 ? least : most)};
  return bits;
}

/// A thread has two pairs of ladders, so `weighing.sums` may have one of SUM_V and SUM_E, and one of SUM_P and SUM_L.
/// `args.sums` may have only SUM_V. `team` has the words of the plain partial, and then those of the weighted one.
ST_FN void reduce_weighted_cells(int kind, ReduceArgs args, Weighing weighing, Covering cover, Cells a, Cells b,
                                 Cells c, Cells d, ST_GLOBAL const double* table, ST_GLOBAL long* result,
                                 ST_LOCAL unsigned* team, ST_LOCAL double* all_rungs) {
  const int batch = batch_of(kind);
  cover.runs_down = 0;  // As the host has it. This tells the compiler.
  Cursor cursor = first_batch(args, cover, batch);
  Batches raw;
  int coming = start_batches(&raw, kind, args, cover, cursor, a, b, c, d);
  for (int n = team_thread(); n < 2 * TEAM_WORDS; n += TEAM) team[n] = 0;
  team_barrier();

  ST_LOCAL unsigned* weighted = team + TEAM_WORDS;
  Rungs of_terms = all_rungs + team_thread();
  Rungs of_squares = of_terms + ALL_RUNGS;
  Ladder of_values;
  Ladder of_weights;
  start_ladder(&of_values, rank_of_power(LEAST_E));
  start_ladder(&of_weights, rank_of_power(LEAST_E));
  int term_ceiling = start_rungs(of_terms, 0);
  int square_ceiling = start_rungs(of_squares, 0);
  double least = INFINITY;
  double most = -INFINITY;
  const bool wants_e = kind != ALFVEN && (weighing.sums >> SUM_E & 1) != 0;
  const bool wants_terms = wants_e || (weighing.sums >> SUM_V & 1) != 0;
  const bool wants_squares = (weighing.sums & (1 << SUM_P | 1 << SUM_L)) != 0;
  const int term_sum = wants_e ? SUM_E : SUM_V;
  const int square_sum = (weighing.sums >> SUM_L & 1) != 0 ? SUM_L : SUM_P;
  for (int room = LADDER_TERMS / batch; cursor.left > 0; --room) {
    const int count = coming;
    Batches cells;
    end_batches(&cells, &raw, kind, args);
    BatchFactors factors;
    start_factors(&factors, weighing.weights, cover, cursor, batch, count, table);
    advance(&cursor, cover, batch);
    coming = start_batches(&raw, kind, args, cover, cursor, a, b, c, d);
    const bool is_due = room == 0;
    if (is_due) room = LADDER_TERMS / batch;

    // The terms come first, while the factors arrive. They are made again if the batch proves not to be ordinary.
    double v[FIELD_BATCH];
    double terms[FIELD_BATCH];
    double w[FIELD_BATCH];
    ST_UNROLL for (int k = 0; k < batch; ++k) v[k] = value_in(&cells, kind, k);
    LeadingBits bits;
    Ranks term_ranks;
    if (wants_e) {
      take_exp_terms(terms, &cells, kind, true);
      bits = leading_bits_of(v, batch);
      term_ranks = ranks_in(terms, batch, false);
    } else {
      ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = v[k];
      bits = leading_bits_of(v, batch);
      term_ranks = bits.ranks;
    }
    take_weights(w, &factors, weighing.weights, batch);
    Ranks ranks = bits.ranks;
    Ranks w_ranks = ranks_in(w, batch, false);
    const bool is_ordinary = count >= batch && ranks.top < rank_of(wants_e ? MODERATE : 0x1p1000);
    const bool is_within = bits.lowest > float_of(high_bits_of(least)) && bits.highest < float_of(high_bits_of(most));

    // Most batches hold no new extreme, and fit two rungs of each ladder. One vote then serves three sums.
    const bool is_steady = is_ordinary & is_within & !is_due & wants_terms &
                           fits_two_rungs(ranks_of_products(w_ranks, term_ranks), term_ceiling) &
                           fits_two_rungs(w_ranks, of_weights.ceiling) & fits_two_rungs(ranks, of_values.ceiling);
    if (!any_neighbour(!is_steady)) {
      climb_rungs(of_terms, 2, w, terms, batch);
      ST_UNROLL for (int k = 0; k < batch; ++k) {
        of_weights.rungs[1] += climb(&of_weights.rungs[0], w[k]);
        of_values.rungs[1] += climb(&of_values.rungs[0], v[k]);
      }
    } else {
      if (is_ordinary) {
        widen_extremes(&least, &most, v, batch);
      } else {
        if (wants_e) take_exp_terms(terms, &cells, kind, false);
        ST_UNROLL for (int k = 0; k < batch; ++k) w[k] = isnan(v[k]) ? 0 : w[k];
        keep_finite(team, &least, &most, v, terms, batch, count);
        ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = wants_e ? terms[k] : v[k];
        ranks = ranks_in(v, batch, true);
        w_ranks = ranks_in(w, batch, false);
        term_ranks = ranks_in(terms, batch, true);
      }
      // Neighbours share their extremes now and then, so that few batches can hold a new one.
      if (cursor.left % 4 == 0) {
        least = -value_of_key(most_among_neighbours(key_of(-least)));
        most = value_of_key(most_among_neighbours(key_of(most)));
      }
      if (wants_terms)
        add_products(weighted, term_sum, of_terms, &term_ceiling, w, terms, batch,
                     ranks_of_products(w_ranks, term_ranks), is_due);
      // `add_batch` clears the terms that miss its ladder, and the squares still need the weights and the values.
      ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = w[k];
      add_batch(team, SUM_W, &of_weights, terms, batch, w_ranks, is_due);
      ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = v[k];
      add_batch(team, SUM_V, &of_values, terms, batch, ranks, is_due);
    }
    if (!wants_squares) continue;
    ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = rounded_product(v[k], v[k]);
    Ranks square_ranks = ranks_of_products(ranks, ranks);
    if (square_sum == SUM_L) {
      ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = square_remainder(v[k], terms[k]);
      square_ranks = ranks_in(terms, batch, true);
    }
    add_products(weighted, square_sum, of_squares, &square_ceiling, w, terms, batch,
                 ranks_of_products(w_ranks, square_ranks), is_due);
  }

  if (wants_terms) restart_rungs(weighted, term_sum, of_terms, term_ceiling, 0);
  if (wants_squares) restart_rungs(weighted, square_sum, of_squares, square_ceiling, 0);
  empty_ladders(team, SUM_W, of_weights, 0);
  empty_ladders(team, SUM_V, of_values, 0);
  const long plane = (long)plane_of_team(args) * PARTIAL_WORDS;
  if (weighing.only_sums == 0) raise_extremes(result + args.partial_at + plane, least, most);
  team_barrier();
  // The sums of the weights and of the values are always taken, and are dropped here if they are not wanted.
  for (int n = team_thread(); n < TEAM_COUNTS; n += TEAM) {
    if ((n % CELLS / LIMBS == SUM_W ? weighing.sums_weights : args.sums) == 0) team[n] = 0;
  }
  team_barrier();
  add_team_words(result + args.partial_at + plane, team, args, weighing.only_sums != 0 ? (int)CELLS : (int)ADDED_WORDS);
  add_team_words(result + weighing.partial_at + plane, weighted, args, ADDED_WORDS);
}

#define ST_WEIGHTED_REDUCER(name, kind)                                                                  \
  ST_KERNEL name(ReduceArgs args, Weighing weighing, Covering cover, Cells a, Cells b, Cells c, Cells d, \
                 ST_GLOBAL const double* table, ST_GLOBAL long* result) {                                \
    ST_SHARED unsigned team[2 * TEAM_WORDS];                                                             \
    ST_SHARED double all_rungs[2 * ALL_RUNGS];                                                           \
    reduce_weighted_cells(kind, args, weighing, cover, a, b, c, d, table, result, team, all_rungs);      \
  }
ST_WEIGHTED_REDUCER(fields_weigh_field, FIELD)
ST_WEIGHTED_REDUCER(fields_weigh_vector, VECTOR)
ST_WEIGHTED_REDUCER(fields_weigh_alfven, ALFVEN)

// The fused reduction on a GPU, in which all cells have the same weight.

ST_FN void reduce_cells(int kind, ReduceArgs args, Covering cover, Cells a, Cells b, Cells c, Cells d,
                        ST_GLOBAL long* result, ST_LOCAL unsigned* team) {
  const int batch = batch_of(kind);
  Cursor cursor = first_batch(args, cover, batch);
  Batches raw;
  int coming = start_batches(&raw, kind, args, cover, cursor, a, b, c, d);
  for (int n = team_thread(); n < TEAM_WORDS; n += TEAM) team[n] = 0;
  team_barrier();

  Ladder ladders[SUMS];
  ST_UNROLL for (int sum = 0; sum < SUMS; ++sum) start_ladder(&ladders[sum], rank_of_power(LEAST_E));
  double least = INFINITY;
  double most = -INFINITY;
  const bool wants_e = kind != ALFVEN && (args.sums >> SUM_E & 1) != 0;
  for (int room = LADDER_TERMS / batch; cursor.left > 0; --room) {
    const int count = coming;
    Batches cells;
    end_batches(&cells, &raw, kind, args);
    advance(&cursor, cover, batch);
    coming = start_batches(&raw, kind, args, cover, cursor, a, b, c, d);
    const bool is_due = room == 0;
    if (is_due) room = LADDER_TERMS / batch;

    double v[FIELD_BATCH];
    double terms[FIELD_BATCH];
    ST_UNROLL for (int k = 0; k < batch; ++k) v[k] = value_in(&cells, kind, k);
    Ranks ranks = ranks_in(v, batch, true);
    if (count >= batch && ranks.top < rank_of(wants_e ? MODERATE : INFINITY)) {
      if (wants_e) take_exp_terms(terms, &cells, kind, true);
      widen_extremes(&least, &most, v, batch);
    } else {
      if (wants_e) take_exp_terms(terms, &cells, kind, false);
      keep_finite(team, &least, &most, v, terms, batch, count);
      ranks = ranks_in(v, batch, true);
    }

    if (wants_e) add_batch(team, SUM_E, &ladders[SUM_E], terms, batch, ranks_in(terms, batch, false), is_due);
    if ((args.sums >> SUM_L & 1) != 0) {
      ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = square_remainder(v[k], rounded_product(v[k], v[k]));
      add_batch(team, SUM_L, &ladders[SUM_L], terms, batch, ranks_in(terms, batch, true), is_due);
    }
    if ((args.sums >> SUM_P & 1) != 0) {
      ST_UNROLL for (int k = 0; k < batch; ++k) terms[k] = rounded_product(v[k], v[k]);
      add_batch(team, SUM_P, &ladders[SUM_P], terms, batch, ranks_in(terms, batch, false), is_due);
    }
    if ((args.sums >> SUM_V & 1) != 0) add_batch(team, SUM_V, &ladders[SUM_V], v, batch, ranks, is_due);
  }

  ST_UNROLL for (int sum = 0; sum < SUMS; ++sum) {
    if ((args.sums >> sum & 1) != 0) empty_ladders(team, sum, ladders[sum], 0);
  }
  ST_GLOBAL long* partial = result + args.partial_at + (long)plane_of_team(args) * PARTIAL_WORDS;
  raise_extremes(partial, least, most);
  team_barrier();
  add_team_words(partial, team, args, ADDED_WORDS);
}

#define ST_REDUCER(name, kind)                                                                                  \
  ST_KERNEL name(ReduceArgs args, Covering cover, Cells a, Cells b, Cells c, Cells d, ST_GLOBAL long* result) { \
    ST_SHARED unsigned team[TEAM_WORDS];                                                                        \
    reduce_cells(kind, args, cover, a, b, c, d, result, team);                                                  \
  }
ST_REDUCER(fields_reduce_field, FIELD)
ST_REDUCER(fields_reduce_vector, VECTOR)
ST_REDUCER(fields_reduce_alfven, ALFVEN)

// The GPU's other kernels: what needs no sum, derived fields, and the merge.

enum { TEAM_BINS = 4096 };

/// After the reduction, whose extremes it looks for: the histogram, the places, and the least positive value.
ST_FN void survey_cells(int kind, ReduceArgs args, Covering cover, Cells a, Cells b, Cells c, Cells d,
                        ST_GLOBAL const double* table, ST_GLOBAL long* result, ST_LOCAL unsigned* counts) {
  const int team_counts = args.bins > 0 && args.bins + 2 <= TEAM_BINS ? args.bins + 2 : 0;
  for (int n = team_thread(); n < team_counts; n += TEAM) counts[n] = 0;
  team_barrier();
  ST_GLOBAL long* partial = result + args.partial_at + (long)plane_of_team(args) * PARTIAL_WORDS;
  ST_GLOBAL const double* edges = table + args.edges_at;
  const double bins_per_unit = args.bins > 0 ? args.bins / (edges[args.bins] - edges[0]) : 0;
  const double least = -value_of_key(partial[MIN_KEY]);  // NaN if there is none.
  const double most = value_of_key(partial[MAX_KEY]);
  double least_positive = INFINITY;
  long places[PARTIAL_WORDS - MIN_AT];
  ST_UNROLL for (int word = MIN_AT; word < PARTIAL_WORDS; ++word) places[word - MIN_AT] = 0;

  Cursor cursor = first_batch(args, cover, batch_of(kind));
  Batches raw;
  int coming = start_batches(&raw, kind, args, cover, cursor, a, b, c, d);
  while (cursor.left > 0) {
    const int count = coming;
    const Cursor here = cursor;
    Batches cells;
    end_batches(&cells, &raw, kind, args);
    advance(&cursor, cover, batch_of(kind));
    coming = start_batches(&raw, kind, args, cover, cursor, a, b, c, d);
    ST_UNROLL for (int k = 0; k < batch_of(kind); ++k) {
      if (k >= count) continue;
      const double v = value_in(&cells, kind, k);
      least_positive = v > 0 && v < least_positive ? v : least_positive;
      if (args.bins > 0 && !isnan(v)) {
        const int which = count_of(v, edges, args.bins, bins_per_unit);
        if (team_counts > 0) add_locally(counts + which, 1);
        if (team_counts == 0) add_long(result + args.counts_at + which, 1L);
      }
      if (args.locates == 0 || (v > least && v < most)) continue;
      const long at = ~(offset_in(args.index, here.x, here.y, here.z) + k * batch_step(args.index, cover));
      ST_UNROLL for (int word = MIN_AT; word < PARTIAL_WORDS; ++word) {
        if (word == MIN_AT ? v == least : word == MAX_AT ? v == most : !is_finite(v) && word == place_of_oddity(v))
          places[word - MIN_AT] = greater_word(places[word - MIN_AT], at);
      }
    }
  }

  ST_UNROLL for (int word = MIN_AT; word < PARTIAL_WORDS; ++word) raise_word(partial + word, places[word - MIN_AT]);
  const bool has_positive = args.finds_least_positive != 0 && is_finite(least_positive);
  raise_word(partial + LEAST_POSITIVE_KEY, has_positive ? key_of(-least_positive) : 0);
  team_barrier();
  for (int n = team_thread(); n < team_counts; n += TEAM) {
    if (counts[n] != 0) add_long(result + args.counts_at + n, (long)counts[n]);
  }
}

#define ST_SURVEYOR(name, kind)                                                                                      \
  ST_KERNEL name(ReduceArgs args, Covering cover, Cells a, Cells b, Cells c, Cells d, ST_GLOBAL const double* table, \
                 ST_GLOBAL long* result) {                                                                           \
    ST_SHARED unsigned counts[TEAM_BINS];                                                                            \
    survey_cells(kind, args, cover, a, b, c, d, table, result, counts);                                              \
  }
ST_SURVEYOR(fields_survey_field, FIELD)
ST_SURVEYOR(fields_survey_vector, VECTOR)
ST_SURVEYOR(fields_survey_alfven, ALFVEN)

/// A thread for each cell, of which a tile has fewer than 2^31.
ST_KERNEL fields_derive(Deriving args, Cells a, Cells b, Cells c, Cells u, Cells v, Cells w, ST_GLOBAL double* out) {
  const int n = team_x() * TEAM + team_thread();
  const int row = n / args.size[0];
  const int z = row / args.size[1];
  if (z < args.size[2])
    out[args.out_at + n] = derived_at(args, a, b, c, u, v, w, n % args.size[0], row % args.size[1], z);
}

ST_KERNEL fields_combine(Combining args, Cells a, Cells b, Cells c, Cells d, ST_GLOBAL const double* table,
                         ST_GLOBAL double* out) {
  const int n = team_x() * TEAM + team_thread();
  const int row = n / args.size[0];
  const int z = row / args.size[1];
  if (z < args.size[2])
    out[args.out_at + n] = combined_at(args, a, b, c, d, table, n % args.size[0], row % args.size[1], z);
}

/// A team for each row.
ST_KERNEL fields_merge(PartialsLayout partials, ST_GLOBAL long* result, PartialsLayout from,
                       ST_GLOBAL const long* other, int keeps) {
  merge_row(partials, result, from, other, keeps, team_x(), team_thread(), TEAM);
}

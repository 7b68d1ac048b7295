// The GPU's other kernels: what needs no sum, derived fields, and the merge.

enum { TEAM_BINS = 4096 };

/// After the reduction, whose extremes it looks for: the histogram, the places, and the least positive value.
ST_FN void survey_cells(int kind, ReduceArgs job, Covering cover, Cells a, Cells b, Cells c, Cells d,
                        ST_GLOBAL const double* table, ST_GLOBAL long* result, ST_LOCAL unsigned* counts) {
  const int team_counts = job.bins > 0 && job.bins + 2 <= TEAM_BINS ? job.bins + 2 : 0;
  for (int n = team_thread(); n < team_counts; n += TEAM) counts[n] = 0;
  team_barrier();
  ST_GLOBAL long* partial = result + job.partial_at + (long)plane_of_team(job) * PARTIAL_WORDS;
  ST_GLOBAL const double* edges = table + job.edges_at;
  const double bins_per_unit = job.bins > 0 ? job.bins / (edges[job.bins] - edges[0]) : 0;
  const double least = -value_of_key(partial[MIN_KEY]);  // NaN if there is none.
  const double most = value_of_key(partial[MAX_KEY]);
  double least_positive = INFINITY;
  long places[PARTIAL_WORDS - MIN_AT];
  ST_UNROLL for (int word = MIN_AT; word < PARTIAL_WORDS; ++word) places[word - MIN_AT] = 0;

  Cursor cursor = first_batch(job, cover, batch_of(kind));
  Batches raw;
  int coming = start_batches(&raw, kind, job, cover, cursor, a, b, c, d);
  while (cursor.left > 0) {
    const int count = coming;
    const Cursor here = cursor;
    Batches cells;
    end_batches(&cells, &raw, kind, job);
    advance(&cursor, cover, batch_of(kind));
    coming = start_batches(&raw, kind, job, cover, cursor, a, b, c, d);
    ST_UNROLL for (int k = 0; k < batch_of(kind); ++k) {
      if (k >= count) continue;
      const double v = value_in(&cells, kind, k);
      least_positive = v > 0 && v < least_positive ? v : least_positive;
      if (job.bins > 0 && !isnan(v)) {
        const int which = count_of(v, edges, job.bins, bins_per_unit);
        if (team_counts > 0) add_locally(counts + which, 1);
        if (team_counts == 0) add_long(result + job.counts_at + which, 1L);
      }
      if (job.locates == 0 || (v > least && v < most)) continue;
      const long at = ~(offset_in(job.index, here.x, here.y, here.z) + k * batch_step(job.index, cover));
      ST_UNROLL for (int word = MIN_AT; word < PARTIAL_WORDS; ++word) {
        if (word == MIN_AT ? v == least : word == MAX_AT ? v == most : !is_finite(v) && word == place_of_oddity(v))
          places[word - MIN_AT] = greater_word(places[word - MIN_AT], at);
      }
    }
  }

  ST_UNROLL for (int word = MIN_AT; word < PARTIAL_WORDS; ++word) raise_word(partial + word, places[word - MIN_AT]);
  const bool has_positive = job.finds_least_positive != 0 && is_finite(least_positive);
  raise_word(partial + LEAST_POSITIVE_KEY, has_positive ? key_of(-least_positive) : 0);
  team_barrier();
  for (int n = team_thread(); n < team_counts; n += TEAM) {
    if (counts[n] != 0) add_long(result + job.counts_at + n, (long)counts[n]);
  }
}

#define ST_SURVEYOR(name, kind)                                                                                     \
  ST_KERNEL name(ReduceArgs job, Covering cover, Cells a, Cells b, Cells c, Cells d, ST_GLOBAL const double* table, \
                 ST_GLOBAL long* result) {                                                                          \
    ST_SHARED unsigned counts[TEAM_BINS];                                                                           \
    survey_cells(kind, job, cover, a, b, c, d, table, result, counts);                                              \
  }
ST_SURVEYOR(fields_survey_field, FIELD)
ST_SURVEYOR(fields_survey_vector, VECTOR)
ST_SURVEYOR(fields_survey_alfven, ALFVEN)

/// A thread for each cell, of which a tile has fewer than 2^31.
ST_KERNEL fields_derive(Deriving job, Cells a, Cells b, Cells c, Cells u, Cells v, Cells w, ST_GLOBAL double* out) {
  const int n = team_x() * TEAM + team_thread();
  const int row = n / job.size[0];
  const int z = row / job.size[1];
  if (z < job.size[2]) out[job.out_at + n] = derived_at(job, a, b, c, u, v, w, n % job.size[0], row % job.size[1], z);
}

ST_KERNEL fields_combine(Combining job, Cells a, Cells b, Cells c, Cells d, ST_GLOBAL const double* table,
                         ST_GLOBAL double* out) {
  const int n = team_x() * TEAM + team_thread();
  const int row = n / job.size[0];
  const int z = row / job.size[1];
  if (z < job.size[2]) out[job.out_at + n] = combined_at(job, a, b, c, d, table, n % job.size[0], row % job.size[1], z);
}

/// A team for each row.
ST_KERNEL fields_merge(PartialsLayout sheet, ST_GLOBAL long* result, PartialsLayout from, ST_GLOBAL const long* other,
                       int keeps) {
  merge_row(sheet, result, from, other, keeps, team_x(), team_thread(), TEAM);
}

// A plane's partial lies on the chip. Its limbs are registers, each with an adder of its own, so a cell can follow the
// one before whatever their exponents, and no ladder is needed.

ST_FN void add_term(long* partial, int sum, double x) {
  if (!is_finite(x) && sum != SUM_L) ++partial[overflows_of(sum)];
  const Scaled scaled = scaled_of(is_finite(x) ? x : 0);
#if defined(ST_INTEL) || defined(ST_AMD)
  ST_UNROLL for (int j = 0; j < LIMBS; ++j) {
    const int n = j - scaled.position / 32;
    const long piece = n >= 0 && n < 3 ? piece_of(scaled, n) : 0;
    partial[sum * LIMBS + j] += scaled.integer < 0 ? -piece : piece;
  }
#else
  add_scaled(partial + sum * LIMBS, scaled);  // The same, in a time that a processor can bear.
#endif
}

ST_FN void add_cell(long* partial, ReduceArgs args, double v, double e, long index) {
  const long at = args.locates != 0 ? ~index : 0;
  ++partial[CELLS];
  if ((args.sums >> SUM_E & 1) != 0 && args.kind != ALFVEN && !isnan(v)) add_term(partial, SUM_E, e);
  if (!is_finite(v)) {
    ++partial[oddity_of(v)];
    partial[place_of_oddity(v)] = greater_word(partial[place_of_oddity(v)], at);
    return;
  }
  offer_extreme(partial + MIN_KEY, MIN_KEY, key_of(-v), at);
  offer_extreme(partial + MIN_KEY, MAX_KEY, key_of(v), at);
  if (args.finds_least_positive != 0 && v > 0)
    partial[LEAST_POSITIVE_KEY] = greater_word(partial[LEAST_POSITIVE_KEY], key_of(-v));
  const double p = rounded_product(v, v);
  if ((args.sums >> SUM_V & 1) != 0) add_term(partial, SUM_V, v);
  if ((args.sums >> SUM_P & 1) != 0) add_term(partial, SUM_P, p);
  if ((args.sums >> SUM_L & 1) != 0) add_term(partial, SUM_L, square_remainder(v, p));
}

/// Moves on to the next cell.
ST_FN void step_through(const int* size, int* x, int* y, int* z) {
  *x = *x + 1 == size[0] ? 0 : *x + 1;
  *y = *x > 0 ? *y : *y + 1 == size[1] ? 0 : *y + 1;
  *z += *x == 0 && *y == 0;
}

/// Into a cleared result. A tile has fewer than 2^31 cells, so one carry is enough.
ST_TASK fields_reduce_v1(ReduceArgs args, Cells a, Cells b, Cells c, Cells d, __global const double* restrict table,
                         __global long* restrict result) {
  const int size[3] = {args.size[0], args.size[1], args.size[2]};
  const int planes = args.per_plane != 0 ? size[2] : 1;
  __global const double* edges = table + args.edges_at;
  const double bins_per_unit = args.bins > 0 ? args.bins / (edges[args.bins] - edges[0]) : 0;
  int x = 0;
  int y = 0;
  int z = 0;
  for (int plane = 0; plane < planes; ++plane) {
    long partial[PARTIAL_WORDS];
    for (int n = 0; n < PARTIAL_WORDS; ++n) partial[n] = 0;
    ST_PIPELINE for (int left = size[0] * size[1] * (size[2] / planes); left > 0; --left) {
      const double first = cell_at(a, args.of[0], x, y, z);
      const double second = args.kind != FIELD ? cell_at(b, args.of[1], x, y, z) : 0;
      const double third = args.kind != FIELD ? cell_at(c, args.of[2], x, y, z) : 0;
      const double v =
          value_of(args.kind, first, second, third, args.kind == ALFVEN ? cell_at(d, args.of[3], x, y, z) : 0);
      if (args.only_counts == 0)
        add_cell(partial, args, v, exp_term_of(args.kind, first, second, third, false), offset_in(args.index, x, y, z));
      if (args.bins > 0 && !isnan(v)) ++result[args.counts_at + count_of(v, edges, args.bins, bins_per_unit)];
      step_through(size, &x, &y, &z);
    }
    carry_limbs(partial);
    for (int n = 0; n < PARTIAL_WORDS; ++n) result[args.partial_at + (long)plane * PARTIAL_WORDS + n] = partial[n];
  }
}

ST_TASK fields_derive_v1(Deriving args, Cells a, Cells b, Cells c, Cells u, Cells v, Cells w, __global double* out) {
  const int size[3] = {args.size[0], args.size[1], args.size[2]};
  int x = 0;
  int y = 0;
  int z = 0;
  ST_PIPELINE for (int n = 0; n < size[0] * size[1] * size[2]; ++n) {
    out[args.out_at + n] = derived_at(args, a, b, c, u, v, w, x, y, z);
    step_through(size, &x, &y, &z);
  }
}

ST_TASK fields_merge_v1(PartialsLayout partials, __global long* restrict result, PartialsLayout from,
                        __global const long* restrict other, int keeps) {
  for (int row = 0; row < partials.quantities * (partials.planes + 1); ++row)
    merge_row(partials, result, from, other, keeps, row, 0, 1);
}

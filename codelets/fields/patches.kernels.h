// How a team goes through its cells. Each thread loads a batch while it works on the one before.

// On a processor, unrolling only makes the first run wait a minute for the compiler.
#if defined(__OPENCL_VERSION__) && (defined(__x86_64__) || defined(__aarch64__))
#undef ST_UNROLL
#define ST_UNROLL ST_KEEP_LOOP
#endif

ST_FN int batch_of(int kind) { return kind == FIELD ? FIELD_BATCH : VECTOR_BATCH; }

/// A thread's next batch: its first cell, and the patches that the team has left.
typedef struct {
  int x;
  int y;
  int z;
  int left;
} Cursor;

/// Neighbouring teams take neighbouring planes of a profile, which may share their lines of the cache.
ST_FN int plane_of_team(ReduceArgs args) { return args.per_plane != 0 ? team_x() % args.size[2] : 0; }

ST_FN int patch_width(Covering cover, int batch) { return (cover.runs_down != 0 ? 1 : batch) << cover.width_bits; }
ST_FN int patch_height(Covering cover, int batch) {
  return (cover.runs_down != 0 ? batch : 1) * (TEAM >> cover.width_bits);
}

ST_FN Cursor first_batch(ReduceArgs args, Covering cover, int batch) {
  const long in_plane = (long)cover.across * cover.down;
  const long first = (args.per_plane != 0 ? team_x() / args.size[2] : team_x()) * cover.patches;
  const long left = in_plane * (args.per_plane != 0 ? 1 : args.size[2]) - first;
  const Cursor cursor = {
      (int)(first % cover.across) * patch_width(cover, batch) + (team_thread() & ((1 << cover.width_bits) - 1)),
      (int)(first % in_plane / cover.across) * patch_height(cover, batch) + (team_thread() >> cover.width_bits),
      (int)(first / in_plane) + plane_of_team(args), (int)(left < cover.patches ? left : cover.patches)};
  return cursor;
}

ST_FN void advance(Cursor* cursor, Covering cover, int batch) {
  --cursor->left;
  cursor->x += patch_width(cover, batch);
  if (cursor->x < cover.across * patch_width(cover, batch)) return;
  cursor->x -= cover.across * patch_width(cover, batch);
  cursor->y += patch_height(cover, batch);
  if (cursor->y < cover.down * patch_height(cover, batch)) return;
  cursor->y -= cover.down * patch_height(cover, batch);
  ++cursor->z;
}

/// How many of the batch's cells, from its first on, lie in the cuboid. It may be more than the batch has.
ST_FN int cells_in_batch(ReduceArgs args, Covering cover, Cursor cursor) {
  const int right = args.size[0] - cursor.x;
  const int below = args.size[1] - cursor.y;
  if (cursor.left <= 0 || right <= 0 || below <= 0) return 0;
  return cover.runs_down != 0 ? ((below - 1) >> (TEAM_BITS - cover.width_bits)) + 1
                              : ((right - 1) >> cover.width_bits) + 1;
}

/// From one cell of a batch to the next.
ST_FN long batch_step(Layout layout, Covering cover) {
  return cover.runs_down != 0 ? layout.step[1] * (TEAM >> cover.width_bits) : layout.step[0] * (1 << cover.width_bits);
}

/// A float is left in the low bits, since widening it here would wait for it. Cells past `count` are 0.
ST_FN void start_loading(double* raw, int batch, int count, Cells cells, Layout layout, Covering cover, Cursor cursor) {
  const long at = offset_in(layout, cursor.x, cursor.y, cursor.z);
  const long step = batch_step(layout, cover);
  if (layout.is_single != 0) {
    ST_GLOBAL const int* from = (ST_GLOBAL const int*)cells + at;
    ST_UNROLL for (int k = 0; k < batch; ++k) raw[k] = double_from(0, k < count ? from[k * step] : 0);
  } else if (count >= batch) {
    ST_GLOBAL const double* from = (ST_GLOBAL const double*)cells + at;
    ST_UNROLL for (int k = 0; k < batch; ++k) raw[k] = from[k * step];
  } else {
    ST_GLOBAL const double* from = (ST_GLOBAL const double*)cells + at;
    ST_UNROLL for (int k = 0; k < batch; ++k) raw[k] = k < count ? from[k * step] : 0;
  }
}

ST_FN void end_loading(double* values, const double* raw, int batch, Layout layout) {
  if (layout.is_single != 0) {
    ST_UNROLL for (int k = 0; k < batch; ++k) values[k] = float_of(low_bits_of(raw[k]));
  } else {
    ST_UNROLL for (int k = 0; k < batch; ++k) values[k] = raw[k];
  }
}

/// A batch of each of a quantity's operands.
typedef struct {
  double of[4][FIELD_BATCH];
} Batches;

/// Returns the batch's number of cells.
ST_FN int start_batches(Batches* raw, int kind, ReduceArgs args, Covering cover, Cursor cursor, Cells a, Cells b,
                        Cells c, Cells d) {
  const int count = cells_in_batch(args, cover, cursor);
  ST_UNROLL for (int n = 0; n < operands_of(kind); ++n) {
    start_loading(raw->of[n], batch_of(kind), count,
                  n == 0   ? a
                  : n == 1 ? b
                  : n == 2 ? c
                           : d,
                  args.of[n], cover, cursor);
  }
  return count;
}

ST_FN void end_batches(Batches* values, const Batches* raw, int kind, ReduceArgs args) {
  ST_UNROLL for (int n = 0; n < operands_of(kind); ++n)
      end_loading(values->of[n], raw->of[n], batch_of(kind), args.of[n]);
}

ST_FN double value_in(const Batches* cells, int kind, int k) {
  if (kind == FIELD) return cells->of[0][k];
  return value_of(kind, cells->of[0][k], cells->of[1][k], cells->of[2][k], kind == ALFVEN ? cells->of[3][k] : 0);
}

ST_FN void take_exp_terms(double* e, const Batches* cells, int kind, bool is_moderate) {
  ST_UNROLL for (int k = 0; k < batch_of(kind); ++k) {
    e[k] = exp_term_of(kind, cells->of[0][k], kind == FIELD ? 0 : cells->of[1][k], kind == FIELD ? 0 : cells->of[2][k],
                       is_moderate);
  }
}

ST_FN unsigned long most_among_neighbours(unsigned long value) {
  ST_UNROLL for (int bits = 1; bits < ST_NEIGHBOURS; bits *= 2) value =
      greater_word(value, from_neighbour(value, bits));
  return value;
}

/// Neighbours call it together.
ST_FN void raise_word(ST_GLOBAL long* word, unsigned long value) {
  value = most_among_neighbours(value);
  if (team_thread() % ST_NEIGHBOURS == 0 && value != 0) raise_long(word, value);
}

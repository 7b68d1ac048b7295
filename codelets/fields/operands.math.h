// A cell's value from memory, for all accelerators.

typedef ST_GLOBAL const char* Cells;

ST_FN double load_cell(Cells cells, Layout layout, long at) {
  return layout.is_single != 0 ? (double)((ST_GLOBAL const float*)cells)[at] : ((ST_GLOBAL const double*)cells)[at];
}

ST_FN double cell_at(Cells cells, Layout layout, int x, int y, int z) {
  return load_cell(cells, layout, offset_in(layout, x, y, z));
}

ST_FN double value_of(int kind, double a, double b, double c, double d) {
  return kind == FIELD ? a : kind == VECTOR ? length_of(a, b, c) : alfven_speed(a, b, c, d);
}

ST_FN double exp_term_of(int kind, double a, double b, double c, bool is_moderate) {
  const double first = square_of_exp(a, is_moderate);
  return kind == FIELD ? first : (first + square_of_exp(b, is_moderate)) + square_of_exp(c, is_moderate);
}

ST_FN double slope_at(Cells cells, Layout layout, long at, long along, double spacing) {
  if (along == 0) return 0;
  double differences[STENCIL];
  ST_UNROLL for (int n = 1; n <= STENCIL; ++n) {
    differences[n - 1] = load_cell(cells, layout, at + n * along) - load_cell(cells, layout, at - n * along);
  }
  return derivative(differences[0], differences[1], differences[2], spacing);
}

ST_FN double derived_at(Deriving args, Cells a, Cells b, Cells c, Cells u, Cells v, Cells w, int x, int y, int z) {
  if (args.operation == CURL) {
    return slope_at(a, args.of[0], offset_in(args.of[0], x, y, z), args.along[0], args.spacing[0]) -
           slope_at(b, args.of[1], offset_in(args.of[1], x, y, z), args.along[1], args.spacing[1]);
  }
  const double first = cell_at(a, args.of[0], x, y, z);
  if (args.operation == EXPONENTIAL) return exponential(first);
  const double second = cell_at(b, args.of[1], x, y, z);
  if (args.operation == PRODUCT) return rounded_product(first, second);
  return dot_of(first, second, cell_at(c, args.of[2], x, y, z), cell_at(u, args.of[3], x, y, z),
                cell_at(v, args.of[4], x, y, z), cell_at(w, args.of[5], x, y, z));
}

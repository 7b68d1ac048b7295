// Computes one cell of the field that a `Combining` describes, on GPUs.

ST_FN long one_of(int which, long first, long second, long third) {
  return which == 0 ? first : which == 1 ? second : third;
}

ST_FN long step_along(Combining args, Layout layout, int axis) {
  return one_of((int)one_of(axis, args.loop_of[0], args.loop_of[1], args.loop_of[2]), layout.step[0], layout.step[1],
                layout.step[2]);
}

/// The summand's finite difference of the operand round the element `at`, before any scaling.
ST_FN double difference_at(Combining args, Summand summand, Cells cells, Layout layout, long at) {
  if (summand.axes[0] < 0) return load_cell(cells, layout, at);
  const long first = step_along(args, layout, summand.axes[0]);
  double parts[STENCIL];
  if (summand.axes[1] < 0) {
    ST_UNROLL for (int n = 1; n <= STENCIL; ++n) {
      parts[n - 1] = load_cell(cells, layout, at + n * first) - load_cell(cells, layout, at - n * first);
    }
    return first_difference(parts[0], parts[1], parts[2]);
  }
  const Arms arms = arms_of(summand, first, step_along(args, layout, summand.axes[1]));
  ST_UNROLL for (int n = 1; n <= STENCIL; ++n) {
    parts[n - 1] = (load_cell(cells, layout, at + n * arms.added) - load_cell(cells, layout, at + n * arms.taken)) +
                   (load_cell(cells, layout, at - n * arms.added) - load_cell(cells, layout, at - n * arms.taken));
  }
  return second_difference(parts[0], parts[1], parts[2]);
}

ST_FN double combined_at(Combining args, Cells a, Cells b, Cells c, Cells d, ST_GLOBAL const double* table, int x,
                         int y, int z) {
  if (args.operation == LOGARITHM) return natural_log(cell_at(a, args.of[0], x, y, z));
  if (args.operation == SPEED) {
    return speed_in_density(cell_at(a, args.of[0], x, y, z), cell_at(b, args.of[1], x, y, z),
                            cell_at(c, args.of[2], x, y, z),
                            rounded_product(args.divisor, cell_at(d, args.of[3], x, y, z)));
  }
  int place[3];
  ST_UNROLL for (int axis = 0; axis < 3; ++axis) place[axis] =
      args.first[axis] + (int)one_of(args.loop_of[axis], x, y, z);
  double sum = 0;
  ST_KEEP_LOOP for (int n = 0; n < args.summands; ++n) {
    const Summand summand = ((ST_GLOBAL const Summand*)(table + args.summands_at))[n];
    double factors[3];
    ST_UNROLL for (int axis = 0; axis < 3; ++axis) {
      factors[axis] = table[summand.factors[axis].at + summand.factors[axis].step * place[axis]];
    }
    Cells cells = a;
    Layout layout = args.of[0];
    ST_UNROLL for (int operand = 1; operand < 4; ++operand) {
      if (summand.operand != operand) continue;
      cells = operand == 1 ? b : operand == 2 ? c : d;
      layout = args.of[operand];
    }
    const double difference =
        summand.operand < 0 ? 1 : difference_at(args, summand, cells, layout, offset_in(layout, x, y, z));
    sum = fused(rounded_product(rounded_product(factors[0], factors[1]), factors[2]), difference, sum);
  }
  return exact_quotient(sum, args.divisor);
}

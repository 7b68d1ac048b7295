// Derived fields on a core, a chunk at a time. Include it after weighted.inl.

using Parts = std::array<Chunk, 6>;

/// Gathers the cells that lie `shift` elements further on.
ST_FN void gather_shifted(const void* of, Layout layout, Index shift, const Run& run, Chunk& chunk) {
  layout.at += shift;
  gather(of, layout, run, chunk);
}

/// Gathers f(1), f(-1), f(2), f(-2), f(3) and f(-3), where the argument counts steps of this many elements.
ST_FN void gather_stencil(const void* of, const Layout& layout, Index step, const Run& run, Parts& parts) {
  for (int n = 0; n < 2 * STENCIL; ++n)
    gather_shifted(of, layout, (n % 2 == 0 ? 1 : -1) * Index{n / 2 + 1} * step, run, parts[n]);
}

ST_FN void gather_slope(const Deriving& args, int which, const void* of, const Run& run, Parts& parts, Chunk& slope) {
  if (args.along[which] == 0) return slope.cells.fill(0);
  gather_stencil(of, args.of[which], args.along[which], run, parts);
  for (int at = 0; at < run.count; at += width) {
    store(derivative(load(parts[0] + at) - load(parts[1] + at), load(parts[2] + at) - load(parts[3] + at),
                     load(parts[4] + at) - load(parts[5] + at), args.spacing[which]),
          slope + at);
  }
}

void derive(const Deriving& args, const Sources& of, double* const& workspace) {
  Parts parts;
  std::array<Chunk, 2> slopes;
  const Index cells = volume({args.size[0], args.size[1], args.size[2]});
  Run run{{args.size[0], args.size[1], args.size[2]}, {}, 0};
  for (Index first = 0; first < cells; first += run.count) {
    run.first = run.cell(run.count);
    run.count = narrow(std::min<Index>(chunk_cells / 4, cells - first));
    const int operands = args.operation == DOT ? 6 : args.operation == EXPONENTIAL ? 1 : 2;
    for (int n = 0; n < operands; ++n)
      args.operation == CURL ? gather_slope(args, n, of[n], run, parts, slopes[n])
                             : gather(of[n], args.of[n], run, parts[n]);
    for (int at = 0; at < run.count; at += width) {
      const auto part = [&](std::size_t n) HWY_ATTR { return parts[n] + at; };
      store(args.operation == CURL          ? load(slopes[0] + at) - load(slopes[1] + at)
            : args.operation == EXPONENTIAL ? exponential(load(part(0)))
            : args.operation == PRODUCT
                ? rounded_product(load(part(0)), load(part(1)))
                : dot_of(load(part(0)), load(part(1)), load(part(2)), load(part(3)), load(part(4)), load(part(5))),
            part(0));
    }
    std::copy_n(parts[0] + 0, run.count, workspace + args.out_at + first);
  }
}

/// Leaves in `difference` the summand's finite difference of its operand, before any scaling.
ST_FN void gather_difference(const Combining& args, const Summand& summand, const Sources& sources, const Run& run,
                             Parts& parts, Parts& taken, Chunk& difference) {
  if (summand.operand < 0) return difference.cells.fill(1);
  const void* of = sources[summand.operand];
  const Layout& layout = args.of[summand.operand];
  if (summand.axes[0] < 0) return gather(of, layout, run, difference);
  const Index first = layout.step[args.loop_of[summand.axes[0]]];
  if (summand.axes[1] < 0) {
    gather_stencil(of, layout, first, run, parts);
    for (int at = 0; at < run.count; at += width) {
      const auto part = [&](std::size_t n) HWY_ATTR { return load(parts[2 * n] + at) - load(parts[2 * n + 1] + at); };
      store(first_difference(part(0), part(1), part(2)), difference + at);
    }
    return;
  }
  const Arms arms = arms_of(summand, first, layout.step[args.loop_of[summand.axes[1]]]);
  gather_stencil(of, layout, arms.added, run, parts);
  const bool takes_centre = arms.taken == 0;
  takes_centre ? gather(of, layout, run, taken[0]) : gather_stencil(of, layout, arms.taken, run, taken);
  for (int at = 0; at < run.count; at += width) {
    const auto half = [&](int n) HWY_ATTR { return load(parts[n] + at) - load(taken[takes_centre ? 0 : n] + at); };
    store(second_difference(half(0) + half(1), half(2) + half(3), half(4) + half(5)), difference + at);
  }
}

void combine(const Combining& args, const Sources& of, const double* const& table, double* const& workspace) {
  Parts parts;
  Parts taken;
  Chunk difference;
  Chunk out;
  AxisOrder order{};
  for (int a = 0; a < 3; ++a) order[args.loop_of[a]] = a;
  const Index cells = volume({args.size[0], args.size[1], args.size[2]});
  Run run{{args.size[0], args.size[1], args.size[2]}, {}, 0};
  for (Index first = 0; first < cells; first += run.count) {
    run.first = run.cell(run.count);
    run.count = narrow(std::min<Index>(chunk_cells / 4, cells - first));
    for (int n = 0; n < (args.operation == SPEED ? 4 : args.operation == LOGARITHM ? 1 : 0); ++n)
      gather(of[n], args.of[n], run, parts[n]);
    std::fill_n(out + 0, round_up(run.count, width), 0.0);
    for (int n = 0; n < args.summands; ++n) {
      Summand summand;
      std::memcpy(&summand, table + args.summands_at + n * (sizeof summand / sizeof *table), sizeof summand);
      gather_difference(args, summand, of, run, parts, taken, difference);
      gather_product(table, factors_in_loops(summand.factors, order, {args.first[0], args.first[1], args.first[2]}),
                     run, parts[0]);
      for (int at = 0; at < run.count; at += width)
        store(fused(load(parts[0] + at), load(difference + at), load(out + at)), out + at);
    }
    for (int at = 0; at < run.count; at += width) {
      const auto part = [&](int n) HWY_ATTR { return parts[n] + at; };
      store(args.operation == COMBINATION ? exact_quotient(load(out + at), args.divisor)
            : args.operation == LOGARITHM ? natural_log(load(part(0)))
                                          : speed_in_density(load(part(0)), load(part(1)), load(part(2)),
                                                             rounded_product(args.divisor, load(part(3)))),
            out + at);
    }
    std::copy_n(out + 0, run.count, workspace + args.out_at + first);
  }
}

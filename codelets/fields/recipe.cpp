#include <startile/codelets/fields/partials.hpp>

namespace startile::fields::detail {

namespace {

Triple strides_of(const Layout& layout) { return {layout.step[0], layout.step[1], layout.step[2]}; }

Layout ordered(Layout layout, const AxisOrder& order) {
  const Triple strides = strides_of(layout);
  for (int n = 0; n < 3; ++n) layout.step[n] = strides[order[n]];
  return layout;
}

Cuboid with_halo(const Triple& size, const Triple& halo) { return Cuboid{{}, size}.grown(halo); }

}  // namespace

Layout layout_of(Index at, const Triple& strides, bool is_single) {
  return {at, {strides[0], strides[1], strides[2]}, is_single ? 1 : 0};
}

Layout moved(Layout layout, const Triple& by) {
  layout.at += offset_of(by, strides_of(layout));
  return layout;
}

Factors factors_in_loops(const Factor* along_axes, const AxisOrder& order, const Triple& first) {
  Factors factors{};
  for (int n = 0; n < 3; ++n) {
    const Factor& own = along_axes[order[n]];
    factors.of[n] = {own.at + own.step * narrow(first[order[n]]), own.step};
    if (order[n] == 2) factors.last = n;
  }
  return factors;
}

PartialsLayout Recipe::layout(const Cuboid& cells) const {
  const bool per_plane = profile >= 0;
  return {narrow(std::ssize(measures)) * (weighted_sums != 0 ? 2 : 1), per_plane ? narrow(cells.first[profile]) : 0,
          per_plane ? narrow(cells.size[profile]) : 1,
          std::max(bins > 0 ? bins + 2 : 0, weighs_whole_apart() ? 2 * PARTIAL_WORDS : 0)};
}

Index Recipe::whole_at(int measure, const PartialsLayout& partials) const {
  return (std::ssize(measures) + measure + 1) * words_of_quantity(partials) - partials.counts;
}

bool Recipe::fits_fpga() const {
  return weighted_sums == 0 &&
         std::ranges::all_of(steps, [](const Step& step) { return step.operation < COMBINATION; });
}

Triple Recipe::widest_halo(int first_slot) const {
  Triple widest{};
  for (std::size_t slot = first_slot; slot < halos.size(); ++slot)
    widest = on_each_axis([&](int a) { return std::max(widest[a], halos[slot][a]); });
  return widest;
}

Index Recipe::workspace(const Triple& size) const {
  Index doubles = 0;
  for (std::size_t slot = inputs; slot < halos.size(); ++slot) doubles += with_halo(size, halos[slot]).cells();
  return doubles;
}

Work Recipe::work(Index cells) const {
  const bool has_e = ((sums | weighted_sums) >> SUM_E & 1) != 0;
  const int products = std::popcount(static_cast<unsigned>(weighted_sums)) * (weighs_whole_apart() ? 2 : 1);
  Work each{};
  for (const Step& step : steps) {
    each[0] += step.operation == CURL ? 4 * STENCIL : step.operation == DOT ? 6 : 2;
    each[0] += 3 * STENCIL * step.summands;
    each[1] += step.operation == EXPONENTIAL || step.operation == LOGARITHM ? 1 : 0;
  }
  for (const Measure& measure : measures) {
    each[0] += operands_of(measure.kind) + products;
    each[1] += measure.kind == ALFVEN ? 1 : has_e ? operands_of(measure.kind) : 0;
    each[2] += bins > 0 || locates || finds_least_positive ? 1 : 0;
  }
  for (double& term : each) term *= static_cast<double>(cells);
  return each;
}

std::string Recipe::variant() const {
  if (weighted_sums != 0) return "weighted";
  return std::string((sums >> SUM_E & 1) != 0 ? "exp" : "plain") + ((sums >> SUM_L & 1) != 0 ? "-std" : "");
}

void Recipe::place_steps(const Triple& size, Layout* layouts) const {
  const AxisOrder order = order_of(size, strides_of(layouts[0]));
  Index at = 0;
  for (std::size_t slot = inputs; slot < halos.size(); ++slot) {
    const Cuboid whole = with_halo(size, halos[slot]);
    layouts[slot] = moved(layout_of(at, dense_strides(whole.size, order), false), halos[slot]);
    at += whole.cells();
  }
}

Deriving Recipe::deriving(int step, const Triple& size, const Layout* layouts) const {
  const AxisOrder order = order_of(size, strides_of(layouts[0]));
  const Cuboid whole = with_halo(size, halos[inputs + step]);
  const Step& own = steps[step];
  Deriving args{};
  args.operation = own.operation;
  args.out_at = moved(layouts[inputs + step], whole.first).at;
  for (int n = 0; n < 6; ++n) args.of[n] = ordered(moved(layouts[own.of[n]], whole.first), order);
  for (int n = 0; n < 3; ++n) args.size[n] = narrow(whole.size[order[n]]);
  for (int n = 0; n < 2; ++n) {
    args.spacing[n] = spacing[own.axes[n]];
    args.along[n] = args.spacing[n] == 0 ? 0 : layouts[own.of[n]].step[own.axes[n]];
  }
  return args;
}

Combining Recipe::combining(int step, const Cuboid& cells, const Layout* layouts) const {
  const AxisOrder order = order_of(cells.size, strides_of(layouts[0]));
  const Cuboid whole = with_halo(cells.size, halos[inputs + step]);
  const Step& own = steps[step];
  Combining args{};
  args.operation = own.operation;
  args.out_at = moved(layouts[inputs + step], whole.first).at;
  args.divisor = own.divisor;
  args.summands_at = own.summands_at;
  args.summands = own.summands;
  for (int n = 0; n < 4; ++n) args.of[n] = ordered(moved(layouts[own.of[n]], whole.first), order);
  for (int n = 0; n < 3; ++n) {
    args.size[n] = narrow(whole.size[order[n]]);
    args.first[n] = narrow(cells.first[n] + whole.first[n]);
    args.loop_of[order[n]] = n;
  }
  return args;
}

std::pair<ReduceArgs, Weighing> Recipe::reduce_args(int measure, const Cuboid& cells, const Layout* layouts,
                                                    const PartialsLayout& partials, bool is_whole) const {
  const Measure& own = measures[measure];
  const bool per_plane = profile >= 0 && !is_whole;
  AxisOrder order = order_of(cells.size, strides_of(layouts[own.of[0]]));
  for (int n = 0; n < 2 && per_plane; ++n) {
    if (order[n] == profile) std::swap(order[n], order[n + 1]);
  }
  const Index first_word = measure * words_of_quantity(partials);
  const Index first_plane = this->layout(cells).first_plane - partials.first_plane;
  const int possible_sums = own.kind == ALFVEN ? ~(1 << SUM_E) : ~0;
  ReduceArgs args{.of = {},
                  .index = ordered(moved(layout_of(0, dense_strides(grid), false), cells.first), order),
                  .partial_at = first_word + first_plane * PARTIAL_WORDS,
                  .counts_at = first_word + Index{partials.planes} * PARTIAL_WORDS,
                  .edges_at = bins > 0 ? std::ssize(*table) + Index{measure} * (bins + 1) : 0,
                  .size = {},
                  .kind = own.kind,
                  .sums = sums & possible_sums,
                  .per_plane = per_plane ? 1 : 0,
                  .bins = bins,
                  .locates = locates ? 1 : 0,
                  .finds_least_positive = finds_least_positive ? 1 : 0,
                  .only_counts = only_counts ? 1 : 0};
  for (int n = 0; n < 4; ++n) args.of[n] = ordered(layouts[own.of[n]], order);
  for (int n = 0; n < 3; ++n) args.size[n] = narrow(cells.size[order[n]]);
  if (weighted_sums == 0) return {args, {}};

  std::array<Factor, 3> weights = volumes;
  if (per_plane) weights[profile] = one;
  Weighing weighing{.partial_at = args.partial_at + std::ssize(measures) * words_of_quantity(partials),
                    .weights = factors_in_loops(weights.data(), order, cells.first),
                    .sums = weighted_sums,
                    .sums_weights = sums_weights ? 1 : 0,
                    .only_sums = is_whole ? 1 : 0};
  if (is_whole) {
    args.partial_at = whole_at(measure, partials);
    weighing.partial_at = args.partial_at + PARTIAL_WORDS;
    args.sums = args.bins = args.locates = args.finds_least_positive = 0;
  }
  return {args, weighing};
}

}  // namespace startile::fields::detail

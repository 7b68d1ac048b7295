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

Sheet Recipe::sheet(const Cuboid& cells) const {
  const bool per_plane = profile >= 0;
  return {narrow(std::ssize(measures)), per_plane ? narrow(cells.first[profile]) : 0,
          per_plane ? narrow(cells.size[profile]) : 1, bins > 0 ? bins + 2 : 0};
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
  const bool has_e = (sums >> SUM_E & 1) != 0;
  Work each{};
  for (const Step& step : steps) {
    each[0] += step.operation == CURL ? 4 * STENCIL : step.operation == DOT ? 6 : 2;
    each[1] += step.operation == EXPONENTIAL ? 1 : 0;
  }
  for (const Measure& measure : measures) {
    each[0] += operands_of(measure.kind);
    each[1] += measure.kind == ALFVEN ? 1 : has_e ? operands_of(measure.kind) : 0;
    each[2] += bins > 0 || locates || finds_least_positive ? 1 : 0;
  }
  for (double& term : each) term *= static_cast<double>(cells);
  return each;
}

std::string Recipe::variant() const {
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
  Deriving job{};
  job.operation = own.operation;
  job.out_at = moved(layouts[inputs + step], whole.first).at;
  for (int n = 0; n < 6; ++n) job.of[n] = ordered(moved(layouts[own.of[n]], whole.first), order);
  for (int n = 0; n < 3; ++n) job.size[n] = narrow(whole.size[order[n]]);
  for (int n = 0; n < 2; ++n) {
    job.spacing[n] = spacing[own.axes[n]];
    job.along[n] = job.spacing[n] == 0 ? 0 : layouts[own.of[n]].step[own.axes[n]];
  }
  return job;
}

Measuring Recipe::measuring(int measure, const Cuboid& cells, const Layout* layouts, const Sheet& sheet) const {
  const Measure& own = measures[measure];
  AxisOrder order = order_of(cells.size, strides_of(layouts[own.of[0]]));
  for (int n = 0; n < 2; ++n) {
    if (order[n] == profile) std::swap(order[n], order[n + 1]);
  }
  const Index first_word = measure * words_of_quantity(sheet);
  const Index first_plane = this->sheet(cells).first_plane - sheet.first_plane;
  Measuring job{.of = {},
                .index = ordered(moved(layout_of(0, dense_strides(grid), false), cells.first), order),
                .partial_at = first_word + first_plane * PARTIAL_WORDS,
                .counts_at = first_word + Index{sheet.planes} * PARTIAL_WORDS,
                .edges_at = bins > 0 ? Index{measure} * (bins + 1) : 0,
                .size = {},
                .kind = own.kind,
                .sums = own.kind == ALFVEN ? sums & ~(1 << SUM_E) : sums,
                .per_plane = profile >= 0 ? 1 : 0,
                .bins = bins,
                .locates = locates ? 1 : 0,
                .finds_least_positive = finds_least_positive ? 1 : 0,
                .only_counts = only_counts ? 1 : 0};
  for (int n = 0; n < 4; ++n) job.of[n] = ordered(layouts[own.of[n]], order);
  for (int n = 0; n < 3; ++n) job.size[n] = narrow(cells.size[order[n]]);
  return job;
}

}  // namespace startile::fields::detail

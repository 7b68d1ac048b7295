#include <startile/codelets/fields/bricks.hpp>

namespace startile::fields::detail {

namespace {

Grain lattice_for(const Cuboid& region, Index most, const AxisOrder& order, const Triple& halo, Grain grain) {
  if (region.cells() == 0) return {};
  // The side of the largest brick, and the cells in one.
  const auto side = [&](int a) { return std::min(grain.step[a], region.size[a]) + 2 * halo[a]; };
  const auto cells = [&] { return volume(on_each_axis(side)); };
  for (int a = 0; a < 3; ++a) {
    // A brick that is thin beside its halo is mostly halo.
    const Index thick = round_up(std::max<Index>(1, 8 * halo[a]), grain.step[a]);
    if (grain.step[a] == 1) grain.anchor[a] = region.first[a];
    grain.step[a] = thick;
  }
  const Triple unit = grain.step;
  while (cells() > most && volume(grain.step) > 1) {
    Index& longest = *std::ranges::max_element(grain.step);
    longest = ceil_div(longest, 2);
  }
  if (grain.step != unit) return grain;
  for (const int a : order) {
    const Index room = most / (cells() / side(a)) - 2 * halo[a];
    if (room < region.size[a]) {
      const Index parts = ceil_div(region.size[a], std::max(room / unit[a], Index{1}) * unit[a]);
      grain.step[a] = round_up(ceil_div(region.size[a], parts), unit[a]);
      break;
    }
    grain.step[a] = region.size[a];
    grain.anchor[a] = region.first[a];
  }
  return grain;
}

}  // namespace

Bricks::Bricks(const Cuboid& region, const Grain& lattice, const AxisOrder& order)
    : region_(region), step_(lattice.step), order_(order) {
  for (int a = 0; a < 3 && region.cells() > 0; ++a) {
    corner_[a] = region.first[a] - wrap(region.first[a] - lattice.anchor[a], step_[a]);
    counts_[a] = ceil_div(region.end(a) - corner_[a], step_[a]);
  }
}

Bricks::Bricks(const Cuboid& region, Index most, const AxisOrder& order, const Triple& halo, const Grain& grain)
    : Bricks(region, lattice_for(region, most, order, halo, grain), order) {}

Cuboid Bricks::take(Index& next, Index end) const {
  Cuboid run;
  Index below = 1;  // Bricks in one step along the axis.
  Index taken = 1;
  for (const int a : order_) {
    const Index place = next / below % counts_[a];
    const Index steps = taken == below ? std::clamp<Index>((end - next) / below, 1, counts_[a] - place) : 1;
    run.first[a] = corner_[a] + place * step_[a];
    run.size[a] = steps * step_[a];
    taken *= steps;
    below *= counts_[a];
  }
  next += taken;
  return run.within(region_);
}

}  // namespace startile::fields::detail

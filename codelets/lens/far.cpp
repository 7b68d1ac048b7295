#include <cmath>
#include <numbers>
#include <startile/codelets/lens/far.hpp>

namespace startile::lens::detail {

double far_node(int node, int order) { return -std::cos(std::numbers::pi * (node + 0.5) / order); }

std::vector<double> far_basis(int order) {
  std::vector<double> basis(BASIS_SIZE);
  const double* nodes = basis.data();
  for (int a = 0; a < order; ++a) basis[a] = far_node(a, order);

  const auto tabulate = [&](int start, int count, auto place_of) {
    for (int a = 0; a < order; ++a) {
      double scale = 1;
      for (int b = 0; b < order; ++b) scale *= b == a ? 1 : nodes[a] - nodes[b];
      for (int target = 0; target < count; ++target) {
        double weight = 1 / scale;
        for (int b = 0; b < order; ++b) weight *= b == a ? 1 : place_of(target, count) - nodes[b];
        basis[start + a * count + target] = weight;
      }
    }
  };
  const auto child_node = [&](int target, int count) {
    const int child = target / FAR_ORDER;
    return (2 * child + 1 + nodes[target % FAR_ORDER]) * int{FAR_ORDER} / count - 1;
  };
  const auto pixel = [](int target, int count) { return (2.0 * target + 1) / count - 1; };
  tabulate(BASIS_HALVES, 2 * FAR_ORDER, child_node);
  tabulate(BASIS_QUARTERS, 4 * FAR_ORDER, child_node);
  tabulate(BASIS_CPU_LEAF, CPU_LEAF, pixel);
  tabulate(BASIS_LEAF, FAR_LEAF, pixel);
  return basis;
}

Work far_work(const FarTile& tile, const Crowding& crowding) {
  const double pixels = static_cast<double>(tile.nx) * tile.ny;
  const auto leaves = static_cast<double>(ceil_div(tile.nx, FAR_LEAF) * ceil_div(tile.ny, FAR_LEAF));
  const double boxes_with_halos = static_cast<double>(blocks_in(tile)) * (tile.halos - crowding.of_block) +
                                  leaves * (crowding.of_block - crowding.of_leaf);
  constexpr int terms_for_a_store = 10;
  return {pixels * std::popcount(tile.maps) * (tile.order + terms_for_a_store),
          boxes_with_halos * tile.order * tile.order, pixels * crowding.of_leaf};
}

}  // namespace startile::lens::detail

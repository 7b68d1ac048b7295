// Maps in which the far halos are summed at a few nodes of each box, and interpolated to its pixels.
#pragma once

#include <startile/codelets/lens/evaluate.hpp>

namespace startile::lens::detail {

#include <startile/codelets/lens/boxes.math.h>

/// Returns one of `order` Chebyshev nodes, which rise from −1 to 1.
double far_node(int node, int order);
/// Returns the nodes of this order and the tables of their interpolation weights, which are BASIS_SIZE values in all.
std::vector<double> far_basis(int order);

/// An estimate of how many halos are near a tile's boxes, on average.
struct Crowding {
  double of_block = 0;
  double of_leaf = 0;
};

/// Returns the numbers of terms of the interpolation, of pairs of a halo and a node, and of pairs of a halo and a
/// pixel.
Work far_work(const FarTile& tile, const Crowding& crowding);

constexpr Index blocks_in(const FarTile& tile) { return ceil_div(tile.nx, FAR_BLOCK) * ceil_div(tile.ny, FAR_BLOCK); }
/// A GPU needs workspace for this many values in each block. With more, several teams share a block's halos.
constexpr Index block_values(int order) { return Index{PART_COUNT} * order * order; }

template <class T>
void far_on_cpu(const FarTile& tile, const Entry<double>* halos, const double* basis, const View<T>& maps);

/// Writes the same maps as EvaluateGrid, with the far halos interpolated. The maths is in double, whatever T is.
template <class T>
struct EvaluateFar {
  static constexpr auto name = "lens_far_f64";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    FarTile tile;
    Crowding crowding;
  };
  using Signature = void(Args, In<Entry<double>>, In<double>, Scratch<double>, Out<T>);

  static std::string variant(const Args& a) { return variant_for(wanted_for(a.tile.maps)); }
  static std::vector<Args> examples() {
    std::vector<Args> all(example_maps.size());
    for (std::size_t n = 0; n < all.size(); ++n) all[n].tile.maps = example_maps[n];
    return all;
  }
  static Work work(const Args& a) { return far_work(a.tile, a.crowding); }
  static Work operations(const Args& a) {
    const double pair = pair_operations<double>(wanted_for(a.tile.maps))[0];
    return {2, pair, pair};
  }

  static void run(Cpu, const Args& a, In<Entry<double>> halos, In<double> basis, Scratch<double>, Out<T> maps) {
    far_on_cpu<T>(a.tile, halos.data, basis.data, maps);
  }
  static void launch(const auto& device, const Args& a, auto halos, auto basis, auto nodes, auto maps);
};

}  // namespace startile::lens::detail

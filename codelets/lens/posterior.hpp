// The spread of maps over many samples of a model.
#pragma once

#include <algorithm>
#include <cmath>
#include <startile/codelets/lens/trace.hpp>

namespace startile::lens::detail {

#include <startile/codelets/lens/moment_layout.math.h>

struct Sampling {
  FarTile tile;  ///< Each sample has this many halos, and they follow one another in the table.
  Crowding crowding;
  int samples = 1;
  Index cpu_values = 0;  ///< The workspace that a core may take.
  Tracing tracing = {};  ///< With planes, each sample has this many, and is traced through them.

  /// Returns the arguments that map one sample on a piece of the tile.
  [[nodiscard]] TraceArgs of_sample(const FarTile& piece, int sample) const {
    TraceArgs a{piece, tracing, piece.halos};
    a.tile.first_halo += sample * piece.halos;
    a.tracing.first_plane += sample * tracing.planes;
    return a;
  }

  [[nodiscard]] int planes() const { return std::popcount(tile.maps); }
  [[nodiscard]] bool has_mu() const { return (tile.maps >> MAP_MU & 1U) != 0; }
  [[nodiscard]] MomentLayout moment_layout(int stride) const {
    return {planes(), samples, has_mu() ? std::popcount(tile.maps % (1U << MAP_MU)) : planes(), stride};
  }
  [[nodiscard]] Index values_per_pixel() const { return 3 * planes() + (has_mu() ? samples - 2 : 0); }

  /// Cuts the tile into pieces that fit this much workspace, of whole leaves where possible.
  template <class Visit>
  void for_each_piece(Index values, Visit visit) const {
    const auto in_leaves = [](Index side) { return side < FAR_LEAF ? side : side - side % FAR_LEAF; };
    const Index most = std::max<Index>(1, values / values_per_pixel());
    const auto square = std::min<Index>(static_cast<Index>(std::sqrt(most)), FAR_BLOCK);
    const Index ny = std::min<Index>(tile.ny, in_leaves(std::max(square, most / std::max(tile.nx, 1))));
    const Index nx = in_leaves(most / std::max<Index>(ny, 1));
    for (Index y = 0; y < tile.ny; y += ny) {
      for (Index x = 0; x < tile.nx; x += nx) {
        FarTile piece = tile;
        piece.x += narrow(x);
        piece.y += narrow(y);
        piece.nx = narrow(std::min(nx, tile.nx - x));
        piece.ny = narrow(std::min(ny, tile.ny - y));
        visit(piece);
      }
    }
  }
};

/// Returns the 16th, 50th and 84th percentiles. Reorders `values`, which must not be empty.
std::array<double, 3> percentiles(std::span<double> values);

/// Writes each map's mean and standard deviation, or for mu the three percentiles of its magnitude.
template <class T>
struct EvaluatePosterior {
  static constexpr auto name = "lens_posterior_f64";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Args = Sampling;
  using Signature = void(Args, In<Plane>, In<Entry<double>>, In<double>, Scratch<double>, Scratch<double>, Out<T>);

  static std::string variant(const Args& a) {
    return std::string(a.tracing.planes > 0 ? "traced " : "") + (a.tile.order > 0 ? "far" : "plain");
  }
  static std::vector<Args> examples() {
    std::vector<Args> all(4);
    for (Args& a : all) a.tile.maps = example_maps.back();
    all[2].tile.order = all[3].tile.order = 1;
    all[1].tracing.planes = all[3].tracing.planes = 2;
    return all;
  }
  /// Returns the three measures of `far_work`, summed over the samples. Updating the moments counts as terms of the
  /// interpolation, and the pairs are weighted by their operations.
  static Work work(const Args& a) {
    const Work traced = a.of_sample(a.tile, 0).work();
    const Work one = a.tracing.planes == 0 ? far_work(a.tile, a.crowding)
                     : a.tile.order > 0    ? Work{traced[1] * a.planes(), traced[0] / 20, 5 * traced[2]}
                                           : Work{traced[2], 0, traced[0]};
    const double updates = static_cast<double>(a.tile.nx) * a.tile.ny * (15 * a.planes() + (a.has_mu() ? 300 : 0));
    const double pair = pair_operations<double>(wanted_for(a.tile.maps))[0];
    return {a.samples * (one[0] + updates), a.samples * one[1] * pair, a.samples * one[2] * pair};
  }
  static Work operations(const Args&) { return {2, 1, 1}; }

  static void run(Cpu, const Args& a, In<Plane> planes, In<Entry<double>> halos, In<double> basis, Scratch<double>,
                  Scratch<double>, Out<T> maps);
  static void launch(const auto& device, const Args& a, auto planes, auto halos, auto basis, auto nodes, auto work,
                     auto maps);
};

}  // namespace startile::lens::detail

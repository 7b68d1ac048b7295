// A box takes its parent's values at its own nodes, adds the halos that have become far, and is halved across its
// longer side. A leaf interpolates to its pixels, and adds the halos that are still near.
#include <algorithm>
#include <array>
#include <numeric>
#include <startile/codelets/lens/far.hpp>
#include <startile/codelets/prelude/plain.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/lens/far_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

#include <startile/codelets/prelude/dispatch.hpp>

HWY_BEFORE_NAMESPACE();
namespace startile::lens::detail::HWY_NAMESPACE {

#include <startile/codelets/prelude/cpu.inl>
// It needs the prelude.
#include <startile/codelets/lens/blocks.inl>

class Descent : Blocks<double> {
 public:
  Descent(const FarTile& tile, const Halo* halos, const double* basis, const View<double>& doubles,
          const View<float>& floats)
      : tile_(tile), halos_(halos + tile.first_halo), basis_(basis), doubles_(doubles), floats_(floats) {
    with_wanted(want_, [&](auto constant) { add_fast_ = add_plain<decltype(constant)::value, false>; });
    for (int node = 0; node < order_ * order_; ++node) {
      node_x_[node] = basis[node % order_];
      node_y_[node] = basis[node / order_];
    }
  }

  void run() {
    std::vector<int> halos(tile_.halos);
    std::iota(halos.begin(), halos.end(), 0);
    const auto top = [](int side) { return std::clamp<int>(std::bit_ceil<unsigned>(side), CPU_LEAF, CPU_TOP); };
    for (int y = 0; y < tile_.ny; y += CPU_TOP) {
      for (int x = 0; x < tile_.nx; x += CPU_TOP) {
        Nodes nodes{};
        descend({x, y, top(tile_.nx - x), top(tile_.ny - y)}, nodes, halos);
      }
    }
  }

 private:
#include <startile/codelets/lens/far.math.h>

  /// From the tile's corner.
  struct Area {
    int x, y, nx, ny;
  };
  /// Each part has rows of FAR_ORDER values.
  struct alignas(64) Nodes : std::array<std::array<double, FAR_NODES>, PART_COUNT> {};

  /// The sum of `order_` rows, each times its weight.
  template <class Row>
  ST_INLINE Row blend(const double* weights, Index weight_step, const double* rows, Index row_step) const {
    constexpr Index vectors = std::extent_v<decltype(Row::lane)>;
    Row sum = 0.0;
    for (Index b = 0; b < order_; ++b) {
      Row row;
      ST_UNROLL for (Index n = 0; n < vectors; ++n) {
        row.lane[n] = hn::LoadU(hn::ScalableTag<double>(), rows + b * row_step + n * lane_width<double>);
      }
      sum = sum + weights[b * weight_step] * row;
    }
    return sum;
  }

  template <int vectors>
  ST_FN void put(const Pack<double, vectors>& row, double* values) {
    ST_UNROLL for (Index n = 0; n < vectors; ++n) {
      hn::StoreU(row.lane[n], hn::ScalableTag<double>(), values + n * lane_width<double>);
    }
  }

  HWY_NOINLINE void add_at_nodes(const Area& box, std::span<const int> list, Nodes& nodes) {
    const Index count = Index{order_} * order_;
    block_.packs = static_cast<int>(ceil_div(count, pack_size));
    for (Index p = 0, at = 0; at < count; ++p, at += pack_size) {
      block_.i[p] = centre_of(tile_.x + box.x, box.nx) + 0.5 * box.nx * load(&node_x_[at], pack_size);
      block_.j[p] = centre_of(tile_.y + box.y, box.ny) + 0.5 * box.ny * load(&node_y_[at], pack_size);
      block_.sums[p] = no_lensing();
    }
    add_listed(halos_, list, add_fast_, block_, want_);
    std::array<double, FAR_NODES> sums;
    for (int part = 0; part < PART_COUNT; ++part) {
      if (!is_wanted(part, want_)) continue;
      for (Index p = 0; p < block_.packs; ++p) put(*part_of(&block_.sums[p], part), &sums[p * pack_size]);
      for (Index b = 0; b < order_; ++b) {
        for (Index a = 0; a < order_; ++a) nodes[part][b * FAR_ORDER + a] += sums[b * order_ + a];
      }
    }
  }

  HWY_NOINLINE void halve(const Nodes& parent, bool across, Index half, Nodes& child) const {
    using Row = Pack<double, FAR_ORDER / lane_width<double>>;
    constexpr Index step = Index{2} * FAR_ORDER;
    const double* weights = basis_ + BASIS_HALVES + half * FAR_ORDER;
    for (int part = 0; part < PART_COUNT; ++part) {
      for (Index b = 0; b < order_ && is_wanted(part, want_); ++b) {
        put(across ? blend<Row>(&parent[part][b * FAR_ORDER], 1, weights, step)
                   : blend<Row>(weights + b, step, parent[part].data(), FAR_ORDER),
            &child[part][b * FAR_ORDER]);
      }
    }
  }

  void write_block(const Area& box, int first_row, int rows) {
    const int count = std::min<int>(CPU_LEAF, tile_.nx - box.x);
    for (int map = 0, plane = 0; map < MAP_COUNT; ++map) {
      if ((tile_.maps >> map & 1U) == 0) continue;
      for (int r = 0; r < rows; ++r) {
        std::array<double, CPU_LEAF> kept;
        const Index y = box.y + first_row + r;
        double* row = doubles_.data != nullptr && count == CPU_LEAF ? &doubles_(box.x, y, plane) : kept.data();
        for (Index n = 0; n < row_packs; ++n)
          put(map_value(&block_.sums[Index{r} * row_packs + n], map), row + n * pack_size);
        if (doubles_.data == nullptr) {
          std::copy_n(row, count, &floats_(box.x, y, plane));
        } else if (count < CPU_LEAF) {
          std::copy_n(row, count, &doubles_(box.x, y, plane));
        }
      }
      ++plane;
    }
  }

  HWY_NOINLINE void finish_leaf(const Area& box, const Nodes& nodes, std::span<const int> near) {
    const double* weights = basis_ + BASIS_CPU_LEAF;
    alignas(64) std::array<std::array<double, std::size_t{FAR_ORDER} * CPU_LEAF>, PART_COUNT> lines;
    for (int part = 0; part < PART_COUNT; ++part) {
      for (Index b = 0; b < order_ && is_wanted(part, want_); ++b) {
        for (Index x = 0; x < CPU_LEAF; x += pack_size)
          put(blend<real>(&nodes[part][b * FAR_ORDER], 1, weights + x, CPU_LEAF), &lines[part][b * CPU_LEAF + x]);
      }
    }
    const int height = std::min<int>(CPU_LEAF, tile_.ny - box.y);
    for (int first_row = 0; first_row < height; first_row += block_rows) {
      const int rows = std::min(block_rows, height - first_row);
      block_.packs = rows * row_packs;
      for (int part = 0; part < PART_COUNT; ++part) {
        for (Index p = 0; p < block_.packs && is_wanted(part, want_); ++p) {
          *part_of(&block_.sums[p], part) = blend<real>(weights + first_row + p / row_packs, CPU_LEAF,
                                                        &lines[part][p % row_packs * pack_size], CPU_LEAF);
        }
      }
      for (int p = 0; p < block_.packs && !near.empty(); ++p) {
        const int y = tile_.y + box.y + first_row + p / row_packs;
        block_.j[p] = y;
        for (int n = 0; n < interleave; ++n) {
          const int x = tile_.x + box.x + p % row_packs * pack_size + n * lane_width<double>;
          block_.i[p].lane[n] = hn::Iota(hn::ScalableTag<double>(), x);
        }
      }
      add_listed(halos_, near, add_fast_, block_, want_);
      write_block(box, first_row, rows);
    }
  }

  void descend(const Area& box, Nodes& nodes, std::span<int> list) {
    const auto far = std::partition(list.begin(), list.end(), [&](int k) HWY_ATTR {
      return !is_far(halos_ + k, &tile_, tile_.x + box.x, tile_.y + box.y, box.nx, box.ny);
    });
    if (far != list.end()) add_at_nodes(box, {far, list.end()}, nodes);
    const std::span<int> near(list.begin(), far);
    if (box.nx == CPU_LEAF && box.ny == CPU_LEAF) return finish_leaf(box, nodes, near);

    const bool across = box.ny == CPU_LEAF || (box.nx > CPU_LEAF && box.nx * tile_.step_x > box.ny * tile_.step_y);
    Area part = box;
    (across ? part.nx : part.ny) /= 2;
    for (int half = 0; half < 2 && part.x < tile_.nx && part.y < tile_.ny; ++half) {
      Nodes child;
      halve(nodes, across, half, child);
      descend(part, child, near);
      across ? part.x += part.nx : part.y += part.ny;
    }
  }

  static constexpr int row_packs = CPU_LEAF / pack_size;
  static constexpr int block_rows = block_size / CPU_LEAF;

  Block block_;
  std::array<double, FAR_NODES> node_x_{};
  std::array<double, FAR_NODES> node_y_{};
  FarTile tile_;
  const Halo* halos_;
  const double* basis_;
  View<double> doubles_;  // One of the two is empty.
  View<float> floats_;
  AddPlain add_fast_ = nullptr;
  int order_ = tile_.order;
  int want_ = wanted_for(tile_.maps);
};

void descend(const FarTile& tile, const Entry<double>* const& halos, const double* const& basis,
             const View<double>& doubles, const View<float>& floats) {
  Descent(tile, halos, basis, doubles, floats).run();
}

}  // namespace startile::lens::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace startile::lens::detail {

template <class T>
void far_on_cpu(const FarTile& tile, const Entry<double>* halos, const double* basis, const View<T>& maps) {
  std::pair<View<double>, View<float>> views;
  std::get<View<T>>(views) = maps;
  ST_DISPATCH(descend, tile, halos, basis, views.first, views.second);
}
template void far_on_cpu<float>(const FarTile&, const Entry<double>*, const double*, const View<float>&);
template void far_on_cpu<double>(const FarTile&, const Entry<double>*, const double*, const View<double>&);

}  // namespace startile::lens::detail
#endif

// A block of rays stays in the cache while it passes through all the planes.
#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <startile/codelets/lens/trace.hpp>
#include <startile/codelets/prelude/plain.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/lens/trace_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

#include <startile/codelets/prelude/dispatch.hpp>

HWY_BEFORE_NAMESPACE();
namespace startile::lens::detail::HWY_NAMESPACE {

#include <startile/codelets/prelude/cpu.inl>
// Each needs the one before.
#include <startile/codelets/lens/blocks.inl>
//
#include <startile/codelets/lens/nested_boxes.inl>

class BlockTracer : Blocks<double> {
 public:
  BlockTracer(const TraceArgs& a, const Plane* planes, const Halo* halos, const View<double>& doubles,
              const View<float>& floats)
      : tile_(a.tile),
        tracing_(a.tracing),
        planes_(planes + a.tracing.first_plane, a.tracing.planes),
        halos_(halos),
        doubles_(doubles),
        floats_(floats),
        boxes_(planes_.size()) {
    with_traced(tile_.maps, [&](auto constant) { add_fast_ = add_plain<decltype(constant)::value, false>; });
    for (std::size_t k = 0; k < planes_.size() && tile_.order > 0 && (want_ & WANT_POTENTIAL) == 0; ++k) {
      // The planes behind this one magnify its errors, and three more nodes allow for a factor of 200.
      const bool is_followed = k + 1 < planes_.size() && planes_[k].next_nearness < planes_[k].nearness;
      const int order = std::min<int>(tile_.order + (is_followed ? 3 : 0), FAR_ORDER);
      if (planes_[k].halos > order)
        boxes_[k] =
            std::make_unique<NestedBoxes>(halos + planes_[k].first_halo, planes_[k].halos, order, add_fast_, want_);
    }
  }

  void run_list(const In<double>& rays) {
    for (Index first = 0; first < tile_.nx; first += block_size) {
      block_.packs = static_cast<int>(ceil_div(std::min<Index>(block_size, tile_.nx - first), pack_size));
      for (Index p = 0, at = first; p < block_.packs; ++p, at += pack_size) {
        const Index left = tile_.nx - at;
        packs_[p].place(at, 0, left, load(&rays(at, 0, 0), left), load(&rays(at, 0, 1), left),
                        tracing_.listed > 2 ? load(&rays(at, 0, 2), left) : common_source());
      }
      finish_block();
    }
  }

  /// Halves the area until it is one block, so that neighbouring blocks come in turn.
  void run_area(Index x, Index y, Index nx, Index ny) {
    if (nx > block_width && (nx >= ny || ny <= block_height)) {
      const Index left = ceil_div(nx, 2 * block_width) * block_width;
      run_area(x, y, left, ny);
      run_area(x + left, y, nx - left, ny);
    } else if (ny > block_height) {
      const Index lower = ceil_div(ny, 2 * block_height) * block_height;
      run_area(x, y, nx, lower);
      run_area(x, y + lower, nx, ny - lower);
    } else if (nx > 0 && ny > 0) {
      run_block(x, y, nx, ny);
    }
  }

 private:
#include <startile/codelets/lens/trace.math.h>

  static constexpr Index block_width = CPU_LEAF;
  static constexpr Index block_height = block_size / block_width;

  /// The rays of one pack, and where their values go.
  struct Rays {
    real x, y, source;
    Trace trace;
    Index column, row, count;

    ST_INLINE void place(Index to_column, Index to_row, Index left, const real& at_x, const real& at_y,
                         const real& nearness) {
      x = at_x;
      y = at_y;
      source = nearness;
      trace = start_trace();
      column = to_column;
      row = to_row;
      count = std::min<Index>(left, pack_size);
    }
  };

  [[nodiscard]] ST_INLINE real common_source() const { return planes_.empty() ? 0 : planes_[0].source_nearness; }

  HWY_NOINLINE void run_block(Index x, Index y, Index nx, Index ny) {
    block_.packs = 0;
    for (Index row = y; row < y + ny; ++row) {
      for (Index column = x; column < x + nx; column += pack_size) {
        real i;
        for (int n = 0; n < interleave; ++n)
          i.lane[n] = hn::Iota(hn::ScalableTag<double>(), tile_.x + column + Index{n} * lane_width<double>);
        packs_[block_.packs++].place(column, row, x + nx - column, tracing_.x0 + i * tile_.step_x,
                                     tracing_.y0 + static_cast<double>(tile_.y + row) * tile_.step_y, common_source());
      }
    }
    finish_block();
  }

  void sum_plane(std::size_t k) {
    if (boxes_[k]) return boxes_[k]->sum(block_, spare_);
    const Halo* first = halos_ + planes_[k].first_halo;
    for (int p = 0; p < block_.packs; ++p) block_.sums[p] = no_lensing();
    add_fast_(first, first + planes_[k].plain_halos, block_, block_.sums.data());
    add_others(first + planes_[k].plain_halos, first + planes_[k].halos, block_, block_.sums.data(), want_);
  }

  HWY_NOINLINE void finish_block() {
    for (std::size_t k = 0; k < planes_.size(); ++k) {
      for (int p = 0; p < block_.packs; ++p) {
        block_.i[p] = packs_[p].x - packs_[p].trace.lag.x;
        block_.j[p] = packs_[p].y - packs_[p].trace.lag.y;
      }
      sum_plane(k);
      for (int p = 0; p < block_.packs; ++p)
        cross_plane(&packs_[p].trace, &planes_[k], &block_.sums[p], packs_[p].source, want_, tracing_.gives_time);
    }
    for (int map = 0, plane = 0; map < MAP_COUNT; ++map) {
      if ((tile_.maps >> map & 1U) == 0) continue;
      for (const Rays& rays : std::span(packs_).first(block_.packs)) {
        std::array<double, pack_size> kept;
        const bool is_double = doubles_.data != nullptr;
        store(traced_value(&rays.trace, map), is_double ? &doubles_(rays.column, rays.row, plane) : kept.data(),
              rays.count);
        if (!is_double) std::copy_n(kept.begin(), rays.count, &floats_(rays.column, rays.row, plane));
      }
      ++plane;
    }
  }

  Block block_;
  Block spare_;
  std::array<Rays, block_packs> packs_;
  FarTile tile_;
  Tracing tracing_;
  std::span<const Plane> planes_;
  const Halo* halos_;
  View<double> doubles_;  // One of the two is empty.
  View<float> floats_;
  std::vector<std::unique_ptr<NestedBoxes>> boxes_;  // Null for a plane whose halos are all summed at every ray.
  AddPlain add_fast_ = nullptr;
  int want_ = traced_for(tile_.maps);
};

void trace_tile(const TraceArgs& a, const Plane* const& planes, const Entry<double>* const& halos,
                const In<double>& rays, const View<double>& doubles, const View<float>& floats) {
  BlockTracer tracer(a, planes, halos, doubles, floats);
  a.tracing.listed > 0 ? tracer.run_list(rays) : tracer.run_area(0, 0, a.tile.nx, a.tile.ny);
}

}  // namespace startile::lens::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace startile::lens::detail {

template <class T>
void trace_on_cpu(const TraceArgs& a, const Plane* planes, const Entry<double>* halos, const In<double>& rays,
                  const View<T>& maps) {
  std::pair<View<double>, View<float>> views;
  std::get<View<T>>(views) = maps;
  ST_DISPATCH(trace_tile, a, planes, halos, rays, views.first, views.second);
}
template void trace_on_cpu<float>(const TraceArgs&, const Plane*, const Entry<double>*, const In<double>&,
                                  const View<float>&);
template void trace_on_cpu<double>(const TraceArgs&, const Plane*, const Entry<double>*, const In<double>&,
                                   const View<double>&);

}  // namespace startile::lens::detail
#endif

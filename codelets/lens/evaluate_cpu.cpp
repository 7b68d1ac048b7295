#include <algorithm>
#include <array>
#include <startile/codelets/lens/evaluate.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/lens/evaluate_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::lens::detail::HWY_NAMESPACE {

#include <startile/codelets/prelude/cpu.inl>
// It needs the prelude.
#include <startile/codelets/lens/blocks.inl>

template <class T>
struct Kernel : Blocks<T> {
  using B = Blocks<T>;
  using B::block_packs, B::block_size, B::interleave, B::pack_size;
  using typename B::AddPlain, typename B::Block, typename B::Halo, typename B::Lensing, typename B::real;

  static void sum_block(const Halo* halos, const HaloCounts& counts, AddPlain add_fast, int want, Block& block) {
    std::array<Lensing, block_packs> group;
    for (int p = 0; p < block.packs; ++p) block.sums[p] = B::no_lensing();
    for (Index first = 0; first < counts.all; first += B::halos_per_group()) {
      const Index end = std::min<Index>(first + B::halos_per_group(), counts.all);
      const Index middle = std::clamp<Index>(counts.plain, first, end);
      Lensing* sums = first == 0 ? block.sums.data() : group.data();
      for (int p = 0; p < block.packs && first > 0; ++p) group[p] = B::no_lensing();
      add_fast(halos + first, halos + middle, block, sums);
      B::add_others(halos + middle, halos + end, block, sums, want);
      for (int p = 0; p < block.packs && first > 0; ++p) B::add_weighted(&block.sums[p], &group[p], T{1}, want);
    }
  }

  static void grid(const typename EvaluateGrid<T>::Args& a, const Halo* halos, const View<T>& maps) {
    const int want = wanted_for(a.maps);
    AddPlain add_fast = nullptr;
    with_wanted(want, [&](auto constant) { add_fast = B::template add_plain<decltype(constant)::value, true>; });
    Block block;
    for (Index x = 0; x < a.pixels.nx; x += block_size) {
      const Index count = std::min<Index>(block_size, a.pixels.nx - x);
      block.packs = static_cast<int>(ceil_div(count, pack_size));
      for (int p = 0; p < block.packs; ++p) {
        for (int n = 0; n < interleave; ++n) {
          const Index first = a.pixels.x + x + Index{p} * pack_size + Index{n} * lane_width<T>;
          block.i[p].lane[n] = hn::Iota(hn::ScalableTag<T>(), static_cast<T>(first));
        }
      }
      for (Index y = 0; y < a.pixels.ny; ++y) {
        for (int p = 0; p < block.packs; ++p) block.j[p] = static_cast<T>(a.pixels.y + y);
        sum_block(halos, a.halos, add_fast, want, block);
        for (int map = 0, plane = 0; map < MAP_COUNT; ++map) {
          if ((a.maps >> map & 1U) == 0) continue;
          T* row = maps.row(y, plane++) + x;
          for (Index at = 0; at < count; at += pack_size)
            B::store(B::map_value(&block.sums[at / pack_size], map), row + at, count - at);
        }
      }
    }
  }
};

template <class T>
void evaluate_grid(const typename EvaluateGrid<T>::Args& a, const In<Entry<T>>& halos, const Out<T>& maps) {
  Kernel<T>::grid(a, halos.data, maps);
}

}  // namespace startile::lens::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::lens::detail {

template <class T>
void EvaluateGrid<T>::run(Cpu, const Args& a, In<Entry<T>> halos, Out<T> maps) {
  ST_DISPATCH(evaluate_grid, a, halos, maps);
}
template void EvaluateGrid<float>::run(Cpu, const Args&, In<Entry<float>>, Out<float>);
template void EvaluateGrid<double>::run(Cpu, const Args&, In<Entry<double>>, Out<double>);

}  // namespace startile::lens::detail
#endif

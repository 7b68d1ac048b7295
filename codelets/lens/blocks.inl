// Pixels lie in the lanes. One halo at a time passes over a block of them whose sums stay in the first-level cache, so
// its constants are loaded once and the choice of series is easy to predict. Include it after cpu.inl.

template <class T>
struct Blocks {
  static constexpr int interleave = HWY_TARGET == HWY_AVX3 ? 4 : 2;
  static constexpr int pack_size = interleave * lane_width<T>;
  static constexpr int block_size = 4096 / sizeof(T);
  static constexpr int block_packs = block_size / pack_size;

  using scalar = T;
  using real = Pack<T, interleave>;
  using Halo = Entry<T>;
#include <startile/codelets/lens/profiles.math.h>

  struct Block {
    int packs;
    std::array<real, block_packs> i;
    std::array<real, block_packs> j;
    std::array<Lensing, block_packs> sums;
  };

  /// The last value fills the lanes past `count`.
  ST_FN real load(const T* values, Index count) {
    std::array<T, pack_size> padded;
    for (int n = 0; n < pack_size && count < pack_size; ++n) padded[n] = values[std::min<Index>(n, count - 1)];
    const T* source = count >= pack_size ? values : padded.data();
    real pack;
    for (int n = 0; n < interleave; ++n) pack.lane[n] = hn::LoadU(hn::ScalableTag<T>(), source + n * lane_width<T>);
    return pack;
  }

  ST_FN void store(const real& pack, T* values, Index count) {
    std::array<T, pack_size> padded;
    T* target = count >= pack_size ? values : padded.data();
    for (int n = 0; n < interleave; ++n) hn::StoreU(pack.lane[n], hn::ScalableTag<T>(), target + n * lane_width<T>);
    if (count < pack_size) std::copy_n(padded.data(), count, values);
  }

  template <int want, bool is_row>
  static HWY_NOINLINE void add_plain(const Halo* begin, const Halo* end, const Block& block,
                                     Lensing* HWY_RESTRICT sums) {
    const real row = block.j[0];
    for (const Halo* at = begin; at < end; ++at) {
      const Halo h = *at;
      for (int p = 0; p < block.packs; ++p) {
        real u;
        real v;
        halo_axes(&h, block.i[p], is_row ? row : block.j[p], true, &u, &v);
        add_plain_dpie(&sums[p], &h, u, v, want);
      }
    }
  }

  static HWY_NOINLINE void add_others(const Halo* begin, const Halo* end, const Block& block, Lensing* sums, int want) {
    for (const Halo* h = begin; h < end; ++h) {
      for (int p = 0; p < block.packs; ++p) {
        real u;
        real v;
        halo_axes(h, block.i[p], block.j[p], true, &u, &v);
        add_any_halo(&sums[p], h, u, v, want);
      }
    }
  }

  using AddPlain = void (*)(const Halo*, const Halo*, const Block&, Lensing*);

  /// Adds the halos at these places in the table to the block's sums.
  static void add_listed(const Halo* halos, std::span<const int> list, AddPlain add_fast, Block& block, int want) {
    for (const int k : list) {
      const Halo* h = halos + k;
      if (static_cast<int>(h->shape) == SHAPE_PLAIN_DPIE) {
        add_fast(h, h + 1, block, block.sums.data());
      } else {
        add_others(h, h + 1, block, block.sums.data(), want);
      }
    }
  }
};

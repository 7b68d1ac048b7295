// The maths on a CPU, and how cells reach it. Include it inside HWY_NAMESPACE, after cpu.inl.

constexpr hn::ScalableTag<double> tag;
constexpr hn::ScalableTag<std::int64_t> integer_tag;
constexpr int lanes = lane_width<double>;
constexpr int vectors = 4;
constexpr int width = vectors * lanes;
using real = Pack<double, vectors>;

#define ST_EACH(value)                                                \
  real each;                                                          \
  ST_UNROLL for (int n = 0; n < vectors; ++n) each.lane[n] = (value); \
  return each

ST_FN Lane<double> lane_fused(Lane<double> a, Lane<double> b, Lane<double> c) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)
  return hn::MulAdd(a, b, c);
#else  // Highway would round twice.
  std::array<std::array<double, lanes>, 3> x{};
  hn::StoreU(a, tag, x[0].data());
  hn::StoreU(b, tag, x[1].data());
  hn::StoreU(c, tag, x[2].data());
  for (int n = 0; n < lanes; ++n) x[0][n] = std::fma(x[0][n], x[1][n], x[2][n]);
  return hn::LoadU(tag, x[0].data());
#endif
}

ST_FN real fused(const real& a, const real& b, const real& c) { ST_EACH(lane_fused(a.lane[n], b.lane[n], c.lane[n])); }
ST_FN real rounded_product(const real& a, const real& b) { return a * b; }
ST_FN real exact_root(const real& a) { ST_EACH(hn::Sqrt(a.lane[n])); }
ST_FN real exact_quotient(const real& a, const real& b) { ST_EACH(a.lane[n] / b.lane[n]); }
ST_FN real with_exponent_raised(const real& a, const real& by) {
  constexpr hn::ScalableTag<std::uint64_t> bits;
  ST_EACH(hn::BitCast(tag, hn::BitCast(bits, a.lane[n]) + hn::ShiftLeft<52>(hn::BitCast(bits, by.lane[n]))));
}
/// The binade of a positive number. Its exponent field becomes the last bits of 2^52.
ST_FN real exponent_of(const real& a) {
  constexpr hn::ScalableTag<std::uint64_t> bits;
  ST_EACH(hn::Or(hn::BitCast(tag, hn::ShiftRight<52>(hn::BitCast(bits, a.lane[n]))), splat(0x1p52)) -
          splat(0x1p52 + 1023));
}
ST_FN real lesser(const real& a, const real& b) { ST_EACH(hn::Min(a.lane[n], b.lane[n])); }
ST_FN real greater(const real& a, const real& b) { ST_EACH(hn::Max(a.lane[n], b.lane[n])); }
ST_FN real load(const double* from) { ST_EACH(hn::Load(tag, from + Index{n} * lanes)); }
ST_FN void store(const real& a, double* to) {
  ST_UNROLL for (int n = 0; n < vectors; ++n) hn::Store(a.lane[n], tag, to + Index{n} * lanes);
}
#undef ST_EACH

// clang-format off
#include <startile/codelets/fields/differences.math.h>
#include <startile/codelets/fields/cells.math.h>
// clang-format on

/// Cells go through in chunks that stay in the first cache, however short their rows. A ladder has `width` columns, so
/// it holds a whole chunk.
constexpr int chunk_cells = 1024;
static_assert(chunk_cells / width <= LADDER_TERMS);

struct alignas(64) Chunk {
  std::array<double, chunk_cells> cells;
  ST_INLINE double* operator+(int n) { return cells.data() + n; }
};

ST_FN void end_with_zeros(Chunk& x, int count) { std::fill(x + count, x + narrow(round_up(count, width)), 0.0); }

/// A run of cells of a cuboid, in the order of its axes.
struct Run {
  std::array<int, 3> size;
  std::array<int, 3> first;
  int count;

  [[nodiscard]] ST_INLINE std::array<int, 3> cell(int n) const {
    const Index x = Index{first[0]} + n;
    const Index y = first[1] + x / size[0];
    return {narrow(x % size[0]), narrow(y % size[1]), narrow(first[2] + y / size[1])};
  }
  [[nodiscard]] ST_INLINE Index offset(const Layout& layout, int n) const {
    const auto [x, y, z] = cell(n);
    return offset_in(layout, x, y, z);
  }
};

template <class T>
ST_FN void gather_as(const void* memory, const Layout& layout, const Run& run, double* HWY_RESTRICT to) {
  constexpr Index bytes = sizeof(T);
  auto [x, y, z] = run.first;
  for (int left = run.count; left > 0; x = 0) {
    const int count = std::min(left, run.size[0] - x);
    const char* from = static_cast<const char*>(memory) + offset_in(layout, x, y, z) * bytes;
    const auto copy = [&](Index step) HWY_ATTR {
      for (int n = 0; n < count; ++n) {
        T value;
        std::memcpy(&value, from + n * step, bytes);
        to[n] = value;
      }
    };
    layout.step[0] == 1 ? copy(bytes) : copy(layout.step[0] * bytes);
    to += count;
    left -= count;
    if (++y == run.size[1]) {
      y = 0;
      ++z;
    }
  }
}

/// The last pack is filled up with the first cell.
static HWY_NOINLINE void gather(const void* memory, const Layout& layout, const Run& run, Chunk& chunk) {
  layout.is_single != 0 ? gather_as<float>(memory, layout, run, chunk + 0)
                        : gather_as<double>(memory, layout, run, chunk + 0);
  std::fill(chunk + run.count, chunk + narrow(round_up(run.count, width)), chunk.cells[0]);
}

/// Fetches the memory of the next chunk a little at a time, while this one is worked on.
class Lookahead {
 public:
  ST_INLINE void aim(const void* memory, const Layout& layout, const Run& run, const Run& next) {
    const Index bytes = layout.is_single != 0 ? sizeof(float) : sizeof(double);
    const Index span = next.offset(layout, next.count - 1) - next.offset(layout, 0);
    if (span < 0 || span > Index{2} * run.count) return;
    starts_[count_] = static_cast<const char*>(memory) + next.offset(layout, 0) * bytes;
    ends_[count_] = starts_[count_] + span * bytes + 64;
    ++count_;
  }
  /// Once for each pack in each loop.
  ST_INLINE void step() {
    for (int n = 0; n < count_; ++n) {
      if (starts_[n] >= ends_[n]) continue;
      ST_UNROLL for (Index line = 0; line < lines; ++line) __builtin_prefetch(starts_[n] + 64 * line, 0, 2);
      starts_[n] += 64 * lines;
    }
  }

 private:
  static constexpr Index lines = std::max(1, width / 16);
  std::array<const char*, 4> starts_{};
  std::array<const char*, 4> ends_{};
  int count_ = 0;
};

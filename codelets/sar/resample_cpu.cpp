// Output pixels lie in the lanes. Neighbours nearly always have neighbouring taps, so each tap of a whole vector is one
// load. The secondary is staged for one block at a time, as planes of real and imaginary parts that stay in the cache.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/codelets/prelude/dispatch.hpp>
#include <startile/codelets/sar/resample.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/sar/resample_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::sar::detail::HWY_NAMESPACE {

// clang-format off
#include <startile/codelets/prelude/cpu.inl>
#include <startile/codelets/sar/vectors.inl>
// clang-format on

/// The positions of up to `run_length` pixels of a line. Lanes past the end are filled.
class Positions {
 public:
  ST_INLINE Positions(const Offsets& o, Index i, Index j, Index count) : offsets_(o), i_(i), j_(j) {
    widen(o.frame.azimuth_type, o.azimuth, count, azimuth_.data());
    widen(o.frame.range_type, o.range, count, range_.data());
  }
  [[nodiscard]] ST_INLINE Position at(Index n) const {
    return position_of(&offsets_.frame, offsets_.table, static_cast<double>(i_), counted_from(j_ + n),
                       loaded(&azimuth_[n]), loaded(&range_[n]));
  }

 private:
  ST_INLINE void widen(int type, const In<Word>& raster, Index count, double* HWY_RESTRICT to) const {
    std::fill_n(to + count, wide_size, NAN);
    if (type == ABSENT) return std::fill(to, to + count, 0.0);
    const Word* row = raster.row(i_ - offsets_.tile.y) + (j_ - offsets_.tile.x) * words_in(type);
    if (type == FLOAT64) return void(std::memcpy(to, row, count * sizeof(double)));
    for (Index n = 0; n < count; ++n) to[n] = offset_at(FLOAT32, row, n);
  }

  Run<double> azimuth_;
  Run<double> range_;
  const Offsets& offsets_;
  Index i_;
  Index j_;
};

/// The first tap and the number of them, on one axis. The margin covers a device that rounds otherwise.
std::pair<Index, Index> span_of(double low, double high, double limit) {
  constexpr double margin = 1e-6;
  const auto first = static_cast<Index>(low - margin) - TAPS_BEFORE;
  return {first, static_cast<Index>(std::min(high + margin, limit - 1)) - TAPS_BEFORE + TAPS - first};
}

/// Starts a run of a tile's row on its way to the cache.
ST_FN void fetch_early(const In<Word>& tile, int type, Index x, Index y, Index count) {
  if (type == ABSENT || y >= tile.shape.ny) return;
  const Index end = std::min((x + count) * words_in(type), tile.shape.nx);
  for (Index at = x * words_in(type); at < end; at += 16) __builtin_prefetch(&tile(at, y));
}

Piece survey(const Offsets& o, const Box& part) {
  constexpr double far = 1e18;
  std::array<Lane<double>, 2> low{splat(far), splat(far)};
  std::array<Lane<double>, 2> high{splat(0.0), splat(0.0)};
  Lane<double> computed = splat(0.0);
  for (Index i = part.y; i < part.y + part.ny; ++i) {
    for (Index j = part.x; j < part.x + part.nx; j += run_length) {
      const Index count = std::min<Index>(run_length, part.x + part.nx - j);
      const bool is_wide = part.nx > run_length;
      const Index x = j - o.tile.x + (is_wide ? 2 * run_length : 0);
      const Index y = i - o.tile.y + (is_wide ? 0 : 2);
      fetch_early(o.azimuth, o.frame.azimuth_type, x, y, count);
      fetch_early(o.range, o.frame.range_type, x, y, count);
      const Positions positions(o, i, j, count);
      for (Index n = 0; n < count; n += wide_size) {
        const Position p = positions.at(n);
        ST_UNROLL for (int v = 0; v < wide_vectors; ++v) {
          const auto counts = hn::Gt(p.computed.lane[v], splat(0.0));
          computed = computed + p.computed.lane[v];
          low[0] = hn::Min(low[0], hn::IfThenElse(counts, p.x.lane[v], splat(far)));
          low[1] = hn::Min(low[1], hn::IfThenElse(counts, p.y.lane[v], splat(far)));
          high[0] = hn::Max(high[0], hn::IfThenElseZero(counts, p.x.lane[v]));
          high[1] = hn::Max(high[1], hn::IfThenElseZero(counts, p.y.lane[v]));
        }
      }
    }
  }
  const auto total = static_cast<Index>(hn::GetLane(hn::SumOfLanes(doubles, computed)));
  if (total == 0) return {part, {}, 0};
  const auto span = [&](int axis, double limit) HWY_ATTR {
    return span_of(hn::GetLane(hn::MinOfLanes(doubles, low[axis])), hn::GetLane(hn::MaxOfLanes(doubles, high[axis])),
                   limit);
  };
  const auto [x, nx] = span(0, o.frame.x_limit);
  const auto [y, ny] = span(1, o.frame.y_limit);
  return {part, {x, y, nx, ny}, total};
}

constexpr Index block_lines = 64;
constexpr Index staged_pixels = 40000;

/// A block's window, without its carrier. Vectors reach a little beyond both ends of each plane.
struct Stage {
  static constexpr Index margin = 64;
  startile::detail::Aligned<float> memory{2 * staged_pixels + 3 * margin};
  float* re = memory.data + margin;
  float* im = re + staged_pixels + margin;
};

void fill_stage(const Resample::Args& a, const double* table, const In<Word>& stored, const Box& window,
                const Stage& stage) {
  const Frame& f = a.frame;
  for (Index y = 0; y < window.ny; ++y) {
    float* re = stage.re + y * window.nx;
    float* im = stage.im + y * window.nx;
    fetch_early(stored, f.secondary_type, window.x - a.window.x, window.y - a.window.y + y + 2, window.nx);
    split_pixels(f.secondary_type,
                 stored.row(window.y + y - a.window.y) + (window.x - a.window.x) * words_in(f.secondary_type),
                 window.nx, re, im);
    for (Index x = 0; x < window.nx && f.has_carrier != 0; x += wide_size) {
      std::array<float, wide_size> turns;
      store_narrowed(deramping(carrier_at(&f, table, static_cast<double>(window.y + y), counted_from(window.x + x))),
                     turns.data());
      ST_UNROLL for (int n = 0; n < wide_size; n += real_size) {
        const Value value = product({loaded(re + x + n), loaded(im + x + n)}, turned(loaded(&turns[n])));
        store(value.re, re + x + n);
        store(value.im, im + x + n);
      }
    }
  }
}

/// The taps of a run of pixels.
struct RunOfTaps {
  Run<std::int32_t> first;  ///< In the stage; negative for a filled pixel.
  Run<float> down;
  Run<float> across;
  Run<float> doppler;
  Run<float> phase;
};

HWY_NOINLINE void place_taps(const Offsets& o, const Box& window, Index i, Index j, Index count, RunOfTaps& run) {
  const Positions positions(o, i, j, count);
  const auto stride = static_cast<double>(window.nx);
  const auto origin = static_cast<double>(window.y * window.nx + window.x);
  for (Index n = 0; n < count; n += wide_size) {
    const Position p = positions.at(n);
    const auto if_computed = [&](const wide& value, double other)
                                 HWY_ATTR { return if_less(0.0, p.computed, value, other); };
    const Taps taps =
        taps_at(&o.frame, o.table, o.table, if_computed(p.y, 0), if_computed(p.x, 0), counted_from(j + n));
    store_narrowed(if_computed(taps.row * stride + taps.column - origin, -1), &run.first[n]);
    store_narrowed(taps.down, &run.down[n]);
    store_narrowed(taps.across, &run.across[n]);
    store_narrowed(taps.doppler, &run.doppler[n]);
    store_narrowed(taps.phase, &run.phase[n]);
  }
}

/// Lanes whose taps do not follow one another take more than one pass.
HWY_NOINLINE void interpolate(const RunOfTaps& run, Index count, const Stage& stage, Index stride, int fill_bits,
                              float* out) {
  constexpr hn::ScalableTag<std::int32_t> ints;
  const Lane<float> fill = splat(float_of(fill_bits));
  for (Index n = 0; n < count; n += real_size) {
    std::array<real, TAPS> across;
    std::array<real, TAPS> down;
    sinc_weights(loaded(&run.across[n]), across.data());
    sinc_weights(loaded(&run.down[n]), down.data());
    const Value doppler = turned(loaded(&run.doppler[n]));
    const Value phasor = turned(loaded(&run.phase[n]));
    const auto first = hn::LoadU(ints, &run.first[n]);
    Lane<float> re = fill;
    Lane<float> im = fill;
    for (auto left = hn::Gt(first, hn::Set(ints, -1)); !hn::AllFalse(ints, left);) {
      const auto lane = static_cast<int>(hn::FindFirstTrue(ints, left));
      const int start = run.first[n + lane] - lane;
      Value sum{0.0F, 0.0F};
      ST_UNROLL for (int row = 0; row < TAPS; ++row) {
        const float* from = stage.re + start + row * stride;
        std::array<Value, TAPS> line;
        ST_UNROLL for (int t = 0; t < TAPS; ++t)
            line[t] = {loaded(from + t), loaded(from + staged_pixels + Stage::margin + t)};
        sum = add_row(sum, row, line.data(), across.data(), down.data(), doppler);
      }
      sum = product(sum, phasor);
      const auto served = hn::And(left, hn::Eq(first - hn::Iota(ints, 0), hn::Set(ints, start)));
      const auto kept = [&](Lane<float> part, Lane<float> before) HWY_ATTR {
        return hn::IfThenElse(hn::RebindMask(floats, served),
                              hn::IfThenElse(hn::Eq(part, part), part, splat(float_of(SPOILT))), before);
      };
      re = kept(sum.re.lane[0], re);
      im = kept(sum.im.lane[0], im);
      left = hn::AndNot(served, left);
    }
    if (n + real_size <= count) {
      hn::StoreInterleaved2(re, im, floats, out + 2 * n);
    } else {
      std::array<float, 2 * std::size_t{real_size}> last;
      hn::StoreInterleaved2(re, im, floats, last.data());
      std::copy_n(last.data(), 2 * (count - n), out + 2 * n);
    }
  }
}

void resample(const Cpu& cpu, const Resample::Args& a, const Offsets& o, const In<Word>& stored,
              const Part<Word>& out) {
  const Stage& stage = cpu.cached<Stage>("", [] { return std::make_unique<Stage>(); });
  RunOfTaps run;
  for (Index y = 0; y < a.part.ny; y += block_lines) {
    for (Index x = 0; x < a.part.nx; x += run_length) {
      const Box block{a.part.x + x, a.part.y + y, std::min<Index>(run_length, a.part.nx - x),
                      std::min(block_lines, a.part.ny - y)};
      for (std::vector open{survey(o, block)}; !open.empty();) {
        for (const auto& [part, window, computed] : take_pieces(o, open, staged_pixels, 256)) {
          fill_stage(a, o.table, stored, window, stage);
          for (Index i = part.y; i < part.y + part.ny; ++i) {
            place_taps(o, window, i, part.x, part.nx, run);
            interpolate(run, part.nx, stage, window.nx, a.frame.fill_bits,
                        reinterpret_cast<float*>(&out(2 * (part.x - a.tile.x), i - a.tile.y)));
          }
        }
      }
    }
  }
}

}  // namespace startile::sar::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace startile::sar::detail {

Piece piece_of(const Offsets& offsets, const Box& part) { return ST_DISPATCH(survey, offsets, part); }

void Resample::run(Cpu cpu, const Args& a, In<double> table, In<Word> azimuth, In<Word> range, In<Word> window,
                   Scratch<Word>, Part<Word> out) {
  const Offsets offsets{a.frame, table.data, a.tile, azimuth, range};
  ST_DISPATCH(resample, cpu, a, offsets, window, out);
}

}  // namespace startile::sar::detail
#endif

// The pixels of a line lie in the lanes.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/codelets/prelude/dispatch.hpp>
#include <startile/codelets/sar/lattice.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/sar/lattice_cpu.cpp"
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

constexpr hn::ScalableTag<std::int32_t> lane_ints;

ST_FN real real_of(Lane<float> lanes) {
  real value;
  value.lane[0] = lanes;
  return value;
}
ST_FN real if_below(const real& a, const real& b, const real& x, const real& y) { return if_less(a, b, x, y); }
ST_FN real whole_part(const real& a) { return real_of(hn::Floor(a.lane[0])); }
ST_FN real quotient(const real& a, const real& b) { return real_of(a.lane[0] / b.lane[0]); }
ST_FN bool any_positive(const real& a) { return !hn::AllFalse(floats, hn::Gt(a.lane[0], splat(0.0F))); }
ST_FN real post_at(const float* posts, const real& at) {
  return real_of(hn::GatherIndex(floats, posts, hn::ConvertTo(lane_ints, at.lane[0])));
}

/// Neighbouring pixels mostly lie in one row of posts, so a load and a shuffle take the place of a gather. Lanes in
/// other rows take further passes.
ST_FN real weighted_posts(const float* posts, int columns, const real& first, const real* across, const real* down) {
  const auto firsts = hn::ConvertTo(lane_ints, first.lane[0]);
  std::array<std::int32_t, real_size> listed;
  hn::StoreU(firsts, lane_ints, listed.data());
  Lane<float> all = splat(0.0F);
  for (auto left = hn::FirstN(lane_ints, real_size); !hn::AllFalse(lane_ints, left);) {
    const int start = listed[hn::FindFirstTrue(lane_ints, left)] - real_size / 2;
    const auto places = firsts - hn::Set(lane_ints, start);
    const auto in_vector = hn::And(places, hn::Set(lane_ints, real_size - 1));
    const auto shuffle = hn::IndicesFromVec(floats, in_vector);
    real sum = 0.0F;
    ST_UNROLL for (Index row = 0; row < SPLINE_POSTS; ++row) {
      const float* from = posts + start + row * columns;
      real line = across[0] * real_of(hn::TableLookupLanes(hn::LoadU(floats, from), shuffle));
      ST_UNROLL for (int n = 1; n < SPLINE_POSTS; ++n) line =
          line + across[n] * real_of(hn::TableLookupLanes(hn::LoadU(floats, from + n), shuffle));
      sum = sum + down[row] * line;
    }
    const auto served = hn::Eq(places, in_vector);
    all = hn::IfThenElse(hn::RebindMask(floats, served), sum.lane[0], all);
    left = hn::AndNot(served, left);
  }
  return real_of(all);
}

#define ST_LOCAL
#include <startile/codelets/sar/lattice.math.h>

template <class T>
ST_INLINE std::array<T, std::size_t{2} * LINE_TERMS> terms_on_line(const Cell& cell, Index line) {
  std::array<T, std::size_t{2} * LINE_TERMS> terms;
  ST_UNROLL for (int n = 0; n < 2 * LINE_TERMS; ++n) terms[n] = static_cast<T>(line_term(&cell, narrow(line), n));
  return terms;
}

/// Returns the number of pixels that have a height. `heights` holds `part` of the cell, which is at most a run wide.
Index solve_part(const Cell& cell, const float* posts, const Box& part, const View<float>& heights) {
  Run<float> xs;
  for (Index n = 0; n < part.nx; n += wide_size) {
    const wide sample = counted_from(part.x + n);
    const auto last = static_cast<double>(part.x + part.nx - 1);
    store_narrowed(along_side(if_less(sample, last, sample, last), cell.area.x, cell.area.nx), &xs[n]);
  }
  std::array<Descent, run_length / real_size> above;
  Run<float> solved;
  Index found = 0;
  for (Index line = part.y - (part.y - cell.area.y) % RUN_LINES; line < part.y + part.ny; ++line) {
    const auto terms = terms_on_line<float>(cell, line);
    const int run_line = narrow((line - cell.area.y) % RUN_LINES);
    for (Index n = 0; n < part.nx; n += real_size)
      store(height_of(&cell, posts, terms.data(), loaded(&xs[n]), run_line, &above[n / real_size]), &solved[n]);
    if (line < part.y) continue;
    float* to = heights.row(line - part.y);
    int in_line = 0;
    for (Index n = 0; n < part.nx; ++n) {
      to[n] = solved[n];
      in_line += is_nan(solved[n]) ? 0 : 1;
    }
    found += in_line;
  }
  return found;
}

/// Calls `visit(cell, part, place)` for blocks of the tile that lie in one cell. `place` is the block within the tile.
template <class Visit>
ST_INLINE void for_each_block(const In<Cell>& cells, const Box& tile, Index most_lines, Visit visit) {
  for (const Cell& cell : std::span(cells.data, cells.shape.nx)) {
    const Box all = overlap_of(box_of(cell.area), tile);
    for (Index y = 0; y < all.ny; y += most_lines) {
      for (Index x = 0; x < all.nx; x += run_length) {
        const Box part{all.x + x, all.y + y, std::min<Index>(run_length, all.nx - x), std::min(most_lines, all.ny - y)};
        visit(cell, part, Box{part.x - tile.x, part.y - tile.y, part.nx, part.ny});
      }
    }
  }
}

Index solve_heights(const Box& tile, const In<Cell>& cells, const In<float>& posts, const Out<float>& heights) {
  Index found = 0;
  for_each_block(cells, tile, CELL_LINES, [&](const Cell& cell, const Box& part, const Box& place) HWY_ATTR {
    if (cell.columns > 0) found += solve_part(cell, posts.data, part, heights.part(place));
    for (Index y = 0; y < part.ny && cell.columns == 0; ++y) std::fill_n(heights.part(place).row(y), part.nx, NAN);
  });
  return found;
}

ST_FN void store(const wide& values, double* to) {
  ST_UNROLL for (int n = 0; n < wide_vectors; ++n)
      hn::StoreU(values.lane[n], doubles, to + Index{n} * lane_width<double>);
}

/// Calls `use(n, first, second)` with the cell's functions for each vector of a run. Lanes past the end are NaN.
template <class Use>
ST_INLINE void evaluate_run(const Cell& cell, Index line, Index sample, Index count, const float* heights, Use use) {
  const auto terms = terms_on_line<double>(cell, line);
  Run<double> zs;
  const double per_metre = 1.0 / cell.reach;
  for (Index n = 0; n < count; ++n) zs[n] = (double{heights[n]} - cell.middle) * per_metre;
  std::fill_n(&zs[count], wide_size, NAN);
  for (Index n = 0; n < count; n += wide_size) {
    const wide x = along_side(counted_from(sample + n), cell.area.x, cell.area.nx);
    const wide z = loaded(&zs[n]);
    use(n, field_at(terms.data(), x, z), field_at(terms.data() + LINE_TERMS, x, z));
  }
}

void evaluate_fields(const EvaluateFields::Args& a, const In<Cell>& cells, const In<float>& heights,
                     const Out<Word>& first, const Out<Word>& second) {
  for_each_block(cells, a.tile, 1, [&](const Cell& cell, const Box& part, const Box& place) HWY_ATTR {
    std::array<Run<double>, 2> values;
    evaluate_run(cell, part.y, part.x, part.nx, &heights(place.x, place.y),
                 [&](Index n, const wide& one, const wide& other) HWY_ATTR {
                   store(finished(one, a.finish.periods[0], a.finish.fill), &values[0][n]);
                   store(finished(other, a.finish.periods[1], a.finish.fill), &values[1][n]);
                 });
    std::memcpy(&first(2 * place.x, place.y), values[0].data(), part.nx * sizeof(double));
    if (second.size() > 0) std::memcpy(&second(2 * place.x, place.y), values[1].data(), part.nx * sizeof(double));
  });
}

/// The offsets of the block that is being resampled.
struct BlockOffsets {
  static constexpr Index lines = 64;
  startile::detail::Aligned<double> azimuth{lines * run_length};
  startile::detail::Aligned<double> range{lines * run_length};
};

Index resample_date(const Cpu& cpu, const Resample::Args& a, const In<double>& table, const In<Cell>& cells,
                    const In<float>& heights, const In<Word>& window, const Out<Word>& out) {
  const BlockOffsets& offsets = cpu.cached<BlockOffsets>("", [] { return std::make_unique<BlockOffsets>(); });
  Index all_computed = 0;
  for_each_block(cells, a.tile, BlockOffsets::lines, [&](const Cell& cell, const Box& part, const Box& place) HWY_ATTR {
    Lane<double> computed = splat(0.0);
    for (Index y = 0; y < part.ny; ++y) {
      evaluate_run(cell, part.y + y, part.x, part.nx, &heights(place.x, place.y + y),
                   [&](Index n, const wide& azimuth, const wide& range) HWY_ATTR {
                     store(azimuth, offsets.azimuth.data + y * run_length + n);
                     store(range, offsets.range.data + y * run_length + n);
                     const Position p = position_of(&a.frame, table.data, static_cast<double>(part.y + y),
                                                    counted_from(part.x + n), azimuth, range);
                     ST_UNROLL for (int v = 0; v < wide_vectors; ++v) computed = computed + p.computed.lane[v];
                   });
    }
    all_computed += static_cast<Index>(hn::GetLane(hn::SumOfLanes(doubles, computed)));
    const auto words = [&](const double* values) {
      return In<Word>{reinterpret_cast<const Word*>(values), {2 * part.nx, part.ny}, Index{2} * run_length};
    };
    Resample::run(cpu, {a.frame, part, part, a.window}, table, words(offsets.azimuth.data), words(offsets.range.data),
                  window, {}, {out.part({2 * place.x, place.y, 2 * part.nx, part.ny})});
  });
  return all_computed;
}

void widen(const int& type, const Word* const& from, const Index& count, float* const& to) {
  with_complex_type(type, [row = from, pixels = count, parts = to](auto known) HWY_ATTR {
    for (Index n = 0; n < pixels; ++n) {
      const Pixel pixel = pixel_at(known, row, n);
      parts[2 * n] = pixel.re;
      parts[2 * n + 1] = pixel.im;
    }
  });
}

std::array<double, 2> phases_at(const Frame& f, const double* const& table, const double& y, const double& x) {
  const wide doppler =
      f.doppler_grid.rows > 0 ? bilinear(f.doppler_grid, table, y, x) : polynomial(f.doppler, table, y, x);
  return {hn::GetLane(carrier_at(&f, table, y, x).lane[0]), hn::GetLane(doppler.lane[0])};
}

}  // namespace startile::sar::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace startile::sar::detail {

namespace {

void give_count(Index count, const Out<int>& counts) {
  std::fill_n(counts.data, counts.size(), 0);
  if (counts.size() > 0) counts(0) = narrow(count);
}

}  // namespace

void widen_pixels(int type, const Word* from, Index count, std::complex<float>* to) {
  ST_DISPATCH(widen, type, from, count, reinterpret_cast<float*>(to));
}

std::array<double, 2> carrier_and_doppler(const Frame& frame, const double* table, double y, double x) {
  return ST_DISPATCH(phases_at, frame, table, y, x);
}

void SolveHeights::run(Cpu, const Args& a, In<Cell> cells, In<float> posts, Out<float> heights, Out<int> counts) {
  give_count(ST_DISPATCH(solve_heights, a.tile, cells, posts, heights), counts);
}

void EvaluateFields::run(Cpu, const Args& a, In<Cell> cells, In<float> heights, Out<Word> first, Out<Word> second) {
  ST_DISPATCH(evaluate_fields, a, cells, heights, first, second);
}

void ResampleDate::run(Cpu cpu, const Args& a, In<double> table, In<Cell> cells, In<float> heights, In<Word> window,
                       Scratch<Word>, Scratch<Word>, Scratch<Word>, Out<Word> out, Out<int> counts) {
  give_count(ST_DISPATCH(resample_date, cpu, a.resample, table, cells, heights, window, out), counts);
}

}  // namespace startile::sar::detail
#endif

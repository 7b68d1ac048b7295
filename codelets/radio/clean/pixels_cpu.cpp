#include <algorithm>
#include <startile/codelets/radio/clean/maths.hpp>
#include <startile/codelets/radio/clean/pixels.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/radio/clean/pixels_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::radio::detail::HWY_NAMESPACE {

#include <startile/codelets/radio/clean/rows.inl>

using M = CleanMaths;

template <class V>
void add_pixels(const Addition& given, const bool& overwrites, const V* const& source, const In<unsigned>& mask,
                float* const& target) {
  const V* HWY_RESTRICT from = source + given.from_offset;
  float* HWY_RESTRICT to = target + given.to_offset;
  const unsigned* allowed = mask.size() > 0 ? mask.data : nullptr;
  const auto add = [&](const Addition a, const bool is_first) HWY_ATTR {
    for (Index k = 0; k < a.pixels; ++k) {
      const float term = M::added_term(a, static_cast<float>(from[k * a.from_step]));
      to[k * a.to_step] =
          M::after_addition(a, is_first ? 0 : to[k * a.to_step], allowed == nullptr || allowed[k] != 0 ? term : 0);
    }
  };
  // The usual case is spelt out, so that its loops are vectorised.
  const Addition dense{given.pixels, 0, 1, 0, 1, given.factor, 1, 0};
  if (given.from_step != 1 || given.to_step != 1 || given.power != 1 || given.keeps_larger != 0) {
    add(given, overwrites);
  } else if (overwrites) {
    add(dense, true);
  } else {
    add(dense, false);
  }
}

HWY_NOINLINE inline void slide_over(const Sliding& s, const float* taps, const float* rows, Index stride, Index length,
                                    float* to) {
  if (s.takes_minimum == 0) return add_rows(nullptr, taps, rows, stride, s.count, length, to);
  fold_rows(rows, rows, stride, s.count, length, to,
            [](auto, auto least, Index, auto values) HWY_ATTR { return hn::Min(least, values); });
}

/// The window slides over a copy of one row, or of a strip of columns that stays in the cache.
inline void slide_window(const SlideWindow::Args& a, const In<float>& taps, const Many<In<float>>& bands,
                         const Out<float>& result) {
  const Sliding& s = a.sliding;
  if (s.is_vertical == 0) {
    std::vector<float> row(s.nx + s.count);
    for (Index y = 0; y < a.rows.ny; ++y) {
      for (int x = 0; x < s.nx + s.count - 1; ++x) row[x] = bands[0](M::slid_to(s, x - s.before, s.nx), y);
      slide_over(s, taps.data, row.data(), 1, s.nx, result.row(y));
    }
    return;
  }
  std::vector<const float*> lines;
  for (const In<float>& band : bands) {
    for (Index y = 0; y < band.shape.ny; ++y) lines.push_back(band.row(y));
  }
  constexpr Index widest = 128;
  const int height = narrow(a.rows.ny) + s.count - 1;
  std::vector<float> strip(widest * height);
  for (Index x = 0; x < s.nx; x += widest) {
    const Index width = std::min(widest, s.nx - x);
    for (int y = 0; y < height; ++y)
      std::copy_n(lines[M::slid_to(s, narrow(a.rows.y) + y - s.before, s.ny)] + x, width, &strip[y * widest]);
    for (Index y = 0; y < a.rows.ny; ++y)
      slide_over(s, taps.data, &strip[y * widest], widest, width, result.row(y) + x);
  }
}

inline void draw_components(const DrawComponents::Args& a, const In<Drawn>& components, const In<float>& quadrant,
                            const Part<double>& rows) {
  if (a.clears) std::fill_n(rows.data, a.rows.size(), 0);
  for (int k = 0; k < a.components; ++k) {
    const auto [flux, x0, y0] = components(k);
    const Index leftwards = std::min(a.reach, x0);
    const Index rightwards = std::min<Index>(a.reach, a.rows.nx - 1 - x0);
    for (Index y = std::max<Index>(y0 - a.reach, a.rows.y); y <= y0 + a.reach && y < a.rows.y + a.rows.ny; ++y) {
      const float* HWY_RESTRICT profile = quadrant.data + std::abs(y - y0) * (a.reach + 1);
      double* HWY_RESTRICT middle = rows.data + (y - a.rows.y) * a.rows.nx + x0;
      for (Index x = -leftwards; x < 0; ++x) middle[x] += flux * profile[-x];
      for (Index x = 0; x <= rightwards; ++x) middle[x] += flux * profile[x];
    }
  }
}

}  // namespace startile::radio::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::radio::detail {

template <class From, class To>
void AddPixels<From, To>::run(Cpu, const Args& a, In<From> from, In<unsigned> mask, Part<To> to) {
  using Real = std::conditional_t<std::is_same_v<From, double>, double, float>;
  auto* target = reinterpret_cast<float*>(to.data);
  const Index floats = to.size() * Index{sizeof(To)} / 4;
  if (a.clears && !a.overwrites(floats)) std::fill_n(target, floats, 0);
  ST_DISPATCH(add_pixels, a.addition, a.overwrites(floats), reinterpret_cast<const Real*>(from.data), mask, target);
}
template struct AddPixels<float, float>;
template struct AddPixels<double, float>;
template struct AddPixels<float, std::complex<float>>;
template struct AddPixels<std::complex<float>, float>;

void SlideWindow::run(Cpu, const Args& a, In<float> taps, const Many<In<float>>& bands, Out<float> result) {
  ST_DISPATCH(slide_window, a, taps, bands, result);
}

void DrawComponents::run(Cpu, const Args& a, In<Drawn> components, In<float> quadrant, Part<double> rows) {
  ST_DISPATCH(draw_components, a, components, quadrant, rows);
}

}  // namespace startile::radio::detail
#endif

// Each column of a run is summed down a look's lines in its own lane, and the columns of a look are then added up.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <startile/codelets/prelude/dispatch.hpp>
#include <startile/codelets/sar/resample.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/sar/interfere_cpu.cpp"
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

struct RunOfLooks {
  Run<double> re;
  Run<double> im;
  Run<double> first_power;
  Run<double> second_power;

  [[nodiscard]] ST_INLINE Look at(Index n) const { return {re[n], im[n], first_power[n], second_power[n]}; }
  ST_INLINE void set(Index n, const Look& look) {
    re[n] = look.re;
    im[n] = look.im;
    first_power[n] = look.first_power;
    second_power[n] = look.second_power;
  }
};

/// Adds `count` columns from `x` on, over the lines of the looks in row `y`.
template <bool any_nan_is_fill>
void add_columns(const Pairing& p, const In<Word>& first, const In<Word>& second, Index x, Index y, Index count,
                 RunOfLooks& columns) {
  std::array<Run<float>, 4> parts;
  for (Index line = y * p.lines; line < (y + 1) * p.lines; ++line) {
    split_pixels(p.first_type, first.row(line) + x * words_in(p.first_type), count, parts[0].data(), parts[1].data());
    split_pixels(p.second_type, second.row(line) + x * words_in(p.second_type), count, parts[2].data(),
                 parts[3].data());
    for (Index n = 0; n < count; ++n) {
      columns.set(n,
                  add_to_look(columns.at(n), {parts[0][n], parts[1][n]}, {parts[2][n], parts[3][n]}, any_nan_is_fill));
    }
  }
}

void interfere(const Interfere::Args& a, const In<Word>& first, const In<Word>& second, const Out<Word>& fringes,
               const Out<Word>& coherence) {
  const Pairing p = a.pairing;
  const auto add = p.any_nan_is_fill != 0 ? add_columns<true> : add_columns<false>;
  // A look that is wider than a run is folded onto it.
  const Index columns_each = std::min<Index>(p.samples, run_length);
  const Index at_once = run_length / columns_each;
  for (Index y = 0; y < a.looks().ny; ++y) {
    for (Index x = 0; x < a.looks().nx; x += at_once) {
      const Index count = std::min(at_once, a.looks().nx - x);
      RunOfLooks sums{};
      for (Index done = 0; done < count * p.samples; done += run_length) {
        add(p, first, second, x * p.samples + done, y, std::min<Index>(run_length, count * p.samples - done), sums);
      }
      for (Run<double>* run : {&sums.re, &sums.im, &sums.first_power, &sums.second_power}) {
        for (Index n = 0; n < count && columns_each > 1; ++n) {
          (*run)[n] = std::accumulate(&(*run)[n * columns_each], &(*run)[(n + 1) * columns_each], 0.0);
        }
      }
      auto* means = reinterpret_cast<Pixel*>(&fringes(2 * x, y));
      for (Index n = 0; n < count; ++n) means[n] = look_mean(sums.at(n), p);
      if (coherence.size() == 0) continue;
      auto* coherences = reinterpret_cast<float*>(&coherence(x, y));
      for (Index n = 0; n < count; ++n) coherences[n] = look_coherence(sums.at(n));
    }
  }
}

}  // namespace startile::sar::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace startile::sar::detail {

void Interfere::run(Cpu, const Args& a, In<Word> first, In<Word> second, Out<Word> fringes, Out<Word> coherence) {
  ST_DISPATCH(interfere, a, first, second, fringes, coherence);
}

}  // namespace startile::sar::detail
#endif

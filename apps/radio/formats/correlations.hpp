// From Stokes parameters to the correlations of linear or circular feeds. It keeps to C++17, as casacore must.
#pragma once

#include <algorithm>
#include <startile/tasks/radio/spectral_window.hpp>

namespace startile::formats {

/// Fills `target`, which is [sample][correlation], with `samples` visibilities of each of these types of correlation.
/// The types are those of `WindowHeader::correlations`, and any other type gets zeros.
inline void form_correlations(const radio::StokesRows& stokes, Index samples, const std::vector<int>& types,
                              std::complex<float>* target) {
  using Complex = std::complex<float>;
  enum { i, q, u, v };
  struct Mix {  // The correlation is first + (real + i·imaginary)·second.
    int first;
    int second;
    float real;
    float imaginary;
  };
  constexpr std::array<Mix, 12> mixes{{{i, i, 0, 0},
                                       {q, q, 0, 0},
                                       {u, u, 0, 0},
                                       {v, v, 0, 0},
                                       {i, v, 1, 0},     // RR
                                       {q, u, 0, 1},     // RL
                                       {q, u, 0, -1},    // LR
                                       {i, v, -1, 0},    // LL
                                       {i, q, 1, 0},     // XX
                                       {u, v, 0, 1},     // XY
                                       {u, v, 0, -1},    // YX
                                       {i, q, -1, 0}}};  // YY
  const auto values_of = [&](int parameter) { return stokes[parameter].size() > 0 ? stokes[parameter].data : nullptr; };
  const auto count = static_cast<Index>(types.size());
  constexpr Index block = 1024;  // A block of `target` stays in the cache until it has all its correlations.
  for (Index start = 0; start < samples; start += block) {
    const Index end = std::min(start + block, samples);
    for (Index k = 0; k < count; ++k) {
      const bool is_known = types[k] >= 1 && types[k] <= 12;
      const Mix mix = mixes[is_known ? types[k] - 1 : 0];
      const Complex* first = is_known ? values_of(mix.first) : nullptr;
      const Complex* second = is_known && mix.second != mix.first ? values_of(mix.second) : nullptr;
      for (Index n = start; n < end; ++n) target[n * count + k] = first != nullptr ? first[n] : Complex();
      for (Index n = start; n < end && second != nullptr; ++n)
        target[n * count + k] += mix.real * second[n] + mix.imaginary * Complex(-second[n].imag(), second[n].real());
    }
  }
}

}  // namespace startile::formats

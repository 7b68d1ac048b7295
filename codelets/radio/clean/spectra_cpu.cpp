// A line is built, transformed and used while it is in the cache.
#include <algorithm>
#include <cstring>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/codelets/radio/clean/maths.hpp>
#include <startile/codelets/radio/clean/spectra.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/radio/clean/spectra_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::radio::detail::HWY_NAMESPACE {

#include <startile/codelets/radio/clean/rows.inl>

using M = CleanMaths;
using Pair = M::Pair;
using Complex = std::complex<float>;

HWY_INLINE const Pair* pairs_of(const Complex* cells) { return reinterpret_cast<const Pair*>(cells); }
HWY_INLINE Pair* pairs_of(Complex* cells) { return reinterpret_cast<Pair*>(cells); }
HWY_INLINE void clear(Pair* cells, Index count) { std::memset(static_cast<void*>(cells), 0, count * sizeof(Pair)); }

/// A worker's plan for one kind of line, a line to fill, and MAX_TERMS slots for the results.
struct Lines {
  struct Buffers : startile::detail::Aligned<Complex> {
    using Aligned<Complex>::Aligned;
  };

  Lines(const Cpu& cpu, const fft::Lines& lines)
      : plan(fft::plan<float>(cpu, lines)),
        stride(round_up(lines.length, 512) + 24),  // Keeps the slots in different sets of the cache.
        in(pairs_of(cpu.cached<Buffers>(std::to_string(stride),
                                        [&] { return std::make_unique<Buffers>((MAX_TERMS + 1) * stride); })
                        .data)) {}

  [[nodiscard]] Pair* out(Index slot) const { return in + (slot + 1) * stride; }
  void transform(Index slot) const { plan(reinterpret_cast<Complex*>(in), reinterpret_cast<Complex*>(out(slot))); }

  fft::CpuPlan<float> plan;
  Index stride;
  Pair* in;
};

/// exp(2πi·column·x/width) for the pixels x of an image, from a table of the worker's.
class Phasors {
 public:
  Phasors(const Cpu& cpu, const Padding& padding) : padding_(padding), table_(table_of(cpu, padding.width)) {}
  [[nodiscard]] Pair of(int column, int x) const {
    return table_[static_cast<unsigned>(column * M::in_padded(x, padding_.nx, padding_.width)) % padding_.width];
  }

 private:
  static const std::vector<Pair>& table_of(const Cpu& cpu, int width) {
    return cpu.cached<std::vector<Pair>>("phasors " + std::to_string(width), [width] {
      auto table = std::make_unique<std::vector<Pair>>(width);
      for (int k = 0; k < width; ++k) (*table)[k] = M::column_phasor({0, 0, width, 0}, 1, k);
      return table;
    });
  }

  Padding padding_;
  const std::vector<Pair>& table_;
};

/// Returns the first row and the count of the two stretches of a column that lie in a passband.
inline std::array<std::pair<Index, Index>, 2> stretches_of(const Padding& p, const Passband& passband) {
  const Index first = std::min(passband.rows + 1, p.height);
  const Index last = std::min<Index>(passband.rows, p.height - first);
  return {{{0, first}, {p.height - last, last}}};
}

/// Transforms one column of one image into a slot. `column` counts within the band.
template <class Args>
HWY_NOINLINE void invert_column(const Args& a, const Lines& lines, const Passband& passband, const float* table,
                                const In<Complex>& spectra, const In<float>& kernel, Index first_plane, Index column,
                                Index slot) {
  const Index height = a.padding.height;
  const Index plane_cells = a.band.count * height;
  const float scale = 1 / (static_cast<float>(a.padding.width) * static_cast<float>(height));
  const bool is_twice = a.blend.convolutions == 2;
  const auto stretches = stretches_of(a.padding, passband);
  clear(lines.in + stretches[0].second, stretches[1].first - stretches[0].second);
  for (const auto& [first, count] : stretches) {
    const Pair* from = pairs_of(spectra.data) + first_plane * plane_cells + column * height + first;
    if (a.blend.summed > 1) {
      add_rows(nullptr, table + a.blend.shares_of(narrow(first_plane)), &from->re, 2 * plane_cells, a.blend.summed,
               2 * count, &lines.out(slot)->re);
      from = lines.out(slot);
    }
    Pair* HWY_RESTRICT to = lines.in + first;
    const float* response = kernel.size() > 0 ? kernel.data + column * height + first : nullptr;
    for (Index k = 0; k < count; ++k) {
      const float factor = response == nullptr ? scale : scale * response[k] * (is_twice ? response[k] : 1);
      to[k].re = factor * from[k].re;
      to[k].im = factor * from[k].im;
    }
  }
  lines.transform(slot);
}

inline void invert_columns(const Cpu& cpu, const InvertColumns::Args& a, const In<float>& table,
                           const In<Complex>& spectra, const Many<In<float>>& kernels, const Out<Complex>& halves) {
  constexpr Index batch = 8;  // Columns that fill a cache line of the result.
  const Lines lines(cpu, a.fft);
  Pair* to = pairs_of(halves.data);
  for (std::size_t s = 0; s < a.passbands.size(); ++s) {
    const Index columns = a.band.within(a.passbands[s]);
    for (const int first_plane : a.blend.first_planes) {
      for (Index first = 0; first < columns; first += batch) {
        const Index count = std::min(batch, columns - first);
        for (Index slot = 0; slot < count; ++slot)
          invert_column(a, lines, a.passbands[s], table.data, spectra, kernels[s], first_plane, first + slot, slot);
        for (int y = 0; y < a.rows; ++y) {
          const Pair* from = lines.out(0) + M::in_padded(a.first_row + y, a.padding.ny, a.padding.height);
          for (Index slot = 0; slot < count; ++slot)
            std::memcpy(to + y * columns + first + slot, from + slot * lines.stride, sizeof(Pair));
        }
      }
      to += a.rows * columns;
    }
  }
}

/// Transforms row y of one image into the real parts of a slot, and the next row, if `rows` is 2, into the imaginary.
HWY_NOINLINE inline void invert_rows(const InvertRows::Args& a, const Lines& lines, const Many<In<Complex>>& halves,
                                     std::size_t scale, int image, Index y, Index rows) {
  const Padding& p = a.padding;
  const Passband& passband = a.passbands[scale];
  clear(lines.in + passband.columns, std::max(0, p.width + 1 - 2 * passband.columns));
  for (std::size_t b = 0; b < a.bands.size() && a.bands[b].within(passband) > 0; ++b) {
    const int first = a.bands[b].first;
    const int columns = a.bands[b].within(passband);
    const Pair* HWY_RESTRICT lower = pairs_of(halves[b].data) + a.start_of(a.bands[b], scale, image, y);
    const Pair* HWY_RESTRICT upper = lower + (rows - 1) * columns;
    Pair* ahead = lines.in + first;
    Pair* behind = lines.in + p.width - first;  // Column 0 has its opposite in the padding of the line.
    for (Index k = 0; k < columns; ++k) {
      const Pair cell = M::paired(lower[k], upper[k]);
      ahead[k].re = cell.re;
      ahead[k].im = cell.im;
    }
    for (Index k = 0; k < columns; ++k) {
      const Pair cell = M::paired_opposite(lower[k], upper[k]);
      behind[-k].re = cell.re;
      behind[-k].im = cell.im;
    }
    for (const int k : {0, columns - 1}) {
      if (M::is_own_mirror(p, first + k)) ahead[k] = {lower[k].re, upper[k].re};
    }
  }
  lines.transform(image);
}

/// Adds the terms of one transformed line to the sums of two rows of the box.
HWY_NOINLINE inline void add_linked(const InvertRows::Args& a, const Pair* line, bool is_first, Index rows,
                                    float* lower) {
  const Joining j = a.is_plain ? Joining() : a.joining;
  const Index left = a.padding.nx / 2 - a.box.x;  // The box's pixels before the origin.
  for (const auto& [begin, end, origin] :
       {std::tuple(Index{0}, left, line + a.padding.width - left), {left, a.box.nx, line - left}}) {
    for (Index row = 0; row < rows; ++row) {
      const float* HWY_RESTRICT from = &origin->re + row;
      float* HWY_RESTRICT sums = lower + row * a.box.nx;
      for (Index x = begin; x < end; ++x) sums[x] = (is_first ? 0 : sums[x]) + M::linked_term(j, from[2 * x]);
    }
  }
}

/// Turns a row of sums into candidates, and returns their largest key. `at` is the row's place in the box.
HWY_NOINLINE inline int take_candidates(const InvertRows::Args& a, const Allowed& allowed, const In<float>& factors,
                                        const In<unsigned>& mask, Index at, float* HWY_RESTRICT row) {
  const Joining j = a.joining;
  const Index begin = allowed.left - a.box.x;
  const Index end = allowed.right - a.box.x;
  const unsigned bit = allowed.bit;
  std::fill(row, row + begin, 0);
  std::fill(row + end, row + a.box.nx, 0);
  for (Index x = begin; x < end; ++x) row[x] = M::strength_of(j, row[x]);
  for (Index x = begin; x < (factors.size() > 0 ? end : 0); ++x) row[x] *= factors.data[at + x];
  for (Index x = begin; x < (mask.size() > 0 ? end : 0); ++x) row[x] = (mask.data[at + x] & bit) != 0 ? row[x] : 0;
  int peak = 0;
  for (Index x = begin; x < end; ++x) peak = std::max(peak, M::magnitude_key(row[x]));
  return peak;
}

inline void invert_box(const Cpu& cpu, const InvertRows::Args& a, const Many<In<Complex>>& halves,
                       const In<float>& factors, const In<unsigned>& mask, const Many<Out<float>>& candidates,
                       const Out<int>& peaks) {
  const Lines lines(cpu, a.fft);
  std::vector<unsigned> bits(a.box.ny, mask.size() > 0 ? 0 : ~0U);  // Of the scales that each row allows.
  for (Index y = 0; y < a.box.ny && mask.size() > 0; ++y) {
    unsigned any = 0;
    for (Index x = 0; x < a.box.nx; ++x) any |= mask.data[y * a.box.nx + x];
    bits[y] = any;
  }
  for (std::size_t s = 0; s < a.passbands.size(); ++s) {
    const Allowed& allowed = a.allowed[s];
    const auto is_wanted = [&](Index y) {
      return a.is_plain || (a.box.y + y >= allowed.bottom && a.box.y + y < allowed.top && (bits[y] & allowed.bit) != 0);
    };
    peaks.data[s] = 0;
    for (Index y = 0, rows = 0; y < a.box.ny; y += rows) {
      float* row = candidates[s].data + y * a.box.nx;
      rows = is_wanted(y) && y + 1 < a.box.ny && is_wanted(y + 1) ? 2 : 1;
      if (!is_wanted(y)) {
        std::fill_n(row, a.box.nx, 0);
        continue;
      }
      for (int image = 0; image < a.images; ++image) {
        invert_rows(a, lines, halves, s, image, a.box.y + y, rows);
        add_linked(a, lines.out(image), image == 0, rows, row);
      }
      for (Index k = 0; k < rows && !a.is_plain; ++k) {
        peaks.data[s] =
            std::max(peaks.data[s], take_candidates(a, allowed, factors, mask, (y + k) * a.box.nx, row + k * a.box.nx));
      }
    }
  }
}

/// Numbers the distinct values among some, in the order in which they first come.
struct Distinct {
  explicit Distinct(int most) : numbers(most, -1) {}
  void add(int value) {
    if (numbers[value] >= 0) return;
    numbers[value] = narrow(std::ssize(values));
    values.push_back(value);
  }
  std::vector<int> numbers;
  std::vector<int> values;
};

/// A pixel's sum is the product of its row's cells with its x's phasors, so each of those is made once.
inline void sample_spectra(const Cpu& cpu, const SampleSpectra::Args& a, const In<float>& table,
                           const In<Complex>& spectra, const In<float>& kernel, const Many<In<Spot>>& lists,
                           const Part<float>& sums) {
  const Padding& p = a.padding;
  const Lines lines(cpu, a.fft);
  const Phasors phasors(cpu, p);
  const int columns = a.band.within(a.passband);
  const Index length = round_up(2 * Index{columns}, 2 * float_lanes) / 2;
  Distinct xs(p.nx);
  Distinct ys(p.ny);
  std::vector<std::pair<int, int>> places;
  places.reserve(a.listed);
  for (const Spot& spot : spots_in(lists)) {
    const int x = spot.pixel % p.nx;
    const int y = spot.pixel / p.nx;
    xs.add(x);
    ys.add(y);
    places.emplace_back(xs.numbers[x], ys.numbers[y]);
  }
  std::vector<Pair> turns(xs.values.size() * length);
  for (std::size_t k = 0; k < xs.values.size(); ++k) {
    for (int c = 0; c < columns; ++c) {
      const float count = M::is_own_mirror(p, a.band.first + c) ? 1 : 2;
      const Pair turn = phasors.of(a.band.first + c, xs.values[k]);
      turns[k * length + c] = {count * turn.re, -count * turn.im};
    }
  }
  std::vector<Pair> cells(ys.values.size() * length);
  const Floats d;
  for (Index image = 0; image < a.blend.images(); ++image) {
    for (int c = 0; c < columns; ++c) {
      invert_column(a, lines, a.passband, table.data, spectra, kernel, a.blend.first_planes[image], c, 0);
      for (std::size_t k = 0; k < ys.values.size(); ++k)
        cells[k * length + c] = lines.out(0)[M::in_padded(ys.values[k], p.ny, p.height)];
    }
    for (float* to = sums.data + image * a.listed; const auto& [x, y] : places) {
      auto sum = hn::Zero(d);
      for (Index k = 0; k < 2 * length; k += float_lanes)
        sum = hn::MulAdd(hn::LoadU(d, &turns[x * length].re + k), hn::LoadU(d, &cells[y * length].re + k), sum);
      *to = (a.clears ? 0 : *to) + hn::GetLane(hn::SumOfLanes(d, sum));
      ++to;
    }
  }
}

/// The slots hold the spectra of a block's components. `seen` has room for `count` cells of each group.
HWY_NOINLINE inline void subtract_cells(const Joining& j, const float* table, const Pair* model, Index slot_cells,
                                        const float* response, const Pair* psfs, Pair* residuals, Index plane_cells,
                                        Index count, Pair* seen) {
  for (Index d = 0; d < j.groups; ++d) {
    Pair* HWY_RESTRICT own = seen + d * count;
    const Pair* HWY_RESTRICT psf = psfs + d * plane_cells;
    add_rows(nullptr, table + M::groups_by_terms(j) + d * j.terms, &model->re, 2 * slot_cells, j.terms, 2 * count,
             &own->re);
    for (Index k = 0; k < count; ++k) {
      const Pair product = M::times(own[k], psf[k]);
      const float factor = response != nullptr ? -response[k] : -1;
      own[k].re = factor * product.re;
      own[k].im = factor * product.im;
    }
  }
  for (Index i = 0; i < j.terms; ++i) {
    float* plane = &residuals[i * plane_cells].re;
    add_rows(plane, table + M::terms_by_groups(j) + i * j.groups, &seen->re, 2 * count, j.groups, 2 * count, plane);
  }
}

inline void subtract_components(const Cpu& cpu, const SubtractComponents::Args& a, const In<float>& table,
                                const In<Spot>& result, const In<float>& kernel, const In<Complex>& psfs,
                                const InOut<Complex>& residuals) {
  constexpr Index chunk = 192;  // Cells whose terms and groups stay in the fastest cache together.
  const Padding& p = a.padding;
  const Joining& j = a.joining;
  const Lines lines(cpu, a.fft);
  const Phasors phasors(cpu, p);
  const Index planes = M::planes_of(j);
  const Index plane_cells = Index{a.band.count} * p.height;
  const Spot* sources = result.data + RESULT_HEADER;
  const startile::detail::Aligned<Complex> seen(j.groups * chunk);
  std::vector<Pair> turns(a.sources);
  std::vector<std::pair<int, int>> places(a.sources);
  for (Index k = 0; k < a.sources; ++k) {
    const int pixel = sources[k * planes].pixel;
    places[k] = {pixel % p.nx, M::in_padded(pixel / p.nx, p.ny, p.height)};
  }
  for (int c = 0; c < a.band.within(a.passband); ++c) {
    for (Index k = 0; k < a.sources; ++k) turns[k] = phasors.of(a.band.first + c, places[k].first);
    for (Index block = 0; block < Index{j.polarisations} * j.blocks; ++block) {
      for (Index i = 0; i < j.terms; ++i) {
        clear(lines.in, p.height);
        for (Index k = 0; k < a.sources; ++k) {
          const float flux = sources[k * planes + block * j.terms + i].value;
          lines.in[places[k].second].re += flux * turns[k].re;
          lines.in[places[k].second].im -= flux * turns[k].im;
        }
        lines.transform(i);
      }
      for (const auto& [first, count] : stretches_of(p, a.passband)) {
        for (Index row = first; row < first + count; row += chunk) {
          const Index cell = Index{c} * p.height + row;
          subtract_cells(j, table.data + block / j.blocks * j.part, lines.out(0) + row, lines.stride,
                         kernel.size() > 0 ? kernel.data + cell : nullptr,
                         pairs_of(psfs.data) + block % j.blocks * j.groups * plane_cells + cell,
                         pairs_of(residuals.data) + block * j.terms * plane_cells + cell, plane_cells,
                         std::min(chunk, first + count - row), pairs_of(seen.data));
        }
      }
    }
  }
}

}  // namespace startile::radio::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::radio::detail {

void InvertColumns::run(Cpu cpu, const Args& a, In<float> table, In<Complex> spectra, const Many<In<float>>& kernels,
                        Out<Complex> halves, Scratch<Complex>) {
  ST_DISPATCH(invert_columns, cpu, a, table, spectra, kernels, halves);
}

void InvertRows::run(Cpu cpu, const Args& a, const Many<In<Complex>>& halves, In<float> factors, In<unsigned> mask,
                     const Many<Out<float>>& candidates, Out<int> peaks, Scratch<Complex>) {
  ST_DISPATCH(invert_box, cpu, a, halves, factors, mask, candidates, peaks);
}

void SampleSpectra::run(Cpu cpu, const Args& a, In<float> table, In<Complex> spectra, In<float> kernel,
                        const Many<In<Spot>>& lists, Part<float> sums, Scratch<Complex>) {
  ST_DISPATCH(sample_spectra, cpu, a, table, spectra, kernel, lists, sums);
}

void SubtractComponents::run(Cpu cpu, const Args& a, In<float> table, In<Spot> sources, In<float> kernel,
                             In<Complex> psfs, InOut<Complex> residuals, Scratch<Complex>) {
  ST_DISPATCH(subtract_components, cpu, a, table, sources, kernel, psfs, residuals);
}

}  // namespace startile::radio::detail
#endif

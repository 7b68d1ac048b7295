// A line is gathered, transformed and used while it is in the cache. Those that are stored transposed are kept until
// they fill whole cache lines of their target.
#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/codelets/radio/maths.hpp>
#include <startile/codelets/radio/planes.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/radio/planes_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::radio::detail::HWY_NAMESPACE {

using startile::detail::Aligned;

/// Calls `visit(place in the piece, place in the line, count)` for each lap of a piece around its line.
template <class Visit>
HWY_INLINE void for_each_lap(Index position, Index count, Index length, Visit visit) {
  for (Index done = 0; done < count; position = 0) {
    const Index lap = std::min(count - done, length - position);
    visit(done, position, lap);
    done += lap;
  }
}

/// A worker's plan and buffers for one kind of line.
template <class T>
class Transformer {
  using Complex = std::complex<T>;
  struct Buffers : Aligned<Complex> {
    using Aligned<Complex>::Aligned;
  };

 public:
  static constexpr Index batch = 64 / sizeof(Complex);

  Transformer(const Cpu& cpu, const fft::Lines& lines)
      : plan_(fft::plan<T>(cpu, lines)),
        length_(lines.length),
        stride_(round_up(length_, 512) + 24),  // Keeps a batch's lines in different sets of the cache.
        in(cpu.cached<Buffers>(std::to_string(stride_),
                               [&] { return std::make_unique<Buffers>((batch + 1) * stride_); })
               .data) {}

  [[nodiscard]] Complex* out(Index slot) const { return in + (slot + 1) * stride_; }
  void transform(Index slot) const { plan_(in, out(slot)); }
  void clear() const { std::memset(static_cast<void*>(in), 0, length_ * sizeof(Complex)); }

  HWY_NOINLINE void gather(const std::vector<Piece>& pieces, const Many<In<Complex>>& tiles, Index line) const {
    clear();
    for (const Piece& piece : pieces) {
      if (line < piece.first_line || line >= piece.first_line + piece.lines) continue;
      const Complex* source = tiles[piece.tile].data + piece.offset + (line - piece.first_line) * piece.stride;
      for_each_lap(piece.position, piece.length, length_, [&](Index from, Index to, Index count) HWY_ATTR {
        const auto* HWY_RESTRICT terms = reinterpret_cast<const T*>(source + from);
        auto* HWY_RESTRICT sums = reinterpret_cast<T*>(in + to);
        for (Index k = 0; k < 2 * count; ++k) sums[k] += terms[k];
      });
    }
  }

  /// The slots hold `count` lines from `first` on.
  HWY_NOINLINE void store(const std::vector<Piece>& pieces, bool is_transposed, const Many<Part<Complex>>& tiles,
                          Index first, Index count) const {
    for (const Piece& piece : pieces) {
      const Index begin = std::max<Index>(first, piece.first_line);
      const Index lines = std::min<Index>(first + count, piece.first_line + piece.lines) - begin;
      if (lines <= 0) continue;
      const Index stride = piece.stride;
      Complex* target =
          tiles[piece.tile].data + piece.offset + (begin - piece.first_line) * (is_transposed ? 1 : stride);
      for_each_lap(piece.position, piece.length, length_, [&](Index to, Index from, Index length) HWY_ATTR {
        const Complex* source = out(begin - first) + from;
        if (is_transposed) return transpose(source, lines, length, target + to * stride, stride);
        for (Index line = 0; line < lines; ++line)
          std::copy_n(source + line * stride_, length, target + line * stride + to);
      });
    }
  }

 private:
  HWY_INLINE void transpose(const Complex* source, Index lines, Index length, Complex* target, Index stride) const {
    namespace hn = hwy::HWY_NAMESPACE;
    const hn::CappedTag<T, 16 / sizeof(T)> d;
    const Index step = stride_;
    const bool fills_cache_lines =
        lines == batch && stride % batch == 0 && reinterpret_cast<std::uintptr_t>(target) % 64 == 0;
    for (Index k = 0; k < length; ++k, target += stride) {
      if (!fills_cache_lines) {
        for (Index line = 0; line < lines; ++line) target[line] = source[line * step + k];
        continue;
      }
      // Past the cache, which spares reading the target first.
      alignas(64) std::array<T, 2 * batch> column;
      for (Index line = 0; line < batch; ++line)
        std::memcpy(&column[2 * line], source + line * step + k, sizeof(Complex));
      for (Index at = 0; at < 2 * batch; at += hn::Lanes(d))
        hn::Stream(hn::Load(d, &column[at]), d, reinterpret_cast<T*>(target) + at);
    }
    hwy::FlushStream();
  }

  fft::CpuPlan<T> plan_;
  Index length_;
  Index stride_;

 public:
  Complex* const in;
};

template <class T>
void transform_rows(const Cpu& cpu, const RowArgs& a, const Many<In<std::complex<T>>>& from,
                    const Many<Part<std::complex<T>>>& to) {
  const Transformer<T> lines(cpu, a.fft);
  const bool is_transposed = a.fft.sign == fft::Sign::minus;
  const Index batch = is_transposed ? lines.batch : 1;
  for (Index first = a.first_line, end = first + a.lines; first < end; first += batch) {
    const Index count = std::min(batch, end - first);
    for (Index slot = 0; slot < count; ++slot) {
      lines.gather(a.from, from, first + slot);
      lines.transform(slot);
    }
    lines.store(a.to, is_transposed, to, first, count);
  }
}

HWY_NOINLINE inline void turns_of_row(const Geometry g, int y, double* HWY_RESTRICT turns) {
  for (int x = 0; x < g.nx; ++x) turns[x] = Maths<double>::turns_per_w(g, x, y);
}

template <class T>
void stack_planes(const Cpu& cpu, const BandArgs& a, const Many<In<std::complex<T>>>& from, const Part<double>& band) {
  using M = Maths<T>;
  const Geometry& g = a.geometry;
  const Transformer<T> lines(cpu, a.fft);
  std::vector<double> turns(g.nx);
  for (int y = 0; y < a.lines; ++y) {
    turns_of_row(g, a.first_line + y, turns.data());
    if (a.starts) std::fill_n(band.row(y), g.nx, 0);
    for (int p = 0; p < std::ssize(a.planes); ++p) {
      lines.gather(a.planes[p], from, a.first_line + y);
      lines.transform(0);
      const double w = M::plane_w(g, a.first_plane + p);
      for_each_lap(wrap(-(g.nx / 2), g.rows), g.nx, g.rows, [&](Index x, Index at, Index count) HWY_ATTR {
        const auto* HWY_RESTRICT values = reinterpret_cast<const T*>(lines.out(0) + at);
        const double* HWY_RESTRICT per_w = turns.data() + x;
        double* HWY_RESTRICT pixels = band.row(y) + x;
        for (Index k = 0; k < count; ++k)
          pixels[k] += M::turned_back({values[2 * k], values[2 * k + 1]}, M::phasor(w * per_w[k]));
      });
    }
  }
}

template <class T>
void unstack_planes(const Cpu& cpu, const BandArgs& a, const In<double>& band, const Many<Part<std::complex<T>>>& to) {
  using M = Maths<T>;
  const Geometry& g = a.geometry;
  const Transformer<T> lines(cpu, a.fft);
  std::vector<double> turns(lines.batch * g.nx);
  for (Index first = 0; first < a.lines; first += lines.batch) {
    const Index count = std::min(lines.batch, a.lines - first);
    for (Index slot = 0; slot < count; ++slot)
      turns_of_row(g, static_cast<int>(a.first_line + first + slot), &turns[slot * g.nx]);
    for (int p = 0; p < std::ssize(a.planes); ++p) {
      const double w = M::plane_w(g, a.first_plane + p);
      for (Index slot = 0; slot < count; ++slot) {
        std::fill(lines.in + (g.nx - g.nx / 2), lines.in + (g.rows - g.nx / 2), 0);
        for_each_lap(wrap(-(g.nx / 2), g.rows), g.nx, g.rows, [&](Index x, Index at, Index length) HWY_ATTR {
          auto* HWY_RESTRICT values = reinterpret_cast<T*>(lines.in + at);
          const double* HWY_RESTRICT per_w = &turns[slot * g.nx + x];
          const double* HWY_RESTRICT pixels = band.row(first + slot) + x;
          for (Index k = 0; k < length; ++k) {
            const typename M::Pair value = M::turned(static_cast<T>(pixels[k]), M::phasor(w * per_w[k]));
            values[2 * k] = value.re;
            values[2 * k + 1] = value.im;
          }
        });
        lines.transform(slot);
      }
      lines.store(a.planes[p], true, to, a.first_line + first, count);
    }
  }
}

template <class From, class To>
void correct(const CorrectArgs& args, const In<From>& from, const Out<To>& to) {
  const CorrectArgs a = args;
  for (int y = 0; y < a.lines; ++y) {
    const From* HWY_RESTRICT source = from.row(y);
    To* HWY_RESTRICT target = to.row(y);
    for (int x = 0; x < a.geometry.nx; ++x) {
      target[x] =
          static_cast<To>(Maths<double>::corrected(a.geometry, a.correction, x, a.first_line + y, a.scale * source[x]));
    }
  }
}

}  // namespace startile::radio::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::radio::detail {

template <class T>
void TransformRows<T>::run(Cpu cpu, const Args& a, const Many<In<Complex>>& from, const Many<Part<Complex>>& to,
                           Scratch<Complex>) {
  ST_DISPATCH(transform_rows, cpu, a, from, to);
}

template <class T>
void StackPlanes<T>::run(Cpu cpu, const Args& a, const Many<In<Complex>>& from, Part<double> band, Scratch<Complex>) {
  ST_DISPATCH(stack_planes, cpu, a, from, band);
}

template <class T>
void UnstackPlanes<T>::run(Cpu cpu, const Args& a, In<double> band, const Many<Part<Complex>>& to, Scratch<Complex>) {
  ST_DISPATCH(unstack_planes, cpu, a, band, to);
}

template <class From, class To>
void Correct<From, To>::run(Cpu, const Args& a, In<From> from, Out<To> to) {
  ST_DISPATCH(correct, a, from, to);
}

template struct TransformRows<float>;
template struct TransformRows<double>;
template struct StackPlanes<float>;
template struct StackPlanes<double>;
template struct UnstackPlanes<float>;
template struct UnstackPlanes<double>;
template struct Correct<double, float>;
template struct Correct<float, double>;
template struct Correct<double, double>;

}  // namespace startile::radio::detail
#endif

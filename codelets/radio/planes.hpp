// Between the grid and the image. A plane is transformed along its rows, of which only the image's part is kept, and
// then across them. Lines that hold nothing are never transformed. Each codelet builds its lines as the sum of some
// Pieces, which is also how halos and partial sums are merged.
#pragma once

#include <startile/codelets/fft/fft.hpp>
#include <startile/codelets/radio/types.hpp>

namespace startile::radio::detail {

namespace fft = startile::detail::fft;

/// Returns the numbers of butterflies, of points, and of elements read or written.
inline Work transform_work(Index length, Index lines, Index elements) {
  const auto points = double(length * lines);
  const double awkward = length % 7 == 0 ? 1.3 : 1;  // In FFTW and cuFFT alike.
  return {awkward * points * std::log2(double(std::max<Index>(length, 2))), awkward * points, double(elements)};
}

template <class T>
constexpr Work transform_operations{sizeof(T) / 2.0, sizeof(T), 3 * sizeof(T)};

inline Index elements_in(const std::vector<Piece>& pieces) {
  Index sum = 0;
  for (const Piece& piece : pieces) sum += Index{piece.lines} * piece.length;
  return sum;
}

struct RowArgs {
  fft::Lines fft;
  int first_line = 0;
  int lines = 0;
  std::vector<Piece> from = {};
  std::vector<Piece> to = {};  ///< Stored transposed on the way to the image, whose sign is minus.
};

/// Transforms rows of one plane, in either direction. A device needs workspace for `fft.capacity` lines.
template <class T>
struct TransformRows {
  static constexpr auto name = by_precision<T>("radio_row_fft_f32", "radio_row_fft_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = RowArgs;
  using Complex = std::complex<T>;
  using Signature = void(Args, Many<In<Complex>>, Many<Part<Complex>>, Scratch<Complex>);
  static std::string variant(const Args& a) { return a.fft.sign == fft::Sign::minus ? "image" : "predict"; }
  static std::vector<Args> examples() {
    std::vector<Args> all(2);
    all[1].fft.sign = fft::Sign::plus;
    return all;
  }
  static Work work(const Args& a) {
    return transform_work(a.fft.length, a.lines, elements_in(a.from) + elements_in(a.to));
  }
  static Work operations(const Args&) { return transform_operations<T>; }

  static void run(Cpu, const Args&, const Many<In<Complex>>&, const Many<Part<Complex>>&, Scratch<Complex>);
  static void launch(const auto& device, const Args& a, const auto& from, const auto& to, auto workspace);
};

/// A band of the image's rows, which are this task's lines, and a run of planes. A device needs workspace for
/// at least one line of each.
struct BandArgs {
  Geometry geometry = {};
  fft::Lines fft;
  int first_line = 0;
  int lines = 0;
  int first_plane = 0;
  std::vector<std::vector<Piece>> planes = {};
  bool starts = false;  ///< The band holds nothing yet.

  [[nodiscard]] Work work() const {
    Index elements = 0;
    for (const std::vector<Piece>& pieces : planes) elements += elements_in(pieces) + Index{lines} * geometry.nx;
    return transform_work(fft.length, lines * std::ssize(planes), elements);
  }
};

/// Ends the transform of each plane, turns it by its w, and adds its real part to the band.
template <class T>
struct StackPlanes {
  static constexpr auto name = by_precision<T>("radio_stack_f32", "radio_stack_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = BandArgs;
  using Complex = std::complex<T>;
  using Signature = void(Args, Many<In<Complex>>, Part<double>, Scratch<Complex>);
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args&) { return transform_operations<T>; }

  static void run(Cpu, const Args&, const Many<In<Complex>>&, Part<double>, Scratch<Complex>);
  static void launch(const auto& device, const Args& a, const auto& from, auto band, auto workspace);
};

/// The adjoint of StackPlanes. The pieces are stored transposed.
template <class T>
struct UnstackPlanes {
  static constexpr auto name = by_precision<T>("radio_unstack_f32", "radio_unstack_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = BandArgs;
  using Complex = std::complex<T>;
  using Signature = void(Args, In<double>, Many<Part<Complex>>, Scratch<Complex>);
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args&) { return transform_operations<T>; }

  static void run(Cpu, const Args&, In<double>, const Many<Part<Complex>>&, Scratch<Complex>);
  static void launch(const auto& device, const Args& a, auto band, const auto& to, auto workspace);
};

struct CorrectArgs {
  Geometry geometry = {};
  Correction correction = {};
  int first_line = 0;
  int lines = 0;
  double scale = 1;
};

/// Divides a band by the kernel's taper. Pixels beyond the horizon become 0, whatever they held.
template <class From, class To>
struct Correct {
  static constexpr auto name = "radio_correct";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Args = CorrectArgs;
  using Signature = void(Args, In<From>, Out<To>);
  static Work work(const Args& a) { return {double(a.lines) * a.geometry.nx}; }
  static Work operations(const Args&) { return {60}; }

  static void run(Cpu, const Args&, In<From>, Out<To>);
  static void launch(const auto& device, const Args& a, auto from, auto to);
};

}  // namespace startile::radio::detail

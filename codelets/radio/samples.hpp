// From rows and channels to buckets and back. T is the precision of the grid, and V that of the caller's data.
#pragma once

#include <startile/codelets/radio/types.hpp>

namespace startile::radio::detail {

/// Counters as a device scans them: whole blocks, with at least one spare counter, and then a sum for each block.
constexpr Index padded_counters(Index count) { return round_up(count + 1, SCAN_BLOCK); }
constexpr Index counters_with_sums(Index count) { return padded_counters(count) + padded_counters(count) / SCAN_BLOCK; }

struct ChunkArgs {
  Geometry geometry = {};
  Index rows = 0;
  Index channels = 0;
  int first_plane = 0;  ///< No usable sample starts outside these planes.
  int planes = 0;

  [[nodiscard]] Index samples() const { return rows * channels; }
  [[nodiscard]] Index buckets() const { return Index{planes} * geometry.tiles; }
};

/// Sorts a chunk's samples into buckets. A sample is left out if its weight is 0 or its row is not finite. Without
/// weights, every weight counts as 1.
///
/// Tiles: uvw in metres [row][3]; wavelengths per metre [channel]; weights [row][channel]; each sample's place in the
/// new order, or -1; the positions in that order; and where each bucket starts, as `counters_with_sums`.
template <class T, class V>
struct Sort {
  static constexpr auto name = by_precision<T>("radio_sort_f32", "radio_sort_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = ChunkArgs;
  using Signature = void(Args, In<double>, In<double>, In<V>, Out<int>, Out<Located<T>>, Out<int>);
  static Work work(const Args& a) { return {double(a.samples()), double(a.buckets())}; }
  static Work operations(const Args&) { return {80, 10}; }

  static void run(Cpu, const Args&, In<double>, In<double>, In<V>, Out<int>, Out<Located<T>>, Out<int>);
  static void launch(const auto& device, const Args& a, auto uvw, auto per_metre, auto weights, auto places,
                     auto positions, auto starts);
};

/// Weights, centres and mirrors the visibilities, and puts them in Sort's order. Without visibilities, all are 1.
///
/// Tiles: uvw, wavelengths per metre, weights, places, visibilities, and the result.
template <class T, class V>
struct ToBuckets {
  static constexpr auto name = by_precision<T>("radio_to_buckets_f32", "radio_to_buckets_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = ChunkArgs;
  using Signature = void(Args, In<double>, In<double>, In<V>, In<int>, In<std::complex<V>>, Out<std::complex<T>>);
  static Work work(const Args& a) { return {double(a.samples())}; }
  static Work operations(const Args&) { return {50}; }

  static void run(Cpu, const Args&, In<double>, In<double>, In<V>, In<int>, In<std::complex<V>>, Out<std::complex<T>>);
  static void launch(const auto& device, const Args& a, auto uvw, auto per_metre, auto weights, auto places,
                     auto visibilities, auto values);
};

/// ToBuckets' adjoint. A sample that was left out becomes 0.
template <class T, class V>
struct FromBuckets {
  static constexpr auto name = by_precision<T>("radio_from_buckets_f32", "radio_from_buckets_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = ChunkArgs;
  using Signature = void(Args, In<double>, In<double>, In<V>, In<int>, In<std::complex<T>>, Out<std::complex<V>>);
  static Work work(const Args& a) { return {double(a.samples())}; }
  static Work operations(const Args&) { return {50}; }

  static void run(Cpu, const Args&, In<double>, In<double>, In<V>, In<int>, In<std::complex<T>>, Out<std::complex<V>>);
  static void launch(const auto& device, const Args& a, auto uvw, auto per_metre, auto weights, auto places,
                     auto values, auto visibilities);
};

/// Replaces the degridded values of a model by the weighted residuals, for gridding again.
///
/// Tiles, all in Sort's order: ToBuckets' values; the weights, as real parts; and the degridded values.
template <class T>
struct SubtractModel {
  static constexpr auto name = by_precision<T>("radio_subtract_model_f32", "radio_subtract_model_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = Index;
  using Complex = std::complex<T>;
  using Signature = void(Args, In<Complex>, In<Complex>, InOut<Complex>);
  static Work work(Args samples) { return {double(samples)}; }
  static Work operations(Args) { return {6 * sizeof(T)}; }

  static void run(Cpu, Args, In<Complex>, In<Complex>, InOut<Complex>);
  static void launch(const auto& device, Args samples, auto values, auto weights, auto predicted);
};

struct RouteArgs {
  static constexpr Index longest_move = 8192;

  std::vector<int> ends = {};  ///< The moves of source s come before ends[s]. One source's targets do not overlap.
  Index elements = 0;
  bool adds = false;
  bool clears = false;  ///< The whole target is set to 0 first.
};

/// Copies or adds stretches of several dense tiles into one. An element E consists of words T.
template <class T, class E>
struct Route {
  static constexpr auto name = "radio_route";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = RouteArgs;
  using Signature = void(Args, In<Move>, Many<In<E>>, Part<E>);
  static Work work(const Args& a) { return {double(a.elements * sizeof(E)), double(a.ends.size())}; }
  static Work operations(const Args&) { return {3, 3000}; }

  static void run(Cpu, const Args&, In<Move>, const Many<In<E>>&, Part<E>);
  static void launch(const auto& device, const Args& a, auto moves, const auto& sources, auto target);
};

}  // namespace startile::radio::detail

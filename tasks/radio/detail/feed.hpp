// Where a job's samples come from.
#pragma once

#include <fmt/format.h>

#include <mutex>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

/// Returns the channels and the rows.
template <class V>
Shape shape_of(const Baselines<V>& baselines) {
  return {baselines.frequencies_hz.size(), baselines.uvw_metres.size() / 3};
}

template <class T>
void check_shape(const char* name, const View<T>& view, const Shape& expected, bool may_be_empty) {
  if (view.shape == expected || (view.size() == 0 && (may_be_empty || expected.size() == 0))) return;
  throw InputError(
      fmt::format("{} is {} x {}, and must be {} x {}", name, view.shape.ny, view.shape.nx, expected.ny, expected.nx));
}

template <class V>
void check_baselines(const Baselines<V>& baselines) {
  const Shape shape = shape_of(baselines);
  const In<double>& frequencies = baselines.frequencies_hz;
  check_shape("uvw", baselines.uvw_metres, {3, shape.ny}, false);
  check_shape("the list of frequencies", frequencies, {shape.nx}, false);
  check_shape("the array of weights", baselines.weights, shape, true);
  if (!std::all_of(frequencies.data, frequencies.data + shape.nx, [](double hz) { return hz > 0 && hz < 1e18; }))
    throw InputError("a frequency is not a positive number of Hz");
}

/// What is known of some samples once they are read.
struct Tally {
  Index samples = 0;
  Index dropped = 0;
  double weight = 0;
  double w_least = HUGE_VAL;  ///< |w|, in wavelengths.
  double w_most = 0;
  double longest = 0;  ///< The largest u² + v² + w².

  void add(const Tally& other);
  /// Counts a row's usable samples, whose wavelengths per metre run from `lowest` to `highest`.
  void add_row(const double* uvw, Index count, double weight_sum, double lowest, double highest) {
    if (count == 0) return;
    samples += count;
    weight += weight_sum;
    w_least = std::min(w_least, std::abs(uvw[2]) * lowest);
    w_most = std::max(w_most, std::abs(uvw[2]) * highest);
    longest = std::max(longest, squared_length(uvw) * highest * highest);
  }
  static double squared_length(const double* uvw) { return uvw[0] * uvw[0] + uvw[1] * uvw[1] + uvw[2] * uvw[2]; }
};

/// Tallies rows whose wavelengths per metre run from `lowest` to `highest`. Empty weights stand for 1.
template <class V>
Tally scan_rows(In<double> uvw, In<V> weights, Index channels, double lowest, double highest);

/// Filled in by the tasks that take `done`.
struct SharedTally {
  std::mutex mutex;
  Tally tally;                       ///< Of the samples that any polarisation uses.
  std::vector<Tally> polarisations;  ///< Empty if there is only one.

  Tally& of(std::size_t polarisation) { return polarisations.empty() ? tally : polarisations[polarisation]; }
  void add(const Tally& other) {
    const std::lock_guard lock(mutex);
    tally.add(other);
  }
};

/// Some rows of one spectral window. Its tiles are those of samples.hpp.
template <class V>
struct Chunk {
  struct Polarisation {
    Tile<const V> weights;
    Tile<const std::complex<V>> visibilities;
    Tile<V> own_weights;  ///< The same as `weights`, if the feed will change them.
  };

  Shape shape;  ///< Channels and rows.
  Tile<const double> uvw;
  Tile<const double> per_metre;
  Tile<const V> weights;  ///< Not 0 where any polarisation has a weight. These samples are sorted.
  std::vector<Polarisation> polarisations;
  Tile<char> done;
  std::shared_ptr<SharedTally> scan = std::make_shared<SharedTally>();
};

/// This rank's samples of one output channel.
template <class V>
class Feed {
 public:
  Feed() = default;
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  virtual ~Feed() = default;

  /// Cuts the samples into chunks of about this size, and returns their shapes.
  /// Of rows that every rank can read, this rank takes those between the two shares in `part`.
  virtual std::vector<Shape> cut(Index samples, std::array<double, 2> part) = 0;
  /// Before the first chunk is opened. True if every chunk must have been opened before any is weighted.
  virtual bool begin() { return false; }
  /// Submits what fills the chunk's tiles and tally. `group` will sort it. A chunk may be opened again.
  virtual Chunk<V> open(Index chunk, int group) = 0;
  /// Collective, when a pass's chunks are open. It may change their weights, and then sums those again.
  virtual void weigh(std::span<Chunk<V>>) {}
  /// Declares that no chunk will be opened again.
  virtual void close() {}
  /// For `predict`: calls `make` with a tile for the chunk's result in the next polarisation, and takes it from there.
  virtual void fill(Index /*chunk*/, const std::function<void(const Tile<std::complex<V>>&)>& /*make*/) {
    throw std::logic_error("this feed is only read");
  }
};

}  // namespace startile::radio::detail

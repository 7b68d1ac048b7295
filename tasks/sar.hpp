// Radar interferometry: resampling a secondary SLC onto the reference's grid, and the interferogram of the two.
// docs/sar.md has the formulas.
#pragma once

#include <complex>
#include <startile/runtime/graph.hpp>
#include <startile/tasks/sar/parameters.hpp>

namespace startile::sar {

inline constexpr Index max_side = Index{1} << 20;

/// The last two are pairs of a real and an imaginary part, which stay as they are until they reach a kernel.
enum class PixelType { float32, float64, complex64, complex_int16, complex_float16 };

constexpr Index bytes_in(PixelType type) { return type == PixelType::float64 || type == PixelType::complex64 ? 8 : 4; }

/// An input image, in the machine's byte order. Give either `data` or `read`.
struct Raster {
  std::string name;  ///< For messages.
  Index lines = 0;
  Index samples = 0;
  PixelType type = PixelType::complex64;
  /// The whole image, which must stay unchanged until the graph has been waited for.
  const void* data = nullptr;
  Index line_stride = 0;  ///< In pixels; 0 for `samples`.
  /// Fills the box's rows, one straight after another. Several CPU workers call it at a time.
  std::function<void(const Box&, void*)> read = {};
  Index band_lines = 0;  ///< For an image that is slow to read in fewer lines at a time, such as a compressed one.
};

/// Where a result goes: into an array of its size, or to a function that gets each finished tile once, on several CPU
/// workers at a time. A rank fills in only its own tiles.
template <class T>
struct Sink {
  View<T> array = {};
  std::function<void(const Box&, In<T>)> write = {};

  explicit operator bool() const { return array.data != nullptr || write; }
};

/// Blocks are counted from the first pixel, and partial ones are dropped.
struct Looks {
  Index lines = 1;
  Index samples = 1;
};

/// `coherence` may be left out.
struct InterferogramSinks {
  Sink<std::complex<float>> fringes = {};
  Sink<float> coherence = {};
};

struct Resampling {
  Raster secondary;
  Index lines = 0;  ///< Of the reference's grid, which the next three have too.
  Index samples = 0;
  std::optional<Raster> azimuth_offsets = {};
  std::optional<Raster> range_offsets = {};
  std::optional<Raster> reference = {};  ///< Given for an interferogram.
  Parameters parameters = {};
  bool fill_with_nan = false;
  std::optional<Box> window = {};  ///< Crops the results, which then start at its corner.
  Looks looks = {};
  Index tile = 0;  ///< Lines in a tile, or 0 to size tiles from the models.
};

/// Two images on one grid. A pixel with a NaN counts as filled.
struct Pair {
  Raster reference;
  Raster secondary;
  Looks looks = {};
  Index tile = 0;
};

// These are collective. The results are there after the graph's `wait` or `finish`. Bad input throws InputError before
// anything is submitted.

/// Returns the number of filled pixels in this rank's tiles. It waits for the offsets, since they decide what to read.
Index resample(Graph& graph, const Resampling& job, const Sink<std::complex<float>>& out,
               const InterferogramSinks& interferogram = {});
void interferogram(Graph& graph, const Pair& job, const InterferogramSinks& sinks);

/// They check the input, and give the work for `SessionOptions::expected`. They need no session.
std::vector<Load> loads(const Resampling& job);
std::vector<Load> loads(const Pair& job);

/// Of the functions above, with these sinks, which are not used. They need no session.
Forecast forecast(const Machine& machine, const Resampling& job, const Sink<std::complex<float>>& out,
                  const InterferogramSinks& interferogram = {});
Forecast forecast(const Machine& machine, const Pair& job, const InterferogramSinks& sinks);

/// One load for each variant of each codelet.
std::vector<Load> codelet_loads();

}  // namespace startile::sar

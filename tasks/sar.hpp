/// @file
/// Radar interferometry: resampling a secondary single-look complex image (SLC) onto the reference's grid, and forming
/// the interferogram of the two. docs/sar.md has the formulas.
///
/// Lines run along the flight path (azimuth) and samples across it (range). Both count from 0. In a `Box` or a `Shape`,
/// x is the sample and y is the line.
#pragma once

#include <complex>
#include <startile/runtime/graph.hpp>
#include <startile/tasks/sar/parameters.hpp>

namespace startile::sar {

/// The most lines, and the most samples, that an image may have.
inline constexpr Index max_side = Index{1} << 20;

/// How a pixel is stored. A complex pixel is a real part followed by an imaginary part. Pixels of 16-bit parts keep
/// that form until a kernel reads them.
enum class PixelType { float32, float64, complex64, complex_int16, complex_float16 };

/// Returns the size of one pixel in bytes.
constexpr Index bytes_in(PixelType type) { return type == PixelType::float64 || type == PixelType::complex64 ? 8 : 4; }

/// An input image, in the machine's byte order. Give either `data` or `read`.
struct Raster {
  std::string name;                       ///< What error messages call the image.
  Index lines = 0;                        ///< From 1 to `max_side`.
  Index samples = 0;                      ///< From 1 to `max_side`.
  PixelType type = PixelType::complex64;  ///< Complex for an SLC, and real for offsets.
  /// The whole image in memory, line after line. It must stay unchanged until the graph has been waited for.
  const void* data = nullptr;
  Index line_stride = 0;  ///< Pixels from one line of `data` to the next: at least `samples`, or 0 for `samples`.
  /// Copies a box of the image to the given memory, with no gaps between lines. Several CPU workers call it at a time.
  std::function<void(const Box&, void*)> read = {};
  /// The fewest lines that `read` gives efficiently, such as the height of a compressed chunk. 0 means any number.
  Index band_lines = 0;
};

/// Where a result goes. Give either `array` or `write`. Each rank delivers only the tiles that it computes.
template <class T>
struct Sink {
  View<T> array = {};  ///< Memory with the result's shape.
  /// Receives each finished tile once, with its box in the result. Several CPU workers call it at a time.
  std::function<void(const Box&, In<T>)> write = {};

  /// Returns true if the sink has an array or a function.
  explicit operator bool() const { return array.data != nullptr || write; }
};

/// The block of pixels that one pixel of an interferogram averages. Blocks start at the first pixel, and partial blocks
/// at the far edges are dropped.
struct Looks {
  Index lines = 1;    ///< From 1 to the image's lines.
  Index samples = 1;  ///< From 1 to the image's samples.
};

/// Where an interferogram goes. Both results have one pixel for each block of `Looks`.
struct InterferogramSinks {
  Sink<std::complex<float>> fringes = {};  ///< Each block's mean of reference · conj(secondary).
  Sink<float> coherence = {};              ///< Each block's coherence, from 0 to 1. This sink is optional.
};

/// The input of a `ResampleJob`.
struct Resampling {
  Raster secondary;   ///< The SLC to resample.
  Index lines = 0;    ///< The lines of the reference's grid, from 1 to `max_side`.
  Index samples = 0;  ///< The samples of the reference's grid, from 1 to `max_side`.
  /// Each pixel's line in the secondary minus its line in the reference. The raster is `lines` × `samples`.
  std::optional<Raster> azimuth_offsets = {};
  /// Each pixel's sample in the secondary minus its sample in the reference. The raster is `lines` × `samples`.
  std::optional<Raster> range_offsets = {};
  /// The reference SLC, of `lines` × `samples`. Give it only to form the interferogram in the same pass.
  std::optional<Raster> reference = {};
  Parameters parameters = {};
  bool fill_with_nan = false;  ///< Pixels that have no offset, or lie outside the secondary, are NaN in place of 0.
  /// The part of the reference's grid to compute. The results then start at its corner.
  std::optional<Box> window = {};
  Looks looks = {};  ///< Used only with a `reference`.
  Index tile = 0;    ///< The lines in a tile, or 0 to size tiles from the performance models.
};

/// The input of an `InterferogramJob`: two SLCs of one size on one grid. A pixel that holds a NaN counts as 0.
struct Pair {
  Raster reference;
  Raster secondary;
  Looks looks = {};
  Index tile = 0;  ///< The lines in a tile, or 0 to size tiles from the performance models.
};

/// Returns the shape of the resampled image. Throws InputError if the rasters, the window or the looks do not fit.
Shape result_shape(const Resampling& request);
/// Returns the shape of the fringes and of the coherence. Throws InputError if the rasters or the looks do not fit.
Shape result_shape(const Pair& request);

/// Puts a secondary SLC on the reference's grid, and can form the interferogram of the two in the same pass.
class ResampleJob {
 public:
  /// Checks the input, and throws InputError if it is bad. Needs no session, and touches no pixel.
  /// @param request The images and parameters. The job copies it, but not the pixels that it points to.
  /// @param out Takes the resampled image, whose shape is `result_shape(request)`.
  /// @param interferogram Takes the interferogram, whose sides are those of `out` divided by the looks and rounded
  ///     down. Give it exactly when the request has a `reference`.
  ResampleJob(const Resampling& request, const Sink<std::complex<float>>& out,
              const InterferogramSinks& interferogram = {});

  /// Returns the job's work, for `SessionOptions::expected`.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts the work and memory of `run` on this machine, without running it.
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
  /// Submits the job, and returns the number of filled pixels in this rank's tiles. Collective. It waits for the
  /// offsets to be read, since they decide which part of the secondary each tile needs. The results are complete after
  /// the graph's `wait` or `finish`.
  Index run(Graph& graph) const;  // NOLINT(modernize-use-nodiscard): most callers want only the images.

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

/// Forms the interferogram and the coherence of two SLCs that lie on one grid.
class InterferogramJob {
 public:
  /// Checks the input, and throws InputError if it is bad. Needs no session, and touches no pixel.
  /// @param request The images and the looks. The job copies it, but not the pixels that it points to.
  /// @param sinks Take the results, whose shape is `result_shape(request)`.
  InterferogramJob(const Pair& request, const InterferogramSinks& sinks);

  /// Returns the job's work, for `SessionOptions::expected`.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts the work and memory of `run` on this machine, without running it.
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
  /// Submits the job. Collective. The results are complete after the graph's `wait` or `finish`.
  void run(Graph& graph) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

/// Makes a `ResampleJob` and runs it, and returns the number of filled pixels in this rank's tiles. Collective. If the
/// input is bad on any rank, all ranks throw InputError before anything is submitted.
Index resample(Graph& graph, const Resampling& request, const Sink<std::complex<float>>& out,
               const InterferogramSinks& interferogram = {});
/// Makes an `InterferogramJob` and runs it. Collective. If the input is bad on any rank, all ranks throw InputError
/// before anything is submitted.
void interferogram(Graph& graph, const Pair& request, const InterferogramSinks& sinks);

}  // namespace startile::sar

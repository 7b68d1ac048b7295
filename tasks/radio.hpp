/// \file
/// Radio imaging by w-stacking or w-projection, on arrays. With (u, v, w) a row's coordinates in wavelengths, and
/// n² = 1 − l² − m²:
///
///     image:    dirty(l, m) = Σ weight · Re(V · exp(−2πi (ul + vm + w(n − 1))))
///     predict:  V = weight · Σ model(l, m) · exp(+2πi (ul + vm + w(n − 1)))
///
/// The two are adjoint, and neither divides by the sum of the weights. Pixels with l² + m² ≥ 1 are 0 in an image, and
/// ignored in a model. The template parameter V is float or double. The work is done in double if `epsilon` or V needs
/// that. Values are not inspected: a visibility, weight or pixel that is not finite, or that overflows V in a sum,
/// spreads NaN through the result. Give such a sample a weight of 0.
#pragma once

#include <complex>
#include <startile/codelets/radio/spreading.hpp>
#include <startile/runtime/graph.hpp>

namespace startile::radio {

inline constexpr Index max_side = Index{1} << 20;  ///< The most pixels on a side of an image.
inline constexpr Index max_w_planes = Index{1} << 20;
inline constexpr int max_oversample = 256;

/// An image's pixels on the sky. Pixel (x, y) is at the direction cosines l = l0 + (x − nx/2)·dl and
/// m = m0 + (y − ny/2)·dm, with the halves rounded down. A FITS image, which has east on the left, has a negative `dl`.
struct Field {
  Index nx = 0;  ///< `nx` and `ny` are in pixels, from 1 to `max_side`.
  Index ny = 0;
  double dl = 0;  ///< `dl` and `dm` are in radians, with magnitudes from 1e-15 to 1.
  double dm = 0;
  double l0 = 0;  ///< `l0` and `m0` are from −1 to 1.
  double m0 = 0;
};

/// How ranks and devices share a job.
enum class Split {
  automatic,  ///< The split that the performance models favour, among those that fit the memory.
  planes,     ///< Each rank or device takes a range of w-planes. The samples and one image each cross the network.
  strips,     ///< Each takes part of every plane and of the image. Half-transformed planes cross the network too.
  rows,       ///< Each rank images its own samples on all planes. Only the images cross the network, in a tree.
};

/// How the w-term is corrected.
enum class Method {
  wstack,  ///< W-stacking, which is as accurate as `epsilon` asks.
  wproj,   ///< W-projection, good to a few percent. It needs a centred field, and the default `epsilon` and `kernel`.
};

namespace detail {
/// For tests, which must reach what the models would seldom choose.
struct Overrides {
  double oversampling = 0;
  bool shares_evenly = false;  ///< Every group of workers takes part, whatever its speed.
};

struct WideSurvey;
template <class V>
class OperatorState;
}  // namespace detail

/// The image's geometry, and how accurately it is computed.
struct Request {
  Field field;
  double epsilon = 1e-5;       ///< Bounds the result's relative error, in the 2-norm. From 1e-12 to 0.1.
  Kernel kernel = Kernel::es;  ///< W-stacking's gridding kernel.
  Index tile = 0;  ///< A grid tile's side in cells, rounded up to a power of 2 from 16 to 1024. With 0 the job chooses.
  Split split = Split::automatic;
  detail::Overrides overrides = {};
  Method method = Method::wstack;
  Index w_planes = 0;         ///< The number of w-projection's kernels. With 0, the field and the largest |w| decide.
  int oversample = 16;        ///< The steps into which w-projection divides a cell, from 1 to `max_oversample`.
  bool divides_by_n = false;  ///< If true, each pixel of the image or of the model is divided by n.
};

/// Throws InputError if a member is out of range, or is set for a method that cannot use it.
void check(const Request& request);

/// This rank's rows. A sample is one channel of one row. It is left out, whatever its visibility holds, if its weight
/// is 0 or its row's coordinates are not finite.
template <class V>
struct Baselines {
  In<double> uvw_metres;      ///< [row][3], in the host's memory.
  In<double> frequencies_hz;  ///< [channel], each above 0, in the host's memory.
  In<V> weights = {};         ///< [row][channel]. An empty view stands for weights of 1.
};

/// How a job was done, over all ranks.
struct Summary {
  int support = 0;          ///< The kernel's width in cells. For w-projection, the width of the widest kernel.
  double oversampling = 0;  ///< The grid's side divided by the image's.
  Index grid_nx = 0;        ///< `grid_nx` and `grid_ny` are in cells.
  Index grid_ny = 0;
  Index planes = 0;        ///< The w-planes from the first in use to the last, or the number of w-projection's kernels.
  bool is_double = false;  ///< True if the grid was in double precision.
  Split split = Split::planes;
  Index passes = 0;           ///< More than 1 if the samples did not fit the memory at once.
  Index samples = 0;          ///< The usable samples.
  Index dropped_samples = 0;  ///< Samples that were left out because they would alias. Jobs on arrays drop none.
  double weight_sum = 0;
};

/// What the jobs on arrays share. Their constructors throw InputError, and need no session. A job refers to the
/// caller's arrays, which must stay until the graph's next `wait`.
template <class V>
class ArrayJob {
 public:
  virtual ~ArrayJob() = default;

  /// Returns the work of this rank's rows, by which a session chooses its devices.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts the work and memory on this machine from some of the coordinates, without running the job.
  /// `all_rows` counts the rows of all ranks, of which the job's own are taken to be a fair sample. With 0, every rank
  /// is taken to have as many rows as this job has.
  [[nodiscard]] Forecast forecast(const Machine& machine, Index all_rows = 0) const;

 protected:
  ArrayJob(const Request& request, const Baselines<V>& baselines);
  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] const Baselines<V>& baselines() const { return baselines_; }

 private:
  /// Adds what this kind of job does with the samples.
  virtual void describe(detail::WideSurvey& /*survey*/) const {}
  [[nodiscard]] detail::WideSurvey survey_for(Index all_rows) const;

  Request request_;
  Baselines<V> baselines_;
};

/// Images the rows of all ranks.
template <class V>
class ImageJob : public ArrayJob<V> {
 public:
  /// `visibilities` is [row][channel]. An empty view stands for ones, which gives the PSF. `dirty` is [ny][nx], and
  /// takes the result on rank 0. On other ranks it is not used.
  ImageJob(const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities, View<V> dirty);
  /// Submits the job, and returns how it is done. The image is there after the graph's `wait`. Collective.
  Summary run(Graph& graph) const;

 private:
  In<std::complex<V>> visibilities_;
  View<V> dirty_;
};

/// Computes the visibilities of a model image.
template <class V>
class PredictJob : public ArrayJob<V> {
 public:
  /// `model` is [ny][nx], and the same on every rank. `visibilities` is [row][channel], and takes the result for this
  /// rank's rows. Samples that are left out become 0.
  PredictJob(const Request& request, const Baselines<V>& baselines, In<V> model, View<std::complex<V>> visibilities);
  /// Submits the job, and returns how it is done. The visibilities are there after the graph's `wait`. Collective.
  Summary run(Graph& graph) const;

 private:
  void describe(detail::WideSurvey& survey) const override;

  In<V> model_;
  View<std::complex<V>> visibilities_;
};

/// Runs an `ImageJob`, and returns how it is done. Bad input on any rank throws on all. Collective.
template <class V>
Summary image(Graph& graph, const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities,
              View<V> dirty);

/// Runs a `PredictJob`, and returns how it is done. Bad input on any rank throws on all. Collective.
template <class V>
Summary predict(Graph& graph, const Request& request, const Baselines<V>& baselines, In<V> model,
                View<std::complex<V>> visibilities);

/// `image` and `predict` for a solver that repeats them. The samples are sorted once, and stay where they are gridded
/// if they fit the graph's memory. The graph and the baselines' arrays must outlive the operator, and the arrays must
/// not change. The constructor and both methods are collective.
template <class V>
class Operator {
 public:
  Operator(Graph& graph, const Request& request, const Baselines<V>& baselines);
  Operator(Operator&&) noexcept;
  Operator& operator=(Operator&&) noexcept;
  ~Operator();

  /// Submits the imaging of arrays like `ImageJob`'s, and returns how it is done.
  Summary image(In<std::complex<V>> visibilities, View<V> dirty);
  /// Submits the prediction on arrays like `PredictJob`'s, and returns how it is done.
  Summary predict(In<V> model, View<std::complex<V>> visibilities);

 private:
  std::unique_ptr<detail::OperatorState<V>> state_;
};

}  // namespace startile::radio

// Radio imaging by w-stacking or w-projection, on arrays. With (u, v, w) a row's coordinates in wavelengths, and
// n² = 1 − l² − m²:
//
//   image:    dirty(l, m) = Σ weight · Re(V · exp(−2πi (ul + vm + w(n − 1))))
//   predict:  V = weight · Σ model(l, m) · exp(+2πi (ul + vm + w(n − 1)))
//
// Each is the other's adjoint. Neither divides by the sum of the weights. Pixels with l² + m² ≥ 1 are 0 in an
// image, and ignored in a model. V is float or double; the work is done in double where `epsilon` or V needs it.
// Values are not inspected: a visibility, weight or pixel that is not finite, or that overflows V in a sum, spreads NaN
// through the result. Give such a sample a weight of 0.
#pragma once

#include <complex>
#include <startile/codelets/radio/spreading.hpp>
#include <startile/runtime/graph.hpp>

namespace startile::radio {

inline constexpr Index max_side = Index{1} << 20;
inline constexpr Index max_w_planes = Index{1} << 20;
inline constexpr int max_oversample = 256;

/// Pixel (x, y) is at l = l0 + (x − nx/2)·dl and m = m0 + (y − ny/2)·dm, with the halves rounded down. A FITS image,
/// which has east on the left, has a negative `dl`.
struct Field {
  Index nx = 0;
  Index ny = 0;
  double dl = 0;
  double dm = 0;
  double l0 = 0;
  double m0 = 0;
};

/// How ranks and devices share a job.
enum class Split {
  automatic,  ///< Whichever the models favour, of those that fit the memory.
  planes,     ///< Each takes a run of planes. Samples and one image each cross the network.
  strips,     ///< Each takes part of every plane and of the image. Half-transformed planes cross too.
  rows,       ///< Each rank images its own samples on all planes. Only the images cross, in a tree.
};

enum class Method {
  wstack,  ///< As accurate as `epsilon` asks.
  wproj,   ///< Good to a few percent. The field must be centred, and `epsilon` and `kernel` left as they are.
};

namespace detail {
/// For tests, which must reach what the models would seldom choose.
struct Overrides {
  double oversampling = 0;
  bool shares_evenly = false;  ///< Every group of workers takes part, whatever its speed.
};

template <class V>
class OperatorState;
}  // namespace detail

struct Request {
  Field field;
  double epsilon = 1e-5;  ///< Bounds the result's relative error, in the 2-norm. From 1e-12 to 0.1.
  Kernel kernel = Kernel::es;
  Index tile = 0;  ///< A grid tile's side in cells. It is rounded up to a power of 2 from 16 to 1024.
  Split split = Split::automatic;
  detail::Overrides overrides = {};
  Method method = Method::wstack;
  Index w_planes = 0;         ///< W-projection's kernels; 0 for as many as the field and the largest |w| need.
  int oversample = 16;        ///< The steps into which it divides a cell.
  bool divides_by_n = false;  ///< Each pixel of the image, or of the model.
};

/// This rank's rows. A sample is left out, whatever its visibility holds, if its weight is 0 or its row is not finite.
template <class V>
struct Baselines {
  In<double> uvw_metres;      ///< [row][3]
  In<double> frequencies_hz;  ///< [channel]
  In<V> weights = {};         ///< [row][channel]; empty for 1.
};

/// How a job was done, over all ranks.
struct Summary {
  int support = 0;  ///< For w-projection, of the widest kernel.
  double oversampling = 0;
  Index grid_nx = 0;
  Index grid_ny = 0;
  Index planes = 0;  ///< From the first that a sample touches to the last; or w-projection's kernels.
  bool is_double = false;
  Split split = Split::planes;
  Index passes = 0;  ///< More than 1 if the samples did not fit the memory at once.
  Index samples = 0;
  Index dropped_samples = 0;
  double weight_sum = 0;
};

/// Images the rows of all ranks into rank 0's `dirty`. Empty `visibilities` stand for 1, which gives the PSF.
/// Collective. The result is there after the graph's `wait`.
template <class V>
Summary image(Graph& graph, const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities,
              View<V> dirty);

/// Each rank gives the same model, and gets the visibilities of its own rows. Those left out become 0.
template <class V>
Summary predict(Graph& graph, const Request& request, const Baselines<V>& baselines, In<V> model,
                View<std::complex<V>> visibilities);

/// `image` and `predict` for a solver that repeats them. The samples are sorted once, and stay where they are gridded
/// if they fit the graph's memory. The graph and the baselines' arrays must outlive it, and those must not change.
/// All of it is collective.
template <class V>
class Operator {
 public:
  Operator(Graph& graph, const Request& request, const Baselines<V>& baselines);
  Operator(Operator&&) noexcept;
  Operator& operator=(Operator&&) noexcept;
  ~Operator();

  Summary image(In<std::complex<V>> visibilities, View<V> dirty);
  Summary predict(In<V> model, View<std::complex<V>> visibilities);

 private:
  std::unique_ptr<detail::OperatorState<V>> state_;
};

/// A load for each variant of each codelet.
std::vector<Load> codelet_loads();

}  // namespace startile::radio

#include <nanobind/stl/complex.h>
#include <nanobind/stl/tuple.h>

#include <startile/apps/radio/python.hpp>
#include <startile/tasks/radio.hpp>

namespace startile::python {

namespace {

using namespace radio;

/// A Field's members, epsilon, and whether it divides by n.
using RequestValues = std::tuple<Index, Index, double, double, double, double, double, bool>;

Request request_of(const RequestValues& values) {
  const auto [nx, ny, dl, dm, l0, m0, epsilon, divides_by_n] = values;
  return {.field = {nx, ny, dl, dm, l0, m0}, .epsilon = epsilon, .divides_by_n = divides_by_n};
}

template <class V>
struct Bindings {
  using Real = Array<V, 2>;
  using ConstReal = Array<const V, 2>;
  using Complex = Array<std::complex<V>, 2>;
  using ConstComplex = Array<const std::complex<V>, 2>;
  using Doubles = Array<const double, 2>;

  static Baselines<V> baselines(const Doubles& uvw, const Doubles& frequencies, const ConstReal& weights) {
    return {view_of(uvw), view_of(frequencies), view_of(weights)};
  }
  static Operator<V>& plan(const std::shared_ptr<void>& kept) { return *static_cast<Operator<V>*>(kept.get()); }

  // An array's type picks the overload, so each function takes one of V.
  static void add_to(nb::module_& module) {
    module.def("image", [](Job& job, const RequestValues& request, const Doubles& uvw, const Doubles& frequencies,
                           const ConstReal& weights, const ConstComplex& visibilities, const Real& dirty) {
      run(job, [&](Graph& graph) {
        image<V>(graph, request_of(request), baselines(uvw, frequencies, weights), view_of(visibilities),
                 view_of(dirty));
      });
    });
    module.def("predict", [](Job& job, const RequestValues& request, const Doubles& uvw, const Doubles& frequencies,
                             const ConstReal& weights, const ConstReal& model, const Complex& visibilities) {
      run(job, [&](Graph& graph) {
        predict<V>(graph, request_of(request), baselines(uvw, frequencies, weights), view_of(model),
                   view_of(visibilities));
      });
    });
    module.def("sort", [](Job& job, const RequestValues& request, const Doubles& uvw, const Doubles& frequencies,
                          const ConstReal& weights) {
      job.run([&](Graph& graph, std::shared_ptr<void>& kept) {
        kept = std::make_shared<Operator<V>>(graph, request_of(request), baselines(uvw, frequencies, weights));
      });
    });
    module.def("image_sorted", [](Job& job, const ConstComplex& visibilities, const Real& dirty) {
      job.run(
          [&](Graph&, const std::shared_ptr<void>& kept) { plan(kept).image(view_of(visibilities), view_of(dirty)); });
    });
    module.def("predict_sorted", [](Job& job, const ConstReal& model, const Complex& visibilities) {
      job.run([&](Graph&, const std::shared_ptr<void>& kept) {
        plan(kept).predict(view_of(model), view_of(visibilities));
      });
    });
  }
};

/// Writes the scaled v, u and w, in that order. A factor of 0 for w gives 0, even if w is not finite.
void swap_u_and_v(const Array<const double, 2>& uvw, double u_factor, double v_factor, double w_factor,
                  const Array<double, 2>& out) {
  const View<double> to = view_of(out);
  const double* from = uvw.data();
  const Index down = uvw.stride(0);
  const Index across = uvw.stride(1);
  const WithoutGil released;
  for (Index row = 0; row < to.shape.ny; ++row, from += down) {
    to(0, row) = v_factor * from[across];
    to(1, row) = u_factor * from[0];
    to(2, row) = w_factor == 0 ? 0 : w_factor * from[2 * across];
  }
}

}  // namespace

void bind_radio(nb::module_& module) {
  bind_radio_observations(module);
  bind_radio_imaging(module);
  module.def("swap_u_and_v", swap_u_and_v);
  Bindings<float>::add_to(module);
  Bindings<double>::add_to(module);
}

}  // namespace startile::python

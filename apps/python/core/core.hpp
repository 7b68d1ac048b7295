// The compiled half of the Python package. The Python half checks types and layouts, and owns the session.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <startile/runtime/graph.hpp>

namespace startile::python {

namespace nb = nanobind;

template <class T, int dimensions>
using Array = nb::ndarray<T, nb::ndim<dimensions>, nb::device::cpu>;

/// Each row must be dense.
template <class T>
View<T> view_of(const Array<T, 2>& rows) {
  const Shape shape{static_cast<Index>(rows.shape(1)), static_cast<Index>(rows.shape(0))};
  return {rows.data(), shape, shape.ny > 1 ? rows.stride(0) : shape.nx};
}

/// It ends only when it is closed, since that waits for workers which a forked child does not have.
template <class T>
class Closable {
 public:
  explicit Closable(std::unique_ptr<T> object) : object_(object.release()) {}
  void close() {
    T* object = std::exchange(object_, nullptr);
    const nb::gil_scoped_release release;
    delete object;
  }
  [[nodiscard]] bool is_open() const { return object_ != nullptr; }
  T& get() {
    if (object_ == nullptr) throw std::logic_error("it has been closed");
    return *object_;
  }

 private:
  T* object_;
};

struct GraphWithState {
  GraphWithState(Session& session, GraphOptions options) : graph(session, std::move(options)) {}

  Graph graph;
  std::shared_ptr<void> kept;  ///< What a plan holds between its calls.
  Run last;
};
using Job = Closable<GraphWithState>;

/// Runs `body(graph)` to its end, without the GIL.
template <class Body>
void run(Job& job, Body body) {
  GraphWithState& own = job.get();
  const nb::gil_scoped_release release;
  own.graph.run([&] { body(own.graph); });
  own.last = own.graph.finish();
}

void bind_radio(nb::module_& module);
void bind_lens(nb::module_& module);
void bind_sar(nb::module_& module);
void bind_fields(nb::module_& module);

}  // namespace startile::python

// Statistics from inside a running simulation, on its own memory, stream and ranks. It needs no Session.
#pragma once

#include <memory>
#include <span>
#include <startile/runtime/ranks.hpp>
#include <startile/tasks/fields/result.hpp>

namespace startile::fields {

/// `gpu` is the current CUDA or HIP device's, by the build's flavour.
enum class Memory { host, gpu };

struct Pointer {
  const void* address = nullptr;
  Precision precision = Precision::float64;

  Pointer() = default;
  Pointer(const float* cells) : address(cells), precision(Precision::float32) {}
  Pointer(const double* cells) : address(cells) {}
};

/// This rank's block of one field.
struct View {
  Pointer first;  ///< The first interior cell.
  Memory memory = Memory::host;
  Triple size = {};                      ///< Without ghosts. It may be empty.
  Triple strides = dense_strides(size);  ///< In elements.
  Triple origin = {};                    ///< The first cell's place in the grid.
};

/// One thread uses it at a time, with the same device current.
class Reducer {
  class State;

 public:
  class Pending {
   public:
    /// Collective. It waits for the kernels, and gives every rank the same result, which lives until the next `submit`.
    const Result& get();

   private:
    friend class Reducer;
    Pending(std::shared_ptr<State> state, Index number) : state_(std::move(state)), number_(number) {}
    std::shared_ptr<State> state_;
    Index number_;
  };

  /// Collective. It allocates all that later calls need. A histogram must have its range. See `ranks_of` in
  /// runtime/mpi.hpp for the caller's own communicator.
  Reducer(const Request& request, const Grid& grid, Memory memory = Memory::host, const Ranks& ranks = {});

  /// Takes a view of each of the grid's fields, all of one size and origin. The ranks' blocks must cover the box once.
  /// On a GPU it puts kernels on the stream and returns, and later work on that stream may overwrite the fields. On the
  /// host it computes at once, on this thread. It drops an earlier result that was not got.
  Pending submit(std::span<const View> views, void* stream = nullptr);
  Pending submit(std::initializer_list<View> views, void* stream = nullptr) {
    return submit(std::span(views.begin(), views.size()), stream);
  }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace startile::fields

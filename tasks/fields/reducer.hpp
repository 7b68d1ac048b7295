/// \file
/// Statistics from inside a running simulation, on its own memory, stream and ranks. No Session is needed.
#pragma once

#include <memory>
#include <span>
#include <startile/runtime/ranks.hpp>
#include <startile/tasks/fields/result.hpp>

namespace startile::fields {

/// Where cells lie. `gpu` is the memory of the current CUDA or HIP device, whichever StarTile was built for.
enum class Memory { host, gpu };

/// A pointer to floats or to doubles.
struct Pointer {
  const void* address = nullptr;
  Precision precision = Precision::float64;

  Pointer() = default;
  Pointer(const float* cells) : address(cells), precision(Precision::float32) {}
  Pointer(const double* cells) : address(cells) {}
};

/// This rank's block of one field.
struct View {
  Pointer first;                         ///< The first interior cell.
  Memory memory = Memory::host;          ///< Must be the memory that the Reducer was made for.
  Triple size = {};                      ///< The cells along x, y and z, without ghosts. A block may be empty.
  Triple strides = dense_strides(size);  ///< The distance between neighbouring cells, in elements.
  Triple origin = {};                    ///< The first interior cell's indices in the whole grid.
};

/// Computes one request again and again on a simulation's arrays. Only one thread may use a Reducer at a time, and the
/// same GPU must be current at every call.
class Reducer {
  class State;

 public:
  /// A result that may still be on its way.
  class Pending {
   public:
    /// Waits for the kernels, and returns the same result on every rank, valid until the next `submit`. Collective.
    const Result& get();

   private:
    friend class Reducer;
    Pending(std::shared_ptr<State> state, Index number) : state_(std::move(state)), number_(number) {}
    std::shared_ptr<State> state_;
    Index number_;
  };

  /// Checks the request, and allocates all that later calls need. Collective. Throws InputError.
  /// \param request What to compute. A histogram must have a range.
  /// \param grid The whole grid, which must be the same on every rank.
  /// \param memory Where the fields will lie.
  /// \param ranks The ranks that share the grid: one process by default, or `ranks_of(communicator)` of
  /// runtime/mpi.hpp.
  Reducer(const Request& request, const Grid& grid, Memory memory = Memory::host, const Ranks& ranks = {});

  /// Starts a reduction, and returns a handle to its result. An earlier result that was not fetched is dropped. On a
  /// GPU the call puts kernels on the stream and returns, and later work on that stream may overwrite the fields. On
  /// the host the call computes at once, on this thread.
  /// \param views One view for each of the grid's fields, all of one size and origin. All ranks' blocks together must
  /// hold each cell of the request's box once.
  /// \param stream A CUDA or HIP stream, or null for the default stream. It is not used on the host.
  Pending submit(std::span<const View> views, void* stream = nullptr);
  /// Starts a reduction of views in braces, as in `submit({ux, uy, uz})`.
  Pending submit(std::initializer_list<View> views, void* stream = nullptr) {
    return submit(std::span(views.begin(), views.size()), stream);
  }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace startile::fields

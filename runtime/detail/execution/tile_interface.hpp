// Tiles as StarPU data. Its own interfaces have 32-bit strides, and cannot reuse a ragged block's device memory.
#pragma once

#include <starpu.h>

#include <atomic>
#include <mutex>
#include <startile/runtime/detail/execution/task.hpp>

namespace startile::detail {

struct TimedCopy {
  unsigned node = 0;  ///< The device's.
  bool is_up = false;
  Index bytes = 0;
  gpu::Stopwatch stopwatch = {};
};

struct Traffic {
  std::atomic<Index> to_device = 0;
  std::atomic<Index> from_device = 0;
  std::mutex mutex;
  std::vector<TimedCopy> timed;  ///< Only StarPU's CUDA driver tells which stream a copy is on.
};

/// A tile's copy in one memory. Copies away from home are dense.
struct TileCopy {
  RawView view;
  Index element_bytes = 0;
  Index allocated_bytes = 0;
  Traffic* traffic = nullptr;
  bool skips_host = false;  ///< Workspace that CPU workers are given no room for.

  [[nodiscard]] Index bytes() const { return view.shape.size() * element_bytes; }
};

inline RawView dense(void* memory, const Shape& shape) { return {memory, shape, shape.nx, shape.nx * shape.ny}; }
/// Within one GPU's memory.
void copy_on_gpu(const RawView& from, const RawView& to, Index element_bytes, void* stream);

/// Sizes go up in quarters of an octave, so that tiles of about one size can reuse each other's memory.
Index size_class(Index bytes);

/// Registers tiles. A StarPU handle costs more to make than a small task does to run, so those that never left the
/// host are kept and pointed at the next tile's memory.
class Handles {
 public:
  Handles() = default;
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;

  /// With null `view.memory`, StarPU allocates the tile wherever it is first written.
  starpu_data_handle_t make(const RawView& view, Index element_bytes, bool skips_host = false,
                            int home = STARPU_MAIN_RAM);
  /// Takes back a handle with a home and no task or transfer left. False if the caller must unregister it.
  bool keep(starpu_data_handle_t handle);
  /// Unregisters those that were kept, and keeps no more.
  void close();

  Traffic traffic;

 private:
  std::vector<starpu_data_handle_t> spare_;
  std::size_t most_spare_ = 256;
};

void teach_mpi_about_tiles();
/// The first tile would do it too, but without a lock, and graphs may start on several threads.
void teach_starpu_about_tiles();

}  // namespace startile::detail

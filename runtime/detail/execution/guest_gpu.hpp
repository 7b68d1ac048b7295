// Work on the caller's own GPU and streams, which needs no session.
#pragma once

#include <memory>
#include <startile/runtime/worker.hpp>

namespace startile::detail {

/// The device that is current when it is made. Only the constructor and the allocations may synchronise it.
class GuestGpu {
 public:
  /// Throws InputError where there is none. With an index, that device is made current first.
  explicit GuestGpu(int index = -1);

  [[nodiscard]] std::shared_ptr<void> allocate(Index bytes) const;
  [[nodiscard]] std::shared_ptr<void> allocate_pinned(Index bytes) const;
  /// A stream that waits for no other.
  [[nodiscard]] std::shared_ptr<void> new_stream() const;
  /// For starting a codelet's kernels. They come after what is on the stream, and after the last `mark`.
  [[nodiscard]] Gpu worker(void* stream);
  /// In either direction.
  void copy(void* stream, void* to, const void* from, Index bytes) const;
  /// Notes the end of what is on the stream, and throws if a kernel did not start.
  void mark(void* stream);
  /// For the last mark.
  void wait() const;

 private:
  WorkerCache cache_;
  std::shared_ptr<void> event_;
};

}  // namespace startile::detail

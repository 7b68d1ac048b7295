// Host memory for tiles. Pinning pages for an accelerator is slow, and so is touching new ones, so blocks are reused.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <startile/runtime/detail/session/engine.hpp>

namespace startile::detail {

class HostPool {
 public:
  struct Block {
    std::shared_ptr<void> memory;
    Index bytes = 0;
  };

  /// Idle blocks are freed to keep the total under `limit_bytes`.
  HostPool(const Engine& engine, Index limit_bytes);

  /// Memory outside the pool, pinned if there is an accelerator.
  [[nodiscard]] std::shared_ptr<void> allocate(Index bytes) const;
  /// It may be up to `slack` times as large as a new block would be.
  Block take(Index bytes, Index slack);
  /// Lowers the limit by memory that is held elsewhere.
  void leave_room(Index bytes);
  void give(Block block);

 private:
  void trim(Index coming_bytes);

  Kind kind_ = Kind::cpu;
  int device_ = 0;
  Index limit_bytes_;
  std::mutex mutex_;
  Index total_bytes_ = 0;
  std::multimap<Index, std::shared_ptr<void>> idle_;
};

}  // namespace startile::detail

#include <fmt/format.h>
#include <sys/mman.h>

#include <startile/runtime/detail/execution/host_pool.hpp>
#include <startile/runtime/detail/execution/opencl.hpp>
#include <startile/runtime/detail/execution/tile_interface.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

HostPool::HostPool(const Engine& engine, Index limit_bytes) : limit_bytes_(limit_bytes) {
  for (const WorkerSlot& worker : engine.workers) {
    if (engine.groups[worker.group].on_host) continue;
    kind_ = engine.groups[worker.group].kind;
    device_ = worker.device;
    break;
  }
}

std::shared_ptr<void> HostPool::allocate(Index bytes) const {
  constexpr Index worth_pinning = Index{1} << 17;
  if (bytes < worth_pinning) {
    constexpr std::align_val_t alignment{64};
    return {operator new(bytes, alignment), [](void* data) { operator delete(data, alignment); }};
  }
  if (uses_opencl(kind_)) {
    if (auto memory = opencl::pinned_memory(device_, bytes)) return memory;
  }
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw MachineError(fmt::format("out of memory for a buffer of {} MiB", bytes >> 20));
  madvise(data, bytes, MADV_HUGEPAGE);
  const std::shared_ptr<void> memory(data, [bytes](void* mapped) { munmap(mapped, bytes); });
  std::shared_ptr<void> pinned;
  if (kind_ == gpu::kind()) gpu::on_device(device_, [&] { pinned = gpu::pin(memory, bytes); });
  return pinned ? pinned : memory;
}

void HostPool::trim(Index coming_bytes) {
  while (total_bytes_ + coming_bytes > limit_bytes_ && !idle_.empty())
    total_bytes_ -= idle_.extract(idle_.begin()).key();
}

void HostPool::leave_room(Index bytes) {
  const std::lock_guard lock(mutex_);
  limit_bytes_ -= bytes;
  trim(0);
}

HostPool::Block HostPool::take(Index bytes, Index slack) {
  const std::lock_guard lock(mutex_);
  if (const auto at = idle_.lower_bound(bytes); at != idle_.end() && at->first <= slack * size_class(bytes)) {
    auto node = idle_.extract(at);
    return {std::move(node.mapped()), node.key()};
  }
  bytes = size_class(bytes);
  trim(bytes);
  Block block{allocate(bytes), bytes};
  total_bytes_ += bytes;
  return block;
}

void HostPool::give(Block block) {
  const std::lock_guard lock(mutex_);
  idle_.emplace(block.bytes, std::move(block.memory));
}

}  // namespace startile::detail

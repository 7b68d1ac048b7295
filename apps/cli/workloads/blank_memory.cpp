#include <sys/mman.h>

#include <startile/apps/cli/workloads/workload.hpp>
#include <startile/runtime/error.hpp>

namespace startile::bench {

std::shared_ptr<void> blank_memory(double bytes) {
  const auto length = static_cast<std::size_t>(bytes) + 1;
  void* memory = mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw InputError("this process has too few addresses for a job of that `--scale`");
  return {memory, [length](void* own) { munmap(own, length); }};
}

}  // namespace startile::bench

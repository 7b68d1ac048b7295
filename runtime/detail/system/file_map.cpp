#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <startile/runtime/detail/system/file_map.hpp>

namespace startile::detail {

namespace {

/// A signal handler reads these. A slot is claimed by its length, and counts once it has a start.
struct Slot {
  std::atomic<Index> bytes = 0;
  std::atomic<char*> start = nullptr;
  std::atomic<bool> is_lost = false;
};
std::array<Slot, 1024> slots;

// Older headers lack their names.
constexpr int populate_read = 22;
constexpr int populate_write = 23;

}  // namespace

std::unique_ptr<FileMap> FileMap::of(int descriptor, Index start, Index bytes, Use use) {
  const int access = use == Use::writing ? PROT_READ | PROT_WRITE : PROT_READ;
  void* memory = mmap(nullptr, bytes, access, MAP_SHARED, descriptor, start);
  if (memory == MAP_FAILED) return nullptr;
  if (use == Use::writing) madvise(memory, bytes, MADV_HUGEPAGE);
  for (int n = 0; n < std::ssize(slots); ++n) {
    if (Index none = 0; !slots[n].bytes.compare_exchange_strong(none, bytes)) continue;
    slots[n].is_lost = false;
    slots[n].start = static_cast<char*>(memory);
    return std::unique_ptr<FileMap>(new FileMap(slots[n].start, bytes, use, n));
  }
  munmap(memory, bytes);
  return nullptr;
}

FileMap::~FileMap() {
  slots[slot_].start = nullptr;
  slots[slot_].bytes = 0;
  munmap(data_, bytes_);
}

bool FileMap::fill(Index offset, Index bytes) const {
  const Index before = offset % sysconf(_SC_PAGESIZE);
  const int advice = use_ == Use::writing ? populate_write : populate_read;
  return madvise(data_ + offset - before, before + bytes, advice) == 0 || (errno == EINVAL && use_ == Use::reading);
}

void FileMap::drop(Index offset, Index bytes) const {
  const Index first = offset / unit * unit;
  madvise(data_ + first, std::min(round_up(offset + bytes, unit), bytes_) - first, MADV_DONTNEED);
}

bool FileMap::is_whole() const { return !slots[slot_].is_lost; }

bool FileMap::survive_loss_at(const void* address) noexcept {
  for (Slot& slot : slots) {
    char* start = slot.start;
    const Index bytes = slot.bytes;
    if (start == nullptr || address < start || address >= start + bytes || start != slot.start) continue;
    slot.is_lost = true;
    constexpr int zeros_in_place = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
    return mmap(start, bytes, PROT_READ | PROT_WRITE, zeros_in_place, -1, 0) != MAP_FAILED;
  }
  return false;
}

}  // namespace startile::detail

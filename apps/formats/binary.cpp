// Threads that map and unmap wait for one another, and for all that are filling in pages. So they share a window of
// the file, in which each only fills in its own pages and then drops them.
#include <sys/mman.h>

#include <startile/apps/formats/binary.hpp>

namespace startile::formats {

namespace {

constexpr Index window_step = Index{1} << 28;
constexpr Index window_bytes = window_step + window_step / 4;
/// Filling in a page may fill in its neighbours this far, which must be dropped with it.
constexpr Index folio_bytes = 2 << 20;

}  // namespace

std::shared_ptr<char> BinaryFile::window_at(Index start) const {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<char> window = start == window_start_ ? window_.lock() : nullptr;
  if (window) return window;
  const Index length = std::min(window_bytes, size_ - start);
  void* memory = mmap(nullptr, length, PROT_READ, MAP_SHARED, descriptor_, start);
  if (memory == MAP_FAILED) return nullptr;
  window.reset(static_cast<char*>(memory), [length](char* own) { munmap(own, length); });
  window_start_ = start;
  window_ = window;
  return window;
}

std::shared_ptr<const void> BinaryFile::map(Index offset, Index bytes) const {
  const Index within = offset % window_step;
  if (within + bytes > window_bytes || offset + bytes > size_) return nullptr;
  const std::shared_ptr<char> window = window_at(offset - within);
  if (!window) return nullptr;
  const Index before = within % sysconf(_SC_PAGESIZE);
  const Index length = before + bytes;
  const Index first = within / folio_bytes * folio_bytes;
  const Index end = std::min({round_up(within + bytes, folio_bytes), window_bytes, size_ - offset + within});
  const std::shared_ptr<char> pages(window.get() + within - before,
                                    [=](char*) { madvise(window.get() + first, end - first, MADV_DONTNEED); });
  constexpr int populate_read = 22;  // From Linux 5.14 on. It fails where touching a page would raise a signal.
  struct stat status = {};
  if ((madvise(pages.get(), length, populate_read) != 0 && errno != EINVAL) || fstat(descriptor_, &status) != 0 ||
      status.st_size < offset + bytes) {
    return nullptr;
  }
  return {pages, pages.get() + before};
}

}  // namespace startile::formats

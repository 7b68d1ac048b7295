#include <startile/apps/formats/binary.hpp>
#include <startile/runtime/detail/system/file_map.hpp>

namespace startile::formats {

using detail::FileMap;

namespace {

constexpr Index window_step = Index{1} << 28;
constexpr Index window_bytes = window_step + window_step / 4;

}  // namespace

std::shared_ptr<FileMap> BinaryFile::window_at(Index start) const {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<FileMap> window = start == window_start_ ? window_.lock() : nullptr;
  if (window) return window;
  window = FileMap::of(descriptor_, start, std::min(window_bytes, size_ - start), FileMap::Use::reading);
  window_start_ = start;
  window_ = window;
  return window;
}

std::shared_ptr<const void> BinaryFile::map(Index offset, Index bytes, const std::function<void()>& on_loss) const {
  const Index within = offset % window_step;
  if (within + bytes > window_bytes || offset + bytes > size_) return nullptr;
  const std::shared_ptr<FileMap> window = window_at(offset - within);
  if (!window) return nullptr;
  const std::shared_ptr<const void> pages(window->data() + within, [=](const void*) {
    window->drop(within, bytes);
    if (!window->is_whole()) on_loss();
  });
  struct stat status = {};
  const bool is_there =
      window->fill(within, bytes) && fstat(descriptor_, &status) == 0 && status.st_size >= offset + bytes;
  return is_there ? pages : nullptr;
}

}  // namespace startile::formats

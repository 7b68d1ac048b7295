// Binary input that many threads read at once.
#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <startile/apps/formats/byte_order.hpp>
#include <startile/runtime/detail/system/open_files.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {
class FileMap;
}

namespace startile::formats {

class BinaryFile {
 public:
  explicit BinaryFile(const std::filesystem::path& path)
      : name_(path.string()), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    struct stat status = {};
    if (descriptor_ < 0) startile::detail::check_open_files(name_);
    if (descriptor_ < 0) throw InputError(fmt::format("cannot read {}: {}", name_, std::strerror(errno)));
    if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
      close(descriptor_);
      throw InputError(name_ + " is not a regular file");
    }
    size_ = status.st_size;
  }
  BinaryFile(const BinaryFile&) = delete;
  BinaryFile& operator=(const BinaryFile&) = delete;
  ~BinaryFile() { close(descriptor_); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Index size() const { return size_; }

  /// A double, so that a header's product of sizes cannot overflow.
  void require(double bytes) const {
    if (bytes <= static_cast<double>(size_)) return;
    throw InputError(fmt::format("{} is truncated: it has {} bytes, and should have {:.0f}", name_, size_, bytes));
  }

  void read(Index offset, Index bytes, void* data) const {
    for (Index done = 0; done < bytes;) {
      const ssize_t count = pread(descriptor_, static_cast<char*>(data) + done, bytes - done, offset + done);
      if (count == 0) throw InputError(name_ + " was truncated while it was read");
      if (count < 0 && errno != EINTR)
        throw MachineError(fmt::format("cannot read {}: {}", name_, std::strerror(errno)));
      done += std::max<ssize_t>(count, 0);
    }
  }

  /// These bytes, mapped and read. Null if that fails, which `read` may then explain. `on_loss` is called as they are
  /// given back, if they turned to zeros meanwhile.
  [[nodiscard]] std::shared_ptr<const void> map(Index offset, Index bytes, const std::function<void()>& on_loss) const;

  /// Its first bytes, or all of a shorter file.
  [[nodiscard]] std::string start(Index bytes) const {
    std::string text(std::min(bytes, size_), ' ');
    read(0, std::ssize(text), text.data());
    return text;
  }

  template <class T>
  [[nodiscard]] T value_at(Index offset, std::endian order) const {
    require(static_cast<double>(offset) + sizeof(T));
    std::array<std::byte, sizeof(T)> bytes{};
    read(offset, sizeof(T), bytes.data());
    return from_bytes<T>(bytes.data(), order);
  }

 private:
  [[nodiscard]] std::shared_ptr<detail::FileMap> window_at(Index start) const;

  mutable std::mutex mutex_;
  mutable std::weak_ptr<detail::FileMap> window_;
  mutable Index window_start_ = -1;
  std::string name_;
  int descriptor_;
  Index size_ = 0;
};

/// Serves one thread's small reads, which mostly follow one another, from larger ones.
class ReadAhead {
 public:
  explicit ReadAhead(const BinaryFile& file) : file_(file) {}

  /// Valid until the next call.
  const std::byte* at(Index offset, Index bytes) {
    if (offset < start_ || offset + bytes > start_ + std::ssize(buffer_)) {
      buffer_.resize(std::max(bytes, std::min<Index>(1 << 15, file_.size() - offset)));
      file_.read(start_ = offset, std::ssize(buffer_), buffer_.data());
    }
    return buffer_.data() + (offset - start_);
  }

 private:
  const BinaryFile& file_;
  std::vector<std::byte> buffer_;
  Index start_ = 0;
};

}  // namespace startile::formats

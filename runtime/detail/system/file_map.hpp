// A part of a file in memory, which several threads share. Threads that map and unmap wait for one another, so each
// only fills in its own pages and then drops them.
#pragma once

#include <memory>
#include <startile/runtime/view.hpp>

namespace startile::detail {

class FileMap {
 public:
  /// Filling in a page may fill in its neighbours this far.
  static constexpr Index unit = 2 << 20;

  enum class Use { reading, writing };
  /// Null if the file cannot be mapped. `start` is a multiple of `unit`.
  static std::unique_ptr<FileMap> of(int descriptor, Index start, Index bytes, Use use);
  FileMap(const FileMap&) = delete;
  FileMap& operator=(const FileMap&) = delete;
  ~FileMap();

  [[nodiscard]] char* data() const { return data_; }
  [[nodiscard]] Index size() const { return bytes_; }
  /// False where touching these bytes would fail. A kernel before 5.14 cannot tell, and then only reading is tried.
  [[nodiscard]] bool fill(Index offset, Index bytes) const;
  void drop(Index offset, Index bytes) const;
  /// False once a page was lost, as when the file shrinks. From then on the map holds zeros that are not the file's.
  [[nodiscard]] bool is_whole() const;

  /// For the handler of SIGBUS. Returns whether the address is in a map, which can then be touched.
  static bool survive_loss_at(const void* address) noexcept;

 private:
  FileMap(char* data, Index bytes, Use use, int slot) : data_(data), bytes_(bytes), use_(use), slot_(slot) {}

  char* data_;
  Index bytes_;
  Use use_;
  int slot_;
};

}  // namespace startile::detail

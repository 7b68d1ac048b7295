#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/runtime/detail/system/shared_library.hpp>

namespace startile::formats {

bool is_hdf5(const std::filesystem::path& path) {
  constexpr std::uint64_t signature = 0x894844460d0a1a0a;
  const BinaryFile file(path);
  // A user's block of any power of two from 512 bytes may come first.
  for (Index at = 0; at + 8 <= file.size(); at = std::max<Index>(512, 2 * at)) {
    if (file.value_at<std::uint64_t>(at, std::endian::big) == signature) return true;
  }
  return false;
}

std::shared_ptr<Hdf5File> open_hdf5(const std::filesystem::path& path) {
  static const detail::SharedLibrary library({"$ORIGIN/libstartile_hdf5.so", "libstartile_hdf5.so"});
  std::shared_ptr<Hdf5File> file;
  library.find<decltype(startile_open_hdf5)>("startile_open_hdf5")(path.c_str(), &file);
  return file;
}

}  // namespace startile::formats

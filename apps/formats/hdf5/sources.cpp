#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <startile/apps/formats/hdf5/library.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr int max_depth = 4;
using Text = std::array<char, 4096>;

void check_external(hid_t dataset, hid_t layout, const std::string& name) {
  auto left = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset), name)) *
              static_cast<hsize_t>(H5Tget_size(Handle(H5Dget_type(dataset), name)));
  Text prefix{};
  H5Pget_efile_prefix(Handle(H5Dget_access_plist(dataset), name), prefix.data(), prefix.size() - 1);
  for (int n = 0; n < H5Pget_external_count(layout) && left > 0; ++n) {
    Text file{};
    off_t offset = 0;
    hsize_t bytes = 0;
    if (H5Pget_external(layout, n, file.size() - 1, file.data(), &offset, &bytes) < 0) refuse(name);
    bytes = std::min<hsize_t>(bytes, left);
    left -= bytes;
    std::error_code error;
    if (fs::file_size(fs::path(prefix.data()) / file.data(), error) < offset + bytes || error)
      throw InputError(
          fmt::format("{} is stored in {}, which is {}", name, file.data(), error ? "missing" : "truncated"));
  }
}

/// Where HDF5 looks, in its order. Empty if it is in none of those places.
fs::path find_source(const fs::path& own, fs::path source) {
  if (source == ".") return own;
  std::error_code ignored;
  if (source.is_absolute() && fs::exists(source, ignored)) return source;
  if (source.is_absolute()) source = source.filename();
  for (const fs::path& folder : {own.parent_path(), fs::path("."), fs::canonical(own, ignored).parent_path()}) {
    if (fs::exists(folder / source, ignored)) return folder / source;
  }
  return {};
}

void check_virtual(hid_t dataset, hid_t layout, const std::string& name, int depth) {
  if (depth == max_depth) throw InputError(fmt::format("{} has virtual datasets more than {} deep", name, max_depth));
  Text own{};
  H5Fget_name(dataset, own.data(), own.size() - 1);
  std::size_t count = 0;
  H5Pget_virtual_count(layout, &count);
  for (std::size_t n = 0; n < count; ++n) {
    Text file{};
    Text path{};
    H5Pget_virtual_filename(layout, n, file.data(), file.size() - 1);
    H5Pget_virtual_dsetname(layout, n, path.data(), path.size() - 1);
    // With a pattern in its name, the dataset ends where its sources do.
    const std::string source = fmt::format("{}:{}", file.data(), path.data());
    if (source.find('%') != std::string::npos) continue;
    const fs::path found = find_source(own.data(), file.data());
    if (found.empty() && std::getenv("HDF5_VDS_PREFIX") != nullptr) continue;
    if (found.empty()) throw InputError(fmt::format("{} takes values from {}, which is missing", name, file.data()));
    const std::string whence = fmt::format("{}, a source of {}", source, name);
    const Handle holder(H5Fopen(found.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), whence);
    check_sources(Handle(H5Dopen2(holder, path.data(), H5P_DEFAULT), whence), name, depth + 1);
  }
}

}  // namespace

void check_sources(hid_t dataset, const std::string& name, int depth) {
  const Handle layout(H5Dget_create_plist(dataset), name);
  if (H5Pget_layout(layout) == H5D_VIRTUAL) check_virtual(dataset, layout, name, depth);
  if (H5Pget_external_count(layout) > 0) check_external(dataset, layout, name);
}

}  // namespace startile::formats

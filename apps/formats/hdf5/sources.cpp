#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>
#include <startile/apps/formats/hdf5/attributes.hpp>
#include <startile/apps/formats/hdf5/sources.hpp>
#include <vector>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr int max_depth = 4;
using Text = std::array<char, 4096>;

/// Where HDF5 looks, in its order. Empty if it is in none of those places.
fs::path find_source(const fs::path& own, fs::path source) {
  if (source == ".") return own;
  std::error_code ignored;
  if (source.is_absolute() && fs::exists(source, ignored)) return source;
  if (source.is_absolute()) source = source.filename();
  std::vector<fs::path> folders;
  const char* prefixes = std::getenv("HDF5_VDS_PREFIX");
  std::istringstream list(prefixes != nullptr ? prefixes : "");
  for (std::string prefix; std::getline(list, prefix, ':');) {
    constexpr std::string_view origin = "${ORIGIN}";
    if (prefix.starts_with(origin)) prefix.replace(0, origin.size(), fs::absolute(own).parent_path() / "");
    folders.emplace_back(prefix);
  }
  folders.insert(folders.end(), {own.parent_path(), fs::path("."), fs::canonical(own, ignored).parent_path()});
  for (const fs::path& folder : folders) {
    if (fs::exists(folder / source, ignored)) return folder / source;
  }
  return {};
}

/// In a source's name, `%b` stands for a block's number and `%%` for the sign itself.
std::string name_of_block(std::string_view pattern, int block) {
  std::string name;
  for (std::size_t n = 0; n < pattern.size(); ++n) {
    const bool is_number = pattern.substr(n).starts_with("%b");
    if (pattern[n] == '%') ++n;
    name += is_number ? std::to_string(block) : std::string(pattern.substr(n, 1));
  }
  return name;
}

}  // namespace

fs::path file_of(hid_t object) {
  Text name{};
  H5Fget_name(object, name.data(), name.size() - 1);
  return name.data();
}

Sources::Sources(hid_t dataset, std::string name) : name_(std::move(name)) { coding_ = add(dataset, 0); }

void Sources::check_still_open() const {
  for (const fs::path& file : opened_late_) {
    const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
      throw InputError(fmt::format("{} takes values from {}, which cannot be opened: {}", name_, file.string(),
                                   errno == EMFILE ? "raise `ulimit -n`" : std::generic_category().message(errno)));
    }
    close(descriptor);
  }
}

Coding Sources::add(hid_t dataset, int depth) {
  files_.insert(file_of(dataset));
  const Handle layout(H5Dget_create_plist(dataset), name_);
  H5D_fill_time_t when = H5D_FILL_TIME_NEVER;
  H5D_fill_value_t fill = H5D_FILL_VALUE_UNDEFINED;
  H5Pget_fill_time(layout, &when);
  H5Pfill_value_defined(layout, &fill);
  if (when == H5D_FILL_TIME_NEVER || fill == H5D_FILL_VALUE_UNDEFINED) may_skip_values_ = true;
  if (H5Pget_external_count(layout) > 0) add_external(dataset, layout);
  return H5Pget_layout(layout) == H5D_VIRTUAL ? add_virtual(dataset, layout, depth) : coding_of(dataset, name_);
}

void Sources::add_external(hid_t dataset, hid_t layout) {
  auto left = H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset), name_)) *
              static_cast<hsize_t>(H5Tget_size(Handle(H5Dget_type(dataset), name_)));
  Text prefix{};
  H5Pget_efile_prefix(Handle(H5Dget_access_plist(dataset), name_), prefix.data(), prefix.size() - 1);
  for (int n = 0; n < H5Pget_external_count(layout) && left > 0; ++n) {
    Text file{};
    off_t offset = 0;
    hsize_t bytes = 0;
    if (H5Pget_external(layout, n, file.size() - 1, file.data(), &offset, &bytes) < 0) refuse(name_);
    bytes = std::min<hsize_t>(bytes, left);
    left -= bytes;
    const fs::path path = fs::path(prefix.data()) / file.data();
    std::error_code error;
    if (fs::file_size(path, error) < offset + bytes || error)
      throw InputError(
          fmt::format("{} is stored in {}, which is {}", name_, file.data(), error ? "missing" : "truncated"));
    files_.insert(path);
  }
}

Coding Sources::add_virtual(hid_t dataset, hid_t layout, int depth) {
  if (depth == max_depth) throw InputError(fmt::format("{} has virtual datasets more than {} deep", name_, max_depth));
  const fs::path own = file_of(dataset);
  std::vector<Coding> codings;
  std::size_t count = 0;
  H5Pget_virtual_count(layout, &count);
  for (std::size_t n = 0; n < count; ++n) {
    Text file{};
    Text path{};
    H5Pget_virtual_filename(layout, n, file.data(), file.size() - 1);
    H5Pget_virtual_dsetname(layout, n, path.data(), path.size() - 1);
    const auto names = [&](int block) {
      return std::pair(name_of_block(file.data(), block), name_of_block(path.data(), block));
    };
    // With numbered sources, the dataset ends where they do.
    const bool is_numbered = names(0) != names(1);
    for (int block = 0; block == 0 || is_numbered; ++block) {
      const std::optional<Coding> coding =
          add_source(own, names(block).first, names(block).second, !is_numbered, depth);
      if (!coding) break;
      codings.push_back(*coding);
    }
  }

  Coding all = coding_of(dataset, name_);
  const bool has_own_scale = all.is_scaled();
  for (const Coding& coding : codings) {
    if (!has_own_scale && (coding.scale != codings[0].scale || coding.offset != codings[0].offset))
      throw InputError(name_ + " joins sources that differ in `scale_factor` or `add_offset`: name each source");
    all.add(coding);
  }
  return all;
}

std::optional<Coding> Sources::add_source(const fs::path& own, const std::string& file, const std::string& path,
                                          bool is_needed, int depth) {
  const fs::path found = find_source(own, file);
  if (found.empty() && is_needed)
    throw InputError(fmt::format("{} takes values from {}, which is missing", name_, file));
  if (found.empty()) return std::nullopt;
  const std::string whence = fmt::format("{}:{}, a source of {}", file, path, name_);
  const Handle holder(H5Fopen(found.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), whence);
  if (!is_needed && H5Lexists(holder, path.c_str(), H5P_DEFAULT) <= 0) return std::nullopt;
  const Handle source(H5Dopen2(holder, path.c_str(), H5P_DEFAULT), whence);
  files_.insert(found);
  opened_late_.insert({found, file_of(source)});
  return add(source, depth + 1);
}

}  // namespace startile::formats

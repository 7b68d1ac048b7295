#include <fmt/format.h>

#include <algorithm>
#include <startile/apps/formats/paths.hpp>
#include <startile/runtime/detail/system/open_files.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path.empty() ? "." : path, ignored);
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

fs::path folder_above(const fs::path& path) {
  fs::path own = path;
  while (own.has_relative_path() && (!own.has_filename() || own.filename() == ".")) own = own.parent_path();
  return own.empty() || own.filename() == ".." ? own / ".." : own.parent_path();
}

std::string own_name(const fs::path& path) {
  const fs::path whole = fs::absolute(path.empty() ? "." : path).lexically_normal();
  return (whole.has_filename() ? whole : whole.parent_path()).filename();
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::error_code error;
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder, error))
    names.push_back(entry.path().filename());
  if (error) detail::check_open_files(folder, error.message());
  if (error) throw InputError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  std::ranges::sort(names);
  return names;
}

}  // namespace startile::formats

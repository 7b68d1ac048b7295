// Replaces one small file that belongs to no job, such as a model store or a cache.
#include <unistd.h>

#include <startile/runtime/detail/system/file_writing.hpp>
#include <startile/runtime/detail/system/workspace.hpp>
#include <startile/runtime/output.hpp>

namespace startile::detail {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& name) {
  std::error_code error;
  fs::path path = fs::absolute(name, error);
  for (int depth = 0; depth < 40 && fs::is_symlink(path, error); ++depth) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  const fs::path canonical = fs::weakly_canonical(path, error);
  return error ? path : canonical;
}

void replace_file(const fs::path& name, std::string_view contents) {
  const fs::path target = resolved(name);
  const std::unique_ptr<Workspace> workspace = workspace_in(target.parent_path(), name);
  const fs::path temporary = workspace->temporary_for(target.filename());
  const int descriptor = create_temporary(temporary, target);
  if (descriptor < 0) fail_to_write(name, errno);
  // Without the flush, a power cut could leave the new name on an empty file. EINVAL says that there is no flushing.
  const int cause = write_all(descriptor, contents) && (fsync(descriptor) == 0 || errno == EINVAL) ? 0 : errno;
  if (close(descriptor) != 0 || cause != 0) fail_to_write(name, cause != 0 ? cause : errno);
  if (rename(temporary.c_str(), target.c_str()) != 0) fail_to_write(name, errno);
}

}  // namespace startile::detail

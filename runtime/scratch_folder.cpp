#include <fmt/format.h>
#include <sys/stat.h>

#include <startile/runtime/detail/system/temporaries.hpp>
#include <startile/runtime/detail/system/workspace.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/output.hpp>

namespace startile {

ScratchFolder::ScratchFolder(const std::filesystem::path& parent) {
  try {
    workspace_ = std::make_unique<detail::Workspace>(detail::resolved(parent));
    path_ = workspace_->temporary_for("");
    const detail::WholeStep step;
    if (mkdir(path_.c_str(), 0700) != 0) throw std::system_error(errno, std::generic_category());
  } catch (const std::system_error& error) {
    throw MachineError(fmt::format("cannot make a folder in {}: {}", parent.string(), error.code().message()));
  }
}

ScratchFolder::~ScratchFolder() = default;

}  // namespace startile

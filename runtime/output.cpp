// Claims the names of a job's outputs, and gives the files those names together.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <startile/runtime/detail/system/file_writing.hpp>
#include <startile/runtime/detail/system/temporaries.hpp>
#include <startile/runtime/detail/system/workspace.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/output.hpp>
#include <utility>

namespace startile {

namespace fs = std::filesystem;
using detail::resolved;
using detail::WholeStep;
using detail::Workspace;

Outputs::Outputs(Ranks ranks, std::vector<fs::path> inputs) : ranks_(std::move(ranks)), inputs_(std::move(inputs)) {
  for (fs::path& input : inputs_) input = resolved(input);
}
Outputs::Outputs(Outputs&&) noexcept = default;
Outputs& Outputs::operator=(Outputs&&) noexcept = default;
Outputs::~Outputs() = default;

OutputFile& Outputs::add(const fs::path& name) {
  std::unique_ptr<OutputFile> file(new OutputFile(name));
  file->target_ = resolved(name);
  std::error_code error;
  const bool exists = fs::exists(name, error);
  if (!exists || fs::is_regular_file(name, error)) {
    const std::string& target = file->target_.native();
    for (const fs::path& input : inputs_) {
      const std::string& own = input.native();
      if (!target.starts_with(own)) continue;
      if (target == own || (exists && (own.ends_with('/') || target[own.size()] == '/')))
        throw InputError(name.string() + " is an input: choose another output name");
    }
    if (!targets_.insert(target).second) throw InputError(name.string() + " is named for two outputs");
  }
  return *files_.emplace_back(std::move(file));
}

OutputFile& Outputs::add_on_root(const fs::path& name, const Replaces& replaces) {
  OutputFile& file = add(name);
  file.note_earlier_file();
  file.check_replacing(replaces);
  if (pretends_) {
    file.pretend();
  } else if (!file.open_stream()) {
    claim(file);
  }
  return file;
}

void Outputs::claim(OutputFile& file) {
  // A bind mount gives a folder a second path. With a workspace for each path, the job would wait for itself to rename.
  for (const auto& [known, workspace] : workspaces_) {
    if (std::error_code ignored; fs::equivalent(known, file.target_.parent_path(), ignored))
      file.target_ = known / file.target_.filename();
  }
  const fs::path folder = file.target_.parent_path();
  if (!workspaces_.contains(folder)) workspaces_.emplace(folder, detail::workspace_in(folder, file.name_));
  const Workspace& workspace = *workspaces_.at(folder);
  if (workspace.is_claimed(file.target_.filename())) {
    throw InputError(fmt::format("another run is writing {}: wait for it to end, or give each run its own output",
                                 file.name_.string()));
  }
  file.create(workspace.temporary_for(file.target_.filename()));
}

OutputFile& Outputs::create_shared(const fs::path& name, Index bytes, std::string_view head, const Replaces& replaces) {
  const std::string temporary = ranks_.from_root([&] {
    OutputFile& file = add_on_root(name, replaces);
    if (!pretends_) file.reserve(bytes);
    file.append(head);
    return file.temporary_.string();
  });
  ranks_.together([&] {
    if (ranks_.is_root()) return;
    pretends_ ? add(name).pretend() : add(name).join(temporary);
  });
  files_.back()->spare_descriptor();
  if (!pretends_) files_.back()->map();
  return *files_.back();
}

OutputFile* Outputs::create(const fs::path& name, const Replaces& replaces) {
  ranks_.together([&] {
    if (ranks_.is_root()) add_on_root(name, replaces).spare_descriptor();
  });
  return ranks_.is_root() ? files_.back().get() : nullptr;
}

void Outputs::make_folder(const fs::path& name) {
  if (pretends_ || !ranks_.is_root()) return;
  std::error_code error;
  const bool is_new = fs::create_directories(name, error);
  if (error) throw InputError(fmt::format("cannot make the folder {}: {}", name.string(), error.message()));
  if (!is_new) return;
  const auto listed = std::make_shared<detail::Temporary>(resolved(name), detail::Temporary::Extent::if_empty);
  // A later folder may lie in an earlier one, and must go first.
  made_folders_.emplace(made_folders_.begin(), nullptr, [listed](void*) { listed->remove(); });
}

void Outputs::will_change(const fs::path& name) {
  const fs::path folder = changed_.emplace_back(resolved(name));
  std::error_code ignored;
  if (pretends_ || !ranks_.is_root() || workspaces_.contains(folder)) return;
  if (!fs::is_directory(folder, ignored) || access(folder.c_str(), W_OK) != 0) return;
  OutputFile whole(name);
  whole.target_ = folder / "the whole folder";
  claim(whole);
}

std::vector<fs::path> Outputs::read() const { return inputs_; }

std::vector<fs::path> Outputs::written() const {
  std::vector<fs::path> paths = changed_;
  for (const auto& file : files_) {
    std::error_code ignored;
    if (!fs::is_other(file->target_, ignored)) paths.push_back(file->target_);
  }
  return paths;
}

void Outputs::synchronize() {
  if (ranks_.size() == 1) return;
  // Network file systems promise only that an open sees what was closed before it.
  ranks_.together([&] {
    if (ranks_.is_root()) return;
    for (const auto& file : files_) file->close();
  });
  ranks_.together([&] {
    if (!ranks_.is_root()) return;
    for (const auto& file : files_) {
      if (file->temporary_.empty() || file->descriptor_ < 0) continue;
      file->close();
      file->descriptor_ = file->open_again();
    }
  });
}

void Outputs::commit() {
  ranks_.together([&] {
    for (const auto& file : files_) {
      file->close();
      if (!ranks_.is_root()) file->listed_.reset();  // Or a signal here would take files that rank 0 is renaming.
    }
  });
  ranks_.together([&] {
    if (ranks_.is_root()) rename_all();
  });
  files_.clear();
  targets_.clear();
}

void Outputs::rename_all() {
  // All jobs take their folders in the same order, so none waits for a job that waits for it.
  for (const auto& [folder, workspace] : workspaces_) {
    const auto is_here = [&here = folder](const auto& file) { return file->target_.parent_path() == here; };
    try {
      if (std::ranges::any_of(files_, is_here)) workspace->begin_renaming();
    } catch (const std::system_error& error) {
      (*std::ranges::find_if(files_, is_here))->fail(error.code().value());
    }
  }
  // Two jobs miss each other's claims if they start together, or on hosts that share no locks.
  for (const auto& file : files_) {
    if (file->temporary_.empty() || !file->was_written_by_another()) continue;
    throw InputError(
        fmt::format("another run wrote {} during this one, whose files are dropped: give each run its own output",
                    file->name_.string()));
  }
  const auto name_files = [&] {
    const WholeStep step;
    for (const auto& file : files_) {
      if (file->temporary_.empty()) continue;
      const char* target = file->target_.c_str();
      if (file->is_withdrawn_ ? unlink(target) != 0 && errno != ENOENT : rename(file->temporary_.c_str(), target) != 0)
        file->fail();
      workspaces_.at(file->target_.parent_path())->continue_renaming();
    }
    workspaces_.clear();
  };
  change_ ? std::exchange(change_, {})(name_files) : name_files();
  for (const auto& file : files_) {
    if (file->stream_failure_ != 0) file->fail(file->stream_failure_);
  }
}

}  // namespace startile

// Output files that appear whole or not at all.
#pragma once

#include <cerrno>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <startile/runtime/ranks.hpp>
#include <startile/runtime/view.hpp>
#include <string_view>
#include <vector>

namespace startile {

namespace detail {
class FileMap;
class Temporary;
class Workspace;
}  // namespace detail

/// Which existing file an output may replace. By default it replaces any, and it always replaces an empty one.
struct Replaces {
  std::string description;  ///< Completes the message "NAME exists, and is not ...".
  std::function<bool(const std::filesystem::path&)> accepts;
};

/// A file under its temporary name. Any thread of any rank may write its own bytes.
class OutputFile {
 public:
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write_at(Index offset, const void* data, Index bytes) const;
  void read_at(Index offset, void* data, Index bytes) const;
  /// Adds to what was appended before.
  void append(std::string_view text);
  /// Declares that the job has no such file after all. `commit` then removes any earlier file of this name, which would
  /// not belong with the job's other files.
  void withdraw();

 private:
  friend class Outputs;
  class Opened;
  explicit OutputFile(std::filesystem::path name);
  /// Returns false unless the name leads to a pipe, a device or a standard stream.
  bool open_stream();
  void check_replacing(const Replaces& replaces) const;
  void note_earlier_file();
  void create(const std::filesystem::path& temporary);
  [[nodiscard]] bool was_written_by_another() const;
  void pretend();
  void join(const std::filesystem::path& temporary);
  void reserve(Index bytes) const;
  void map();
  /// Returns how many of the first bytes it could write.
  Index write_mapped(Index offset, const char* data, Index bytes) const;
  /// Closes the temporary file if descriptors are running short. It is then opened for each read or write.
  void spare_descriptor();
  /// Returns a new descriptor of the temporary file, at its end.
  [[nodiscard]] int open_again() const;
  void close();
  [[noreturn]] void fail(int cause = errno) const;

  std::filesystem::path name_;       // As the user gave it.
  std::filesystem::path target_;     // With links followed.
  std::filesystem::path temporary_;  // Empty for a pipe, a device or a standard stream, which is written directly.
  int descriptor_ = -1;
  int stream_failure_ = 0;                                              // The errno that ended the writing of a stream.
  std::pair<std::uint64_t, std::filesystem::file_time_type> replaced_;  // The earlier file's inode and last change.
  std::unique_ptr<detail::Temporary> listed_;                           // On the ranks that join rank 0's file.
  std::unique_ptr<detail::FileMap> map_;
  mutable std::mutex writing_;
  bool is_pretended_ = false;
  bool is_withdrawn_ = false;
};

/// The files of one job. They get their names together in `commit`, and are removed if that is never reached.
/// Of two jobs that write the same file at the same time, one is refused and changes nothing.
class Outputs {
 public:
  /// `inputs` are files that must not be overwritten.
  explicit Outputs(Ranks ranks = {}, std::vector<std::filesystem::path> inputs = {});
  Outputs(Outputs&&) noexcept;
  Outputs& operator=(Outputs&&) noexcept;
  ~Outputs();

  /// From now on files are only checked and listed, and what is written to them is dropped.
  void pretend() { pretends_ = true; }
  /// Notes a file or folder that the job changes in place. It refuses a folder that another job is changing.
  void will_change(const std::filesystem::path& name);
  /// Makes a folder for the job's files on rank 0, unless it is there. A job that fails removes it again if it is
  /// empty.
  void make_folder(const std::filesystem::path& name);
  /// Both have their links followed.
  [[nodiscard]] std::vector<std::filesystem::path> read() const;
  [[nodiscard]] std::vector<std::filesystem::path> written() const;

  /// A file of known size, which begins with `head` and which all ranks write. Collective.
  OutputFile& create_shared(const std::filesystem::path& name, Index bytes, std::string_view head = {},
                            const Replaces& replaces = {});
  /// A file that rank 0 alone writes; null elsewhere. Collective.
  OutputFile* create(const std::filesystem::path& name, const Replaces& replaces = {});

  /// Collective. Afterwards rank 0 can read what the others wrote.
  void synchronize();
  /// Collective. A pipe or a device that could not be written is reported after the files have their names.
  void commit();
  /// Makes `commit` call `change` on rank 0 once no refusal is left. `change` makes the job's changes in place, and
  /// then calls its argument, which gives the files their names. So one step, which no signal ends, can hold both.
  void commit_within(std::function<void(const std::function<void()>& rename)> change) { change_ = std::move(change); }
  /// Whether rank 0 holds files that `commit` has yet to name.
  [[nodiscard]] bool is_pending() const { return !workspaces_.empty(); }

 private:
  OutputFile& add(const std::filesystem::path& name);
  OutputFile& add_on_root(const std::filesystem::path& name, const Replaces& replaces);
  /// Creates the file's temporary, unless another job has one for the same name.
  void claim(OutputFile& file);
  void rename_all();

  Ranks ranks_;
  std::vector<std::shared_ptr<void>> made_folders_;  // Each removes its folder if that is empty, after all else.
  std::vector<std::filesystem::path> inputs_;        // With links followed.
  std::set<std::string> targets_;                    // Those of `files_`.
  std::map<std::filesystem::path, std::unique_ptr<detail::Workspace>> workspaces_;  // By folder, on rank 0.
  std::vector<std::unique_ptr<OutputFile>> files_;
  std::vector<std::filesystem::path> changed_;
  std::function<void(const std::function<void()>&)> change_;
  bool pretends_ = false;
};

/// A new folder that is removed with all in it, after a signal too. After SIGKILL, the next job that writes to
/// `parent` removes it.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::unique_ptr<detail::Workspace> workspace_;
  std::filesystem::path path_;
};

/// Removes this process's temporary files, for a program that is about to exit. It is safe in a signal handler.
void remove_temporaries() noexcept;

namespace detail {

/// Absolute, with its links followed, even to a file that is not there yet.
std::filesystem::path resolved(const std::filesystem::path& name);

/// Replaces one small file atomically, once the new contents are on the disk. Of several writers, the last wins.
void replace_file(const std::filesystem::path& name, std::string_view contents);

}  // namespace detail
}  // namespace startile

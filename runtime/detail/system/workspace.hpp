// Where temporary files wait until they get their names. All runs that write to a folder share one hidden folder in it,
// so that a run finds the others without listing the user's files. The hidden folder holds:
//   OWNER       an owner file for each run (see owner.hpp)
//   OWNER_HASH  that run's temporary for the name with this hash, which also claims the name
//   renaming    while one run gives its files their names
// The last run to leave removes the hidden folder.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <startile/runtime/detail/system/owner.hpp>
#include <startile/runtime/detail/system/temporaries.hpp>

namespace startile::detail {

/// One run's part of the hidden folder. Its temporaries are removed with it, and after a signal too.
class Workspace {
 public:
  /// Removes what runs that have ended left behind. Throws `std::system_error` if `folder` cannot be written.
  explicit Workspace(const std::filesystem::path& folder);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  /// The path for the temporary that stands for the file `name` of the folder.
  [[nodiscard]] std::filesystem::path temporary_for(const std::string& name) const;
  /// Whether a running job had a temporary for `name` when this workspace was made.
  [[nodiscard]] bool is_claimed(const std::string& name) const;

  /// Waits until no other run is renaming files into the folder, and keeps others waiting until the workspace ends.
  /// It needs no file locks. Throws `std::system_error`.
  void begin_renaming();
  /// Shows the runs that wait that this one has not been killed.
  void continue_renaming() const;

 private:
  /// Returns false if this user may not write to the hidden folder.
  bool enter(const std::filesystem::path& folder, bool is_private);
  void survey(LockReach own_reach);
  void leave();

  std::filesystem::path hidden_;
  std::string owner_;
  int owner_descriptor_ = -1;
  int renaming_descriptor_ = -1;
  std::set<std::string> claimed_hashes_;
  std::optional<Temporary> listed_hidden_;
  std::optional<Temporary> listed_own_;
  std::optional<Temporary> listed_renaming_;
};

/// Makes a workspace, or throws the error that says why the output `name` cannot be written in `folder`.
std::unique_ptr<Workspace> workspace_in(const std::filesystem::path& folder, const std::filesystem::path& name);

}  // namespace startile::detail

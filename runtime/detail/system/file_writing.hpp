// The system calls that create and fill a new file, and the errors that they become.
#pragma once

#include <filesystem>
#include <string_view>

namespace startile::detail {

/// Throws an `InputError` if the user can mend the errno `cause` by choosing another name, and else a `MachineError`.
[[noreturn]] void fail_to_write(const std::filesystem::path& name, int cause);

/// Moves a descriptor above 2, where text for a closed stdout or stderr cannot reach it. It passes -1 through.
int above_standard_streams(int descriptor);

/// Gives an open file or folder the owner, group, mode and access control list of `model`, as far as this user may.
void copy_access(const std::filesystem::path& model, int descriptor);

/// Creates the file that will replace `target`, with the same access rights. Returns its descriptor, or -1.
int create_temporary(const std::filesystem::path& temporary, const std::filesystem::path& target);

/// On failure it returns false, and `errno` has the cause.
bool write_all(int descriptor, std::string_view text);

}  // namespace startile::detail

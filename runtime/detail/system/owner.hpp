// The process that owns some temporary files, and whether that process still runs, on this host or on another.
#pragma once

#include <filesystem>
#include <string>

namespace startile::detail {

/// A new name for an owner file. It states this host's boot and this process, and holds no `_`.
std::string new_owner_name();

/// How far other processes can see a lock. An owner file states this as its length, which takes no disk space.
enum class LockReach { nowhere, this_host, all_hosts };

/// Locks an open file until it is closed, and records the lock's reach in the file. `path` is that file's name.
LockReach lock_owner_file(int descriptor, const std::filesystem::path& path);

/// Whether another open description of the file holds a lock that this process can see.
bool is_locked(const std::filesystem::path& path);

enum class Liveness { running, ended, unknown };

/// Judges the process behind an owner file. `own_reach` is that of the caller's own lock in the same folder.
Liveness liveness_of(const std::filesystem::path& owner_file, LockReach own_reach);

}  // namespace startile::detail

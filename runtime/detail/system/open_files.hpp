// Tells a lack of file descriptors from a fault in a file. The header keeps to C++17, as casacore's users must.
#pragma once

#include <sys/resource.h>

#include <cerrno>
#include <cstring>
#include <startile/runtime/error.hpp>
#include <string>
#include <string_view>

namespace startile::detail {

/// Call this straight after a failure to open or read the file `name`. It throws if the process or the host has no
/// file descriptor left, going by `errno` and by the `complaint` of the library that failed.
inline void check_open_files(const std::string& name, std::string_view complaint = {}) {
  const int cause = errno;
  if (cause == ENFILE) throw MachineError("cannot open " + name + ": too many open files on this host");
  if (cause != EMFILE && complaint.find(std::strerror(EMFILE)) == std::string_view::npos) return;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  throw MachineError("cannot open " + name + ": too many open files; raise the limit of " +
                     std::to_string(limit.rlim_cur) + " with `ulimit -n`");
}

}  // namespace startile::detail

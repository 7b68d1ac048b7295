#pragma once

namespace startile::detail {

/// Removes the temporary files, and ends the process by this signal, so that a shell sees why it ended and stops its
/// script. It writes no core file, and is safe in a signal handler.
[[noreturn]] void end_by_signal(int signal_number) noexcept;

}  // namespace startile::detail

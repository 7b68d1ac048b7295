// Runs another program to its end.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace startile::cli {

enum class Ending { ok, failed, timeout };

/// Its stdout is dropped, and its stderr goes to `log`. It ends with this process. `timeout_seconds` may be infinite.
Ending run_child(const std::vector<std::string>& words, const std::filesystem::path& log, double timeout_seconds);
/// Whether a name or a path leads to a program.
bool can_run(const std::string& program);

}  // namespace startile::cli

/// @file
/// A Run as text: the report, the trace and the summary. This header needs nlohmann-json.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <startile/runtime/output.hpp>
#include <startile/runtime/run.hpp>

namespace startile {

/// Returns the JSON that `--report` writes, to which a command adds its own keys. `run` must be rank 0's. `command`
/// holds the words of the command line, and `total_seconds` is the wall time of the whole program.
nlohmann::ordered_json report(const Run& run, const std::vector<std::string>& command, double total_seconds);

/// Writes Run::trace to `file`, in Chrome's trace-event format. `run` must be rank 0's.
void write_trace(const Run& run, OutputFile& file);

/// Returns a few lines that say what ran on which workers. `total_seconds` is the wall time of the whole program.
std::string summary(const Run& run, double total_seconds);

}  // namespace startile

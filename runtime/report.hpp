// A run as text: the report, the trace and the summary.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <startile/runtime/output.hpp>
#include <startile/runtime/run.hpp>

namespace startile {

/// A command adds its own keys to this.
nlohmann::ordered_json report(const Run& run, const std::vector<std::string>& command, double total_seconds);

/// In Chrome's trace-event format.
void write_trace(const Run& run, OutputFile& file);

/// A few lines on what ran where.
std::string summary(const Run& run, double total_seconds);

}  // namespace startile

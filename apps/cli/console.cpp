#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>
#include <startile/apps/cli/console.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/json_text.hpp>
#include <startile/runtime/detail/system/process.hpp>
#include <startile/runtime/error.hpp>

namespace startile::cli {

std::string json_text(const nlohmann::ordered_json& json) { return detail::json_text(json, 2) + '\n'; }

void Console::print(std::string_view text) {
  constexpr std::size_t most_held_bytes = 64 << 20;
  if (!invocation_.ranks.is_root()) return;
  transcript_.printed += text;
  if (!holds_stdout_ || transcript_.printed.size() > most_held_bytes) flush_stdout();
}

void Console::hold_stdout(bool holds) {
  holds_stdout_ = holds;
  if (!holds) flush_stdout();
}

void Console::flush_stdout() {
  if (invocation_.is_inner) return;
  const std::string text = std::exchange(transcript_.printed, {});
  if (text.empty() || stdout_failure_ != 0) return;
  progress_.clear();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    stdout_failure_ = errno;
}

void Console::check_stdout() const {
  if (stdout_failure_ == EPIPE) detail::end_by_signal(SIGPIPE);
  if (stdout_failure_ != 0)
    throw MachineError(fmt::format("cannot write to stdout: {}", std::strerror(stdout_failure_)));
}

void Console::warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    if (warned_.insert(warning).second) transcript_.warnings.push_back(warning);
  }
}

void Console::end_with(int exit_code, std::string verdict) {
  transcript_.exit_code = exit_code;
  transcript_.verdict = std::move(verdict);
}

void Console::to_stderr(const std::string& text) {
  progress_.clear();
  std::fputs(text.c_str(), stderr);
}

void Console::complain(const std::string& message, bool from_any_rank) {
  if (from_any_rank || invocation_.ranks.is_root()) to_stderr("startile: " + formats::on_one_line(message) + '\n');
}

void Console::write_timed(std::string_view line) {
  to_stderr(fmt::format("[{:8.3f} s] {}\n", detail::now() - invocation_.started, line));
}

void Console::log(std::string_view phase) {
  if (invocation_.ranks.is_root() && invocation_.arguments.has("--log")) write_timed(phase);
}

void Console::tell_progress(std::string_view step, bool is_due) {
  const Arguments& given = invocation_.arguments;
  if (given.has("--log") || is_watched() || (is_due && !invocation_.is_inner && !given.has("--quiet")))
    write_timed(step);
}

bool Console::is_watched() const {
  return !invocation_.is_inner && invocation_.ranks.is_root() && !invocation_.arguments.has("--quiet") &&
         isatty(STDERR_FILENO) != 0;
}

void Console::show_progress(double fraction) {
  if (has_bar_ && is_watched()) progress_.show(fraction);
}

void Console::summarize(const std::string& summary) {
  if (is_watched() || (invocation_.ranks.is_root() && invocation_.arguments.has("--log"))) to_stderr(summary);
}

}  // namespace startile::cli

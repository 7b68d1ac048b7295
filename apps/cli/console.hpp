// All that a command says on stdout and stderr. Only rank 0 speaks.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <set>
#include <startile/apps/cli/invocation.hpp>
#include <startile/runtime/output.hpp>
#include <startile/runtime/progress.hpp>

namespace startile::cli {

/// Returns indented JSON with a last newline. Bytes that are not UTF-8, as in a file's name, are replaced.
std::string json_text(const nlohmann::ordered_json& json);

/// What a command has left to say when it ends.
struct Transcript {
  std::string printed;  ///< Text that has not reached stdout yet. An inner command keeps all of its text here.
  std::vector<std::string> warnings;
  int exit_code = 0;
  std::string verdict;  ///< The line that explains an exit code other than 0.

  template <class Visit>
  void fields(Visit&& visit) {
    visit(printed, warnings, exit_code, verdict);
  }
};

class Console {
 public:
  explicit Console(const Invocation& invocation) : invocation_(invocation) {}

  /// Writes to stdout. A failure is reported at the end of the command, so that the command's files are still written.
  void print(std::string_view text);
  /// Appends to `file`, or prints if `file` is null.
  void answer(OutputFile* file, std::string_view text) { file != nullptr ? file->append(text) : print(text); }
  /// Keeps these warnings. Each is shown once, if the command succeeds.
  void warn(const std::vector<std::string>& warnings);
  /// With `--log`, writes a timed line to stderr.
  void log(std::string_view phase);
  /// Writes a timed line to stderr from any rank, on a terminal, with `--log`, or if it `is_due` unless `--quiet`.
  void tell_progress(std::string_view step, bool is_due);
  /// Writes a line to stderr now. `from_any_rank` is for a failure that only this rank knows of.
  void complain(const std::string& message, bool from_any_rank = false);
  /// Sets the exit code of a job that succeeded, and found something that a script should notice.
  void end_with(int exit_code, std::string verdict);

  /// Returns true if stderr is a terminal that wants a progress bar.
  [[nodiscard]] bool is_watched() const;
  void show_progress(double fraction);
  /// For a job whose length is not known beforehand, and which tells its progress in lines.
  void leave_out_bar() { has_bar_ = false; }
  void clear_progress() { progress_.clear(); }
  /// Writes a run's summary to stderr, for a terminal or `--log`.
  void summarize(const std::string& summary);

  /// While `holds` is true, up to 64 MiB of printed text waits. mpirun ends a job when the reader of its stdout
  /// leaves, so on several ranks the text must wait until the job's files have their names.
  void hold_stdout(bool holds);
  /// Ends the process by SIGPIPE if the reader of stdout has left, and throws MachineError if stdout failed otherwise.
  void check_stdout() const;
  [[nodiscard]] const Transcript& transcript() const { return transcript_; }

 private:
  void flush_stdout();
  void to_stderr(const std::string& text);
  void write_timed(std::string_view line);

  const Invocation& invocation_;
  Transcript transcript_;
  std::set<std::string> warned_;
  bool holds_stdout_ = false;
  bool has_bar_ = true;
  int stdout_failure_ = 0;  // The errno of the first write that failed.
  ProgressBar progress_{stderr};
};

}  // namespace startile::cli

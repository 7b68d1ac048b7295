// One run of the program: what all commands do before and after their own work.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <set>
#include <startile/apps/cli/command.hpp>
#include <startile/apps/formats/earlier_outputs.hpp>
#include <startile/apps/formats/input_watch.hpp>
#include <startile/runtime/graph.hpp>
#include <startile/runtime/output.hpp>
#include <startile/runtime/progress.hpp>

namespace startile::cli {

/// Indented, with a last newline. Bytes that are not UTF-8, as in a file's name, are replaced.
std::string json_text(const nlohmann::ordered_json& json);

/// What a command will compute, once it has read its input.
struct Outline {
  static constexpr Index half_of_the_host = 0;

  std::vector<Load> loads;  ///< For choosing the devices.
  std::function<Forecast(const Machine&)> forecast;
  Index memory_mib = 2048;  ///< Stands in for `--memory`.
};

/// A command that runs inside another, on one rank. It is only foreseen if it is given a machine.
struct Part {
  const Machine* machine = nullptr;
  Session* session = nullptr;
  GraphOptions options = {};

  // What came of it.
  std::vector<Load> loads = {};
  Forecast forecast = {};
  std::vector<std::filesystem::path> read = {};
  std::vector<std::filesystem::path> written = {};
  Run::Seconds seconds = {};
  std::string printed = {};
  std::string keys = {};  ///< Its own in the report, as JSON.
  std::vector<std::string> warnings = {};
  int exit_code = 0;
  std::string verdict = {};
};

/// It outlives any error, so that a failing rank can end the job without first taking part in a collective shutdown.
/// Its steps, from `read` to `finish`, are collective.
class Invocation {
 public:
  explicit Invocation(std::vector<std::string> words);

  /// Joins the other ranks, parses the command line, and runs the command.
  void run(const std::vector<Command>& commands);
  /// Runs a job's command line inside this command. Several threads may call it.
  void run_part(const std::vector<std::string>& words, Part& part) const;
  /// Prints the one line, removes the temporary files, and ends every rank.
  [[noreturn]] void fail(const std::string& message, int exit_code, bool on_every_rank);
  /// For a job that succeeded, and found what the user wants a script to notice. Every rank calls it.
  void end_with(int exit_code, std::string verdict);

  [[nodiscard]] const Arguments& arguments() const { return arguments_; }
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }
  [[nodiscard]] const Ranks& ranks() const { return ranks_; }
  [[nodiscard]] const std::vector<Command>& commands() const { return *commands_; }
  [[nodiscard]] Index tile() const;
  [[nodiscard]] bool is_dry() const;
  /// The name of the scheduling policy that it would have.
  [[nodiscard]] std::string policy_on(const Rank& rank) const;

  /// Reads and checks input. An error on any rank is reported once.
  void read(const std::function<void()>& step);
  /// Refuses unless every rank has read the same from this input.
  void check_same(const std::string& input, std::span<const std::byte> read) const;
  /// Notes files or folders that an input refers to. `open_outputs` takes them for inputs too.
  void add_parts(const std::vector<std::string>& parts) { parts_.insert(parts_.end(), parts.begin(), parts.end()); }
  [[nodiscard]] const std::vector<std::string>& parts() const { return parts_; }
  /// Notes a file or folder that is read while the job runs.
  void watch(const std::filesystem::path& input) { watch_.add(input); }
  /// After the last read, refuses one of those that has changed. `finish` does, if the command has not.
  void end_reading();
  /// `inputs` will not be overwritten.
  Outputs& open_outputs(std::vector<std::filesystem::path> inputs);
  /// The file that a flag names, or `unnamed` if it has no value. Null without the flag, and on all ranks but the
  /// first.
  OutputFile* output_for(const std::string& flag, const std::string& unnamed = "",
                         const Replaces& replaces = formats::earlier_text());
  /// The workers that `start` would give, or those of `--machine`.
  Machine describe(const Outline& outline);
  /// For a dry run, in place of all that follows: it tells of the job, and finishes the command.
  void foresee(const Outline& outline);
  void finish_dry(const Machine& machine, const Forecast& forecast, const nlohmann::ordered_json& own_keys);
  Session& start(const Outline& outline = {});
  /// Starts the workers and a graph. For a dry run it foresees the job instead, and returns null.
  Graph* begin(const Outline& outline);
  /// Replaces the last one.
  Graph& new_graph();
  /// Writes the report with the command's own keys, and the trace, and gives all outputs their names.
  void finish(const Run& run, const nlohmann::ordered_json& own_keys);

  /// To stdout, on rank 0. A failure is reported at the end of the command, so that its files are still written.
  void print(std::string_view text);
  /// To the file, or to stdout if there is none.
  void answer(OutputFile* file, std::string_view text) { file != nullptr ? file->append(text) : print(text); }
  /// Each is shown once, if the command succeeds.
  void warn(const std::vector<std::string>& warnings);
  void log(std::string_view phase);
  /// To stderr, on rank 0, whether or not the command succeeds.
  void complain(const std::string& message);
  void show_progress(double fraction);
  [[nodiscard]] bool is_watched() const;
  [[nodiscard]] SessionOptions session_options(const Outline& outline = {}) const;

 private:
  void check_common_flags() const;
  void check_ranks_agree() const;
  void join_ranks();
  void flush_stdout();
  void check_stdout() const;

  double started_;
  std::vector<std::string> words_;
  const std::vector<Command>* commands_ = nullptr;
  Part* part_ = nullptr;
  Arguments arguments_;
  std::vector<std::string> warnings_;
  std::set<std::string> warned_;
  std::vector<std::string> parts_;
  formats::InputWatch watch_;
  int exit_code_ = 0;
  std::string verdict_;
  std::string unprinted_;
  int stdout_failure_ = 0;  // The errno of the first write that failed.
  ProgressBar progress_{stderr};
  Ranks ranks_;
  std::optional<Outputs> outputs_;
  OutputFile* report_ = nullptr;
  OutputFile* trace_ = nullptr;
  std::optional<Session> session_;
  std::optional<Graph> graph_;
};

}  // namespace startile::cli

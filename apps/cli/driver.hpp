// The steps that commands share: opening the outputs, starting the workers or predicting, and writing the report.
// `job_command.hpp` puts these steps in order for every job.
#pragma once

#include <startile/apps/cli/command_outputs.hpp>
#include <startile/apps/cli/domain.hpp>
#include <startile/apps/cli/inputs.hpp>

namespace startile::cli {

/// A command's own keys in the report.
using ReportKeys = nlohmann::ordered_json;

/// Where an inner command runs: in another command's session, or as a dry run for `machine`.
struct InnerPlace {
  const Machine* machine = nullptr;
  Session* session = nullptr;
  GraphOptions options = {};
};

struct InnerResult {
  Transcript transcript;  ///< If the command failed, this holds its exit code and its one line.
  bool has_outputs = false;
  Run::Seconds seconds;
  std::string keys;  ///< The command's own keys in the report, as JSON.

  // A dry run gives these.
  std::vector<Load> loads;
  Forecast forecast;
  std::vector<Input> inputs;
  std::vector<std::string> read;  ///< These two lists hold absolute paths, with links followed.
  std::vector<std::string> written;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(transcript, has_outputs, seconds, keys, loads, forecast, inputs, read, written);
  }
};

/// Every step from `open_outputs` on is collective.
class Driver {
 public:
  Driver(const Program& program, const Invocation& invocation, InnerPlace place = {});

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] const Arguments& arguments() const { return invocation_.arguments; }
  [[nodiscard]] const Ranks& ranks() const { return invocation_.ranks; }
  Inputs& inputs() { return inputs_; }
  Console& console() { return console_; }

  /// Refuses a bad value of a flag that every computing command has.
  void check_common_flags() const;
  [[nodiscard]] bool is_dry() const;
  /// Returns the name of the scheduling policy that `rank` would use.
  [[nodiscard]] std::string policy_on(const Rank& rank) const;
  /// `loads` is the expected work, by which `--devices auto` chooses.
  [[nodiscard]] SessionOptions session_options(const std::vector<Load>& loads = {}) const;
  /// Runs a job's command line on this rank alone. Several threads may call it at once.
  [[nodiscard]] InnerResult run_inner(const std::vector<std::string>& words, const InnerPlace& place) const;

  /// Compares the ranks' inputs, and opens `--report` and `--trace`.
  CommandOutputs& open_outputs();

  /// Returns the workers that `start` would give, or those of `--machine`.
  Machine describe(const std::vector<Load>& loads = {});
  /// Predicts a job in place of running it, and finishes the command.
  void dry_run(const std::vector<Load>& loads, const std::function<Forecast(const Machine&)>& forecast);
  /// Prints and reports the prediction for this work.
  void finish_dry(const Machine& machine, const Forecast& forecast, const ReportKeys& own_keys);

  Session& start(const std::vector<Load>& loads = {});
  /// Returns a graph on the started session, in place of the last graph.
  Graph& new_graph();
  /// Writes the report and the trace, and gives all outputs their names.
  void finish(const Run& run, const ReportKeys& own_keys);
  /// Saves what the session has learned, if a session was started.
  void save_models();

 private:
  void write_report(const Run& run, const ReportKeys& own_keys);

  const Program& program_;
  const Invocation& invocation_;
  InnerPlace place_;
  InnerResult result_;
  Console console_;
  Inputs inputs_;
  std::optional<CommandOutputs> outputs_;
  OutputFile* report_ = nullptr;
  OutputFile* trace_ = nullptr;
  std::optional<Session> session_;
  std::optional<Graph> graph_;
};

}  // namespace startile::cli

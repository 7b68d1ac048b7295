// The one sequence that every job's command follows. A command is a class:
//
//   class MassCommand {
//    public:
//     static Usage usage();
//     explicit MassCommand(Inputs& inputs);  // Reads flags and files, and adds each file to `inputs`.
//     void open(CommandOutputs& outputs);    // Collective.
//     lens::MassJob job() const;             // Any object with loads(), forecast(machine) and run(graph).
//     ReportKeys write(const std::vector<double>& masses, Console& console);  // On rank 0, with what run returned.
//   };
//
// The constructor and `job` run on every rank, may throw on any, and must not communicate. A command that has to
// communicate while it reads does so in an optional, collective `void read_together(Inputs&)`.
#pragma once

#include <nlohmann/json.hpp>
#include <startile/apps/cli/driver.hpp>

namespace startile::cli {

struct Usage {
  std::vector<std::string> path;  ///< The command's words, such as {"lens", "mass"}.
  std::string help;
  std::vector<Option> options;            ///< Without the flags that every computing command has.
  Index memory_mib = default_memory_mib;  ///< The default of `--memory`.
};

/// `more` goes to the command's constructor, after the inputs.
template <class JobCommand, class... More>
void run_job(Driver& driver, const More&... more) {
  const Ranks& ranks = driver.ranks();
  Inputs& inputs = driver.inputs();
  std::optional<JobCommand> command;
  ranks.together([&] { command.emplace(inputs, more...); });
  if constexpr (requires { command->read_together(inputs); }) {
    inputs.compare_ranks();
    command->read_together(inputs);
  }
  driver.console().log("read the input");
  CommandOutputs& outputs = driver.open_outputs();
  command->open(outputs);
  std::optional<decltype(command->job())> job;
  std::vector<Load> loads;
  ranks.together([&] { loads = job.emplace(command->job()).loads(); });
  if (driver.is_dry()) return driver.dry_run(loads, [&](const Machine& machine) { return job->forecast(machine); });

  driver.start(loads);
  Graph& graph = driver.new_graph();
  constexpr bool has_result = !std::is_void_v<decltype(job->run(graph))>;
  std::optional<std::conditional_t<has_result, decltype(job->run(graph)), bool>> result;
  graph.run([&] {
    if constexpr (has_result) {
      result.emplace(job->run(graph));
    } else {
      job->run(graph);
    }
  });
  const Run run = graph.finish();
  inputs.check_unchanged();
  driver.console().log("computed the answer");

  outputs.synchronize();
  ReportKeys keys = ReportKeys::object();
  ranks.together([&] {
    if (!ranks.is_root()) return;
    if constexpr (has_result) {
      keys.update(command->write(*result, driver.console()));
    } else {
      keys.update(command->write(driver.console()));
    }
  });
  driver.finish(run, keys);
}

template <class JobCommand>
Command job_command() {
  Usage usage = JobCommand::usage();
  return {std::move(usage.path), std::move(usage.help), std::move(usage.options) + computing_options(),
          run_job<JobCommand>,   usage.memory_mib,      true};
}

}  // namespace startile::cli

// The start and the end of the process: parsing, joining the other ranks, and the exit code.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <startile/apps/cli/driver.hpp>
#include <startile/runtime/detail/execution/failure.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::cli {

namespace {

std::vector<Command> commands_of(const std::vector<Domain>& domains) {
  std::vector<Command> commands;
  for (const Domain& domain : domains) commands.insert(commands.end(), domain.commands.begin(), domain.commands.end());
  for (const std::vector<Command>& own : {{devices_command()},
                                          fpga_commands(),
                                          models_commands(),
                                          {calibrate_command(), bench_command(), batch_command(), sweep_command()}}) {
    commands.insert(commands.end(), own.begin(), own.end());
  }
  return commands;
}

Ranks join_ranks() {
  try {
    return Ranks::launched();
  } catch (const InputError& error) {
    if (Ranks::is_launched_first()) throw;
    // Only the first process gives the reason. A launcher may end them all as soon as one exits.
    sleep(1);
    _exit(error.exit_code());
  }
}

void check_flags_agree(const Invocation& invocation) {
  std::vector<std::string> own{fmt::format("the command {}", fmt::join(invocation.command->path, " "))};
  for (const auto& [name, values] : invocation.arguments.values) {
    if (name == "--devices" || name == "--threads" || name == "--simd" || name == "--memory") continue;
    own.push_back(fmt::format("{} {}", name, fmt::join(values, " ")));
  }
  std::ranges::sort(own);
  const std::vector<std::string> first = invocation.ranks.from_root([&] { return own; });
  invocation.ranks.together([&] {
    std::vector<std::string> different;
    std::ranges::set_symmetric_difference(own, first, std::back_inserter(different));
    if (different.empty()) return;
    throw InputError(fmt::format(
        "`{}` is not on every rank: they may differ only in --devices, --threads, --simd and --memory", different[0]));
  });
}

/// Fills in the invocation's command, arguments and ranks. Returns false if the help or the version was the answer.
bool take_command_line(const Program& program, Invocation& invocation, Driver& driver) {
  Parsed parsed;
  std::exception_ptr usage_error;
  try {
    parsed = parse(program.commands, invocation.words);
  } catch (const InputError&) {
    usage_error = std::current_exception();
  }
  if (!usage_error && parsed.command == nullptr) {
    if (Ranks::is_launched_first()) driver.console().print(parsed.text);
    return false;
  }
  if (std::ranges::count(invocation.words, "--no-mpi") == 0 && !parsed.arguments.has("--no-mpi"))
    invocation.ranks = join_ranks();
  invocation.command = parsed.command;
  invocation.arguments = std::move(parsed.arguments);
  invocation.ranks.together([&] {
    if (usage_error) std::rethrow_exception(usage_error);
    // A command that runs others takes lists for the common flags.
    if (!invocation.command->wraps_another()) driver.check_common_flags();
  });
  check_flags_agree(invocation);
  return true;
}

/// Prints the one line, removes the temporary files, and ends every rank.
[[noreturn]] void fail(Driver& driver, const std::string& message, int exit_code, bool on_every_rank) {
  remove_temporaries();
  driver.console().complain(message, !on_every_rank);
  if (!on_every_rank) driver.ranks().abort(exit_code);
  driver.ranks().barrier();  // A launcher kills the rest when the first rank exits.
  _exit(exit_code);
}

void close_command(Driver& driver) {
  Console& console = driver.console();
  console.hold_stdout(false);
  driver.save_models();
  const Transcript& transcript = console.transcript();
  for (const std::string& warning : transcript.warnings) console.complain("warning: " + warning);
  const int exit_code = driver.ranks().from_root([&] { return transcript.exit_code; });
  if (exit_code != 0) fail(driver, transcript.verdict, exit_code, true);
}

}  // namespace

void run_program(std::vector<Domain> domains, std::vector<std::string> words) {
  Invocation invocation{detail::now(), std::move(words)};
  claim_process();
  std::signal(SIGPIPE, SIG_IGN);  // The job goes on to write its files, and the console then ends it by that signal.
  Program program{std::move(domains), {}};
  program.commands = commands_of(program.domains);
  // The driver outlives any error, so that a failing rank ends the job without taking part in a collective shutdown.
  Driver driver(program, invocation);
  try {
    if (take_command_line(program, invocation, driver)) {
      invocation.command->run(driver);
      close_command(driver);
    }
    driver.console().check_stdout();
  } catch (const std::exception& thrown) {
    const Error error = detail::as_error(thrown);
    const Error::Spelling spelling = invocation.command != nullptr ? invocation.command->spelling : formats::as_flag;
    fail(driver, error.spelled(spelling), error.exit_code(), error.on_every_rank());
  }
}

}  // namespace startile::cli

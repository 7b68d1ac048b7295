#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <startile/apps/cli/child.hpp>
#include <startile/apps/cli/driver.hpp>
#include <startile/apps/cli/formats/job_list.hpp>
#include <startile/apps/cli/formats/sweep_page.hpp>
#include <startile/apps/formats/earlier_outputs.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/runtime/detail/models/model_store.hpp>
#include <startile/runtime/detail/scheduling/scheduler.hpp>
#include <startile/runtime/detail/session/allotment.hpp>

namespace startile::cli {

namespace fs = std::filesystem;
using formats::Combination;
using formats::SweepRun;
using Words = std::vector<std::string>;

namespace {

constexpr std::size_t max_runs = 10000;

struct Setting {
  const char* flag;
  std::string Combination::*member;
};
constexpr std::array settings{Setting{"--sched", &Combination::sched}, Setting{"--tile", &Combination::tile},
                              Setting{"--devices", &Combination::devices}, Setting{"--threads", &Combination::threads},
                              Setting{"--ranks", &Combination::ranks}};

std::string checked(const std::string& flag, const std::string& value) {
  if (flag == "--ranks") return std::to_string(parse_count(flag, value, 1, 1 << 20));
  if (value == "default") return "";
  if (value.empty()) throw InputError(fmt::format("`{}` has an empty entry", flag));
  if (flag == "--sched") return detail::find_scheduler(value, false).name;
  if (flag == "--devices") return static_cast<void>(detail::parse_devices(value)), value;
  return std::to_string(parse_count(flag, value, 1, flag == "--threads" ? max_threads : Index{1} << 53));
}

Words values_of(const Arguments& arguments, const std::string& flag) {
  if (!arguments.has(flag)) return {flag == "--ranks" ? "1" : ""};
  Words values;
  for (const std::string& given : arguments.values.at(flag)) {
    // One value of --devices is itself a list.
    for (const std::string_view field :
         flag == "--devices" ? formats::Words{given} : formats::split_fields(given, ',')) {
      const std::string value = checked(flag, std::string(field));
      if (std::ranges::find(values, value) == values.end()) values.push_back(value);
    }
  }
  return values;
}

std::vector<Combination> combinations_of(const Arguments& arguments, Index repeats) {
  std::vector<Combination> all(1);
  for (const Setting& setting : settings) {
    const Words values = values_of(arguments, setting.flag);
    if (all.size() * values.size() * repeats > max_runs)
      throw InputError(fmt::format("a sweep has at most {} runs", max_runs));
    for (const Combination& combination : std::exchange(all, {})) {
      for (const std::string& value : values) all.emplace_back(combination).*setting.member = value;
    }
  }
  return all;
}

void check_command(const Driver& driver, const Words& command) {
  Parsed parsed = parse(driver.program().commands, command);
  parsed.arguments.drop_implied();
  const auto computes = [](const Option& option) { return option.name == "--dry-run"; };
  if (parsed.command == nullptr || std::ranges::none_of(parsed.command->options, computes))
    throw InputError("after `--` must come a command that computes, such as `bench cluster-220`");
  for (const char* flag : {"--sched", "--tile", "--devices", "--threads", "--models"}) {
    if (parsed.arguments.has(flag) && (driver.arguments().has(flag) || flag == std::string("--models")))
      throw InputError(fmt::format("`{}` goes on `sweep`, and then not on its command", flag));
  }
  if (parsed.arguments.has("--sched")) static_cast<void>(checked("--sched", parsed.arguments.text("--sched")));
  for (const char* flag : {"--report", "--trace", "--dry-run", "--list", "--no-mpi"}) {
    if (parsed.arguments.has(flag)) throw InputError(fmt::format("a sweep's command cannot have `{}`", flag));
  }
}

Words launcher_for(const Arguments& arguments, const std::string& ranks) {
  if (ranks == "1" && !arguments.has("--launcher")) return {};
  std::string text = arguments.text("--launcher", "mpirun -n {ranks} --bind-to none");
  constexpr std::string_view mark = "{ranks}";
  if (ranks != "1" && text.find(mark) == std::string::npos) throw InputError("`--launcher` must hold {ranks}");
  for (std::size_t at = 0; (at = text.find(mark)) != std::string::npos;) text.replace(at, mark.size(), ranks);
  Words words = formats::shell_words(text, {"`--launcher`"});
  if (words.empty() || !can_run(words[0]))
    throw InputError(fmt::format("the launcher {} is not a program here: see `--launcher`", formats::in_quotes(text)));
  return words;
}

std::string cause_in(const fs::path& log) {
  std::ifstream file(log);
  std::string cause;
  for (std::string line; std::getline(file, line);) {
    if (!cause.starts_with("startile: ") && !line.empty()) cause = line.substr(0, 400);
  }
  return cause;
}

/// Takes the times from the report, or says why not.
std::string read_seconds(const fs::path& file, SweepRun& run) {
  const std::optional<formats::RunReport> report = formats::read_run_report(file);
  if (!report) return "it left no report";
  if (std::to_string(report->ranks) != run.of.ranks) return fmt::format("the launcher gave it {} ranks", report->ranks);
  for (const auto& [seconds, bound] : report->timed) run.seconds += seconds, run.bound += bound;
  return {};
}

fs::path own_program() {
  fs::path program = fs::read_symlink("/proc/self/exe");
  if (formats::is_present(program)) return program;
  throw MachineError("the program was replaced during the sweep: give the command again to resume with the new one");
}

/// Of a plug-in's bytes; empty for a policy's name.
std::string build_of(const std::string& policy) {
  return detail::is_plug_in(policy) ? detail::fingerprint(detail::file_contents(policy).value_or("")) : "";
}

void check_builds(const formats::SweepFolder& folder, const Words& policies) {
  for (const std::string& policy : policies) {
    const std::string build = build_of(policy);
    if (std::ranges::any_of(folder.runs(), [&](const SweepRun& run) {
          return run.of.sched == policy && run.is_ok() && run.build != build;
        }))
      throw InputError(
          fmt::format("{} has changed since its runs in {}: give it another name, or choose another folder", policy,
                      folder.path().string()));
  }
}

SweepRun carry_out(const Arguments& arguments, const formats::SweepFolder& folder, SweepRun run, double timeout) {
  const ScratchFolder store(folder.path());
  detail::copy_store(folder.path() / "models", store.path());
  const fs::path report = fs::absolute(folder.file_of(run, "-report.json"));
  const fs::path trace = fs::absolute(folder.file_of(run, "-trace.json"));
  const fs::path log = folder.file_of(run, ".log");
  for (const fs::path& stale : {report, trace}) fs::remove(stale);

  Words own = folder.command();
  Words flags{"--models", store.path(), "--report", report, "--trace", trace};
  for (const Setting& setting : settings) {
    const std::string& value = run.of.*setting.member;
    if (!value.empty() && setting.member != &Combination::ranks)
      flags.push_back(fmt::format("{}={}", setting.flag, value));
  }
  Words words = launcher_for(arguments, run.of.ranks);
  if (words.empty()) flags.emplace_back("--no-mpi");  // The run inherits the variables of the sweep's own launcher.
  own.insert(std::ranges::find(own, "--"), flags.begin(), flags.end());
  words.push_back(own_program());
  words.insert(words.end(), own.begin(), own.end());

  const Ending ending = run_child(words, log, timeout);
  run.build = build_of(run.of.sched);
  run.message = ending == Ending::timeout ? fmt::format("it was stopped after {} s", timeout)
                : ending == Ending::ok    ? read_seconds(report, run)
                                          : cause_in(log);
  run.status = ending == Ending::timeout ? "timeout" : ending == Ending::ok && run.message.empty() ? "ok" : "failed";
  if (fs::is_empty(log)) fs::remove(log);
  return run;
}

void freeze_models(const Arguments& arguments, const fs::path& folder) {
  if (fs::exists(folder / "models")) return;
  const ScratchFolder scratch(folder);
  detail::copy_store(detail::store_folder(arguments.text("--models")), scratch.path() / "models");
  fs::rename(scratch.path() / "models", folder / "models");
}

void run_sweep(Driver& driver) {
  const Arguments& arguments = driver.arguments();
  driver.ranks().together([&] {
    if (driver.ranks().size() > 1) throw InputError("`sweep` starts its own ranks: run it alone, and give `--ranks`");
  });
  if (!arguments.has(inner_command)) throw InputError("the command is missing: give it after `--`");
  Words command = arguments.values.at(inner_command);
  if (fs::path(command[0]).filename() == "startile") command.erase(command.begin());
  const Index repeats = arguments.count("--repeat", 3, 1, max_runs);
  const double timeout = arguments.number("--timeout", HUGE_VAL, 1e-3, 1e9);
  const std::vector<Combination> combinations = combinations_of(arguments, repeats);
  check_command(driver, command);
  if (arguments.has("--models") && !formats::is_present(arguments.text("--models")) &&
      !formats::is_present(fs::path(arguments.text("--output")) / "models"))
    throw InputError(fmt::format("`--models` {} is not there: to start with no learned models, name an empty folder",
                                 arguments.text("--models")));
  for (const std::string& ranks : values_of(arguments, "--ranks")) launcher_for(arguments, ranks);
  detail::ScopedEnvironment variables;
  variables.suggest("OMPI_MCA_rmaps_base_oversubscribe", "1");
  variables.suggest("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe");

  formats::SweepFolder folder(arguments.text("--output"), command);
  // Holding the page keeps a second sweep out of the folder, even on a file system without locks.
  Outputs outputs;
  OutputFile* page = outputs.create(folder.path() / "index.html", formats::earlier_text());
  check_builds(folder, values_of(arguments, "--sched"));
  if (arguments.has("--retry")) folder.drop_failures();
  freeze_models(arguments, folder.path());
  const Index count = std::ssize(combinations);
  for (Index turn = 0; turn < repeats * count; ++turn) {
    driver.console().show_progress(static_cast<double>(turn) / static_cast<double>(repeats * count));
    // Each round starts one further on, so that no combination always comes first.
    const SweepRun next = folder.next(combinations[(turn + turn / count) % count], 1 + turn / count);
    const auto is_it = [&](const SweepRun& done) { return done.of == next.of && done.repeat == next.repeat; };
    if (std::ranges::any_of(folder.runs(), is_it)) continue;
    folder.add(carry_out(arguments, folder, next, timeout));
    folder.save();
    driver.console().log(fmt::format("run {}: {}", next.name, folder.runs().back().status));
  }
  page->append(formats::sweep_page(folder));
  outputs.commit();
  driver.console().log("wrote the page");
  driver.console().print(formats::ranking_text(folder));
  const auto bad = std::ranges::find_if_not(folder.runs(), &SweepRun::is_ok);
  if (bad == folder.runs().end()) return;
  const fs::path log = folder.file_of(*bad, ".log");
  driver.console().warn({fmt::format(
      "{} of the {} runs did not end well, and `--retry` would make them again; run {}: {}{}",
      std::ssize(folder.runs()) - std::ranges::count_if(folder.runs(), &SweepRun::is_ok), folder.runs().size(),
      bad->name, bad->message, fs::exists(log) ? fmt::format(" (see {})", log.string()) : "")});
}

}  // namespace

Command sweep_command() {
  const auto listed = [](const char* name, const char* value, const char* help) {
    return Option{.name = name, .value = value, .help = help, .repeats = true};
  };
  return {{"sweep"},
          "Times a command with every combination of some settings, and ranks them",
          {{inner_command, "", "After --: the command, as typed after `startile`"},
           {"-o,--output", "DIR", "Writes results.csv, index.html, the reports and the traces. Given again, it resumes",
            true},
           listed("--sched", "A,B", "Policies. Here and in the next three, `default` leaves the flag out"),
           listed("--tile", "M,N", "Tile sizes"),
           listed("--devices", "LIST", "One set of devices. Give it again for another"),
           listed("--threads", "M,N", "CPU workers per rank"),
           listed("--ranks", "M,N", "Numbers of ranks (default 1)"),
           {"--repeat", "K", "Runs of each combination (default 3)"},
           {"--retry", "", "Also makes again the runs that failed or timed out"},
           {"--timeout", "SECONDS", "Stops a run that takes longer"},
           {"--launcher", "TEXT", "Starts each run (default, for several ranks: 'mpirun -n {ranks} --bind-to none')"},
           {"--models", "DIR", "The store that every run starts from"},
           {"--quiet", "", "No progress bar"},
           {"--log", "", "Prints a timed line for each run"},
           no_mpi_option()},
          run_sweep};
}

}  // namespace startile::cli

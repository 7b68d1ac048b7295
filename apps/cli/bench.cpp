#include <fmt/format.h>
#include <malloc.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <startile/apps/cli/driver.hpp>
#include <startile/apps/cli/workloads/workload.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/runtime/detail/models/statistics.hpp>
#include <startile/runtime/detail/scheduling/rehearsal.hpp>
#include <startile/runtime/detail/scheduling/time_estimate.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::cli {

using bench::Workload;
using Json = nlohmann::ordered_json;

namespace {

struct BenchRequest {
  std::vector<Workload> workloads;
  double scale = 1;
  bool rehearses = false;
  Index repeats = 0;  ///< 0 to go by the time that a run takes.
};

std::vector<Workload> all_workloads(const Program& program) {
  std::vector<Workload> all = program.all(&Domain::workloads);
  std::vector<bench::MixedMember> members;
  members.reserve(program.domains.size());
  for (const Domain& domain : program.domains) members.push_back(domain.in_mixed);
  all.push_back(bench::empty_tasks());
  all.push_back(bench::mixed(all, members));
  return all;
}

BenchRequest request_from(const Program& program, const Arguments& arguments) {
  BenchRequest request{all_workloads(program), formats::to_number(arguments.text("--scale", "1")).value_or(0),
                       arguments.has("--submission"), arguments.count("--repeat", 0, 1, 10000)};
  if (request.scale <= 0 || request.scale > (arguments.has("--dry-run") ? 1e6 : 1))
    throw InputError("`--scale` must be above 0 and at most 1, or with `--dry-run` at most 1e6");
  if (request.rehearses && !arguments.has("--machine"))
    throw InputError("`--submission` needs `--dry-run` and `--machine`");
  const auto is_unfit = [&](const Workload& workload) { return request.rehearses && !workload.skeleton; };
  if (!arguments.has("NAME...")) return std::erase_if(request.workloads, is_unfit), request;
  const std::vector<Workload> all = std::exchange(request.workloads, {});
  for (const std::string& name : arguments.values.at("NAME...")) {
    const auto at = std::find_if(all.begin(), all.end(), [&](const Workload& w) { return w.name == name; });
    if (at == all.end())
      throw InputError("there is no workload " + formats::in_quotes(name) + "; see `startile bench --list`");
    if (is_unfit(*at))
      throw InputError("`--submission` takes the clusters, the spirals' images, SAR and box512-host, not " + name);
    request.workloads.push_back(*at);
  }
  return request;
}

struct Measurement {
  double compute = 0;
  double kernels = 0;
  double bound = 0;
  double amount = 0;
  double error = 0;
  std::size_t repeats = 0;
  Run last;
  std::vector<std::pair<std::string, double>> figures;
};

Measurement measure(Driver& driver, Session& session, const Workload& workload, const BenchRequest& request) {
  Measurement result;
  const auto run_once = [&](const bench::Trial& trial) {
    Graph& graph = driver.new_graph();
    if (!trial.run) trial.submit(graph);
    result.last = trial.run ? trial.run(graph) : graph.finish();
    for (const double error : session.ranks().all_gather(trial.error())) result.error = std::max(result.error, error);
    return result.last.seconds;
  };
  // A small job loads the kernels and teaches the models. Full ones follow only where they are cheap.
  constexpr double small = 1.0 / 64;
  run_once(workload.prepare(session, request.scale * small, driver.inputs().tile()));
  const double estimate =
      run_once(workload.prepare(session, request.scale * small, driver.inputs().tile())).compute / small;
  const bench::Trial trial = workload.prepare(session, request.scale, driver.inputs().tile());
  for (int warm_up = 0; warm_up < 3 && estimate < 3; ++warm_up) {
    if (run_once(trial).compute > 0.3) break;
  }

  std::vector<double> compute;
  std::vector<double> kernels;
  std::vector<double> bounds;
  double spent = 0;
  const auto wants_more = [&] {
    if (request.repeats > 0) return std::ssize(compute) < request.repeats;
    return compute.size() < 3 ? spent < 30 : compute.size() < 21 && spent < 2;
  };
  while (wants_more()) {
    const Run::Seconds seconds = run_once(trial);
    compute.push_back(seconds.compute);
    kernels.push_back(seconds.kernels);
    bounds.push_back(seconds.bound);
    spent += seconds.compute;
  }
  result.compute = detail::median(compute);
  result.kernels = detail::median(kernels);
  result.bound = detail::median(bounds);
  result.amount = trial.amount;
  if (trial.figures) result.figures = trial.figures();
  result.repeats = compute.size();
  driver.console().log("measured " + workload.name);
  driver.ranks().together([&] {
    if (result.error <= workload.tolerance) return;
    throw MachineError(
        fmt::format("{} is wrong by {:g}, and its tolerance is {:g}", workload.name, result.error, workload.tolerance));
  });
  return result;
}

void list(Driver& driver, const BenchRequest& request) {
  Json rows = Json::array();
  std::string text;
  for (const Workload& workload : request.workloads) {
    rows.push_back({{"name", workload.name}, {"description", workload.description}, {"unit", workload.unit}});
    text += fmt::format("{:<20} {}\n", workload.name, workload.description);
  }
  driver.console().print(driver.arguments().has("--json") ? json_text({{"workloads", rows}}) : text);
}

/// A rehearsal has on the host what a GPU would hold, and would be charged for handing those pages back.
void keep_freed_memory() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
}

/// The medians of some rehearsals of rank 0, which plans, and of a rank in the middle.
Json rehearse(Session& session, const Machine& machine, const bench::Skeleton& skeleton) {
  detail::Rehearsal rehearsal(session, machine, skeleton.shaping);
  std::array<std::vector<double>, 2> seconds;
  Index tasks = 0;
  for (int repeat = 0; repeat < 3; ++repeat) {
    for (const int part : {0, 1}) {
      const auto result = rehearsal.play(part * narrow(std::ssize(machine.ranks)) / 2, skeleton.submit);
      seconds.at(part).push_back(result.seconds);
      tasks = result.tasks;
    }
  }
  return {{"first_rank", detail::median(seconds[0])}, {"other_rank", detail::median(seconds[1])}, {"tasks", tasks}};
}

/// Predicts one run of each workload.
void dry_run(Driver& driver, const BenchRequest& request, const Machine& machine) {
  const std::string policy = driver.policy_on(machine.ranks[0]);
  if (request.rehearses) keep_freed_memory();
  Session* session = request.rehearses ? &driver.start() : nullptr;
  Forecast all;
  Json rows = Json::array();
  std::string text;
  driver.ranks().together([&] {
    for (const Workload& workload : request.workloads) {
      const double start = detail::now();
      const Forecast own = workload.forecast(machine, request.scale, driver.inputs().tile());
      const double seconds = detail::JobModel(machine, own, policy).seconds(machine);
      const double planning = detail::now() - start;
      Json& row = rows.emplace_back(
          Json{{"name", workload.name}, {"seconds", {{"predicted", seconds}, {"planning", planning}}}});
      text += fmt::format("{:<20} {:.3g} s, planned in {:.2g} s", workload.name, seconds, planning);
      if (session != nullptr) {
        row["submission"] =
            rehearse(*session, machine,
                     workload.skeleton(request.scale, driver.inputs().tile(), narrow(std::ssize(machine.ranks))));
        text +=
            fmt::format("; rank 0 plans and submits in {:.2g} s, and another submits in {:.2g} s",
                        row["submission"]["first_rank"].get<double>(), row["submission"]["other_rank"].get<double>());
      }
      text += '\n';
      all.add(own);
      all.seconds += seconds;
    }
  });
  if (!driver.arguments().has("--json")) driver.console().print(text + '\n');
  driver.finish_dry(machine, all, {{"workloads", rows}});
}

void run_bench(Driver& driver) {
  BenchRequest request;
  driver.ranks().together([&] { request = request_from(driver.program(), driver.arguments()); });
  if (driver.arguments().has("--list")) return list(driver, request);
  const bool as_json = driver.arguments().has("--json");
  driver.open_outputs();
  if (driver.is_dry()) return dry_run(driver, request, driver.describe());
  Session& session = driver.start();
  driver.ranks().together([&] {
    const std::vector<Rank> ranks = session.machine().ranks;
    std::erase_if(request.workloads, [&](const Workload& workload) {
      const auto lacks = [&](const Rank& rank) { return rank.groups.back().kind != workload.needs; };
      if (!workload.needs || std::ranges::none_of(ranks, lacks)) return false;
      if (!driver.arguments().has("NAME...")) return true;
      throw InputError(fmt::format("{} needs `--devices {}`", workload.name, kind_name(*workload.needs)));
    });
  });

  if (!as_json)
    driver.console().print(fmt::format("{:<20} {:>11} {:>11} {:>10} {:<8} {:>8}\n", "workload", "compute, s",
                                       "kernels, s", "rate", "", "error"));
  Json rows = Json::array();
  Run last;
  for (const Workload& workload : request.workloads) {
    Measurement result = measure(driver, session, workload, request);
    const double rate = result.amount / result.compute;
    rows.push_back({{"name", workload.name},
                    {"seconds", {{"compute", result.compute}, {"kernels", result.kernels}, {"bound", result.bound}}},
                    {"rate", rate},
                    {"unit", workload.unit},
                    {"error", result.error},
                    {"repeats", result.repeats}});
    if (!as_json) {
      driver.console().print(fmt::format("{:<20} {:>11.4g} {:>11.4g} {:>10.4g} {:<8} {:>8.1e}\n", workload.name,
                                         result.compute, result.kernels, rate, workload.unit, result.error));
    }
    for (const auto& [name, value] : result.figures) {
      rows.back()[name] = value == std::floor(value) ? Json(std::llround(value)) : Json(value);
      if (!as_json) driver.console().print(fmt::format("  {:<18} {:>11.6g}\n", name, value));
    }
    last = std::move(result.last);
  }
  if (as_json) driver.console().print(json_text({{"workloads", rows}}));
  driver.finish(last, {{"workloads", rows}});
}

}  // namespace

Command bench_command() {
  const std::vector<Option> own{
      {"NAME...", "",
       "Workloads (default: all that these devices can run). The report and the trace are of the last run"},
      {"--list", "", "Lists them"},
      json_option(),
      {"--repeat", "K", "Timed runs of each (default: up to 21, as time allows)"},
      {"--scale", "F", "Runs this fraction of each workload's size. A dry run takes multiples too"},
      {"--submission", "",
       "With --dry-run and --machine: times one rank's submission there, with tasks that do nothing"}};
  return {{"bench"},
          "Times and checks named workloads, from memory to memory",
          own + computing_options(),
          run_bench,
          half_of_the_host};
}

}  // namespace startile::cli

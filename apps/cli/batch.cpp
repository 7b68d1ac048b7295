#include <fmt/format.h>

#include <condition_variable>
#include <nlohmann/json.hpp>
#include <numeric>
#include <startile/apps/cli/batch.hpp>
#include <startile/runtime/detail/scheduling/time_estimate.hpp>
#include <thread>

namespace startile::cli {

using Json = nlohmann::ordered_json;

namespace {

/// One job computes while the others open files, wait for their data, or draw pictures.
constexpr Index most_at_once = 4;
constexpr Index least_share = 128 << 20;

struct JobResult {
  Index job = 0;
  InnerResult inner;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(job, inner);
  }
};

Index share_of(const InnerResult& survey, Index memory_bytes) {
  return std::min(memory_bytes, std::max({memory_bytes / most_at_once, least_share, 2 * survey.forecast.memory_bytes}));
}

/// Starts the jobs in their order, each as soon as its share of the memory is free. A job's thread only builds its
/// graph.
std::vector<JobResult> run_jobs(Driver& driver, Session& session, Graph& whole, const JobList& jobs,
                                const std::vector<InnerResult>& surveys, const std::vector<Index>& own) {
  const Index memory_bytes = whole.own_rank().memory_bytes;
  std::vector<JobResult> results;
  std::mutex mutex;
  std::condition_variable freed;
  Index free_bytes = memory_bytes;
  std::size_t next = 0;
  const auto serve = [&] {
    for (std::unique_lock lock(mutex);;) {
      freed.wait(lock, [&] { return next == own.size() || share_of(surveys[own[next]], memory_bytes) <= free_bytes; });
      if (next == own.size()) return;
      const Index job = own[next++];
      const Index share = share_of(surveys[job], memory_bytes);
      free_bytes -= share;
      freed.notify_all();
      lock.unlock();
      InnerResult result =
          driver.run_inner(jobs.lines[job].words,
                           {.session = &session, .options = {.memory_bytes = share, .alone = true, .part_of = &whole}});
      lock.lock();
      results.push_back({job, std::move(result)});
      free_bytes += share;
      freed.notify_all();
      driver.console().log(fmt::format("ended line {}", jobs.lines[job].line));
      driver.console().show_progress(static_cast<double>(results.size()) / static_cast<double>(own.size()));
    }
  };
  std::vector<std::jthread> threads;
  while (std::ssize(threads) < std::min(most_at_once, std::ssize(own))) threads.emplace_back(serve);
  threads.clear();
  return results;
}

Json row_of(const JobList& jobs, std::size_t job, const Sharing& sharing) {
  return {{"line", jobs.lines[job].line}, {"command", jobs.lines[job].words}, {"rank", sharing.ranks[job]}};
}

void dry_run(Driver& driver, const JobList& jobs, const Machine& machine) {
  const std::vector<InnerResult> surveys = survey_jobs(driver, jobs, machine);
  const Sharing sharing = share_jobs(machine, surveys);
  Forecast all;
  std::vector<double> busy(machine.ranks.size());
  std::vector<Index> held;
  Json rows = Json::array();
  for (std::size_t job = 0; job < surveys.size(); ++job) {
    const Machine own{{machine.ranks[sharing.ranks[job]]}, machine.models};
    const std::string policy = driver.policy_on(own.ranks[0]);
    const double seconds = own.ranks[0].groups == machine.ranks[0].groups
                               ? detail::JobModel(own, surveys[job].forecast, policy).seconds(own)
                               : sharing.seconds[job];
    busy[sharing.ranks[job]] += seconds;
    all.add(surveys[job].forecast);
    held.push_back(surveys[job].forecast.memory_bytes);
    rows.push_back(row_of(jobs, job, sharing));
    rows.back()["seconds"] = {{"predicted", seconds}};
  }
  std::ranges::sort(held, std::greater());
  held.resize(most_at_once);
  all.memory_bytes = std::min(std::reduce(held.begin(), held.end()), machine.ranks[0].memory_bytes);
  all.seconds = std::ranges::max(busy);
  driver.finish_dry(machine, all, {{"jobs", rows}});
}

/// Prints each job's output in the order of the lines, and returns the report's rows. The first job that failed sets
/// the exit code.
Json tell_of(Driver& driver, const JobList& jobs, const Sharing& sharing, const std::vector<JobResult>& own) {
  std::vector<JobResult> results;
  for (std::vector<JobResult>& of_rank : driver.ranks().gather(own))
    results.insert(results.end(), std::move_iterator(of_rank.begin()), std::move_iterator(of_rank.end()));
  std::ranges::sort(results, {}, &JobResult::job);
  Json rows = Json::array();
  std::vector<std::string> failures;
  int exit_code = 0;
  for (const auto& [job, result] : results) {
    const formats::Place place = jobs.place(job);
    const Transcript& said = result.transcript;
    driver.console().print(said.printed);
    for (const std::string& warning : said.warnings) driver.console().warn({place.says(warning)});
    Json& row = rows.emplace_back(row_of(jobs, job, sharing));
    row["status"] = result.has_outputs ? "ok" : "failed";
    row["exit_code"] = said.exit_code;
    row["seconds"] = {{"compute", result.seconds.compute}, {"predicted", result.seconds.predicted}};
    if (result.has_outputs) row.update(Json::parse(result.keys));
    if (said.exit_code == 0) continue;
    row["error"] = said.verdict;
    failures.push_back(place.says(said.verdict));
    if (exit_code == 0) exit_code = said.exit_code;
  }
  for (std::size_t n = 0; n + 1 < failures.size(); ++n) driver.console().complain(failures[n]);
  driver.console().end_with(exit_code, failures.empty() ? "" : failures.back());
  return rows;
}

void run_batch(Driver& driver) {
  const Ranks& ranks = driver.ranks();
  JobList jobs{driver.arguments().text("JOBS"), {}};
  jobs.lines = ranks.from_root([&] { return formats::read_job_list(jobs.file); });

  // The devices are chosen by the jobs' loads, so the jobs are first looked at on cores.
  SessionOptions on_cores = driver.session_options();
  on_cores.devices = "cpu";
  std::vector<std::string> repeated_warnings;
  const std::vector<InnerResult> surveys = survey_jobs(
      driver, jobs,
      driver.arguments().has("--machine") ? driver.describe() : describe_machine(on_cores, repeated_warnings));
  Forecast all;
  driver.inputs().add(jobs.file, {});
  for (const InnerResult& survey : surveys) {
    all.add({"", survey.loads});
    // A job may go to any rank, so all ranks must see the same copy of each input. Each job watches its own inputs.
    for (const Input& input : survey.inputs)
      driver.inputs().add(input.path, {.comparison = std::max(input.use.comparison, Use::Comparison::sampled)});
  }
  driver.console().log(fmt::format("checked {} jobs", surveys.size()));
  driver.open_outputs();
  if (driver.is_dry()) return dry_run(driver, jobs, driver.describe(all.loads));

  Session& session = driver.start(all.loads);
  Graph& whole = driver.new_graph();
  const Sharing sharing = whole.plan([&](const Machine& machine) { return share_jobs(machine, surveys); });
  std::vector<Index> own;
  for (Index job = 0; job < std::ssize(surveys); ++job) {
    if (sharing.ranks[job] == ranks.rank()) own.push_back(job);
  }
  const std::vector<JobResult> results = run_jobs(driver, session, whole, jobs, surveys, own);
  const Run done = whole.finish();
  driver.finish(done, {{"jobs", tell_of(driver, jobs, sharing, results)}});
}

}  // namespace

Command batch_command() {
  const std::vector<Option> own{
      {"JOBS", "", "A text file with a command on each line, as typed after `startile`. # starts a comment", true}};
  return {
      {"batch"}, "Runs many independent jobs in one runtime", own + computing_options(), run_batch, half_of_the_host};
}

}  // namespace startile::cli

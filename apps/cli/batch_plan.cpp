#include <fmt/format.h>

#include <numeric>
#include <startile/apps/cli/batch.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/runtime/detail/scheduling/time_estimate.hpp>

namespace startile::cli {

namespace fs = std::filesystem;

namespace {

InnerResult survey_of(const Driver& driver, const std::vector<std::string>& words, const Machine& machine) {
  InnerResult survey = driver.run_inner(words, {.machine = &machine});
  if (survey.transcript.exit_code == MachineError::code) throw MachineError(survey.transcript.verdict);
  for (const std::string& path : survey.read) {
    if (std::error_code ignored; fs::is_other(path, ignored) || path.starts_with("/proc/"))
      survey.transcript.verdict = "it reads a pipe or a device, and a batch reads each input twice: save it to a file";
  }
  return survey;
}

class Writers {
 public:
  Writers(const JobList& jobs, const std::vector<InnerResult>& surveys) : jobs_(jobs) {
    for (std::size_t job = 0; job < surveys.size(); ++job) {
      for (const std::string& path : surveys[job].written) {
        if (const std::size_t first = by_path_.try_emplace(path, job).first->second; first != job)
          jobs.place(job).refuse(fmt::format("it writes {}, and so does line {}", path, jobs.lines[first].line));
      }
    }
  }

  /// A folder that is read counts with the files that are in it now.
  void check_reading(std::size_t job, const std::string& path, bool with_contents) const {
    const auto check = [&](const auto& entry) {
      if (entry.second == job) return;
      jobs_.place(job).refuse(fmt::format("it reads {}, an output of line {}: a batch's jobs must be independent",
                                          entry.first, jobs_.lines[entry.second].line));
    };
    if (const auto at = by_path_.find(path); at != by_path_.end()) check(*at);
    const std::string folder = path.ends_with('/') ? path : path + '/';
    for (auto at = by_path_.lower_bound(folder); with_contents && at != by_path_.end() && at->first.starts_with(folder);
         ++at) {
      if (formats::is_present(at->first)) check(*at);
    }
  }

  [[nodiscard]] std::optional<std::size_t> of(const std::string& name) const {
    const auto at = by_path_.find(detail::resolved(name));
    return at != by_path_.end() ? std::optional(at->second) : std::nullopt;
  }

 private:
  const JobList& jobs_;
  std::map<std::string, std::size_t> by_path_;
};

void check(const Arguments& arguments, const JobList& jobs, const std::vector<InnerResult>& surveys) {
  const Writers writers(jobs, surveys);
  for (std::size_t job = 0; job < surveys.size(); ++job) {
    for (const std::string& path : surveys[job].read) writers.check_reading(job, path, true);
    if (surveys[job].transcript.verdict.empty()) continue;
    // An input may be missing because it has not been made yet.
    for (const std::string& word : jobs.lines[job].words) {
      if (surveys[job].transcript.verdict.find(word) != std::string::npos)
        writers.check_reading(job, detail::resolved(word), false);
    }
    jobs.place(job).refuse(surveys[job].transcript.verdict);
  }
  for (const std::string flag : {"JOBS", "--report", "--trace", "--sched", "--bitstream", "--machine"}) {
    if (const auto job = arguments.has(flag) ? writers.of(arguments.text(flag)) : std::nullopt)
      jobs.place(*job).refuse(fmt::format("it writes {}, which is the batch's own {}", arguments.text(flag), flag));
  }
}

}  // namespace

std::vector<InnerResult> survey_jobs(const Driver& driver, const JobList& jobs, Machine machine) {
  const Ranks& ranks = driver.ranks();
  const Index least = std::ranges::min(machine.ranks, {}, &Rank::memory_bytes).memory_bytes;
  machine.ranks.resize(1);
  machine.ranks[0].memory_bytes = least;
  std::vector<InnerResult> own;
  ranks.together([&] {
    for (std::size_t job = ranks.rank(); job < jobs.lines.size(); job += ranks.size())
      own.push_back(survey_of(driver, jobs.lines[job].words, machine));
  });
  std::vector<std::vector<InnerResult>> by_rank = ranks.all_gather(own);
  std::vector<InnerResult> surveys(jobs.lines.size());
  for (std::size_t job = 0; job < surveys.size(); ++job)
    surveys[job] = std::move(by_rank[job % ranks.size()][job / ranks.size()]);
  ranks.together([&] {
    if (ranks.is_root()) check(driver.arguments(), jobs, surveys);
  });
  return surveys;
}

Sharing share_jobs(const Machine& machine, const std::vector<InnerResult>& surveys) {
  std::vector<std::vector<double>> seconds;  // By kind of rank, and job.
  std::vector<const Rank*> kinds;
  std::vector<std::size_t> kind_of;
  for (const Rank& rank : machine.ranks) {
    kind_of.push_back(std::ranges::find(kinds, rank.groups, &Rank::groups) - kinds.begin());
    if (kind_of.back() < kinds.size()) continue;
    kinds.push_back(&rank);
    seconds.emplace_back();
    for (const InnerResult& survey : surveys) {
      constexpr double least_seconds = 2e-3;  // Opening and closing its files.
      const std::vector<Load>& loads = rank.groups.size() > 1 ? survey.loads : survey.forecast.loads;
      seconds.back().push_back(least_seconds + detail::ideal_seconds({{rank}, machine.models}, loads));
    }
  }
  std::vector<std::size_t> order(surveys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t job) { return seconds[0][job]; });
  Sharing sharing{std::vector<int>(surveys.size()), std::vector<double>(surveys.size())};
  std::vector<double> busy(machine.ranks.size());
  for (const std::size_t job : order) {
    const auto end_on = [&](std::size_t r) { return busy[r] + seconds[kind_of[r]][job]; };
    std::size_t best = 0;
    for (std::size_t r = 1; r < busy.size(); ++r) best = end_on(r) < end_on(best) ? r : best;
    busy[best] = end_on(best);
    sharing.ranks[job] = static_cast<int>(best);
    sharing.seconds[job] = seconds[kind_of[best]][job];
  }
  return sharing;
}

}  // namespace startile::cli

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <startile/runtime/detail/scheduling/time_estimate.hpp>

namespace startile::detail {

namespace {

/// On as many of the fastest workers as may share it; 0 if any number may.
double confined_seconds(const Machine& machine, const Load& load) {
  double seconds = HUGE_VAL;
  const Rank& rank = machine.ranks[0];
  for (std::size_t g = 0; g < rank.groups.size() && load.most_workers > 0; ++g) {
    if (rank.takes(g, load)) seconds = std::min(seconds, machine.estimate(load, rank.groups[g]).kernel);
  }
  return std::isinf(seconds) ? 0 : seconds / load.most_workers;
}

double network_seconds(const Machine& machine, const Forecast& forecast) {
  return machine.network.seconds(forecast.traffic.busiest_bytes, forecast.traffic.busiest_messages);
}

TimeTable streamed(TimeTable table) {
  for (std::vector<Effort>& row : table) {
    for (Effort& effort : row) effort = {std::ranges::max(effort)};
  }
  return table;
}

struct Limit {
  double seconds = 0;
  std::string name = "overhead";
  std::string cause = "starting tasks and waiting for them";
};

/// The engine with the most to do, and its largest load. Cores that only help an accelerator do not count.
Limit busiest(const Columns& columns, const std::vector<Load>& loads, const TimeTable& table, const Spread& division) {
  Limit limit;
  double weightiest = 0;
  for (std::size_t w = 0; !table.empty() && w < table[0].size(); ++w) {
    for (std::size_t e = 0; e < Effort().size(); ++e) {
      double busy = 0;
      double weight = 0;
      std::pair<double, std::size_t> largest;
      for (std::size_t k = 0; k < loads.size(); ++k) {
        const double share = division.shares[k][w];
        if (share == 0) continue;
        busy += share * table[k][w][e];
        weight += share * share * table[k][w][e];
        largest = std::max(largest, {share * share * table[k][w][e], k});
      }
      if (busy < 0.9 * division.seconds || weight <= weightiest) continue;
      weightiest = weight;
      const Load& load = loads[largest.second];
      const std::string device = fmt::format("{} ({})", kind_name(columns.group(w).kind), columns.group(w).name);
      if (e > 0) {
        limit = {busy, "link", fmt::format("copies {} {}", e == 1 ? "to" : "from", device)};
      } else {
        limit = {busy, load.is_io ? "files" : "kernels", fmt::format("{} on {}", load.model.codelet, device)};
      }
    }
  }
  return limit;
}

void add_rows(TimeEstimate& estimate, const Machine& machine, const Columns& columns, const std::vector<Load>& loads,
              const TimeTable& table, const Spread& division) {
  Run& run = estimate.run;
  std::set<std::string> guesses;
  for (int r = 0; r < std::ssize(machine.ranks); ++r) {
    std::map<std::pair<std::string, Kind>, CodeletRow> rows;
    for (std::size_t g = 0; g < machine.ranks[r].groups.size(); ++g) {
      const WorkerGroup& group = machine.ranks[r].groups[g];
      const std::size_t w = columns.of(r, g);
      run.workers.insert(run.workers.end(), group.count, {r, group});
      for (std::size_t k = 0; k < loads.size(); ++k) {
        const Load& load = loads[k];
        if (load.is_io || division.shares[k][w] < 1e-3) continue;
        const double share = division.shares[k][w] * group.count / columns.workers(w);
        CodeletRow& row =
            rows.try_emplace({load.model.codelet, group.kind}, CodeletRow{load.model.codelet, r, group.kind})
                .first->second;
        row.work += share * load.work[0];
        row.predicted_seconds += share * table[k][w][0] * columns.workers(w);
        if (r == 0 && machine.estimate(load, group).guessed)
          guesses.insert(group.simd.empty() ? group.name : group.name + " with " + group.simd);
        if (g == 0) continue;
        run.bytes.to_device += std::llround(share * load.bytes_up);
        run.bytes.from_device += std::llround(share * load.bytes_down);
      }
    }
    for (const auto& row : rows) run.codelets.push_back(row.second);
  }
  estimate.guesses.assign(guesses.begin(), guesses.end());
}

}  // namespace

Columns::Columns(const Machine& machine) : machine_(machine) {
  std::vector<std::size_t> distinct;
  for (std::size_t r = 0; r < machine.ranks.size(); ++r) {
    const std::vector<WorkerGroup>& groups = machine.ranks[r].groups;
    const auto like = std::ranges::find_if(distinct, [&](std::size_t d) { return machine.ranks[d].groups == groups; });
    first_.push_back(like != distinct.end() ? first_[*like] : columns_.size());
    if (like == distinct.end()) distinct.push_back(r);
    for (std::size_t g = 0; g < groups.size(); ++g) {
      if (of(r, g) == columns_.size()) columns_.push_back({r, g, 0});
      ++columns_[of(r, g)].ranks;
    }
  }
}

const WorkerGroup& Columns::group(std::size_t column) const {
  return machine_.ranks[columns_[column].rank].groups[columns_[column].group];
}

TimeTable Columns::table(const std::vector<Load>& loads) const {
  TimeTable table;
  for (const Load& load : loads) {
    std::vector<Effort>& row = table.emplace_back(columns_.size(), Effort{HUGE_VAL});
    for (std::size_t w = 0; w < row.size(); ++w) {
      if (!machine_.ranks[columns_[w].rank].takes(columns_[w].group, load)) continue;
      const auto seconds = [&](const ModelId& id, const Work& work) {
        return machine_.models->find(id, group(w)).work_seconds(work) / workers(w);
      };
      row[w] = {seconds(load.model, load.work)};
      if (group(w).kind == Kind::cpu) continue;
      row[w] = {row[w][0], seconds(link_up(), {load.bytes_up}), seconds(link_down(), {load.bytes_down})};
    }
  }
  return table;
}

double ideal_seconds(const Machine& machine, const std::vector<Load>& loads) {
  double seconds = spread(streamed(Columns(machine).table(loads))).seconds;
  for (const Load& load : loads) seconds = std::max(seconds, confined_seconds(machine, load));
  return seconds;
}

JobModel::JobModel(const Machine& machine, const Forecast& forecast, const std::string& scheduler)
    : group(static_cast<int>(machine.ranks[0].groups.size()) - 1),
      work{ideal_seconds(machine, forecast.loads),
           static_cast<double>(forecast.tasks) / static_cast<double>(machine.ranks.size()),
           network_seconds(machine, forecast)} {
  std::map<std::string, int> mixes;
  for (const Rank& rank : machine.ranks) {
    std::string mix = std::to_string(rank.groups[0].count) + (rank.groups[0].computes ? "cpu" : "io");
    for (std::size_t g = 1; g < rank.groups.size(); ++g) (mix += '+') += kind_name(rank.groups[g].kind);
    ++mixes[mix];
  }
  std::string variant = scheduler.substr(scheduler.rfind('/') + 1);
  for (const auto& [mix, count] : mixes) variant += fmt::format(" {}x{}", count, mix);
  id = whole_job(forecast.job, variant);
}

double JobModel::seconds(const Machine& machine) const {
  return machine.models->find(id, machine.ranks[0].groups[group]).seconds(work);
}

TimeEstimate estimate_time(const Machine& machine, const Forecast& forecast, const std::string& scheduler) {
  const Columns columns(machine);
  const TimeTable table = columns.table(forecast.loads);
  const Spread division = spread(table);
  TimeEstimate estimate;
  Run& run = estimate.run;
  run.scheduler = scheduler;
  run.ranks = machine.ranks;
  run.bytes.between_ranks = std::llround(forecast.traffic.bytes);
  run.peak_memory_bytes = forecast.memory_bytes;
  add_rows(estimate, machine, columns, forecast.loads, table, division);

  Limit limit = busiest(columns, forecast.loads, table, division);
  run.seconds.bound = std::max(division.seconds, machine.network.seconds(forecast.traffic.busiest_bytes, 0));
  for (const Load& load : forecast.loads) {
    const double seconds = confined_seconds(machine, load);
    run.seconds.bound = std::max(run.seconds.bound, seconds);
    if (seconds <= limit.seconds) continue;
    limit = {seconds, load.is_io ? "files" : "kernels",
             fmt::format("{}, which no more than {} of the workers can share", load.model.codelet, load.most_workers)};
  }
  if (const double seconds = network_seconds(machine, forecast); seconds > limit.seconds)
    limit = {seconds, "network", "the transfers between ranks"};
  run.seconds.predicted =
      forecast.seconds > 0 ? forecast.seconds : JobModel(machine, forecast, scheduler).seconds(machine);
  run.seconds.bound = std::min(run.seconds.bound, run.seconds.predicted);
  if (limit.seconds < run.seconds.predicted / 3) limit = {};
  estimate.limit = limit.name;
  estimate.cause = limit.cause;
  return estimate;
}

}  // namespace startile::detail

// From the ranks' ledgers to the report, the bound and better models.
#include <startile/runtime/detail/execution/graph_state.hpp>
#include <startile/runtime/detail/scheduling/time_estimate.hpp>

namespace startile::detail {

namespace {

/// Puts the links' measured rates in place of their models'.
void correct_links(TimeTable& table, const Machine& machine, const Columns& columns,
                   const std::vector<RankRecord>& records) {
  std::map<std::pair<std::size_t, std::size_t>, std::pair<double, double>> links;
  for (std::size_t r = 0; r < records.size(); ++r) {
    for (const Observation& seen : records[r].copies) {
      const std::size_t w = columns.of(r, seen.group);
      const Model model = machine.models->find(seen.model, columns.group(w));
      for (const Sample& sample : seen.samples) {
        auto& [measured, predicted] = links[{w, seen.model.codelet == link_up().codelet ? 1 : 2}];
        measured += sample.seconds;
        predicted += model.work_seconds(sample.work);
      }
    }
  }
  for (const auto& [engine, seconds] : links) {
    for (std::vector<Effort>& row : table) row[engine.first][engine.second] *= seconds.first / seconds.second;
  }
}

/// All the work, spread over all workers at the rates that they showed, or their models' if they were idle.
double work_bound(const Machine& machine, const std::vector<RankRecord>& records) {
  Forecast all;
  for (const RankRecord& record : records) {
    for (const CodeletRecord& codelet : record.codelets) all.add({"", {codelet.total}});
  }
  const Columns columns(machine);
  TimeTable table = columns.table(all.loads);
  std::map<std::pair<std::size_t, std::size_t>, GroupTally> measured;
  for (std::size_t r = 0; r < records.size(); ++r) {
    for (const CodeletRecord& codelet : records[r].codelets) {
      const auto row = std::ranges::find_if(all.loads, [&](const Load& load) { return load.is_like(codelet.total); });
      for (std::size_t g = 0; g < codelet.by_group.size(); ++g)
        measured[{row - all.loads.begin(), columns.of(r, g)}].add(codelet.by_group[g]);
    }
  }
  for (const auto& [cell, tally] : measured) {
    const auto [k, w] = cell;
    const double its_part = machine.models->find(all.loads[k].model, columns.group(w)).work_seconds(tally.work);
    if (its_part > 0) table[k][w][0] *= tally.seconds / its_part;
  }
  correct_links(table, machine, columns, records);
  return spread(table).seconds;
}

void add_rows(Run& run, int rank, RankRecord& record) {
  const std::vector<WorkerGroup>& groups = run.ranks[rank].groups;
  for (const WorkerTally& worker : record.workers) {
    if (worker.group < std::ssize(groups))
      run.workers.push_back({rank, groups[worker.group], worker.tasks, worker.seconds});
  }
  std::map<std::pair<std::string, Kind>, CodeletRow> rows;
  for (const CodeletRecord& codelet : record.codelets) {
    for (std::size_t g = 0; g < groups.size() && !codelet.total.is_io; ++g) {
      const GroupTally& tally = codelet.by_group[g];
      if (tally.tasks == 0) continue;
      const std::string& name = codelet.total.model.codelet;
      CodeletRow& row = rows.try_emplace({name, groups[g].kind}, CodeletRow{name, rank, groups[g].kind}).first->second;
      row.tasks += tally.tasks;
      row.work += tally.work[0];
      row.seconds += tally.seconds;
      row.predicted_seconds += tally.predicted_seconds;
      run.seconds.kernels += tally.seconds;
    }
  }
  for (const auto& row : rows) run.codelets.push_back(row.second);
  run.seconds.compute = std::max(run.seconds.compute, record.end - record.start);
  run.seconds.predicted = std::max(run.seconds.predicted, record.predicted);
  run.seconds.bound = std::max(run.seconds.bound, record.critical_path);
  add(run.bytes, record.bytes);
  run.peak_memory_bytes = std::max(run.peak_memory_bytes, record.peak_memory_bytes);
  run.trace.push_back(std::move(record.trace));
}

}  // namespace

Run summarize(GraphState& graph) {
  const Machine machine = graph.machine();
  const RankRecord own = take_record(graph);
  if (graph.whole != nullptr) {
    const std::lock_guard lock(graph.whole->mutex);
    graph.whole->parts.add(own);
  }
  std::vector<RankRecord> records = graph.ranks.gather(own);
  Run run;
  run.scheduler = graph.engine->scheduler;
  run.ranks = machine.ranks;
  std::vector<std::vector<Observation>> observations(records.size());
  for (std::size_t r = 0; r < records.size(); ++r) {
    add_rows(run, static_cast<int>(r), records[r]);
    if (!graph.observer && graph.whole == nullptr) observations[r] = records[r].copies;
    for (const CodeletRecord& codelet : records[r].codelets) {
      for (std::size_t g = 0; g < codelet.by_group.size(); ++g) {
        observations[r].push_back({codelet.total.model, static_cast<int>(g), codelet.by_group[g].samples});
      }
    }
  }
  run.seconds = graph.ranks.from_root([&] {
    // Idle workers, and links that were not timed, enter by their models, which may be too slow.
    run.seconds.bound = std::min(run.seconds.compute, std::max(run.seconds.bound, work_bound(machine, records)));
    return run.seconds;
  });
  if (graph.observer) {
    graph.observer(observations[0]);
  } else {
    graph.session->learn(graph.ranks, machine.ranks, observations);
  }

  // The job's model makes up for what the others miss, so it is fitted to them as they are now.
  if (!graph.ledger.forecast.job.empty() && run.seconds.compute > 0 && !graph.observer && graph.whole == nullptr) {
    const JobModel job(graph.machine(), graph.ledger.forecast, graph.engine->scheduler);
    graph.session->learn(graph.ranks, machine.ranks, {{{job.id, job.group, {{job.work, run.seconds.compute}}}}});
  }
  const double path = graph.ledger.earlier_path + graph.ledger.critical_path;
  graph.ledger = {};
  graph.seconds_to_come = 0;
  graph.ledger.earlier_path = path;
  return run;
}

}  // namespace startile::detail

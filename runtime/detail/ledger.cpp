// From the times of tasks to the report, the bound and better models.
#include <fmt/format.h>

#include <startile/runtime/detail/bound.hpp>
#include <startile/runtime/detail/graph_state.hpp>

namespace startile::detail {

namespace {

constexpr std::size_t max_samples = 512;

struct CodeletRecord {
  Load total;
  std::vector<GroupTally> by_group;
  template <class Visit>
  void fields(Visit&& visit) {
    visit(total, by_group);
  }
};

/// What one rank tells rank 0.
struct RankRecord {
  double compute = 0;
  double critical_path = 0;
  Run::Bytes bytes;
  Index peak_memory_bytes = 0;
  std::vector<WorkerTally> workers;
  std::vector<CodeletRecord> codelets;
  std::vector<TraceEvent> trace;
  template <class Visit>
  void fields(Visit&& visit) {
    visit(compute, critical_path, bytes, peak_memory_bytes, workers, codelets, trace);
  }
};

void add(Work& sum, const Work& work) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += work[i];
}

void add(Load& sum, const Load& load) {
  add(sum.work, load.work);
  sum.bytes_up += load.bytes_up;
  sum.bytes_down += load.bytes_down;
}

/// The model of a whole job belongs to rank 0's strongest device, and to the mix of workers around it.
struct JobModel {
  ModelId id;
  int group = 0;
  Work work = {};
};

JobModel job_model(const GraphState& graph, const Machine& machine) {
  std::map<std::string, int> mixes;
  for (const Rank& rank : machine.ranks) {
    std::string mix;
    for (const WorkerGroup& group : rank.groups) {
      mix += group.kind != Kind::cpu ? fmt::format("+{}", kind_name(group.kind))
                                     : fmt::format("{}{}", group.count, group.computes ? "cpu" : "io");
    }
    ++mixes[mix];
  }
  std::string variant = graph.engine->scheduler;
  for (const auto& [mix, count] : mixes) variant += fmt::format(" {}x{}", count, mix);
  const Forecast& forecast = graph.ledger.forecast;
  return {whole_job(forecast.job, variant),
          static_cast<int>(machine.ranks[0].groups.size()) - 1,
          {spread_bound(predicted_times(machine, forecast.loads)),
           static_cast<double>(forecast.tasks) / static_cast<double>(machine.ranks.size())}};
}

RankRecord own_record(GraphState& graph) {
  Ledger& ledger = graph.ledger;
  RankRecord record{.compute = ledger.last_end - ledger.first_submission,
                    .critical_path = ledger.critical_path,
                    .bytes = {graph.handles.traffic.to_device.exchange(0),
                              graph.handles.traffic.from_device.exchange(0), ledger.bytes_sent},
                    .peak_memory_bytes = peak_memory_bytes(),
                    .workers = ledger.workers,
                    .codelets = {},
                    .trace = std::move(ledger.trace)};
  record.workers.resize(graph.engine->workers.size());
  for (std::size_t w = 0; w < record.workers.size(); ++w) record.workers[w].group = graph.engine->workers[w].group;
  for (const auto& entry : ledger.tallies) record.codelets.push_back({entry.second.total, entry.second.by_group});
  return record;
}

/// All the work, spread over all workers at the rates that they showed, or their models' if they were idle.
double work_bound(const Machine& machine, const std::vector<RankRecord>& records) {
  const auto same = [](const Load& a, const Load& b) {
    return a.model.codelet == b.model.codelet && a.model.variant == b.model.variant;
  };
  std::vector<Load> loads;
  const auto row_of = [&](const Load& load) {
    const auto at = std::find_if(loads.begin(), loads.end(), [&](const Load& other) { return same(load, other); });
    return static_cast<std::size_t>(at - loads.begin());
  };
  for (const RankRecord& record : records) {
    for (const CodeletRecord& codelet : record.codelets) {
      if (row_of(codelet.total) == loads.size()) loads.push_back(codelet.total.times(0));
      add(loads[row_of(codelet.total)], codelet.total);
    }
  }
  TimeTable table = predicted_times(machine, loads);
  std::size_t column = 0;
  for (std::size_t r = 0; r < records.size(); ++r) {
    const std::vector<WorkerGroup>& groups = machine.ranks[r].groups;
    for (const CodeletRecord& codelet : records[r].codelets) {
      const std::size_t row = row_of(codelet.total);
      for (std::size_t g = 0; g < groups.size(); ++g) {
        const double its_part =
            machine.models->find(codelet.total.model, groups[g]).work_seconds(codelet.by_group[g].work);
        if (its_part == 0) continue;
        Estimate whole = machine.estimate(loads[row], groups[g]);
        whole.kernel *= codelet.by_group[g].seconds / its_part;
        table[row][column + g] = whole.streamed() / groups[g].count;
      }
    }
    column += groups.size();
  }
  return spread_bound(table);
}

void add_rows(Run& run, int rank, RankRecord& record) {
  const std::vector<WorkerGroup>& groups = run.ranks[rank].groups;
  for (const WorkerTally& worker : record.workers) {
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
  run.seconds.compute = std::max(run.seconds.compute, record.compute);
  run.seconds.bound = std::max(run.seconds.bound, record.critical_path);
  run.bytes.to_device += record.bytes.to_device;
  run.bytes.from_device += record.bytes.from_device;
  run.bytes.between_ranks += record.bytes.between_ranks;
  run.peak_memory_bytes = std::max(run.peak_memory_bytes, record.peak_memory_bytes);
  run.trace.push_back(std::move(record.trace));
}

TraceEvent trace_event(const Ledger& ledger, const Task& task) {
  TraceEvent event{task.load.model.codelet,
                   task.id,
                   task.worker,
                   task.start - ledger.first_submission,
                   task.end - task.start,
                   task.load.work,
                   0,
                   task.predecessors,
                   {}};
  for (const Operand& operand : task.operands) event.bytes += operand.tile->bytes;
  for (std::size_t g = 0; g < task.tally->predictors.size(); ++g) {
    event.predicted.push_back((task.tally->groups >> g & 1U) != 0 ? task.tally->predictors[g].seconds(task.load) : -1);
  }
  return event;
}

}  // namespace

void account(GraphState& graph, const Task& task) {
  Ledger& ledger = graph.ledger;
  ledger.last_end = std::max(ledger.last_end, task.end);
  if (task.tally == nullptr) return;
  const double seconds = task.end - task.start;
  ledger.critical_path = std::max(ledger.critical_path, task.path_seconds - ledger.earlier_path);
  ledger.workers.resize(graph.engine->workers.size());
  ledger.workers[task.worker].tasks += 1;
  ledger.workers[task.worker].seconds += seconds;
  if (!task.load.is_io) ledger.work_done += task.load.work[0];
  if (graph.options.trace) ledger.trace.push_back(trace_event(ledger, task));

  const int group = graph.engine->workers[task.worker].group;
  Predictor& predictor = task.tally->predictors[group];
  GroupTally& tally = task.tally->by_group[group];
  add(task.tally->total, task.load);
  add(tally.work, task.load.work);
  tally.tasks += 1;
  tally.seconds += seconds - task.setup_seconds;
  tally.predicted_seconds += predictor.kernel.seconds(task.load.work);

  // A worker's first task loads the kernel. On a core that is lost in a long task.
  const bool is_telling = !task.is_warm_up || (group == 0 && seconds > 0.01);
  if (!is_telling || seconds <= task.setup_seconds) return;
  const Sample sample{task.load.work, seconds - task.setup_seconds};
  predictor.observe(sample);
  if (tally.samples.size() < max_samples) {
    tally.samples.push_back(sample);
  } else if (const auto slot = ledger.random() % tally.tasks; slot < max_samples) {
    tally.samples[slot] = sample;
  }
}

double predict(const GraphState& graph) {
  const Machine machine = graph.machine();
  const JobModel job = job_model(graph, machine);
  return machine.models->find(job.id, machine.ranks[0].groups[job.group]).seconds(job.work);
}

Run summarize(GraphState& graph) {
  const Machine machine = graph.machine();
  std::vector<RankRecord> records = graph.ranks.gather(own_record(graph));
  Run run;
  run.scheduler = graph.engine->scheduler;
  run.ranks = machine.ranks;
  std::vector<std::vector<Observation>> observations(records.size());
  for (std::size_t r = 0; r < records.size(); ++r) {
    add_rows(run, static_cast<int>(r), records[r]);
    for (const CodeletRecord& codelet : records[r].codelets) {
      for (std::size_t g = 0; g < codelet.by_group.size(); ++g) {
        observations[r].push_back({codelet.total.model, static_cast<int>(g), codelet.by_group[g].samples});
      }
    }
  }
  run.seconds = graph.ranks.from_root([&] {
    // Links and idle workers enter by their models, which may be too slow.
    run.seconds.bound = std::min(run.seconds.compute, std::max(run.seconds.bound, work_bound(machine, records)));
    run.seconds.predicted = graph.ledger.predicted;
    return run.seconds;
  });
  graph.session->learn(graph.ranks, machine.ranks, observations);

  // The job's model makes up for what the others miss, so it is fitted to them as they are now.
  if (!graph.ledger.forecast.job.empty() && run.seconds.compute > 0) {
    const JobModel job = job_model(graph, graph.machine());
    graph.session->learn(graph.ranks, machine.ranks, {{{job.id, job.group, {{job.work, run.seconds.compute}}}}});
  }
  const double path = graph.ledger.earlier_path + graph.ledger.critical_path;
  graph.ledger = {};
  graph.ledger.earlier_path = path;
  return run;
}

}  // namespace startile::detail

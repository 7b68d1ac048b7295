#include <cmath>
#include <startile/runtime/detail/execution/graph_state.hpp>

namespace startile::detail {

namespace {

constexpr std::size_t max_samples = 512;

/// Each link's copies make one sample. A copy's time depends more on what runs beside it than on its size.
std::vector<Observation> timed_copies(GraphState& graph) {
  Traffic& traffic = graph.handles.traffic;
  const std::lock_guard lock(traffic.mutex);
  std::vector<Observation> seen;
  for (int group = 1; group < std::ssize(graph.engine->groups) && !traffic.timed.empty(); ++group) {
    const auto node = static_cast<unsigned>(graph.engine->node_of(group));
    gpu::on_device(graph.engine->groups[group].index, [&] {
      for (const bool is_up : {true, false}) {
        Sample all{{}, 0};
        for (TimedCopy& copy : traffic.timed) {
          if (copy.node != node || copy.is_up != is_up) continue;
          if (const auto seconds = std::exchange(copy.stopwatch, {}).seconds())
            all = {{all.work[0] + static_cast<double>(copy.bytes)}, all.seconds + *seconds};
        }
        if (all.seconds > 0) seen.push_back({is_up ? link_up() : link_down(), group, {all}});
      }
    });
  }
  traffic.timed.clear();
  return seen;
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

void GroupTally::add(const GroupTally& other) {
  tasks += other.tasks;
  for (std::size_t i = 0; i < work.size(); ++i) work[i] += other.work[i];
  seconds += other.seconds;
  predicted_seconds += other.predicted_seconds;
}

void add(Run::Bytes& sum, const Run::Bytes& bytes) {
  sum = {sum.to_device + bytes.to_device, sum.from_device + bytes.from_device, sum.between_ranks + bytes.between_ranks};
}

void account(GraphState& graph, const Task& task) {
  Ledger& ledger = graph.ledger;
  ledger.last_end = std::max({ledger.last_end, task.end, task.noticed});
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
  task.tally->total.add(task.load);
  const double starpus = task.starpu_seconds >= 0 ? task.starpu_seconds : NAN;
  const double predicted = graph.engine->uses_starpu_models ? starpus : predictor.kernel.seconds(task.load.work);
  tally.add({1, task.load.work, seconds - task.setup_seconds, predicted, {}});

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

void RankRecord::add(RankRecord part) {
  predicted += part.predicted;
  if (part.start == 0) return;
  const double first = start == 0 ? part.start : std::min(start, part.start);
  if (first != start) {
    for (TraceEvent& event : trace) event.start += start - first;
  }
  for (TraceEvent& event : part.trace) {
    event.start += part.start - first;
    event.id += next_id;
    for (Index& id : event.predecessors) id += next_id;
    trace.push_back(std::move(event));
  }
  start = first;
  end = std::max(end, part.end);
  next_id += part.next_id;
  critical_path = std::max(critical_path, part.critical_path);
  detail::add(bytes, part.bytes);
  copies.insert(copies.end(), part.copies.begin(), part.copies.end());
  workers.resize(part.workers.size());
  for (std::size_t w = 0; w < workers.size(); ++w) {
    workers[w] = {part.workers[w].group, workers[w].tasks + part.workers[w].tasks,
                  workers[w].seconds + part.workers[w].seconds};
  }
  for (const CodeletRecord& codelet : part.codelets) {
    auto like = std::ranges::find_if(codelets, [&](const auto& own) { return own.total.is_like(codelet.total); });
    if (like == codelets.end()) like = codelets.insert(like, {codelet.total.times(0), {}});
    like->total.add(codelet.total);
    like->by_group.resize(std::max(like->by_group.size(), codelet.by_group.size()));
    for (std::size_t g = 0; g < codelet.by_group.size(); ++g) like->by_group[g].add(codelet.by_group[g]);
  }
}

RankRecord take_record(GraphState& graph) {
  Ledger& ledger = graph.ledger;
  RankRecord record{.start = ledger.first_submission,
                    .end = ledger.last_end,
                    .predicted = ledger.predicted,
                    .critical_path = ledger.critical_path,
                    .next_id = graph.next_id,
                    .bytes = {graph.handles.traffic.to_device.exchange(0),
                              graph.handles.traffic.from_device.exchange(0), ledger.bytes_sent},
                    .peak_memory_bytes = peak_memory_bytes(),
                    .workers = ledger.workers,
                    .codelets = {},
                    .trace = std::move(ledger.trace),
                    .copies = timed_copies(graph)};
  record.workers.resize(graph.engine->workers.size());
  for (std::size_t w = 0; w < record.workers.size(); ++w) record.workers[w].group = graph.engine->workers[w].group;
  for (const auto& entry : ledger.tallies) record.codelets.push_back({entry.second.total, entry.second.by_group});
  const std::lock_guard lock(graph.mutex);
  record.add(std::exchange(graph.parts, {}));
  if (!ledger.forecast.job.empty()) record.predicted = ledger.predicted;
  return record;
}

}  // namespace startile::detail

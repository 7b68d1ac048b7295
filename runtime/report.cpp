#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <startile/runtime/detail/system/json_text.hpp>
#include <startile/runtime/detail/system/json_writer.hpp>
#include <startile/runtime/detail/system/units.hpp>
#include <startile/runtime/report.hpp>
#include <startile/runtime/session.hpp>

namespace startile {

using Json = nlohmann::ordered_json;

namespace {

std::string label(const WorkerGroup& group) {
  return group.kind == Kind::cpu ? "cpu" : fmt::format("{}:{}", kind_name(group.kind), group.index);
}

}  // namespace

Json report(const Run& run, const std::vector<std::string>& command, double total_seconds) {
  Json workers = Json::array();
  for (const WorkerRow& row : run.workers) {
    workers.push_back({{"rank", row.rank},
                       {"kind", kind_name(row.group.kind)},
                       {"name", row.group.name},
                       {"tasks", row.tasks},
                       {"busy_seconds", row.busy_seconds}});
  }
  Json codelets = Json::array();
  for (const CodeletRow& row : run.codelets) {
    codelets.push_back({{"name", row.name},
                        {"rank", row.rank},
                        {"kind", kind_name(row.kind)},
                        {"tasks", row.tasks},
                        {"work", row.work},
                        {"seconds", row.seconds},
                        {"predicted_seconds", row.predicted_seconds}});
  }
  return {{"schema", 1},
          {"version", version()},
          {"command", command},
          {"ranks", run.ranks.size()},
          {"scheduler", run.scheduler},
          {"peak_memory_mib", detail::in_mib(run.peak_memory_bytes)},
          {"seconds",
           {{"total", total_seconds},
            {"compute", run.seconds.compute},
            {"predicted", run.seconds.predicted},
            {"bound", run.seconds.bound}}},
          {"workers", workers},
          {"codelets", codelets},
          {"bytes",
           {{"to_device", run.bytes.to_device},
            {"from_device", run.bytes.from_device},
            {"between_ranks", run.bytes.between_ranks}}}};
}

void write_trace(const Run& run, OutputFile& file) {
  detail::JsonWriter json([&](std::string_view text) { file.append(text); });
  json.member("displayTimeUnit", "ms").key("traceEvents").open('[');
  const auto emit = [&](const Json& event) { json.line().raw(detail::json_text(event)); };
  std::vector<int> workers_seen(run.ranks.size());
  for (const WorkerRow& row : run.workers) {
    emit({{"ph", "M"},
          {"name", "thread_name"},
          {"pid", row.rank},
          {"tid", workers_seen[row.rank]++},
          {"args", {{"name", label(row.group) + ' ' + row.group.name}}}});
  }
  // Each rank counts its own tasks. Interleaving them makes an id unique in the file.
  const auto ranks = static_cast<Index>(run.trace.size());
  for (Index rank = 0; rank < ranks; ++rank) {
    for (const TraceEvent& event : run.trace[rank]) {
      std::vector<Index> predecessors = event.predecessors;
      for (Index& id : predecessors) id = id * ranks + rank;
      Json predicted = Json::object();
      for (std::size_t g = 0; g < event.predicted.size(); ++g) {
        if (event.predicted[g] >= 0) predicted[label(run.ranks[rank].groups[g])] = event.predicted[g];
      }
      emit({{"ph", "X"},
            {"name", event.name},
            {"pid", rank},
            {"tid", event.worker},
            {"ts", 1e6 * event.start},
            {"dur", 1e6 * event.seconds},
            {"args",
             {{"id", event.id * ranks + rank},
              {"predecessors", predecessors},
              {"work", event.work[0]},
              {"work_terms", event.work},
              {"bytes", event.bytes},
              {"predicted", predicted}}}});
    }
  }
  file.append(json.line().finish());
}

std::string summary(const Run& run, double total_seconds) {
  struct Sum {
    int workers = 0;
    Index tasks = 0;
    double seconds = 0;
  };
  std::map<std::pair<Kind, std::string>, Sum> sums;
  for (const WorkerRow& row : run.workers) {
    Sum& sum = sums[{row.group.kind, row.group.name + (row.group.simd.empty() ? "" : ", " + row.group.simd)}];
    sum = {sum.workers + 1, sum.tasks + row.tasks, sum.seconds + row.busy_seconds};
  }
  std::string text =
      fmt::format("{:.3g} s in all; {:.3g} s computing (predicted {:.3g} s, bound {:.3g} s) on {} rank{}\n",
                  total_seconds, run.seconds.compute, run.seconds.predicted, run.seconds.bound, run.ranks.size(),
                  run.ranks.size() == 1 ? "" : "s");
  for (const auto& [device, sum] : sums) {
    const double busy = run.seconds.compute > 0 ? sum.seconds / sum.workers / run.seconds.compute : 0;
    text += fmt::format("  {} x {} ({}): {} tasks, {:.0f}% busy\n", sum.workers, kind_name(device.first), device.second,
                        sum.tasks, 100 * busy);
  }
  return text;
}

}  // namespace startile

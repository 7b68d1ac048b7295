// The driver's steps for `--dry-run`, which only predicts.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <startile/apps/cli/driver.hpp>
#include <startile/apps/cli/formats/machine_file.hpp>
#include <startile/runtime/detail/scheduling/time_estimate.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/host.hpp>
#include <startile/runtime/report.hpp>

namespace startile::cli {

namespace {

/// What StarPU, its workers' stacks and a GPU's driver hold.
Index runtime_bytes(const Rank& rank) {
  const Index drivers = std::ranges::count(rank.groups, false, &WorkerGroup::on_host);
  return (8 + rank.groups[0].count + 200 * drivers) << 20;
}

std::string in_units(Index bytes) {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, unit > 0 && amount < 10 ? 1 : 0, units[unit]);
}

std::string as_text(const detail::TimeEstimate& estimate) {
  const Run& run = estimate.run;
  std::map<std::string, Index> counts;
  for (const WorkerRow& row : run.workers)
    ++counts[fmt::format("{} ({})", kind_name(row.group.kind), row.group.name) +
             (row.group.computes ? "" : " for files")];
  std::string text =
      fmt::format("time           {:.3g} s, and no less than {:.3g} s\n", run.seconds.predicted, run.seconds.bound);
  text += fmt::format("limited by     {}: {}\n", estimate.limit, estimate.cause);
  text += fmt::format("memory         {} on a rank\n", in_units(run.peak_memory_bytes));
  text +=
      fmt::format("to devices     {}, and {} back\n", in_units(run.bytes.to_device), in_units(run.bytes.from_device));
  text += fmt::format("between ranks  {}\n", in_units(run.bytes.between_ranks));
  text += fmt::format("ranks          {}\n", run.ranks.size());
  for (const char* label = "workers"; const auto& [device, count] : counts)
    text += fmt::format("{:<14} {} x {}\n", std::exchange(label, ""), count, device);
  return text;
}

}  // namespace

Machine Driver::describe(const std::vector<Load>& loads) {
  if (place_.machine != nullptr) return *place_.machine;
  const SessionOptions options = session_options(loads);
  std::vector<std::string> warnings;
  Machine machine = describe_machine(options, warnings);
  console_.warn(warnings);
  if (!arguments().has("--machine")) return machine;
  ranks().together(
      [&] { machine = formats::read_machine_file(arguments().text("--machine"), machine, options.memory_bytes); });
  return machine;
}

void Driver::dry_run(const std::vector<Load>& loads, const std::function<Forecast(const Machine&)>& forecast) {
  const Machine machine = describe(loads);
  const Forecast work = ranks().from_root([&] { return forecast(machine); });
  if (!invocation_.is_inner) return finish_dry(machine, work, ReportKeys::object());
  result_.loads = loads;
  result_.forecast = work;
  result_.inputs = inputs_.files();
  std::ranges::copy(outputs_->read(), std::back_inserter(result_.read));
  std::ranges::copy(outputs_->written(), std::back_inserter(result_.written));
}

void Driver::finish_dry(const Machine& machine, const Forecast& forecast, const ReportKeys& own_keys) {
  console_.hold_stdout(ranks().size() > 1);
  const Index held = detail::peak_memory_bytes();
  ranks().together([&] {
    if (!ranks().is_root()) return;
    const Rank& first = machine.ranks[0];
    detail::TimeEstimate estimate = detail::estimate_time(machine, forecast, policy_on(first));
    estimate.run.peak_memory_bytes += held + runtime_bytes(first);
    for (const std::string& device : estimate.guesses) {
      console_.warn({fmt::format(
          "this job's kernels were never measured on {}, so its time is a guess: run `startile calibrate`{}", device,
          arguments().has("--machine")
              ? " there and `startile models import` here, or name a device that `startile models` lists"
              : "")});
    }
    nlohmann::ordered_json json = report(estimate.run, invocation_.words, detail::now() - invocation_.started);
    json["dry_run"] = true;
    json["limit"] = estimate.limit;
    json["limit_cause"] = estimate.cause;
    json.update(own_keys);
    if (report_ != nullptr) report_->append(json_text(json));
    console_.print(arguments().has("--json") ? json_text(json) : as_text(estimate));
  });
  outputs_->commit();
}

}  // namespace startile::cli

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <startile/apps/cli/driver.hpp>
#include <startile/runtime/detail/execution/bitstream.hpp>
#include <startile/runtime/detail/execution/failure.hpp>
#include <startile/runtime/detail/scheduling/scheduler.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/report.hpp>

namespace startile::cli {

using detail::now;

namespace {

[[noreturn]] void refuse_as_no_job(const Program& program) {
  std::vector<std::string> names;
  for (const Command& command : program.commands) {
    if (command.is_job && std::ranges::count(names, command.path[0]) == 0) names.push_back(command.path[0]);
  }
  throw InputError(
      fmt::format("it is not a job: give {} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back()));
}

/// Returns a warning if the run had FPGA workers and none of them ran a task.
std::vector<std::string> idle_fpga_warning(const Run& run) {
  const auto is_fpga = [](const WorkerRow& row) { return row.group.kind == Kind::fpga; };
  const auto worked = [&](const WorkerRow& row) { return is_fpga(row) && row.tasks > 0; };
  const auto fpga = std::ranges::find_if(run.workers, is_fpga);
  if (fpga == run.workers.end() || std::ranges::any_of(run.workers, worked)) return {};
  if (run.ranks[0].groups[0].computes)
    return {"the FPGA ran nothing: the CPUs were much faster, or it has no kernel for this job"};
  if (fpga->group.kernels.empty())
    return {"the FPGA ran nothing: it has no kernel for this job, or for its precision or support"};
  return {fmt::format("the FPGA ran nothing: its bitstream holds {}, and none serves this job",
                      fmt::join(fpga->group.kernels, ", "))};
}

}  // namespace

Driver::Driver(const Program& program, const Invocation& invocation, InnerPlace place)
    : program_(program),
      invocation_(invocation),
      place_(std::move(place)),
      console_(invocation),
      inputs_(invocation, console_) {}

void Driver::check_common_flags() const {
  static_cast<void>(session_options());
  static_cast<void>(invocation_.tile());
  static_cast<void>(detail::find_scheduler(arguments().text("--sched"), false));
  if (!arguments().has("--machine")) return;
  if (!is_dry()) throw InputError("`--machine` needs `--dry-run`");
  for (const char* flag : {"--devices", "--threads", "--simd", "--bitstream"}) {
    if (arguments().has(flag))
      throw InputError(fmt::format("`{}` cannot go with `--machine`, whose file lists the workers", flag));
  }
}

bool Driver::is_dry() const { return place_.machine != nullptr || arguments().has("--dry-run"); }

std::string Driver::policy_on(const Rank& rank) const {
  return detail::find_scheduler(arguments().text("--sched"), rank.groups.size() > 1).name;
}

SessionOptions Driver::session_options(const std::vector<Load>& loads) const {
  const Arguments& given = arguments();
  return {.devices = given.text("--devices", given.has("--machine") ? "cpu" : "auto"),
          .threads = static_cast<int>(given.count("--threads", 0, 1, max_threads)),
          .simd = given.text("--simd"),
          .sched = given.text("--sched"),
          .memory_bytes = given.count("--memory", invocation_.command->memory_mib, 1, Index{1} << 40) << 20,
          .models = given.text("--models"),
          .ranks = ranks(),
          .expected = loads,
          .bitstream = given.text("--bitstream"),
          .predictor = static_cast<PredictorKind>(given.choice("--predictor", {"own", "starpu"}))};
}

InnerResult Driver::run_inner(const std::vector<std::string>& words, const InnerPlace& place) const {
  Error::Spelling spelling = formats::as_flag;
  try {
    Parsed parsed = parse(program_.commands, words);
    if (parsed.command == nullptr || !parsed.command->is_job) refuse_as_no_job(program_);
    spelling = parsed.command->spelling;
    parsed.arguments.drop_implied();
    for (const Option& option : computing_options()) {
      if (option.name != "--tile" && parsed.arguments.has(option.name))
        throw InputError(fmt::format("`{}` goes on `batch` itself, and not on a job", option.name));
    }
    if (arguments().has("--tile")) parsed.arguments.values.emplace("--tile", arguments().values.at("--tile"));
    const Invocation invocation{now(), words, parsed.command, std::move(parsed.arguments), {}, true};
    Driver inner(program_, invocation, place);
    inner.check_common_flags();
    invocation.command->run(inner);
    inner.result_.transcript = inner.console_.transcript();
    return std::move(inner.result_);
  } catch (const std::exception& thrown) {
    const Error error = detail::as_error(thrown);
    InnerResult failed;
    failed.transcript.exit_code = error.exit_code();
    failed.transcript.verdict = error.spelled(spelling);
    return failed;
  }
}

CommandOutputs& Driver::open_outputs() {
  inputs_.compare_ranks();
  std::vector<std::filesystem::path> kept;
  for (const Input& input : inputs_.files()) {
    if (!input.use.is_replaced) kept.emplace_back(input.path);
  }
  for (const char* flag : {"--bitstream", "--machine", "--sched"}) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(arguments().text(flag), ignored)) kept.emplace_back(arguments().text(flag));
  }
  std::vector<formats::FileTest> tables;
  for (const Domain& domain : program_.domains) {
    if (domain.is_own_table != nullptr) tables.push_back(domain.is_own_table);
  }
  outputs_.emplace(ranks(), std::move(kept), arguments(), formats::earlier_text(std::move(tables)));
  report_ = outputs_->for_flag("--report");
  if (is_dry()) outputs_->begin_dry_run();
  trace_ = outputs_->for_flag("--trace");
  return *outputs_;
}

Session& Driver::start(const std::vector<Load>& loads) {
  console_.hold_stdout(ranks().size() > 1 && outputs_ && outputs_->is_pending());
  if (place_.session != nullptr) return *place_.session;
  const SessionOptions options = session_options(loads);
  session_.emplace(options);
  ranks().together([&] {
    const WorkerGroup last = session_->machine().ranks[ranks().rank()].groups.back();
    if (!last.kernels.empty())
      detail::check_kernels(options.bitstream, last.kernels, program_.all(&Domain::fpga_programs));
  });
  console_.log("started the workers");
  return *session_;
}

Graph& Driver::new_graph() {
  if (place_.session != nullptr) return graph_.emplace(*place_.session, place_.options);
  GraphOptions options{.trace = arguments().has("--trace")};
  if (console_.is_watched()) options.progress = [this](double fraction) { console_.show_progress(fraction); };
  console_.clear_progress();
  return graph_.emplace(*session_, std::move(options));
}

void Driver::write_report(const Run& run, const ReportKeys& own_keys) {
  if (report_ == nullptr) return;
  ReportKeys json = report(run, invocation_.words, now() - invocation_.started);
  json.update(own_keys);
  report_->append(json_text(json));
}

void Driver::finish(const Run& run, const ReportKeys& own_keys) {
  ranks().together([&] {
    if (trace_ != nullptr) write_trace(run, *trace_);
    write_report(run, own_keys);
  });
  outputs_->commit();
  console_.hold_stdout(false);
  if (invocation_.is_inner) {
    result_.has_outputs = true;
    result_.seconds = run.seconds;
    result_.keys = json_text(own_keys);
    return;
  }
  console_.warn(idle_fpga_warning(run));
  console_.log("wrote the outputs");
  console_.summarize(summary(run, now() - invocation_.started));
}

void Driver::save_models() {
  if (!session_) return;
  session_->save_models();
  console_.warn(session_->take_warnings());
}

}  // namespace startile::cli

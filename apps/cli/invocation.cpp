#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>
#include <startile/apps/cli/fpga.hpp>
#include <startile/apps/cli/invocation.hpp>
#include <startile/runtime/detail/execution/bitstream.hpp>
#include <startile/runtime/detail/scheduling/scheduler.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/json_text.hpp>
#include <startile/runtime/detail/system/process.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/report.hpp>

namespace startile::cli {

using detail::now;

namespace {

void to_stderr(const std::string& text) { std::fputs(text.c_str(), stderr); }

/// A file's name may hold a line end.
std::string one_line(const std::string& text) { return "startile: " + formats::on_one_line(text) + '\n'; }

}  // namespace

std::string json_text(const nlohmann::ordered_json& json) { return detail::json_text(json, 2) + '\n'; }

Invocation::Invocation(std::vector<std::string> words) : started_(now()), words_(std::move(words)) {}

void Invocation::run(const std::vector<Command>& commands) {
  commands_ = &commands;
  Parsed parsed;
  std::exception_ptr usage_error;
  try {
    parsed = parse(commands, words_);
  } catch (const InputError&) {
    usage_error = std::current_exception();
  }
  if (!usage_error && parsed.command == nullptr) {
    if (Ranks::is_launched_first()) print(parsed.text);
    return check_stdout();
  }
  if (std::ranges::find(words_, "--no-mpi") == words_.end()) join_ranks();
  arguments_ = std::move(parsed.arguments);
  ranks_.together([&] {
    if (usage_error) std::rethrow_exception(usage_error);
    // A command that runs others takes lists for these.
    if (parsed.command->options.at(0).name != inner_command) check_common_flags();
  });
  arguments_.values["the command"] = parsed.command->path;
  check_ranks_agree();

  parsed.command->run(*this);
  flush_stdout();
  if (session_) {
    session_->save_models();
    warn(session_->take_warnings());
  }
  for (const std::string& warning : warnings_) {
    if (ranks_.is_root()) to_stderr(one_line("warning: " + warning));
  }
  if (exit_code_ != 0) fail(verdict_, exit_code_, true);
  check_stdout();
}

void Invocation::join_ranks() {
  try {
    ranks_ = Ranks::launched();
  } catch (const InputError& error) {
    if (Ranks::is_launched_first()) throw;
    // Only the first process gives the reason. A launcher may end them all as soon as one exits.
    sleep(1);
    _exit(error.exit_code());
  }
}

void Invocation::run_part(const std::vector<std::string>& words, Part& part) const {
  Parsed parsed = parse(*commands_, words);
  if (parsed.command == nullptr || !parsed.command->is_job)
    throw InputError("it is not a job: give image, predict, lens, resample, interferogram or reduce");
  for (const Option& option : computing_options()) {
    if (option.name != "--tile" && parsed.arguments.has(option.name))
      throw InputError(fmt::format("`{}` goes on `batch` itself, and not on a job", option.name));
  }
  Invocation inner(words);
  inner.part_ = &part;
  inner.arguments_ = std::move(parsed.arguments);
  if (arguments_.has("--tile")) inner.arguments_.values.emplace("--tile", arguments_.values.at("--tile"));
  inner.check_common_flags();
  parsed.command->run(inner);
  part.warnings = std::move(inner.warnings_);
  part.exit_code = inner.exit_code_;
  part.verdict = inner.verdict_;
}

void Invocation::check_common_flags() const {
  static_cast<void>(session_options());
  static_cast<void>(tile());
  static_cast<void>(detail::find_scheduler(arguments_.text("--sched"), false));
  if (!arguments_.has("--machine")) return;
  if (!is_dry()) throw InputError("`--machine` needs `--dry-run`");
  for (const char* flag : {"--devices", "--threads", "--simd", "--bitstream"}) {
    if (arguments_.has(flag))
      throw InputError(fmt::format("`{}` cannot go with `--machine`, whose file lists the workers", flag));
  }
}

void Invocation::check_ranks_agree() const {
  std::vector<std::string> own;
  for (const auto& [name, values] : arguments_.values) {
    if (name == "--devices" || name == "--threads" || name == "--simd" || name == "--memory") continue;
    own.push_back(fmt::format("{} {}", name, fmt::join(values, " ")));
  }
  std::sort(own.begin(), own.end());
  const std::vector<std::string> first = ranks_.from_root([&] { return own; });
  ranks_.together([&] {
    std::vector<std::string> different;
    std::set_symmetric_difference(own.begin(), own.end(), first.begin(), first.end(), std::back_inserter(different));
    if (different.empty()) return;
    throw InputError(fmt::format(
        "`{}` is not on every rank: they may differ only in --devices, --threads, --simd and --memory", different[0]));
  });
}

void Invocation::fail(const std::string& message, int exit_code, bool on_every_rank) {
  progress_.clear();
  remove_temporaries();
  if (ranks_.is_root() || !on_every_rank) to_stderr(one_line(message));
  if (!on_every_rank) ranks_.abort(exit_code);
  ranks_.barrier();  // A launcher kills the rest when the first rank exits.
  _exit(exit_code);
}

void Invocation::end_with(int exit_code, std::string verdict) {
  exit_code_ = exit_code;
  verdict_ = std::move(verdict);
}

Index Invocation::tile() const { return arguments_.count("--tile", 0, 1, Index{1} << 53); }

bool Invocation::is_dry() const { return part_ != nullptr ? part_->machine != nullptr : arguments_.has("--dry-run"); }

std::string Invocation::policy_on(const Rank& rank) const {
  return detail::find_scheduler(arguments_.text("--sched"), rank.groups.size() > 1).name;
}

SessionOptions Invocation::session_options(const Outline& outline) const {
  return {.devices = arguments_.text("--devices", arguments_.has("--machine") ? "cpu" : "auto"),
          .threads = static_cast<int>(arguments_.count("--threads", 0, 1, max_threads)),
          .simd = arguments_.text("--simd"),
          .sched = arguments_.text("--sched"),
          .memory_bytes = arguments_.count("--memory", outline.memory_mib, 1, Index{1} << 40) << 20,
          .models = arguments_.text("--models"),
          .ranks = ranks_,
          .expected = outline.loads,
          .bitstream = arguments_.text("--bitstream"),
          .predictor = static_cast<PredictorKind>(arguments_.choice("--predictor", {"own", "starpu"}))};
}

void Invocation::read(const std::function<void()>& step) {
  ranks_.together(step);
  log("read the input");
}

void Invocation::check_same(const std::string& input, std::span<const std::byte> read) const {
  if (ranks_.size() == 1) return;
  const std::string own = detail::fingerprint({reinterpret_cast<const char*>(read.data()), read.size()});
  const std::string first = ranks_.from_root([&] { return std::string(own); });
  ranks_.together([&] {
    if (own != first) throw InputError(input + " is not what rank 0 read: every rank must see the same file");
  });
}

void Invocation::end_reading() {
  ranks_.together([&] { std::exchange(watch_, {}).check(); });
}

Outputs& Invocation::open_outputs(std::vector<std::filesystem::path> inputs) {
  for (const char* flag : {"--bitstream", "--machine", "--sched"}) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(arguments_.text(flag), ignored)) inputs.emplace_back(arguments_.text(flag));
  }
  inputs.insert(inputs.end(), parts_.begin(), parts_.end());
  outputs_.emplace(ranks_, std::move(inputs));
  report_ = output_for("--report");
  if (is_dry()) outputs_->pretend();
  trace_ = output_for("--trace");
  return *outputs_;
}

OutputFile* Invocation::output_for(const std::string& flag, const std::string& unnamed, const Replaces& replaces) {
  return arguments_.has(flag) ? outputs_->create(arguments_.text(flag, unnamed), replaces) : nullptr;
}

Graph* Invocation::begin(const Outline& outline) {
  if (is_dry()) {
    foresee(outline);
    return nullptr;
  }
  start(outline);
  return &new_graph();
}

Session& Invocation::start(const Outline& outline) {
  if (part_ != nullptr) return *part_->session;
  const SessionOptions options = session_options(outline);
  session_.emplace(options);
  ranks_.together([&] {
    const WorkerGroup last = session_->machine().ranks[ranks_.rank()].groups.back();
    if (!last.kernels.empty()) detail::check_kernels(options.bitstream, last.kernels, fpga_programs());
  });
  log("started the workers");
  return *session_;
}

bool Invocation::is_watched() const {
  return part_ == nullptr && ranks_.is_root() && !arguments_.has("--quiet") && isatty(STDERR_FILENO) != 0;
}

void Invocation::show_progress(double fraction) {
  if (is_watched()) progress_.show(fraction);
}

Graph& Invocation::new_graph() {
  if (part_ != nullptr) return graph_.emplace(*part_->session, part_->options);
  GraphOptions options{.trace = arguments_.has("--trace")};
  if (is_watched()) options.progress = [this](double fraction) { progress_.show(fraction); };
  progress_.clear();
  return graph_.emplace(*session_, std::move(options));
}

void Invocation::finish(const Run& run, const nlohmann::ordered_json& own_keys) {
  end_reading();
  ranks_.together([&] {
    if (trace_ != nullptr) write_trace(run, *trace_);
    if (report_ == nullptr) return;
    nlohmann::ordered_json json = report(run, words_, now() - started_);
    json.update(own_keys);
    report_->append(json_text(json));
  });
  outputs_->commit();
  flush_stdout();
  if (part_ != nullptr) {
    part_->seconds = run.seconds;
    part_->keys = json_text(own_keys);
    return;
  }
  const auto is_fpga = [](const WorkerRow& row) { return row.group.kind == Kind::fpga; };
  const auto worked = [&](const WorkerRow& row) { return is_fpga(row) && row.tasks > 0; };
  if (std::ranges::any_of(run.workers, is_fpga) && std::ranges::none_of(run.workers, worked)) {
    const WorkerGroup& fpga = std::ranges::find_if(run.workers, is_fpga)->group;
    warn({run.ranks[0].groups[0].computes
              ? "the FPGA ran nothing: the CPUs were much faster, or it has no kernel for this job"
          : fpga.kernels.empty()
              ? "the FPGA ran nothing: it has no kernel for this job, or for its precision or support"
              : fmt::format("the FPGA ran nothing: its bitstream holds {}, and none serves this job",
                            fmt::join(fpga.kernels, ", "))});
  }
  log("wrote the outputs");
  if (is_watched() || (ranks_.is_root() && arguments_.has("--log"))) to_stderr(summary(run, now() - started_));
}

void Invocation::print(std::string_view text) {
  progress_.clear();
  if (part_ != nullptr) part_->printed += text;
  if (part_ != nullptr || !ranks_.is_root()) return;
  unprinted_ += text;
  // mpirun ends the job when the reader of its own stdout leaves, so under MPI the text waits for the files.
  constexpr std::size_t most_held_bytes = 64 << 20;
  if (ranks_.size() == 1 || !outputs_ || !outputs_->is_pending() || unprinted_.size() > most_held_bytes) flush_stdout();
}

void Invocation::flush_stdout() {
  const std::string text = std::exchange(unprinted_, {});
  if (text.empty() || stdout_failure_ != 0) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    stdout_failure_ = errno;
}

void Invocation::check_stdout() const {
  if (stdout_failure_ == EPIPE) detail::end_by_signal(SIGPIPE);
  if (stdout_failure_ != 0)
    throw MachineError(fmt::format("cannot write to stdout: {}", std::strerror(stdout_failure_)));
}

void Invocation::warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    if (warned_.insert(warning).second) warnings_.push_back(warning);
  }
}

void Invocation::complain(const std::string& message) {
  progress_.clear();
  if (ranks_.is_root()) to_stderr(one_line(message));
}

void Invocation::log(std::string_view phase) {
  if (!ranks_.is_root() || !arguments_.has("--log")) return;
  progress_.clear();
  to_stderr(fmt::format("[{:8.3f} s] {}\n", now() - started_, phase));
}

}  // namespace startile::cli

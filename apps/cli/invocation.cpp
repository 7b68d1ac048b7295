#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <startile/apps/cli/fpga.hpp>
#include <startile/apps/cli/invocation.hpp>
#include <startile/runtime/detail/bitstream.hpp>
#include <startile/runtime/detail/environment.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/report.hpp>

namespace startile::cli {

using detail::now;

namespace {

void to_stderr(const std::string& text) { std::fputs(text.c_str(), stderr); }

/// A file's name may hold a line end.
std::string one_line(const std::string& text) { return "startile: " + formats::on_one_line(text) + '\n'; }

}  // namespace

std::string json_text(const nlohmann::ordered_json& json) {
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

Invocation::Invocation(std::vector<std::string> words) : started_(now()), words_(std::move(words)) {}

void Invocation::run(const std::vector<Command>& commands) {
  Parsed parsed;
  std::exception_ptr usage_error;
  try {
    parsed = parse(commands, words_);
  } catch (const InputError&) {
    usage_error = std::current_exception();
  }
  if (!usage_error && parsed.command == nullptr) {
    if (Ranks::is_launched_first()) print(parsed.text);
    return;
  }
  if (std::find(words_.begin(), words_.end(), "--no-mpi") == words_.end()) ranks_ = Ranks::launched();
  arguments_ = std::move(parsed.arguments);
  ranks_.together([&] {
    if (usage_error) std::rethrow_exception(usage_error);
    static_cast<void>(session_options(0));
    static_cast<void>(tile());
  });
  arguments_.values["the command"] = parsed.command->path;
  check_ranks_agree();

  parsed.command->run(*this);
  if (session_) {
    session_->save_models();
    warn(session_->take_warnings());
  }
  for (const std::string& warning : warnings_) {
    if (ranks_.is_root()) to_stderr(one_line("warning: " + warning));
  }
  if (exit_code_ != 0) fail(verdict_, exit_code_, true);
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

SessionOptions Invocation::session_options(Index memory_mib) const {
  return {.devices = arguments_.text("--devices", "auto"),
          .threads = static_cast<int>(arguments_.count("--threads", 0, 1, max_threads)),
          .simd = arguments_.text("--simd"),
          .sched = arguments_.text("--sched"),
          .memory_bytes = arguments_.count("--memory", memory_mib, 1, Index{1} << 40) << 20,
          .models = arguments_.text("--models"),
          .ranks = ranks_,
          .bitstream = arguments_.text("--bitstream")};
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

Outputs& Invocation::open_outputs(std::vector<std::filesystem::path> inputs) {
  if (arguments_.has("--bitstream")) inputs.emplace_back(arguments_.text("--bitstream"));
  outputs_.emplace(ranks_, std::move(inputs));
  if (arguments_.has("--report")) report_ = outputs_->create(arguments_.text("--report"));
  if (arguments_.has("--trace")) trace_ = outputs_->create(arguments_.text("--trace"));
  return *outputs_;
}

Session& Invocation::start(std::vector<Load> expected, Index memory_mib) {
  SessionOptions options = session_options(memory_mib);
  options.expected = std::move(expected);
  session_.emplace(options);
  ranks_.together([&] {
    const WorkerGroup last = session_->machine().ranks[ranks_.rank()].groups.back();
    if (!last.kernels.empty()) detail::check_kernels(options.bitstream, last.kernels, fpga_programs());
  });
  log("started the workers");
  return *session_;
}

bool Invocation::is_watched() const {
  return ranks_.is_root() && !arguments_.has("--quiet") && isatty(STDERR_FILENO) != 0;
}

Graph& Invocation::new_graph() {
  GraphOptions options{.trace = arguments_.has("--trace")};
  if (is_watched()) options.progress = [this](double fraction) { progress_.show(fraction); };
  progress_.clear();
  return graph_.emplace(*session_, std::move(options));
}

void Invocation::finish(const Run& run, const nlohmann::ordered_json& own_keys) {
  ranks_.together([&] {
    if (trace_ != nullptr) write_trace(run, *trace_);
    if (report_ == nullptr) return;
    nlohmann::ordered_json json = report(run, words_, now() - started_);
    json.update(own_keys);
    report_->append(json_text(json));
  });
  outputs_->commit();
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

void Invocation::print(std::string_view text) const {
  if (!ranks_.is_root()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw MachineError(fmt::format("cannot write to stdout: {}", std::strerror(errno)));
  }
}

void Invocation::warn(const std::vector<std::string>& warnings) {
  warnings_.insert(warnings_.end(), warnings.begin(), warnings.end());
}

void Invocation::log(std::string_view phase) {
  progress_.clear();
  if (ranks_.is_root() && arguments_.has("--log")) to_stderr(fmt::format("[{:8.3f} s] {}\n", now() - started_, phase));
}

}  // namespace startile::cli

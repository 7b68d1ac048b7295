#include <fmt/format.h>

#include <bit>
#include <set>
#include <startile/runtime/detail/execution/bitstream.hpp>
#include <startile/runtime/detail/models/links.hpp>
#include <startile/runtime/detail/models/model_store.hpp>
#include <startile/runtime/detail/session/session_state.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>

namespace startile {

using namespace detail;

namespace {

/// Programs this rank's FPGAs, and notes what they then hold.
void load_bitstream(const std::filesystem::path& path, Engine& engine, Rank& rank) {
  if (path.empty() || rank.groups.back().kind != Kind::fpga) return;
  const Bitstream bitstream(path);
  for (WorkerSlot& worker : engine.workers) {
    if (worker.group > 0) rank.groups[worker.group].kernels = bitstream.load(worker.cache, worker.device);
  }
}

/// Other programs may hold much of a GPU. The figure is rounded so that like ranks stay alike.
void keep_to_free_memory(const Engine& engine, Rank& rank) {
  for (const WorkerSlot& worker : engine.workers) {
    WorkerGroup& group = rank.groups[worker.group];
    const Index free = worker.free_bytes / group.busy;
    if (free < group.memory_bytes / 10 * 8)
      group.memory_bytes = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(free)));
  }
}

/// Hosts may have stores of their own. All ranks must predict alike, so they pool what they know of their devices.
Models pooled_models(const Ranks& ranks, const Models& own, const Rank& workers) {
  if (ranks.size() == 1) return own;
  std::vector<KeyedModel> relevant;
  for (const auto& entry : own.entries()) {
    const auto is_its = [&](const WorkerGroup& group) { return group.name == entry.first.device; };
    if (ranks.is_root() || std::any_of(workers.groups.begin(), workers.groups.end(), is_its)) {
      relevant.push_back({entry.first, entry.second});
    }
  }
  const auto from_all = ranks.gather(relevant);
  const std::vector<KeyedModel> merged = ranks.from_root([&] {
    Models models;
    for (const auto& entries : from_all) {
      for (const KeyedModel& entry : entries) models.offer(entry);
    }
    std::vector<KeyedModel> list;
    for (const auto& [key, model] : models.entries()) list.push_back({key, model});
    return list;
  });
  Models models;
  for (const KeyedModel& entry : merged) models.set(entry);
  return models;
}

}  // namespace

const char* version() { return STARTILE_VERSION; }

const char* flavour() { return kind_name(gpu::kind().value_or(Kind::cpu)); }

std::string starpu_version() {
  return fmt::format("{}.{}.{}", STARPU_MAJOR_VERSION, STARPU_MINOR_VERSION, STARPU_RELEASE_VERSION);
}

Machine describe_machine(const SessionOptions& options, std::vector<std::string>& warnings) {
  const Ranks ranks = options.ranks ? *options.ranks : Ranks::launched();
  Machine machine{{}, std::make_shared<const Models>(load_models(store_folder(options.models), warnings))};
  const Allotment allotment = allot(options, Host(), ranks, machine, warnings, false);
  ranks.together([&] {
    if (options.bitstream.empty() || allotment.rank.groups.back().kind != Kind::fpga) return;
    const Bitstream readable(options.bitstream);
    warnings.emplace_back("only a board can tell which kernels a bitstream holds, so this takes it to hold them all");
  });
  machine.ranks = ranks.all_gather(allotment.rank);
  machine.models = std::make_shared<const Models>(pooled_models(ranks, *machine.models, allotment.rank));
  machine.network = network_of(machine, allotment.on_one_host);
  return machine;
}

Session::Session(const SessionOptions& options) : state_(std::make_unique<SessionState>()) {
  SessionState& state = *state_;
  state.ranks = options.ranks ? *options.ranks : Ranks::launched();
  state.store = store_folder(options.models);
  state.loaded = load_models(state.store, state.warnings);
  state.machine.models = std::make_shared<const Models>(state.loaded);

  const Host host;
  Allotment allotment = allot(options, host, state.ranks, state.machine, state.warnings, true);
  state.on_one_host = allotment.on_one_host;
  Scheduler scheduler;
  state.ranks.together([&] { scheduler = find_scheduler(options.sched, allotment.rank.groups.size() > 1); });
  state.first_scheduler = state.ranks.from_root([&] { return scheduler.name; });
  std::optional<std::filesystem::path> starpu_models;
  if (options.predictor == PredictorKind::starpu) starpu_models = starpu_model_folder(state.store, state.warnings);
  const double start = now();
  state.ranks.together([&] { state.engine.emplace(allotment, host, state.loaded, scheduler, starpu_models); });
  const double start_seconds = now() - start + allotment.probe_seconds;
  Engine& engine = *state.engine;
  state.ranks.together([&] {
    load_bitstream(options.bitstream, engine, allotment.rank);
    keep_to_free_memory(engine, allotment.rank);
  });
  engine.connect(state.ranks);
  state.pool.emplace(engine, allotment.rank.memory_bytes * 3 / 4);
  state.machine.ranks = state.ranks.all_gather(allotment.rank);
  state.ranks.together([&] {
    const auto has_fpga = [](const Rank& rank) { return rank.groups.back().kind == Kind::fpga; };
    if (!options.bitstream.empty() && std::ranges::none_of(state.machine.ranks, has_fpga))
      throw InputError("`--bitstream` needs `--devices fpga`");
  });
  state.machine.models = std::make_shared<const Models>(pooled_models(state.ranks, state.loaded, allotment.rank));
  state.machine.network = network_of(state.machine, state.on_one_host);

  std::vector<Observation> observations;
  if (!engine.groups.back().on_host) observations.push_back({start_up(), 0, {{{}, start_seconds}}});
  std::set<std::string> timed;  // Devices of one name share the models of their links.
  for (int worker = 0; worker < static_cast<int>(engine.workers.size()); ++worker) {
    const WorkerGroup& group = engine.groups[engine.workers[worker].group];
    constexpr Index enough_runs = 3;
    const Model link = state.machine.models->find(link_down(), group);
    const bool is_known = link.source == Source::learned && link.runs >= enough_runs;
    if (group.kind == Kind::cpu || is_known || !timed.insert(group.name).second) continue;
    for (const Observation& seen : time_device_link(state, worker, {1 << 12, 8 << 20})) observations.push_back(seen);
  }
  state.learn(state.ranks, state.machine.ranks, state.ranks.gather(observations));
}

Session::~Session() {
  if (state_->engine->cannot_shut_down) {
    static_cast<void>(state_.release());  // Workers may still be using it.
    return;
  }
  save_models();
}

const Ranks& Session::ranks() const { return state_->ranks; }

Machine Session::machine() const { return state_->snapshot(); }

const std::string& Session::scheduler() const { return state_->engine->scheduler; }

std::shared_ptr<void> Session::allocate_bytes(Index bytes) const { return state_->pool->allocate(bytes); }

void Session::save_models() {
  const std::lock_guard lock(state_->mutex);
  detail::save_models(state_->store, state_->loaded, state_->unsaved, state_->warnings);
  for (const auto& [key, model] : state_->unsaved.entries()) state_->loaded.set({key, model});
  state_->unsaved = {};
}

std::vector<std::string> Session::take_warnings() {
  const std::lock_guard lock(state_->mutex);
  return std::exchange(state_->warnings, {});
}

}  // namespace startile

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <startile/runtime/detail/execution/execute.hpp>
#include <startile/runtime/detail/execution/starvation.hpp>
#include <startile/runtime/detail/scheduling/rehearsal.hpp>
#include <startile/runtime/detail/scheduling/scheduler.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::detail {

namespace {

Task& own(const starpu_task* task) { return *static_cast<Task*>(task->cl_arg); }

bool is_shaping(const Task& task, const Rehearsal& rehearsal) {
  return std::ranges::any_of(rehearsal.shaping,
                             [&](const std::string& name) { return task.load.model.codelet.starts_with(name); });
}

/// Exchanges each view that must be packed with its workspace's, and copies what the kernel reads, or has written.
void exchange_packed(const Task& task, std::vector<RawView>& views, bool (*is_copied)(Access), void* stream) {
  for (std::size_t other = views.size() - task.packed.size(); const std::size_t own : task.packed) {
    const Operand& operand = task.operands[own];
    if (is_copied(operand.access)) copy_on_gpu(views[own], views[other], operand.tile->element_bytes, stream);
    std::swap(views[own], views[other++]);
  }
}

template <class MakeWorker>
void execute(void** buffers, void* argument, MakeWorker make_worker) noexcept {
  Task& task = *static_cast<Task*>(argument);
  GraphState& graph = *task.tally->graph;
  task.worker = starpu_worker_get_id();
  WorkerSlot& slot = graph.engine->workers[task.worker];
  slot.idle_since = 0;
  if (slot.group > 0) starvation::note_tasks(1);
  task.is_warm_up = std::exchange(task.tally->codelet->warm[task.worker], 1) == 0;
  if (graph.engine->uses_starpu_models)
    task.starpu_seconds = starpu_seconds(starpu_task_get_current(), task.worker).value_or(-1);
  task.start = now();
  if (graph.failed || (graph.rehearsal != nullptr && !is_shaping(task, *graph.rehearsal))) return;
  try {
    thread_local std::vector<RawView> views;
    views.clear();
    for (const Operand& operand : task.operands) {
      const TileState& tile = *operand.tile;
      views.push_back(tile.handle != nullptr ? static_cast<TileCopy*>(*buffers++)->view : RawView{nullptr, tile.shape});
    }
    const double setup_before = slot.cache.setup_seconds;
    if (slot.stream != nullptr) {
      task.stopwatch.start(slot.stream);
      exchange_packed(task, views, reads, slot.stream);
    }
    task.run(make_worker(slot), views.data());
    task.setup_seconds = slot.cache.setup_seconds - setup_before;
    task.last_launch = opencl::take_last_launch();
    if (slot.stream == nullptr) return;
    gpu::check_launch();
    exchange_packed(task, views, writes, slot.stream);
    task.stopwatch.stop(slot.stream);
  } catch (...) {
    graph.fail(std::current_exception());
  }
}

void raise_to(std::atomic<double>& value, double least) {
  double seen = value;
  while (seen < least && !value.compare_exchange_weak(seen, least)) {
  }
}

/// Runs when the kernel has ended, and before the task's successors are released.
void stamp(void* argument) {
  Task& task = *static_cast<Task*>(argument);
  WorkerSlot& slot = task.tally->graph->engine->workers[task.worker];
  task.noticed = now();
  if (slot.group > 0) starvation::note_tasks(-1);
  // An accelerator's kernel is launched early, and starts when the one before it ends.
  const double launched = task.start;
  task.start = std::max(task.start, slot.last_end);
  const double by_device = std::min(std::exchange(task.last_launch, {}).end(),
                                    task.start + std::exchange(task.stopwatch, {}).seconds().value_or(HUGE_VAL));
  slot.last_end = task.end = std::min(task.noticed, std::max(by_device, task.start + 1e-6));
  task.setup_seconds = std::max(0.0, launched + task.setup_seconds - task.start);

  double before = 0;
  for (const Operand& operand : task.operands) {
    if (operand.access == Access::scratch) continue;
    before = std::max<double>(before, writes(operand.access) ? operand.tile->path_used : operand.tile->path_written);
  }
  task.path_seconds = before + task.end - task.start;
  for (const Operand& operand : task.operands) {
    raise_to(operand.tile->path_used, task.path_seconds);
    if (writes(operand.access)) operand.tile->path_written = task.path_seconds;
  }
  tell_policy_of_end(task);
}

/// In microseconds, and never 0 or NaN, which would make StarPU's schedulers ignore every prediction.
double expected_length(starpu_task* task, starpu_perfmodel_arch* arch, unsigned) {
  const Task& ours = own(task);
  int group = 0;
  if (arch->devices[0].type != STARPU_CPU_WORKER) {
    for (const WorkerSlot& slot : ours.tally->graph->engine->workers) {
      if (slot.group == 0 || slot.device != arch->devices[0].devid) continue;
      group = slot.group;
      break;
    }
  }
  return std::max(0.1, 1e6 * ours.tally->predictors[group].seconds(ours.load));
}

/// StarPU's a · size^b has one measure of the work, so the terms are added up by their rough costs.
void describe_regression(Codelet& codelet, const ModelId& id, const Engine& engine) {
  // With a dot in it, the file's name does not depend on the host.
  codelet.symbol =
      fmt::format("startile_{}{}{}.v{}", id.codelet, id.variant.empty() ? "" : "_", id.variant, id.version);
  engine.keep_starpu_model(codelet.symbol);
  codelet.regression.type = STARPU_REGRESSION_BASED;
  codelet.regression.symbol = codelet.symbol.c_str();
  codelet.regression.size_base = [](starpu_task* task, unsigned) {
    const Load& load = own(task).load;
    return 1 + static_cast<std::size_t>(
                   std::inner_product(load.work.begin(), load.work.end(), load.model.operations.begin(), 0.0));
  };
  codelet.starpu.model = &codelet.regression;
}

}  // namespace

void describe(Codelet& codelet, const Load& load, const Engine& engine) {
  static starpu_perfmodel model = [] {
    starpu_perfmodel made{};
    made.type = STARPU_PER_ARCH;
    made.arch_cost_function = expected_length;
    return made;
  }();
  codelet.name = load.model.codelet;
  starpu_codelet& cl = codelet.starpu;
  cl.name = codelet.name.c_str();
  cl.model = &model;
  if (engine.uses_starpu_models) describe_regression(codelet, load.model, engine);
  cl.nbuffers = STARPU_VARIABLE_NBUFFERS;
  cl.can_execute = [](unsigned worker, starpu_task* task, unsigned) -> int {
    const Task& ours = own(task);
    return static_cast<int>(ours.groups >> ours.tally->graph->engine->workers[worker].group & 1U);
  };
  const auto has = [&](Kind kind) { return (load.kinds & kind_bit(kind)) != 0; };
  if (has(Kind::cpu)) {
    cl.cpu_funcs[0] = [](void** data, void* task) { execute(data, task, [](WorkerSlot& w) { return Cpu(w.cache); }); };
  }
  if (has(Kind::cuda)) {
    cl.cuda_funcs[0] = cl.hip_funcs[0] = [](void** data, void* task) {
      execute(data, task, [](WorkerSlot& w) { return Gpu(w.cache, w.stream); });
    };
    cl.cuda_flags[0] = STARPU_CUDA_ASYNC;
    cl.hip_flags[0] = STARPU_HIP_ASYNC;
  }
  if (has(Kind::opencl) || has(Kind::fpga)) {
    cl.opencl_funcs[0] = [](void** data, void* task) {
      if (static_cast<Task*>(task)->tally->graph->engine->groups.back().kind == Kind::fpga) {
        execute(data, task, [](WorkerSlot& w) { return Fpga(w.cache, w.device); });
      } else {
        execute(data, task, [](WorkerSlot& w) { return OpenCl(w.cache, w.device); });
      }
    };
    cl.opencl_flags[0] = STARPU_OPENCL_ASYNC;
  }
}

void attach(Task& task, starpu_task& made) {
  made.cl_arg = made.callback_arg = made.epilogue_callback_arg = &task;
  made.epilogue_callback_func = stamp;
  made.callback_func = [](void* done) { static_cast<Task*>(done)->tally->graph->hand_back(static_cast<Task*>(done)); };
}

Task* task_of(const starpu_task* task) { return task->epilogue_callback_func == stamp ? &own(task) : nullptr; }

std::optional<double> starpu_seconds(starpu_task* task, int worker) {
  if (task->cl->model->type != STARPU_REGRESSION_BASED) return {};
  const double length = starpu_task_expected_length(task, starpu_worker_get_perf_archtype(worker, task->sched_ctx), 0);
  return length > 0 && std::isfinite(length) ? std::optional(1e-6 * length) : std::nullopt;
}

double Predictor::seconds(const Load& load) const {
  return std::max({kernel_seconds(load), up.work_seconds({load.bytes_up}), down.work_seconds({load.bytes_down})});
}

void Predictor::observe(const Sample& sample) {
  // A measured model is worth some milliseconds of evidence, and a guess none.
  const double trust = kernel.source == Source::guess ? 0 : 5e-3;
  measured += sample.seconds;
  expected += kernel.seconds(sample.work);
  correction = (measured + trust) / (expected + trust);
}

}  // namespace startile::detail

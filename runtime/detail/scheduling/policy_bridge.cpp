// Runs a scheduling::Policy inside StarPU. A policy that breaks its contract fails the job instead of hanging it.
#include <fmt/format.h>

#include <cmath>
#include <deque>
#include <startile/runtime/detail/execution/graph_state.hpp>
#include <startile/runtime/detail/scheduling/scheduler.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>
#include <thread>
#include <unordered_set>

namespace startile::detail {

namespace {

/// An idle worker asks again after this long, or when something has changed.
constexpr double ask_every = 2e-5;
constexpr double longest_stall = 10;

/// Of all jobs' tasks that are placed on an accelerator, and wait for other tasks.
std::atomic<double> blocked_seconds = 0;

double placed_seconds(const Task& task) {
  return task.only_group > 0 ? task.tally->predictors[task.only_group].kernel.seconds(task.load.work) : 0;
}

class Ready;
thread_local std::vector<Ready*> to_prefetch;

class Ready final : public scheduling::Task {
 public:
  Ready(detail::Task& own, starpu_task* task) : own(own), task(task) {}

  [[nodiscard]] const char* codelet() const override { return own.load.model.codelet.c_str(); }
  [[nodiscard]] Index number() const override { return own.number; }
  [[nodiscard]] int priority() const override { return own.priority; }
  [[nodiscard]] double seconds_to_come() const override {
    const GraphState& graph = *own.tally->graph;
    const auto accelerators = std::max<Index>(1, std::ssize(graph.engine->groups) - 1);
    return graph.seconds_to_come + std::max<double>(0, blocked_seconds) / static_cast<double>(accelerators);
  }

  [[nodiscard]] double seconds(int worker) const override {
    if (!may_run_on(worker)) return HUGE_VAL;
    return starpu_seconds(task, worker).value_or(own.tally->predictors[group_of(worker)].seconds(own.load));
  }

  [[nodiscard]] scheduling::Cost cost(int worker) const override {
    const int group = group_of(worker);
    double missing = 0;
    for (const Operand& operand : own.operands) {
      if (operand.tile->handle == nullptr || !reads(operand.access)) continue;
      int is_valid = 0;
      starpu_data_query_status2(operand.tile->handle, static_cast<int>(starpu_worker_get_memory_node(worker)), nullptr,
                                &is_valid, nullptr, nullptr);
      if (is_valid == 0) missing += static_cast<double>(operand.tile->bytes);
    }
    const Predictor& predictor = own.tally->predictors[group];
    const double kernel = starpu_seconds(task, worker).value_or(predictor.kernel_seconds(own.load));
    if (group == 0) return {kernel, own.tally->predictors.back().down.work_seconds({missing})};
    return {kernel, predictor.up.work_seconds({missing}), predictor.down.work_seconds({own.load.bytes_down})};
  }

  void prefetch(int worker) override {
    if (!may_run_on(worker)) throw std::runtime_error("it prefetched a task for a worker that may not run it");
    if (std::exchange(destination, worker) >= 0) return;
    own.groups = 1U << group_of(worker);
    is_prefetching = true;
    to_prefetch.push_back(this);
  }

  [[nodiscard]] bool may_run_on(int worker) const { return (own.groups >> group_of(worker) & 1U) != 0; }

  detail::Task& own;
  starpu_task* task;
  int destination = -1;
  bool is_running = false;
  std::atomic<bool> is_prefetching = false;

 private:
  [[nodiscard]] int group_of(int worker) const { return own.tally->graph->engine->workers.at(worker).group; }
};

/// StarPU may end other tasks while it starts a copy, and so push more. That is why this waits for the lock's release.
void start_prefetches() {
  for (Ready* ready : std::exchange(to_prefetch, {})) {
    starpu_prefetch_task_input_for(ready->task, ready->destination);
    ready->is_prefetching = false;
  }
}

class Bridge {
 public:
  void host(const std::string& name, std::unique_ptr<scheduling::Policy> policy) {
    const std::lock_guard lock(mutex_);
    name_ = name;
    policy_ = std::move(policy);
    fault_ = nullptr;
    running_ = 0;
    blocked_seconds = 0;
  }

  void push(starpu_task* task) {
    starpu_push_task_end(task);
    Task* own = task_of(task);
    if (own != nullptr) {
      own->ready = std::make_shared<Ready>(*own, task);
      blocked_seconds -= placed_seconds(*own);
    }
    {
      const std::unique_lock lock = locked();
      ++waiting_;
      ++changes_;
      if (own == nullptr || fault_) {
        bypass(task);
      } else {
        if (held_.empty()) last_move_ = now();
        held_.insert(own->ready.get());
        guarded([&] { policy_->push(*own->ready, now()); });
      }
    }
    start_prefetches();
  }

  starpu_task* pop() {
    thread_local double last_time = 0;
    thread_local Index last_changes = 0;
    if (waiting_ == 0) return nullptr;
    const double time = now();
    if (last_changes == changes_ && time - last_time < ask_every) return nullptr;
    last_changes = changes_;
    starpu_task* task = nullptr;
    {
      const std::unique_lock lock = locked();
      task = choose(starpu_worker_get_id(), time);
      if (task != nullptr) --waiting_;
    }
    last_time = task != nullptr ? 0 : time;
    starpu_worker_relax_on();
    start_prefetches();
    if (const Task* own = task != nullptr ? task_of(task) : nullptr) {
      while (static_cast<Ready&>(*own->ready).is_prefetching) std::this_thread::yield();
    }
    starpu_worker_relax_off();
    return task;
  }

  void end(Task& task) {
    if (!static_cast<Ready&>(*task.ready).is_running) return;
    {
      const std::unique_lock lock = locked();
      --running_;
      ++changes_;
      last_move_ = now();
      if (!fault_) guarded([&] { policy_->done(*task.ready, task.worker, last_move_); });
    }
    start_prefetches();
  }

 private:
  std::unique_lock<std::mutex> locked() {
    starpu_worker_relax_on();
    std::unique_lock lock(mutex_);
    starpu_worker_relax_off();
    return lock;
  }

  /// For StarPU's own tasks, and for those of a failed policy, which do nothing.
  void bypass(starpu_task* task) {
    if (const Task* own = task_of(task)) own->tally->graph->fail(fault_);
    bypassing_.push_back(task);
  }

  template <class Call>
  void guarded(Call call) {
    try {
      call();
    } catch (...) {
      fault_ = std::make_exception_ptr(policy_failure(name_));
      for (scheduling::Task* task : std::exchange(held_, {})) bypass(static_cast<Ready*>(task)->task);
    }
  }

  starpu_task* choose(int worker, double time) {
    const auto suits = [&](starpu_task* task) { return starpu_worker_can_execute_task(worker, task, 0) != 0; };
    if (const auto at = std::ranges::find_if(bypassing_, suits); at != bypassing_.end()) {
      starpu_task* task = *at;
      bypassing_.erase(at);
      return task;
    }
    starpu_task* chosen = nullptr;
    if (held_.empty()) return chosen;
    guarded([&] {
      scheduling::Task* task = policy_->pop(worker, time);
      if (task == nullptr) {
        // A process that was suspended has let the time pass without asking.
        if (time - std::exchange(last_asked_, time) > 1) last_move_ = time;
        if (running_ > 0 || time - last_move_ < longest_stall) return;
        throw std::runtime_error(fmt::format("for {} s it left every worker idle while tasks waited", longest_stall));
      }
      if (!held_.contains(task)) throw std::runtime_error("it handed out a task that was not waiting");
      auto& ready = static_cast<Ready&>(*task);
      if (!ready.may_run_on(worker))
        throw std::runtime_error(fmt::format("it gave {} to a worker that may not run it", ready.codelet()));
      held_.erase(task);
      ready.is_running = true;
      ++running_;
      chosen = ready.task;
    });
    return chosen;
  }

  std::atomic<Index> waiting_ = 0;
  std::atomic<Index> changes_ = 0;
  std::mutex mutex_;
  std::string name_;
  std::unique_ptr<scheduling::Policy> policy_;
  std::exception_ptr fault_;
  std::unordered_set<scheduling::Task*> held_;
  std::deque<starpu_task*> bypassing_;
  Index running_ = 0;
  double last_move_ = 0;
  double last_asked_ = 0;
};

/// It is never destroyed, since workers may outlive `main`.
Bridge& bridge() {
  static auto* one = new Bridge;
  return *one;
}

}  // namespace

starpu_sched_policy* policy_bridge() {
  static starpu_sched_policy policy = [] {
    starpu_sched_policy made{};
    made.init_sched = made.deinit_sched = [](unsigned) {};
    made.push_task = [](starpu_task* task) {
      bridge().push(task);
      return 0;
    };
    made.pop_task = [](unsigned) { return bridge().pop(); };
    made.prefetches = 1;
    made.policy_name = made.policy_description = "startile";
    made.worker_type = STARPU_WORKER_LIST;
    return made;
  }();
  return &policy;
}

void host_policy(const std::string& name, std::unique_ptr<scheduling::Policy> policy) {
  bridge().host(name, std::move(policy));
}

void tell_policy_of_submission(const Task& task) { blocked_seconds += placed_seconds(task); }

void tell_policy_of_end(Task& task) {
  if (task.ready) bridge().end(task);
}

}  // namespace startile::detail

// A scheduling policy as a plug-in: each task joins the queue of the worker that would finish it first.
//
//   g++ -std=c++20 -O2 -shared -fPIC -I build/include apps/examples/policy.cpp -o policy.so
//   build/startile bench cluster-220 --sched ./policy.so
#include <algorithm>
#include <cmath>
#include <deque>
#include <startile/runtime/policy.hpp>

using startile::scheduling::Task;
using startile::scheduling::Worker;

class EarliestFinish final : public startile::scheduling::Policy {
 public:
  explicit EarliestFinish(const std::vector<Worker>& workers) : queues_(workers.size()) {}

  void push(Task& task, double now) override {
    int best = 0;
    double best_end = HUGE_VAL;
    for (int worker = 0; worker < static_cast<int>(queues_.size()); ++worker) {
      // It is infinite on a worker that may not run the task.
      const double end = std::max(now, queues_[worker].free_at) + task.seconds(worker);
      if (end >= best_end) continue;
      best = worker;
      best_end = end;
    }
    queues_[best].free_at = best_end;
    queues_[best].tasks.push_back(&task);
    task.prefetch(best);
  }

  Task* pop(int worker, double /*now*/) override {
    std::deque<Task*>& tasks = queues_[worker].tasks;
    if (tasks.empty()) return nullptr;
    Task* next = tasks.front();
    tasks.pop_front();
    return next;
  }

  // A worker that has run dry is free now, whatever was predicted.
  void done(Task& /*task*/, int worker, double now) override {
    if (queues_[worker].tasks.empty()) queues_[worker].free_at = now;
  }

 private:
  struct Queue {
    std::deque<Task*> tasks;
    double free_at = 0;
  };
  std::vector<Queue> queues_;
};

STARTILE_POLICY(EarliestFinish)

/// @file
/// The interface of a scheduling policy. A policy is given each task that becomes ready, and is asked what a worker
/// should run next. A plug-in needs this header and links to nothing. docs/experiments.md has the steps.
#pragma once

#include <startile/runtime/machine.hpp>
#include <vector>

namespace startile::scheduling {

/// One of a rank's workers. A worker's number is its position in the list that the policy is constructed from.
struct Worker {
  Kind kind = Kind::cpu;  ///< The worker's back end.
  int group = 0;          ///< Workers of one group are alike, and share their memory. The CPU workers are group 0.
};

/// The predicted seconds of a task on one worker, given where the task's data is now.
struct Cost {
  double kernel = 0;   ///< Seconds in the kernel.
  double fetch = 0;    ///< Seconds to copy the inputs that the worker's memory lacks.
  double deliver = 0;  ///< Seconds to copy the results that must come back from a device.
};

/// A task that is ready to run. A reference to it is valid from Policy::push() until Policy::done() returns.
class Task {
 public:
  virtual ~Task() = default;

  /// Returns the name of the task's codelet.
  [[nodiscard]] virtual const char* codelet() const = 0;
  /// Returns a number that rises with the order of submission.
  [[nodiscard]] virtual Index number() const = 0;
  /// Returns the task's priority. A higher one should go first.
  [[nodiscard]] virtual int priority() const = 0;
  /// Returns the predicted seconds on the worker of this number, or infinity if that worker may not run the task.
  /// StarPU's own policies get the same prediction.
  [[nodiscard]] virtual double seconds(int worker) const = 0;
  /// Returns the predicted seconds of the kernel and the copies on `worker`, which must be able to run the task.
  [[nodiscard]] virtual Cost cost(int worker) const = 0;
  /// Returns the predicted seconds of the work that the policy cannot see yet: the part of the task's job that is not
  /// submitted, and accelerators' tasks that still wait for their inputs.
  [[nodiscard]] virtual double seconds_to_come() const = 0;
  /// Starts copying the task's inputs to the memory of `worker`. From then on, only that worker's group may run the
  /// task.
  virtual void prefetch(int worker) = 0;
};

/// Decides which worker runs each task. Calls never overlap, and must not block. `now` is a clock's time in seconds.
class Policy {
 public:
  virtual ~Policy() = default;

  /// Receives a task that has become ready to run.
  virtual void push(Task& task, double now) = 0;
  /// Returns a task that was pushed and that `worker` may run. Returns null to leave the worker idle, which then asks
  /// again soon. An accelerator asks for its next task while it still runs one.
  virtual Task* pop(int worker, double now) = 0;
  /// Receives the news that a worker has finished a task.
  virtual void done(Task& /*task*/, int /*worker*/, double /*now*/) {}
};

}  // namespace startile::scheduling

/// Makes a shared library a plug-in. `Type` is a Policy that is constructed from a `std::vector<Worker>`.
#define STARTILE_POLICY(Type)                                                                         \
  extern "C" __attribute__((visibility("default"))) startile::scheduling::Policy* startile_policy_v1( \
      const std::vector<startile::scheduling::Worker>& workers) {                                     \
    return new Type(workers);                                                                         \
  }

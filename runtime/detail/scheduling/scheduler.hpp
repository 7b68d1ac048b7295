// What `--sched` names, and the bridge from StarPU to a scheduling::Policy.
#pragma once

#include <functional>
#include <memory>
#include <startile/runtime/error.hpp>
#include <startile/runtime/policy.hpp>
#include <string>

struct starpu_sched_policy;

namespace startile::detail {

struct Task;

using PolicyMaker = std::function<std::unique_ptr<scheduling::Policy>(const std::vector<scheduling::Worker>&)>;

struct Scheduler {
  std::string name;
  PolicyMaker make = {};  ///< Empty for one of StarPU's.
};

inline bool is_plug_in(const std::string& name) { return name.find('/') != std::string::npos || name.ends_with(".so"); }

/// Refuses a name that is unknown, or a plug-in that does not load. An empty one gives the default for these workers.
Scheduler find_scheduler(const std::string& name, bool has_accelerator);

/// For StarPU's configuration.
starpu_sched_policy* policy_bridge();
/// The bridge serves this policy from now on, or with null none.
void host_policy(const std::string& name, std::unique_ptr<scheduling::Policy> policy);
void tell_policy_of_submission(const Task& task);
/// From the worker that ran it.
void tell_policy_of_end(Task& task);

/// For the exception that is being handled.
InputError policy_failure(const std::string& name);

}  // namespace startile::detail

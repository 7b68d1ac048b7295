#include <fmt/format.h>
#include <fmt/ranges.h>
#include <starpu.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <startile/runtime/detail/scheduling/affinity.hpp>
#include <startile/runtime/detail/scheduling/scheduler.hpp>
#include <startile/runtime/detail/system/shared_library.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

namespace {

constexpr auto own_policy = "affinity";

PolicyMaker load_plug_in(const std::string& path) {
  using Entry = scheduling::Policy*(const std::vector<scheduling::Worker>&);
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    throw InputError(fmt::format("--sched {}: there is no such file", path));
  std::optional<SharedLibrary> library;
  Entry* entry = nullptr;
  try {
    entry = library.emplace(std::vector<std::string>{std::filesystem::absolute(path)}, true)
                .find<Entry>("startile_policy_v1");
  } catch (const Error& error) {
    throw InputError(fmt::format("--sched {} is not a library made with STARTILE_POLICY{}{}", path, library ? "" : ": ",
                                 library ? "" : error.what()));
  }
  return [entry, path](const auto& workers) {
    try {
      return std::unique_ptr<scheduling::Policy>(entry(workers));
    } catch (...) {
      throw policy_failure(path);
    }
  };
}

/// The rest need set-up by the application, teams of workers, or tasks of a certain shape.
bool is_usable(std::string_view policy) {
  return policy != "heteroprio" && policy != "pheft" && policy != "peager" && policy != "modular-pheft" &&
         policy != "modular-gemm" && policy != "graph_test";
}

}  // namespace

InputError policy_failure(const std::string& name) {
  try {
    throw;
  } catch (const std::exception& error) {
    return InputError(fmt::format("--sched {} failed: {}", name, error.what()));
  } catch (...) {
    return InputError(fmt::format("--sched {} failed: it threw what is no std::exception", name));
  }
}

Scheduler find_scheduler(const std::string& name, bool has_accelerator) {
  if (name.empty()) return find_scheduler(has_accelerator ? own_policy : "lws", has_accelerator);
  if (name == own_policy) return {name, affinity_policy};
  if (is_plug_in(name)) return {name, load_plug_in(name)};
  // StarPU only warns of a name that it does not know.
  std::vector<std::string> known{own_policy};
  for (starpu_sched_policy** policy = starpu_sched_get_predefined_policies(); *policy != nullptr; ++policy) {
    if (is_usable((*policy)->policy_name)) known.emplace_back((*policy)->policy_name);
  }
  if (std::ranges::find(known, name) != known.end()) return {name};
  throw InputError(fmt::format("--sched {} is not the path of a plug-in, or one of {}", name, fmt::join(known, ", ")));
}

}  // namespace startile::detail

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <startile/apps/cli/driver.hpp>

namespace startile::cli {

namespace {

std::string as_json(const Machine& machine) {
  auto workers = nlohmann::ordered_json::array();
  for (std::size_t rank = 0; rank < machine.ranks.size(); ++rank) {
    for (const WorkerGroup& group : machine.ranks[rank].groups) {
      for (int i = 0; i < group.count; ++i) {
        workers.push_back({{"rank", rank},
                           {"kind", kind_name(group.kind)},
                           {"index", group.index + i},
                           {"name", group.name},
                           {"computes", group.computes}});
      }
    }
  }
  const nlohmann::ordered_json all{{"flavour", flavour()},
                                   {"starpu", starpu_version()},
                                   {"simd", machine.ranks[0].groups[0].simd},
                                   {"workers", workers}};
  return json_text(all);
}

std::string as_text(const Machine& machine) {
  std::string text = fmt::format("{} flavour, StarPU {}\n", flavour(), starpu_version());
  for (std::size_t rank = 0; rank < machine.ranks.size(); ++rank) {
    for (const WorkerGroup& group : machine.ranks[rank].groups) {
      if (group.kind == Kind::cpu) {
        text += fmt::format("rank {}  {:<9} {} x {}, {}{}\n", rank, "cpu", group.count, group.name, group.simd,
                            group.computes ? "" : " (reading and writing only)");
      } else {
        text += fmt::format("rank {}  {:<9} {}{}\n", rank, fmt::format("{}:{}", kind_name(group.kind), group.index),
                            group.name, group.busy > 1 ? fmt::format(" (shared by {} ranks)", group.busy) : "");
      }
    }
  }
  return text;
}

void run_devices(Driver& driver) {
  const Machine machine = driver.start().machine();
  driver.console().print(driver.arguments().has("--json") ? as_json(machine) : as_text(machine));
}

}  // namespace

Command devices_command() {
  return {{"devices"},
          "Lists the workers that a large job would use",
          std::vector<Option>{json_option()} + worker_options(),
          run_devices};
}

}  // namespace startile::cli

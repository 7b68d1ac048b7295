#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <startile/apps/cli/invocation.hpp>
#include <startile/runtime/detail/model_store.hpp>
#include <startile/tasks/fields.hpp>
#include <startile/tasks/lens.hpp>
#include <startile/tasks/radio.hpp>
#include <startile/tasks/sar.hpp>

namespace startile::cli {

using namespace detail;

namespace {

Models read_store(Invocation& invocation) {
  std::vector<std::string> warnings;
  Models models = load_models(store_folder(invocation.arguments().text("--models")), warnings);
  invocation.warn(warnings);
  return models;
}

/// Adds a guess for each codelet that has no model on one of this machine's devices.
void add_defaults(Models& models, const Machine& machine) {
  std::vector<Load> loads = lens::codelet_loads();
  for (const Load& load : radio::codelet_loads()) loads.push_back(load);
  for (const Load& load : sar::codelet_loads()) loads.push_back(load);
  for (const Load& load : fields::codelet_loads()) loads.push_back(load);
  for (const Rank& rank : machine.ranks) {
    for (const WorkerGroup& group : rank.groups) {
      for (const Load& load : loads) {
        const Model model = models.find(load.model, group);
        const bool has_kernel =
            (load.kinds & kind_bit(group.kind)) != 0 && (group.kind != Kind::fpga || !load.fpga_kernel.empty());
        if (model.source == Source::guess && has_kernel) models.set({ModelKey::of(load.model, group), model});
      }
    }
  }
}

const char* source_name(Source source) {
  return source == Source::learned ? "learned" : source == Source::shipped ? "shipped" : "default";
}

std::string as_json(const Models& models) {
  using Json = nlohmann::ordered_json;
  Json rows = Json::array();
  for (const auto& [key, model] : models.entries()) {
    rows.push_back({{"codelet", key.codelet},
                    {"variant", key.variant},
                    {"kind", key.kind},
                    {"device", key.device},
                    {"simd", key.simd},
                    {"busy", key.busy},
                    {"source", source_name(model.source)},
                    {"samples", model.samples},
                    {"error", model.source == Source::guess ? Json() : Json(model.error)},
                    {"latency", model.latency},
                    {"price", model.price}});
  }
  return json_text({{"models", rows}});
}

std::string as_text(const Models& models) {
  constexpr auto row = "  {:<24} {:<22} {:>4}  {:<8} {:>8} {:>6}\n";
  std::map<std::string, std::string> by_device;
  for (const auto& [key, model] : models.entries()) {
    by_device[fmt::format("{}: {}{}{}", key.kind, key.device, key.simd.empty() ? "" : ", ", key.simd)] +=
        fmt::format(row, key.codelet, key.variant, key.busy, source_name(model.source), model.samples,
                    model.source == Source::guess ? "-" : fmt::format("{:.1f}%", 100 * model.error));
  }
  std::string text = fmt::format(row, "codelet", "variant", "busy", "source", "samples", "error");
  for (const auto& [device, rows] : by_device) text += fmt::format("{}\n{}", device, rows);
  return text;
}

void list(Invocation& invocation) {
  const Machine machine = invocation.start().machine();
  Models models = *machine.models;
  add_defaults(models, machine);
  invocation.print(invocation.arguments().has("--json") ? as_json(models) : as_text(models));
}

void export_all(Invocation& invocation) {
  invocation.ranks().together([&] {
    if (!invocation.ranks().is_root()) return;
    for (const auto& file : export_models(read_store(invocation), invocation.arguments().text("DIR"))) {
      invocation.print(file.string() + '\n');
    }
  });
}

}  // namespace

Command models_command() {
  return {{"models"}, "Lists the performance models", std::vector<Option>{json_option()} + worker_options(), list};
}

Command models_export_command() {
  return {{"models", "export"},
          "Writes the learned models as one file for each device",
          {{"DIR", "", "The folder to write to", true}, {"--models", "DIR", "The store to read"}},
          export_all};
}

}  // namespace startile::cli

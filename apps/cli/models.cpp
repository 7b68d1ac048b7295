#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <startile/apps/cli/formats/model_page.hpp>
#include <startile/apps/cli/models.hpp>
#include <startile/runtime/detail/models/model_store.hpp>
#include <startile/runtime/detail/scheduling/capacity.hpp>

namespace startile::cli {

using namespace detail;

namespace {

Models read_store(Driver& driver) {
  std::vector<std::string> warnings;
  Models models = load_models(store_folder(driver.arguments().text("--models")), warnings);
  driver.console().warn(warnings);
  return models;
}

/// Adds a guess for each codelet that has no model on one of this machine's devices.
void add_defaults(Models& models, const Machine& machine, const std::vector<Load>& loads) {
  for (const Rank& rank : machine.ranks) {
    for (const WorkerGroup& group : rank.groups) {
      for (const Load& load : loads) {
        const Model model = models.find(load.model, group);
        if (model.source == Source::guess && detail::is_able(group, load))
          models.set({ModelKey::of(load.model, group), model});
      }
    }
  }
}

void list(Driver& driver) {
  const Arguments& arguments = driver.arguments();
  CommandOutputs& outputs = driver.open_outputs();
  OutputFile* plot = outputs.for_flag("--plot");
  const Machine machine = driver.start().machine();
  Models models = *machine.models;
  add_defaults(models, machine, driver.program().all(&Domain::codelet_loads));
  if (plot != nullptr)
    plot->append(formats::model_page(*machine.models, samples_file(store_folder(arguments.text("--models")))));
  outputs.commit();
  if (arguments.has("--json")) driver.console().print(models_as_json(models));
  if (!arguments.has("--json") && !arguments.has("--plot")) driver.console().print(models_as_text(models));
}

/// On rank 0. `change` returns what to print.
void change_store(Driver& driver, const std::function<std::string(const std::filesystem::path&)>& change) {
  driver.ranks().together([&] {
    if (!driver.ranks().is_root()) return;
    const std::filesystem::path store = store_folder(driver.arguments().text("--models"));
    if (store.empty()) throw InputError("there is no home folder: give `--models`");
    driver.console().print(change(store));
  });
}

void import_all(Driver& driver) {
  change_store(driver, [&](const std::filesystem::path& store) {
    return fmt::format("imported {} models into {}\n", import_models(driver.arguments().text("DIR"), store),
                       store.string());
  });
}

void reset(Driver& driver) {
  change_store(driver, [](const std::filesystem::path& store) {
    return fmt::format("removed {} files from {}\n", reset_models(store), store.string());
  });
}

void export_all(Driver& driver) {
  driver.ranks().together([&] {
    if (!driver.ranks().is_root()) return;
    for (const auto& file : export_models(read_store(driver), driver.arguments().text("DIR"))) {
      driver.console().print(file.string() + '\n');
    }
  });
}

}  // namespace

std::string models_as_json(const Models& models) {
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

std::string models_as_text(const Models& models) {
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

std::vector<Command> models_commands() {
  return {{{"models"},
           "Lists the performance models",
           std::vector<Option>{json_option(),
                               {"--plot", "FILE.html", "Draws them, and how well the last calibration predicted"}} +
               worker_options(),
           list},
          {{"models", "export"},
           "Writes the learned models as one file for each device",
           {{"DIR", "", "The folder to write to", true}, {"--models", "DIR", "The store to read"}, no_mpi_option()},
           export_all},
          {{"models", "import"},
           "Puts exported models in place of the store's own",
           {{"DIR", "", "A folder that `models export` wrote, or one of its files", true},
            {"--models", "DIR", "The store to change"},
            no_mpi_option()},
           import_all},
          {{"models", "reset"},
           "Forgets all that was learned",
           {{"--models", "DIR", "The store to empty"}, no_mpi_option()},
           reset}};
}

}  // namespace startile::cli

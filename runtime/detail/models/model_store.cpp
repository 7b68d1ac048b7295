#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <random>
#include <startile/runtime/detail/models/model_file.hpp>
#include <startile/runtime/detail/models/model_store.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/output.hpp>

namespace startile::detail {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view main_file = "models.json";
constexpr std::string_view run_file_prefix = "run-";
constexpr std::string_view starpu_folder = "starpu";

std::vector<fs::path> json_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    if (at->path().extension() == ".json") files.push_back(at->path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

/// Both this run and another moved on from `base`: count both, and meet half way.
Model merged(const Model& ours, const Model& theirs, const Model& base) {
  Model model = ours;
  model.latency = std::sqrt(ours.latency * theirs.latency);
  for (std::size_t i = 0; i < model.price.size(); ++i) model.price[i] = std::sqrt(ours.price[i] * theirs.price[i]);
  model.samples += std::max<Index>(theirs.samples - base.samples, 0);  // A calibration counts afresh.
  model.runs += theirs.runs - base.runs;
  return model;
}

/// The file name for a device, such as `nvidia-h100-80gb-hbm3.json`.
std::string device_file(const std::string& device) {
  std::string name;
  for (const unsigned char c : device) {
    if (std::isalnum(c) != 0) {
      name += static_cast<char>(std::tolower(c));
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  if (name.ends_with('-')) name.pop_back();
  return (name.empty() ? "unnamed" : name) + ".json";
}

void merge_into_store(const fs::path& folder, const Models& loaded, const Models& learned) {
  fs::create_directories(folder);
  const FileLock lock(folder / ".lock", FileLock::Mode::exclusive, 2);
  bool use_main_file = lock.held();
  Models stored;
  std::vector<fs::path> absorbed;
  for (const fs::path& file : json_files(folder)) {
    const std::string name = file.filename().string();
    if (name != main_file && !name.starts_with(run_file_prefix)) continue;
    bool is_ours = false;
    try {
      Index damaged = 0;
      const std::vector<KeyedModel> entries = read_model_file(file, &damaged);
      for (const KeyedModel& entry : entries) stored.offer(entry);
      is_ours = !entries.empty() || is_model_file(file);
      if (is_ours && name != main_file) absorbed.push_back(file);
    } catch (const std::exception&) {
      is_ours = is_model_file(file);  // Loading has warned of it.
    }
    // A damaged main file is replaced. A newer version's, or the user's own file of that name, stays.
    if (name == main_file && !is_ours) use_main_file = false;
  }
  for (const auto& [key, model] : learned.entries()) {
    const auto before = loaded.entries().find(key);
    const Model base =
        before != loaded.entries().end() && before->second.source == Source::learned ? before->second : Model{};
    const auto theirs = stored.entries().find(key);
    const bool raced = theirs != stored.entries().end() && theirs->second.runs > base.runs;
    stored.set({key, raced ? merged(model, theirs->second, base) : model});
  }
  // Without the lock or the main file, each run leaves a file of its own. It holds all that the files it replaces held.
  std::random_device random;
  const std::string name =
      use_main_file ? std::string(main_file) : fmt::format("{}{:08x}{:08x}.json", run_file_prefix, random(), random());
  replace_file(folder / name, model_file_text(stored));
  std::error_code ignored;
  for (const fs::path& file : absorbed) fs::remove(file, ignored);
}

}  // namespace

fs::path store_folder(const fs::path& chosen) {
  if (!chosen.empty()) return chosen;
  const fs::path named = environment("STARTILE_MODELS");
  return named.empty() ? user_cache() : named;
}

Models load_models(const fs::path& folder, std::vector<std::string>& warnings) {
  Models models = read_shipped_models();
  for (const fs::path& file : json_files(folder)) {
    try {
      Index damaged = 0;
      for (const KeyedModel& entry : read_model_file(file, &damaged)) models.offer(entry);
      if (damaged > 0)
        warnings.push_back(fmt::format("{} is damaged, and {} of its models are not used", file.string(), damaged));
    } catch (const std::exception& error) {
      std::error_code ignored;  // Another run may just have merged it away.
      if (fs::exists(file, ignored)) warnings.push_back(fmt::format("{} is not used: {}", file.string(), error.what()));
    }
  }
  return models;
}

void save_models(const fs::path& folder, const Models& loaded, const Models& learned,
                 std::vector<std::string>& warnings) {
  if (learned.entries().empty()) return;
  try {
    if (folder.empty()) throw std::runtime_error("there is no home folder; set STARTILE_MODELS");
    merge_into_store(folder, loaded, learned);
  } catch (const fs::filesystem_error& error) {
    warnings.push_back(fmt::format("the models are not saved in {}: {}", folder.string(), error.code().message()));
  } catch (const std::exception& error) {
    warnings.push_back(fmt::format("the models are not saved: {}", error.what()));
  }
}

std::vector<fs::path> export_models(const Models& models, const fs::path& folder) {
  std::map<fs::path, Models> files;
  for (const auto& [key, model] : models.entries()) {
    if (model.source == Source::learned) files[folder / device_file(key.device)].set({key, model});
  }
  if (files.empty())
    throw InputError("the store holds no learned model to export: run a job or `startile bench` first");
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw InputError(fmt::format("cannot make {}: {}", folder.string(), error.message()));

  Outputs outputs;
  std::vector<fs::path> written;
  for (auto& [file, device_models] : files) {
    try {
      const bool has_contents = fs::exists(file) && !fs::is_empty(file);
      for (const KeyedModel& entry : has_contents ? read_model_file(file) : std::vector<KeyedModel>()) {
        if (!device_models.entries().contains(entry.key)) device_models.set(entry);
      }
    } catch (const std::exception& cause) {
      throw InputError(fmt::format("cannot merge into {}: {}", file.string(), cause.what()));
    }
    outputs.create(file)->append(model_file_text(device_models));
    written.push_back(file);
  }
  outputs.commit();
  return written;
}

Index import_models(const fs::path& source, const fs::path& store) {
  std::error_code error;
  if (!fs::exists(source, error)) throw InputError(source.string() + " does not exist");
  Models imported;
  for (const fs::path& file : fs::is_directory(source, error) ? json_files(source) : std::vector{source}) {
    try {
      for (const KeyedModel& entry : read_model_file(file)) imported.offer(entry);
    } catch (const std::exception& cause) {
      throw InputError(fmt::format("{} is not a file of models: {}", file.string(), cause.what()));
    }
  }
  if (imported.entries().empty()) throw InputError(source.string() + " holds no models");
  std::vector<std::string> warnings;
  const Models before = load_models(store, warnings);
  // Of two models, the one with more runs counts.
  for (auto [key, model] : imported.entries()) {
    const auto own = before.entries().find(key);
    if (own != before.entries().end() && own->second.source == Source::learned)
      model.runs = std::max(model.runs, own->second.runs + 1);
    imported.set({key, model});
  }
  warnings.clear();
  save_models(store, before, imported, warnings);
  if (!warnings.empty()) throw MachineError(warnings[0]);
  return std::ssize(imported.entries());
}

Index reset_models(const fs::path& store) {
  std::error_code error;
  if (!fs::is_directory(store, error)) return 0;
  const FileLock lock(store / ".lock", FileLock::Mode::exclusive, 2);
  std::vector<fs::path> files{samples_file(store)};
  for (const fs::path& file : json_files(store)) {
    // An empty file of another name is not known to be the store's.
    if (is_model_file(file) && (file.filename() == main_file || !fs::is_empty(file, error))) files.push_back(file);
  }
  for (const auto& entry : fs::directory_iterator(starpu_model_files(store / starpu_folder), error)) {
    if (entry.path().filename().string().starts_with("startile_")) files.push_back(entry.path());
  }
  Index removed = 0;
  for (const fs::path& file : files) {
    removed += fs::remove(file, error) ? 1 : 0;
    if (error) throw MachineError(fmt::format("cannot remove {}: {}", file.string(), error.message()));
  }
  return removed;
}

void copy_store(const fs::path& from, const fs::path& to) {
  fs::create_directories(to);
  std::error_code ignored;  // Another run may merge a file away.
  for (const fs::path& file : json_files(from)) fs::copy_file(file, to / file.filename(), ignored);
  fs::copy(from / starpu_folder, to / starpu_folder, fs::copy_options::recursive, ignored);
}

fs::path samples_file(const fs::path& store) { return store / "calibration" / "samples.json"; }

fs::path starpu_model_files(const fs::path& folder) { return folder / "codelets" / "45"; }

fs::path starpu_model_folder(const fs::path& store, std::vector<std::string>& warnings) {
  std::error_code error;
  fs::path folder = fs::absolute(store / starpu_folder, error);
  if (!store.empty()) fs::create_directories(starpu_model_files(folder), error);
  // StarPU takes both signs for separators.
  const bool is_plain = folder.string().find_first_of(":,") == std::string::npos;
  if (!store.empty() && is_plain && access(starpu_model_files(folder).c_str(), W_OK) == 0) return folder;
  warnings.push_back("StarPU's models are not kept in " + folder.string() +
                     ": it must be writable, with no colon or comma in its name");
  return {};
}

}  // namespace startile::detail

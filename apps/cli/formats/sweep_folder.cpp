#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <functional>
#include <limits>
#include <startile/apps/cli/formats/sweep_folder.hpp>
#include <startile/apps/formats/json_file.hpp>
#include <startile/runtime/detail/system/json_text.hpp>
#include <startile/runtime/output.hpp>

namespace startile::formats {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

namespace {

constexpr int schema = 1;
constexpr auto record_name = "sweep.json";

std::string text_of(const Json& json) { return detail::json_text(json, 1) + '\n'; }

std::string csv_of(const std::vector<SweepRun>& runs) {
  std::string text = "sched,tile,devices,threads,ranks,repeat,status,seconds,bound\n";
  for (const SweepRun& run : runs) {
    const Combination& of = run.of;
    for (const std::string& cell : {of.sched, of.tile, of.devices, of.threads, of.ranks}) text += csv_text(cell) + ',';
    text += fmt::format("{},{},{},{}\n", run.repeat, run.status, run.is_ok() ? shortest(run.seconds) : "",
                        run.is_ok() ? shortest(run.bound) : "");
  }
  return text;
}

}  // namespace

std::optional<RunReport> read_run_report(const fs::path& path) {
  try {
    const auto json = nlohmann::json::parse(std::ifstream(path));
    RunReport report{json.at("ranks"), {}};
    for (const nlohmann::json& timed : json.contains("workloads") ? json["workloads"] : nlohmann::json::array({json}))
      report.timed.emplace_back(timed.at("seconds").at("compute"), timed.at("seconds").at("bound"));
    return report.timed.empty() ? std::nullopt : std::optional(report);
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

SweepFolder::SweepFolder(fs::path path, std::vector<std::string> command)
    : path_(std::move(path)), command_(std::move(command)) {
  std::error_code error;
  const bool is_old = fs::exists(path_ / record_name, error);
  for (const char* name : {"results.csv", "index.html", "runs", "models"}) {
    if (!is_old && fs::exists(path_ / name, error))
      throw InputError(fmt::format("{} holds {}, and is not a sweep's folder: choose another", path_.string(), name));
  }
  fs::create_directories(path_, error);
  if (error) throw InputError(fmt::format("cannot make {}: {}", path_.string(), error.message()));
  lock_.emplace(path_ / ".lock", detail::FileLock::Mode::exclusive, 0.5);
  if (lock_->is_taken()) throw InputError("another sweep is running in " + path_.string());
  if (is_old) load();
  save();
  fs::create_directories(path_ / "runs");
}

void SweepFolder::load() {
  const JsonFile file(path_ / record_name, 256 << 20);
  try {
    const nlohmann::json& root = file.root();
    if (root.at("schema").get<double>() > schema) file.refuse("it is from a newer version");
    for (const nlohmann::json& row : root.at("runs")) {
      runs_.push_back({{row.at("sched"), row.at("tile"), row.at("devices"), row.at("threads"), row.at("ranks")},
                       file.count(row.at("repeat"), "repeat", std::numeric_limits<int>::max()),
                       row.at("name"),
                       row.at("status"),
                       row.at("seconds"),
                       row.at("bound"),
                       row.at("message"),
                       row.value("build", "")});
    }
    const auto before = root.at("command").get<std::vector<std::string>>();
    if (text_of(before) == text_of(command_)) return;
    if (std::ranges::any_of(runs_, &SweepRun::is_ok))
      throw InputError(
          fmt::format("{} is a sweep of `{}`: choose another folder", path_.string(), fmt::join(before, " ")));
    drop_failures();
  } catch (const Json::exception&) {
    file.refuse("it is damaged");
  }
}

fs::path SweepFolder::file_of(const SweepRun& run, std::string_view ending) const {
  return path_ / "runs" / (run.name + std::string(ending));
}

SweepRun SweepFolder::next(const Combination& combination, Index repeat) const {
  const auto last = runs_.empty() ? 0 : std::strtoul(runs_.back().name.c_str(), nullptr, 10);
  return {combination, repeat, fmt::format("{:04}", last + 1)};
}

void SweepFolder::add(SweepRun run) { runs_.push_back(std::move(run)); }

void SweepFolder::drop_failures() { std::erase_if(runs_, std::not_fn(&SweepRun::is_ok)); }

void SweepFolder::save() const {
  Json rows = Json::array();
  for (const SweepRun& run : runs_) {
    rows.push_back({{"sched", run.of.sched},
                    {"tile", run.of.tile},
                    {"devices", run.of.devices},
                    {"threads", run.of.threads},
                    {"ranks", run.of.ranks},
                    {"repeat", run.repeat},
                    {"name", run.name},
                    {"status", run.status},
                    {"seconds", run.seconds},
                    {"bound", run.bound},
                    {"message", run.message},
                    {"build", run.build}});
  }
  Outputs outputs;
  outputs.create(path_ / record_name)->append(text_of({{"schema", schema}, {"command", command_}, {"runs", rows}}));
  outputs.create(path_ / "results.csv")->append(csv_of(runs_));
  outputs.commit();
}

}  // namespace startile::formats

// What a sweep keeps in its folder: the runs so far, from which it resumes.
#pragma once

#include <filesystem>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/view.hpp>
#include <string>
#include <vector>

namespace startile::formats {

/// Each is as it was typed, and empty for the default.
struct Combination {
  std::string sched;
  std::string tile;
  std::string devices;
  std::string threads;
  std::string ranks;

  bool operator==(const Combination&) const = default;
};

struct SweepRun {
  Combination of;
  Index repeat = 1;
  std::string name = {};    ///< Of its files.
  std::string status = {};  ///< `ok`, `failed` or `timeout`.
  double seconds = 0;
  double bound = 0;
  std::string message = {};
  std::string build = {};  ///< The fingerprint of its plug-in.

  [[nodiscard]] bool is_ok() const { return status == "ok"; }
};

struct RunReport {
  Index ranks = 1;
  /// Its `compute` and `bound`. `bench` has the medians of each workload, and has traced the last.
  std::vector<std::pair<double, double>> timed;
};

std::optional<RunReport> read_run_report(const std::filesystem::path& path);

class SweepFolder {
 public:
  /// Makes it, or opens one of the same command; or starts again in one with no good run. No other sweep can use it
  /// meanwhile.
  SweepFolder(std::filesystem::path path, std::vector<std::string> command);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::vector<std::string>& command() const { return command_; }
  [[nodiscard]] const std::vector<SweepRun>& runs() const { return runs_; }
  [[nodiscard]] std::filesystem::path file_of(const SweepRun& run, std::string_view ending) const;

  /// With the name that its files will have.
  [[nodiscard]] SweepRun next(const Combination& combination, Index repeat) const;
  void add(SweepRun run);
  void drop_failures();
  /// Writes sweep.json and results.csv.
  void save() const;

 private:
  void load();

  std::filesystem::path path_;
  std::vector<std::string> command_;
  std::optional<detail::FileLock> lock_;
  std::vector<SweepRun> runs_;
};

}  // namespace startile::formats

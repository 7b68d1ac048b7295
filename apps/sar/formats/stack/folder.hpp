// A coregistration from files to a folder, which may hold earlier dates already.
#pragma once

#include <nlohmann/json.hpp>
#include <startile/apps/sar/formats/images.hpp>
#include <startile/apps/sar/formats/stack/scenes.hpp>

namespace startile::formats {

struct StackSettings {
  std::vector<std::filesystem::path> products;  ///< The reference first.
  std::string dem;
  std::filesystem::path folder;
  std::string geoid = {};
  SceneChoice choice = {};
  bool refines = true;
  bool with_geometry = false;
  bool with_offsets = false;
  Index tile = 0;
  /// Returns the part of a grid to compute, or nothing for all of it.
  std::function<std::optional<Box>(const Shape&)> window = [](const Shape&) { return std::nullopt; };
};

class StackFolder {
 public:
  using Json = nlohmann::ordered_json;

  /// Reads the products, the DEM and any coregister.json. Refuses a folder whose stack was made with other settings.
  StackFolder(StackSettings settings, SarInputFiles& inputs);

  [[nodiscard]] std::filesystem::path summary_path() const { return settings_.folder / "coregister.json"; }
  /// Creates the files that the folder lacks. A dry run makes no folder. Collective.
  void open(Outputs& outputs, const Ranks& ranks, bool is_dry = false);
  [[nodiscard]] sar::CoregisterJob job() const { return {*request_, sinks_}; }
  /// Writes coregister.json, and returns warnings. For rank 0.
  [[nodiscard]] std::vector<std::string> write(const sar::StackResult& result);

  /// What coregister.json holds, once it is written.
  [[nodiscard]] const Json& summary() const { return summary_; }
  /// Returns the names of the dates that this job computes.
  [[nodiscard]] std::vector<std::string> new_dates() const;
  /// Returns a date's image, whether this job or an earlier one wrote it, once `write` has been called.
  [[nodiscard]] sar::Raster image_of(const std::string& date) const;

 private:
  struct Date {
    Scene scene;
    std::string name;
    bool is_new = true;
  };

  [[nodiscard]] std::filesystem::path slc_path(const std::string& date) const;
  [[nodiscard]] bool is_whole(const std::filesystem::path& raster, Index pixel_bytes) const;
  [[nodiscard]] bool has_files_of(const std::string& date, bool is_reference) const;
  /// Returns the settings of the folder's stack, or null if it has none, and those of its dates that are still there.
  [[nodiscard]] std::pair<Json, Json> read_earlier_summary() const;
  void check_same_settings(const Json& earlier) const;
  void name_date(Date& date, bool is_reference);
  [[nodiscard]] std::vector<std::string> warnings_for(const Date& date, const sar::DateResult& own,
                                                      const sar::StackResult& all) const;

  StackSettings settings_;
  std::vector<Date> dates_;
  std::optional<sar::Coregistration> request_;
  Shape shape_;
  Json summary_;
  sar::StackSinks sinks_;
  std::map<std::string, ComplexOutput> images_;
  OutputFile* summary_file_ = nullptr;
};

}  // namespace startile::formats

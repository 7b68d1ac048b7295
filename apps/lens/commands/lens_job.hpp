// The steps of a lens command that answers in text, and may draw a picture.
#pragma once

#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/formats/records.hpp>
#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/formats/picture.hpp>
#include <startile/tasks/lens/posterior.hpp>

namespace startile::cli {

/// NAME_p16, NAME_p50 and NAME_p84.
formats::Record percentiles_of(const std::string& name, const lens::Spread& spread);

/// It names the first few. `what` is singular.
std::string left_out_warning(const std::string& what, std::span<const std::string> names, const std::string& reason);

class LensJob {
 public:
  /// Reads the models.
  LensJob(Invocation& invocation, const std::vector<std::string>& names, ModelUse use = ModelUse::rays);

  LensModels models;
  lens::Prospect prospect;

  /// With `--png` or `--svg`, adds the work of a picture, whose default name is `name`. Call it while reading.
  void plan_picture(const std::string& name, const lens::Field& field, double z_source);
  /// Widens the planned picture, if need be, to show these marks.
  void show(std::span<const formats::Mark> marks);
  /// Opens the outputs, and starts the workers. Null after a dry run, which is then finished.
  Graph* start();
  /// Draws the planned picture, if there is one. It finds the curves unless it is given them.
  void draw(const formats::Marks& marks, std::optional<std::span<const lens::Curve>> curves = {});
  /// To `-o`, or to stdout, on rank 0.
  void answer(std::string_view text);
  /// `counts` go in the report.
  void finish(const formats::Record& counts);

 private:
  [[nodiscard]] lens::CurveRequest picture_curves() const;

  Invocation& invocation_;
  std::string picture_name_;
  lens::MapRequest picture_map_;
  PictureFiles pictures_;
  OutputFile* file_ = nullptr;
  Graph* graph_ = nullptr;
};

}  // namespace startile::cli

// The picture of `lens images`, `lens curves` and `lens check`: marks and critical curves over the magnification.
#pragma once

#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/lens/commands/combined_job.hpp>
#include <startile/apps/lens/formats/picture.hpp>
#include <startile/tasks/lens/images.hpp>

namespace startile::cli {

/// What lies beneath a picture's marks.
struct LensBackdrop {
  lens::Grid grid;
  std::vector<double> mu;
  std::vector<lens::Curve> curves;
};

/// Without `--png` or `--svg`, each step does nothing.
class MagnificationPicture {
 public:
  /// `par` must outlive the picture.
  MagnificationPicture(const Inputs& inputs, const formats::ParFile& par) : files_(inputs), par_(par) {}

  /// Sets the picture's field and source plane, and adds its work to `work`. `finds_curves` is false for a command that
  /// has critical curves of its own.
  void plan(const lens::Field& field, double z_source, JobPredictions& work, bool finds_curves = true);
  void open(CommandOutputs& outputs, const std::string& stem) { files_.open(outputs, stem); }
  /// Returns the backdrop on rank 0. Its field is the planned one, widened to show `images`. Collective.
  LensBackdrop compute(Graph& graph, std::span<const lens::Image> images = {}) const;
  /// `make_marks` is called only if there is a picture.
  void write(const LensBackdrop& backdrop, const std::function<formats::Marks()>& make_marks) const;

 private:
  [[nodiscard]] lens::MapsJob<double> map_job(const lens::Grid& grid, const View<double>& mu) const;
  [[nodiscard]] lens::CurvesJob curves_job(const lens::Grid& grid) const;

  PictureFiles files_;
  const formats::ParFile& par_;
  lens::Field field_;
  double z_source_ = lens::normalised;
  bool finds_curves_ = true;
};

}  // namespace startile::cli

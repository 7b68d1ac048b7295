// The FITS files of `image`, under WSClean's names.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/radio/commands/image_job.hpp>

namespace startile::cli {

/// Those of one run of channels, or of the mean of all.
struct ImageFiles {
  formats::RadioImage dirty;
  formats::RadioImage psf;
  struct Cleaned {
    formats::RadioImage residual;
    formats::RadioImage model;
    formats::RadioImage restored;
  };
  std::optional<Cleaned> cleaned = {};
};

/// One set for each run, and after several, one for their mean. Collective.
std::vector<ImageFiles> create_image_files(Outputs& outputs, const std::string& prefix, const ImageJob& job);

/// For rank 0, once the runs' dirty images, PSFs and residuals are written. It makes the means, the beams, the models
/// and the restored images, and waits for them. Returns the beam of the last files.
radio::detail::Beam complete_image_files(Graph& graph, const std::vector<ImageFiles>& files, const radio::Field& field,
                                         const std::vector<radio::detail::Outcome>& outcomes, bool has_circular_beam);

formats::drawing::Figure figure_of(const ImageFiles& files, const radio::detail::Beam& beam);

}  // namespace startile::cli

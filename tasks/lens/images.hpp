/// @file
/// Solutions of the lens equation: the images of sources, and how well a model reproduces observed images.
#pragma once

#include <startile/tasks/lens.hpp>

namespace startile::lens {

struct Source {
  Offset at;             ///< The source's position, or with `is_seen` the position of one of its images.
  double z_source = 0;   ///< A redshift, and not `normalised`, since delays depend on it.
  bool is_seen = false;  ///< If true, the source lies where the ray through `at` leads.
};

struct ImageRequest {
  /// Images outside this field are not listed. If all its limits are 0, the default, images are sought everywhere.
  Field field;
  std::vector<Source> sources;  ///< At least one source must be behind a halo.
  Index tile = 0;               ///< The edge of equal tiles in cells, or 0 to size them from the performance models.
};

/// The kind of stationary point of the arrival time. A `ring` is a closed curve of points that all solve the lens
/// equation, as for a source behind the centre of a round lens.
enum class ImageKind { minimum, saddle, maximum, ring };

struct Image {
  int source = 0;  ///< The source's index in the request.
  Offset at;       ///< The image's position, or a ring's centre.
  Offset from;     ///< The source's position.
  double mu = 1;   ///< The signed magnification, which is NaN for a ring.
  ImageKind kind = ImageKind::minimum;
  double delay_days = 0;     ///< The delay after the first image of the same source.
  double radius_arcsec = 0;  ///< A ring's radius, and 0 for any other image.
};

/// Finds the images of sources.
class ImagesJob : public StagedJob {
 public:
  ImagesJob(Model model, ImageRequest request);

  /// Returns every image in the field with |mu| of 0.01 or more, and some fainter ones, ordered by source and then by
  /// delay. Every rank gets all of them. Collective, and waits for its tasks.
  std::vector<Image> run(Graph& graph) const;

 private:
  Model model_;
  ImageRequest request_;
};

/// Returns what an `ImagesJob` returns, and saves the time of predicting its work.
std::vector<Image> images(Graph& graph, const Model& model, const ImageRequest& request);

/// The observed images of one source, of which there must be at least one.
struct System {
  std::vector<Offset> images;
  double z_source = 0;
};

struct CheckRequest {
  std::vector<System> systems;
  /// A system's source is the mean of the places to which its rays lead. If true, that mean is weighted.
  bool weighs_by_mu = false;
  Index tile = 0;       ///< A task takes the square of this many rays. 0 sizes the tasks from the performance models.
  double mu_power = 1;  ///< With `weighs_by_mu`, each ray's weight is |mu| to this power.
};

/// How far a model misses one observed image.
struct Residual {
  double mu = 1;         ///< The signed magnification at the observed image.
  Offset source;         ///< The position of the system's source.
  Offset source_offset;  ///< From the system's source to the place to which this image's ray leads.
  /// From the observed image to the nearest predicted image of the system's source, if one is within 5 arcsec.
  std::optional<Offset> miss;
};

/// Compares observed images with those that a model predicts.
class CheckJob : public StagedJob {
 public:
  CheckJob(const Model& model, CheckRequest request);

  /// Returns a residual for each observed image, system after system, on rank 0. Collective, and waits for its tasks.
  std::vector<Residual> run(Graph& graph) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

/// Runs a `CheckJob`, and returns its residuals.
std::vector<Residual> check(Graph& graph, const Model& model, const CheckRequest& request);

/// Root mean squares of residuals, in arcsec.
struct CheckSummary {
  Index matched = 0;       ///< The number of observed images that have a predicted image within 5 arcsec.
  double rms_image = 0;    ///< The rms of all misses, or NaN if some image has no match.
  double rms_matched = 0;  ///< The rms of the matched images' misses, or NaN if there are none.
  double rms_source = 0;   ///< The rms of the source offsets.
};

/// Returns the root mean squares of these residuals.
CheckSummary summary_of(std::span<const Residual> residuals);

}  // namespace startile::lens

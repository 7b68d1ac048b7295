// Solutions of the lens equation: the images of sources, and how well a model gives back observed ones.
#pragma once

#include <startile/tasks/lens.hpp>

namespace startile::lens {

struct Source {
  Offset at;
  double z_source = 0;
  bool is_seen = false;  ///< `at` is one of its images, whose ray leads to it.
};

struct ImageRequest {
  Field field;  ///< Images outside it are not listed. With all its limits 0, the default, images are sought everywhere.
  std::vector<Source> sources;
  Index tile = 0;  ///< The edge of equal tiles, or 0 to size them from the models.
};

/// A `ring` is a closed curve of points that all solve the lens equation, as behind the centre of a round lens.
enum class ImageKind { minimum, saddle, maximum, ring };

struct Image {
  int source = 0;
  Offset at;      ///< For a ring, its centre.
  Offset from;    ///< The source's position.
  double mu = 1;  ///< NaN for a ring.
  ImageKind kind = ImageKind::minimum;
  double delay_days = 0;     ///< After its source's first image.
  double radius_arcsec = 0;  ///< A ring's.
};

/// Observed images of one source.
struct System {
  std::vector<Offset> images;
  double z_source = 0;
};

struct CheckRequest {
  std::vector<System> systems;
  bool weighs_by_mu = false;  ///< In the mean that places a system's source.
  Index tile = 0;
  double mu_power = 1;  ///< Those weights are |mu| to this power.
};

/// For one observed image.
struct Residual {
  double mu = 1;
  Offset source;         ///< Its system's.
  Offset source_offset;  ///< Of its own ray from that.
  /// From it to the nearest image of that source, if one is within 5 arcsec.
  std::optional<Offset> miss;
};

// These are collective, and wait. Bad input throws InputError before anything is submitted.

/// Every image in the field with |mu| of 0.01 or more, and some fainter ones, by source and delay, on every rank.
std::vector<Image> images(Graph& graph, const Model& model, const ImageRequest& request);
/// System after system, on rank 0.
std::vector<Residual> check(Graph& graph, const Model& model, const CheckRequest& request);

/// Each checks the input, and needs no session.
Prospect images_prospect(const Model& model, const ImageRequest& request);
Prospect check_prospect(const Model& model, const CheckRequest& request);

}  // namespace startile::lens

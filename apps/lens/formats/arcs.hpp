// Lenstool's catalogues of images and sources: rows of `id x y a b angle z`.
#pragma once

#include <map>
#include <startile/apps/lens/formats/par.hpp>

namespace startile::formats {

struct Arc {
  std::string id;
  std::string system;
  lens::Offset at;
  double z = 0;  ///< 0 if it is not known.
  Place place = {};
  double a = 0;  ///< The semi-axes in arcsec, if they were asked for.
  double b = 0;
};

/// By system.
using Redshifts = std::map<std::string, double>;

/// Returns the system that an image's id names: `4` for `4.2` and `4b`, and `4.2` for the knot's image `4.2b`.
std::string system_of(std::string_view id);

std::vector<Arc> read_arcs(const std::filesystem::path& path, const lens::Model& model, bool with_axes = false);

/// A line `z_m_limit N LABEL… CODE A B STEP` that is not turned off.
struct RedshiftLimit {
  ParEntry entry;
  std::vector<std::string> systems;

  /// Returns the place of CODE among the line's values.
  [[nodiscard]] std::size_t code_at() const { return systems.size() + 1; }
};

std::vector<RedshiftLimit> redshift_limits(const ParFile& par);

/// Returns the redshifts that the model's `z_m_limit` lines fix, or give as a Gaussian's mean.
Redshifts fitted_redshifts(const ParFile& par);

/// Returns `system` and those that share its line of `z_m_limit`, and so its redshift.
std::vector<std::string> systems_fitted_with(const ParFile& par, const std::string& system);

/// Gives all images of a system one redshift: the fitted one, or else the one that its images list. Refuses a system
/// whose images list different redshifts.
void share_redshifts(std::vector<Arc>& arcs, const Redshifts& fitted, std::vector<std::string>& warnings);

}  // namespace startile::formats

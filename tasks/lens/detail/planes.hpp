// A model's halos, sorted into planes of equal redshift, and those planes as the tracing codelets read them.
#pragma once

#include <startile/codelets/lens/trace.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens.hpp>

namespace startile::lens::detail {

/// codelets/lens/planes.math.h defines `distance` and `nearness`.
struct LensPlane {
  double z = 0;
  double distance = 0;
  double nearness = 0;
  std::vector<Deflector> halos;  ///< At a distance ratio of 1.

  /// D_LS/D_S for a source of this nearness, or 0 if it is not behind the plane.
  [[nodiscard]] double ratio(double source) const;
};

/// The planes in front of the farthest source, nearest first.
class LensPlanes {
 public:
  /// Checks the model. `given_by` names the sources in a refusal.
  LensPlanes(const Model& model, double farthest, const std::string& given_by = parameter("zs"));
  /// Returns the planes in front of the farthest of `sources`, whose items have a `z_source`.
  template <class Sources>
  static LensPlanes for_sources(const Model& model, const Sources& sources,
                                const std::string& given_by = parameter("zs")) {
    double farthest = sources.empty() ? normalised : 0;
    for (const auto& source : sources) farthest = std::max(farthest, source.z_source);
    return {model, farthest, given_by};
  }

  /// Returns the planes in front of a nearer source, of which there may be none.
  [[nodiscard]] LensPlanes in_front_of(double z_source) const;

  [[nodiscard]] std::span<const LensPlane> all() const { return planes_; }
  /// Whether some plane sees rays that another has bent.
  [[nodiscard]] bool is_traced() const { return bends_ && planes_.size() > 1; }
  /// Returns a source's nearness, which costs a numerical integral.
  [[nodiscard]] double nearness_of(double z_source) const;
  [[nodiscard]] double farthest_nearness() const { return farthest_; }
  /// Returns all halos, each times its distance ratio for the farthest source.
  [[nodiscard]] std::vector<Deflector> scaled_halos() const;

 private:
  Cosmology cosmology_;
  bool bends_;
  double farthest_ = 0;
  std::vector<LensPlane> planes_;
};

/// The planes of one model, or of several one after another.
struct PlaneTables {
  std::vector<Plane> planes;
  std::vector<Entry<double>> halos;

  PlaneTables() = default;
  explicit PlaneTables(const LensPlanes& model) { append(model, std::ssize(model.all())); }
  /// Adds empty planes up to `count`. A ray within `rounding` of a singular centre, in arcsec, is at that centre.
  void append(const LensPlanes& model, Index count, double rounding = 0);

  /// The arguments of TracePoints for `count` rays through all planes, each ray with its source's nearness.
  [[nodiscard]] TraceArgs args(Index count, unsigned maps, int order = 0) const;
  /// For `count` items, each of which takes about `rays` rays. `tile` is the number in a task, or 0.
  [[nodiscard]] TilingRequest request(Index count, double rays, unsigned maps, Index tile = 0, int order = 0) const;
};

inline constexpr auto point_reader = "read_points";

/// Throws InputError for a point that cannot be evaluated. `what` names the points.
void check_points(std::span<const Point> points, const std::string& what);

}  // namespace startile::lens::detail

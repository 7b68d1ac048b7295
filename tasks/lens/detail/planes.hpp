// Sources may have redshifts of their own. So the halos of each lens plane are summed unscaled, and then added with the
// source's distance ratio for that plane.
#pragma once

#include <startile/codelets/lens/evaluate.hpp>
#include <startile/tasks/lens.hpp>

namespace startile::lens::detail {

class Planes {
 public:
  /// If the sources `are_one` in redshift, there is one plane, already scaled. `given_by` names them in a refusal.
  Planes(const Model& model, double farthest, bool are_one, const char* given_by = "`--zs`");
  /// For anything with a `z_source`.
  template <class Sources>
  static Planes for_sources(const Model& model, const Sources& sources, const char* given_by = "`--zs`") {
    double farthest = sources.empty() ? normalised : 0;
    bool are_one = true;
    for (const auto& source : sources) {
      farthest = std::max(farthest, source.z_source);
      are_one = are_one && source.z_source == sources[0].z_source;
    }
    return {model, farthest, are_one, given_by};
  }

  [[nodiscard]] Index size() const { return std::ssize(halos); }
  /// It takes an integral, so find it once for a source.
  [[nodiscard]] double distance_to(double z_source) const;
  [[nodiscard]] double ratio(Index plane, double distance) const;
  [[nodiscard]] std::vector<double> ratios(double z_source) const;
  /// The halos of all planes, each scaled by its plane's weight.
  [[nodiscard]] std::vector<Deflector> weighed(std::span<const double> weights) const;

  /// For `count` items, each of which takes about `points` evaluations. `tile` is the number in a task, or 0.
  [[nodiscard]] TilingRequest request(Index count, double points, int want, Index tile = 0) const;

  std::vector<std::vector<Deflector>> halos;
  std::vector<Table<double>> tables;

 private:
  Cosmology cosmology_;
  std::vector<double> distances_;  // Empty if the ratios are already in the one plane.
};

inline constexpr auto point_reader = "read_points";

/// Throws InputError for one that cannot be evaluated. `what` names them.
void check_points(std::span<const Point> points, const char* what);

}  // namespace startile::lens::detail

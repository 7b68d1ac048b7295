// Log-polar patches of rays, which resolve what a mesh over the field cannot: the surroundings of each small halo.
#pragma once

#include <startile/tasks/lens/detail/newton.hpp>

namespace startile::lens::detail {

/// Rings on a halo's own ellipses, from its centre outwards. The first sector is also the last.
class Patch {
 public:
  Patch() = default;
  /// For a halo whose rays no nearer plane bends.
  explicit Patch(const Deflector& halo);
  /// For a halo that appears at `seen`, through nearer planes with this Jacobian.
  Patch(const Deflector& halo, const Offset& seen, const Jacobian& lens);

  /// Whether a halo needs a patch at all.
  static bool is_needed(const Deflector& halo);
  /// Returns a square that holds the patch.
  [[nodiscard]] Field bounds() const;
  /// How far the halo alone may move the source of a ray in the patch from those of its neighbours, in arcsec.
  [[nodiscard]] double sway() const { return sway_; }
  /// Whether some of the patch may lie in the field.
  [[nodiscard]] bool touches(const Field& field) const;

  /// Sectors by rings, counted in vertices.
  [[nodiscard]] Shape shape() const;
  void add_vertices(std::vector<Ray>& rays) const;
  /// Returns what the patch's starts have in common.
  [[nodiscard]] Start pattern() const { return {{}, 0, centre_, least_cap_}; }

 private:
  Offset centre_;
  Offset major_;  // On the sky, the semi-axes of the ring of radius 1.
  Offset minor_;
  double innermost_ = 0;
  double outermost_ = 0;
  double least_cap_ = 0;
  double sway_ = 0;
};

/// Orders patches so that neighbours come in turn, by halving them across their longer extent.
void sort_by_place(std::span<Patch> patches);

}  // namespace startile::lens::detail

#include <cmath>
#include <numbers>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/patches.hpp>

namespace startile::lens::detail {

namespace {

constexpr double patch_arcsec = 1.5;  // Beyond it, the mesh is the finer.
constexpr double ring_ratio = 1.33;
constexpr Index sectors = 16;
/// A Jacobian describes only a small neighbourhood, so it may stretch or shrink a patch by no more than this factor.
constexpr double most_stretch = 100;

}  // namespace

Patch::Patch(const Deflector& halo)
    : centre_{halo.x_arcsec, halo.y_arcsec},
      major_{std::cos(halo.angle_rad) / flatness_of(halo), std::sin(halo.angle_rad) / flatness_of(halo)},
      minor_{-std::sin(halo.angle_rad), std::cos(halo.angle_rad)},
      // Few bright images lie further in, and Newton's method reaches those from here.
      innermost_(
          std::max(std::clamp(reach_of(halo) / 1000, 1e-4, 0.01) * flatness_of(halo), smooth_radius_of(halo) / 4)),
      outermost_(patch_arcsec),
      least_cap_(std::min(smooth_radius_of(halo) / 4, longest_step_arcsec)),
      sway_(2 * greatest_deflection(halo, 0, 0)) {}

Patch::Patch(const Deflector& halo, const Offset& seen, const Jacobian& lens) : Patch(halo) {
  centre_ = seen;
  for (Offset* axis : {&major_, &minor_}) {
    const double longest = most_stretch * distance(*axis, {});
    *axis = lens.step(*axis, longest, longest);
  }
  // Where the halo appears shrunken, the mesh is coarser in its plane.
  const double shrinking = std::clamp(lens.greatest_stretch(), 1.0, most_stretch);
  outermost_ *= shrinking;
  least_cap_ /= shrinking;
}

bool Patch::is_needed(const Deflector& halo) { return smooth_radius_of(halo) <= patch_arcsec; }

Field Patch::bounds() const {
  const double reach = outermost_ * std::max(distance(major_, {}), distance(minor_, {}));
  return {centre_.x_arcsec - reach, centre_.x_arcsec + reach, centre_.y_arcsec - reach, centre_.y_arcsec + reach};
}

bool Patch::touches(const Field& field) const {
  const Field own = bounds();
  return own.x_max >= field.x_min && own.x_min <= field.x_max && own.y_max >= field.y_min && own.y_min <= field.y_max;
}

Shape Patch::shape() const {
  return {sectors + 1, 2 + static_cast<Index>(std::ceil(std::log(outermost_ / innermost_) / std::log(ring_ratio)))};
}

void Patch::add_vertices(std::vector<Ray>& rays) const {
  std::array<Offset, sectors + 1> unit_ring;
  for (Index sector = 0; sector <= sectors; ++sector) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(sector % sectors) / sectors;
    const double c = std::cos(angle);
    const double s = std::sin(angle);
    unit_ring[sector] = {c * major_.x_arcsec + s * minor_.x_arcsec, c * major_.y_arcsec + s * minor_.y_arcsec};
  }
  for (Index ring = 0, rings = shape().ny; ring < rings; ++ring) {
    const double radius = innermost_ * (ring == 0 ? 1e-3 : std::pow(ring_ratio, ring - 1));
    for (const auto& [x, y] : unit_ring)
      rays.push_back({{centre_.x_arcsec + radius * x, centre_.y_arcsec + radius * y}});
  }
}

void sort_by_place(std::span<Patch> patches) {
  if (patches.size() < 2) return;
  const auto along = [](double Offset::*axis) {
    return [axis](const Patch& patch) { return patch.pattern().centre.*axis; };
  };
  const auto extent = [&](double Offset::*axis) {
    const auto [low, high] = std::ranges::minmax_element(patches, {}, along(axis));
    return along(axis)(*high) - along(axis)(*low);
  };
  const auto longer = extent(&Offset::x_arcsec) > extent(&Offset::y_arcsec) ? &Offset::x_arcsec : &Offset::y_arcsec;
  const std::size_t half = patches.size() / 2;
  std::ranges::nth_element(patches, patches.begin() + static_cast<Index>(half), {}, along(longer));
  sort_by_place(patches.first(half));
  sort_by_place(patches.subspan(half));
}

}  // namespace startile::lens::detail

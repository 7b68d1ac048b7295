#include <startile/tasks/radio/detail/clean/masks.hpp>

namespace startile::radio::detail {

namespace {

bool is_on_sky(const Field& f, Index x, Index y) {
  const Index across = x - f.nx / 2;
  const Index up = y - f.ny / 2;
  const double l = f.l0 + static_cast<double>(across) * f.dl;
  const double m = f.m0 + static_cast<double>(up) * f.dm;
  return l * l + m * m < 1;
}

/// Returns a function that says whether the settings allow a pixel (x, y).
auto allowed_by(const Field& field, const Cleaning& cleaning) {
  const Index left = std::llround(cleaning.clean_border * static_cast<double>(field.nx));
  const Index bottom = std::llround(cleaning.clean_border * static_cast<double>(field.ny));
  return [field, left, bottom, mask = cleaning.mask](Index x, Index y) {
    return x >= left && x < field.nx - left && y >= bottom && y < field.ny - bottom &&
           (!mask || (*mask)[y * field.nx + x] != 0) && is_on_sky(field, x, y);
  };
}

}  // namespace

bool reaches_horizon(const Field& f) {
  return !is_on_sky(f, 0, 0) || !is_on_sky(f, f.nx - 1, 0) || !is_on_sky(f, 0, f.ny - 1) ||
         !is_on_sky(f, f.nx - 1, f.ny - 1);
}

Mask sky_mask(const Areas& areas, const Field& field) { return given_mask(areas, field, {}); }

Mask given_mask(const Areas& areas, const Field& field, const Cleaning& cleaning) {
  if (!cleaning.mask && cleaning.clean_border == 0 && !reaches_horizon(field)) return {};
  return areas.mask([is_allowed = allowed_by(field, cleaning)](const Box& box, const View<unsigned>& pixels) {
    for (Index y = 0; y < box.ny; ++y) {
      for (Index x = 0; x < box.nx; ++x) pixels(x, y) = is_allowed(x, box.y + y) ? ~0U : 0;
    }
  });
}

Mask automatic_mask(const Areas& areas, const Field& field, const Cleaning& cleaning, const SkyModel& model) {
  return areas.mask([is_allowed = allowed_by(field, cleaning), own = std::make_shared<const SkyModel>(model)](
                        const Box& box, const View<unsigned>& pixels) {
    std::fill_n(pixels.data, box.size(), 0);
    for (std::size_t s = 0; s < own->layers.size(); ++s) {
      for (const auto& [pixel, flux] : components_in(own->layers[s], box))
        pixels(pixel - box.y * box.nx) |= is_allowed(pixel % box.nx, pixel / box.nx) ? 1U << s : 0;
    }
  });
}

}  // namespace startile::radio::detail

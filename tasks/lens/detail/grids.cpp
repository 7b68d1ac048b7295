#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/grids.hpp>

namespace startile::lens::detail {

static_assert(map_count == MAP_COUNT && static_cast<int>(Map::potential) == MAP_POTENTIAL);

namespace {

std::string named(const Field& f) {
  return fmt::format("the `field` ({}) {},{},{},{}", parameter("field"), f.x_min, f.x_max, f.y_min, f.y_max);
}

void check_grid(const Grid& grid) {
  if (std::min(grid.nx, grid.ny) < 2 || std::max(grid.nx, grid.ny) > max_side) {
    throw InputError(fmt::format("{} is {} x {}, and each side must be from 2 to {}", parameter("size"), grid.nx,
                                 grid.ny, max_side));
  }
  const Field& f = grid.field;
  if (!(f.x_min < f.x_max && f.y_min < f.y_max))
    throw InputError(named(f) + " is empty: each minimum must be under its maximum");
  if (std::min(grid.step_x(), grid.step_y()) < 1e-9) throw InputError(named(f) + " has pixels under 1e-9 arcsec");
  if (std::max({-f.x_min, f.x_max, -f.y_min, f.y_max}) > max_angle_arcsec) {
    throw InputError(fmt::format("{} reaches beyond {:g} arcsec", named(f), max_angle_arcsec));
  }
}

}  // namespace

unsigned checked_maps(const MapRequest& request) {
  check_grid(request.grid);
  if (!(request.tolerance >= 0 && std::isfinite(request.tolerance)))
    throw InputError(fmt::format("{} is {}, and must be 0 or more", parameter("tolerance"), request.tolerance));
  unsigned maps = 0;
  for (const Map map : request.maps) {
    const unsigned bit = 1U << static_cast<unsigned>(map);
    if (bit <= maps) throw InputError("the maps must be in the order of the enumeration, each at most once");
    maps |= bit;
  }
  if (maps == 0) throw InputError(parameter("maps") + ": no map is asked for");
  return maps;
}

void check_field(const Field& field) { check_grid({field, 2, 2}); }

Grid grid_of(const Field& field, double step_arcsec) {
  check_field(field);
  const auto side = [&](double length) {
    const double cells = std::max(1.0, std::ceil(length / step_arcsec * (1 - 1e-12)));
    if (step_arcsec > 0 && cells < max_side) return static_cast<Index>(cells) + 1;
    throw InputError(
        fmt::format("{} must be under {} cells of {:g} arcsec on a side", named(field), max_side, step_arcsec));
  };
  const Grid grid{field, side(field.x_max - field.x_min), side(field.y_max - field.y_min)};
  check_grid(grid);
  return grid;
}

TilingRequest pixels_of(const Grid& grid, const Load& whole, Index bytes_per_pixel, const char* taker, Index edge) {
  TilingRequest request{.nx = grid.nx,
                        .ny = grid.ny,
                        .compute = whole.times(1 / static_cast<double>(grid.nx * grid.ny)),
                        .bytes_per_cell = bytes_per_pixel,
                        .buffered = taker != nullptr,
                        .edge = edge};
  request.compute.bytes_down = static_cast<double>(bytes_per_pixel);
  if (taker != nullptr) request.io = {io_load(taker, request.compute.bytes_down)};
  return request;
}

}  // namespace startile::lens::detail

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/runtime/detail/numerics.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/lattice.hpp>
#include <startile/tasks/sar/detail/terrain.hpp>

namespace startile::sar::detail {

namespace {

constexpr Index least_cell_side = 16;
/// Floats count the posts of a cell's window, and must place a point among them to a millimetre.
constexpr Index most_cell_posts = 1 << 20;

/// A point of a cell by its coordinates along the samples, the heights and the lines, which is the order of the terms.
using CellPoint = std::array<double, 3>;
constexpr std::array<int, 3> terms_on_axis{SIDE_TERMS, HEIGHT_TERMS, SIDE_TERMS};
constexpr std::array<int, 3> term_strides{1, SIDE_TERMS, LINE_TERMS};
/// The test points that follow the nodes. One of the first three lies between the nodes of each axis, and on those of
/// the two others. The eight corners come next.
constexpr std::size_t first_corner = CELL_TERMS + 3;

double chebyshev_node(int n, int count) { return std::cos(std::numbers::pi * (n + 0.5) / count); }

const std::vector<CellPoint>& cell_points() {
  static const std::vector<CellPoint> points = [] {
    std::vector<CellPoint> all(CELL_TERMS);
    for (int n = 0; n < CELL_TERMS; ++n) {
      for (int axis = 0; axis < 3; ++axis)
        all[n][axis] = chebyshev_node(n / term_strides[axis] % terms_on_axis[axis], terms_on_axis[axis]);
    }
    for (int axis = 0; axis < 3; ++axis) all.emplace_back(CellPoint(all[CELL_TERMS - 1]))[axis] = 0;
    for (int n = 0; n < 8; ++n) all.push_back({n % 2 * 2 - 1.0, n / 2 % 2 * 2 - 1.0, n < 4 ? -1.0 : 1.0});
    return all;
  }();
  return points;
}

/// Returns, for each of `count` Chebyshev nodes, the polynomial that is 1 there and 0 at the others.
std::vector<std::vector<double>> cardinal_polynomials(int count) {
  std::vector<std::vector<double>> all(count);
  for (int n = 0; n < count; ++n) {
    all[n] = startile::detail::ChebyshevInterpolation(count).of(
        [&](double x) { return std::abs(x - chebyshev_node(n, count)) < 1e-6 ? 1.0 : 0.0; });
  }
  return all;
}

/// Turns the values at the nodes into the terms of their polynomial.
void interpolate_nodes(const std::vector<double>& values, std::span<double, CELL_TERMS> terms) {
  static const std::array cardinals{cardinal_polynomials(SIDE_TERMS), cardinal_polynomials(HEIGHT_TERMS)};
  for (int n = 0; n < CELL_TERMS; ++n) terms[n] = values[n] - values[0];
  for (int axis = 0; axis < 3; ++axis) {
    std::array<double, CELL_TERMS> next{};
    for (int n = 0; n < CELL_TERMS; ++n) {
      const int node = n / term_strides[axis] % terms_on_axis[axis];
      const std::vector<double>& cardinal = cardinals[axis % 2][node];
      for (int power = 0; power < terms_on_axis[axis]; ++power)
        next[n + (power - node) * term_strides[axis]] += terms[n] * cardinal[power];
    }
    std::ranges::copy(next, terms.begin());
  }
  terms[0] += values[0];
}

double polynomial_in_cell(const double* terms, const CellPoint& at, int axis = 2) {
  double sum = 0;
  for (Index power = terms_on_axis[axis] - 1; power >= 0; --power)
    sum = sum * at[axis] +
          (axis == 0 ? terms[power] : polynomial_in_cell(terms + power * term_strides[axis], at, axis - 1));
  return sum;
}

Cell cell_without_ground(const Box& area) {
  Cell cell{};
  cell.terms[0][0] = cell.terms[1][0] = NAN;
  cell.area = area_of(area);
  cell.reach = 1;
  return cell;
}

/// Returns the most that a coordinate on the ground changes in a metre along the cell's edges.
double change_per_metre(const Nodes& nodes, const std::vector<double>& values) {
  const auto along = [&](std::size_t other) {
    return std::abs(values[other] - values[first_corner]) / length(nodes.points[other] - nodes.points[first_corner]);
  };
  return std::max(along(first_corner + 1), along(first_corner + 4));
}

/// A cell's polynomials, and how well they do.
struct Trial {
  Cell cell;
  double error = HUGE_VAL;  ///< As a share of the limit.
  bool errs_along_lines = false;

  explicit Trial(const Box& area) : cell(cell_without_ground(area)) {}

  Trial(const Nodes& nodes, const std::array<std::vector<double>, 2>& values, const Fields& fields)
      : Trial(nodes.area) {
    cell.middle = nodes.middle;
    cell.reach = nodes.reach;
    std::vector<double> errors(cell_points().size() - CELL_TERMS);
    for (int field = 0; field < 2; ++field) {
      interpolate_nodes(values[field], cell.terms[field]);
      const double limit =
          fields.limits[field] * (fields.has_limits_in_metres ? change_per_metre(nodes, values[field]) : 1);
      for (std::size_t n = 0; n < errors.size(); ++n) {
        const double miss =
            polynomial_in_cell(cell.terms[field], cell_points()[CELL_TERMS + n]) - values[field][CELL_TERMS + n];
        errors[n] = std::isnan(miss) ? HUGE_VAL : std::max(errors[n], std::abs(miss) / limit);
      }
    }
    error = std::ranges::max(errors);
    errs_along_lines = errors[2] > std::max(errors[0], errors[1]);
  }

  [[nodiscard]] bool is_smallest() const { return std::max(cell.area.nx, cell.area.ny) <= least_cell_side; }
  [[nodiscard]] bool is_good() const { return error <= (is_smallest() ? 0.5 : 0.1); }
  /// Returns those of the cell's halves that reach into a box.
  [[nodiscard]] std::vector<Box> halves(const Box& box) const {
    const auto [x, y, nx, ny] = box_of(cell.area);
    const bool by_lines = nx <= least_cell_side || (errs_along_lines && ny > least_cell_side);
    std::vector<Box> both{{x, y, nx / 2, ny}, {x + nx / 2, y, nx - nx / 2, ny}};
    if (by_lines) both = {{x, y, nx, ny / 2}, {x, y + ny / 2, nx, ny - ny / 2}};
    std::erase_if(both, [&](const Box& half) { return overlap_of(half, box).size() == 0; });
    return both;
  }
};

/// Returns the boxes that make up `whole` without a `part` of it. Some may be empty.
std::vector<Box> boxes_around(const Box& whole, const Box& part) {
  if (part.size() == 0) return {whole};
  const Index right = part.x + part.nx;
  const Index below = part.y + part.ny;
  return {{whole.x, whole.y, whole.nx, part.y - whole.y},
          {whole.x, part.y, part.x - whole.x, part.ny},
          {right, part.y, whole.x + whole.nx - right, part.ny},
          {whole.x, below, whole.nx, whole.y + whole.ny - below}};
}

void add_without_ground(const Box& area, HeightCells& all) {
  all.nodes.push_back({area});
  all.cells.push_back(cell_without_ground(area));
}

/// Returns how far a spline may reach beyond its posts' heights.
double overshoot(const Relief& relief) { return 2 + 0.2 * (relief.most - relief.least); }

}  // namespace

RadarPlace Lattice::pixel_in(const Box& area, double y, double x) const {
  const auto along = [](Index first, Index count, double at) {
    return static_cast<double>(first) - 0.5 + 0.5 * (at + 1) * static_cast<double>(count);
  };
  return burst_.own(along(area.y, area.ny, y), along(area.x, area.nx, x));
}

/// Near the nadir, a pixel's circle does not reach down to every height.
double Lattice::lowest_height(const Box& area) const {
  const RadarGrid& grid = burst_.burst->grid;
  const auto under_radar = [&](double y) {
    const RadarPlace near = pixel_in(area, y, -1);
    return geodetic(orbit_.at(grid.time_of(near.line)).position).height_m - grid.range_of(near.sample);
  };
  return std::max(under_radar(-1), under_radar(1)) + 5;
}

Box Lattice::footprint(const Box& area, double low, double high) const {
  const double lowest = lowest_height(area);
  std::vector<Vector> points;
  for (const double height : low == high ? std::vector{low} : std::vector{low, high}) {
    for (const double y : {-1, 1}) {
      for (const double x : {-1, 0, 1}) {
        if (const auto point = rdr2geo(orbit_, burst_.burst->grid, pixel_in(area, y, x), std::max(height, lowest)))
          points.push_back(*point);
      }
    }
  }
  return DemPlaces(dem_, points).window();
}

/// Returns two heights between which every pixel of the area meets the DEM, or nothing if the DEM has no data there.
/// The DEM lies above the first where the pixels are at that height, and below the second likewise.
std::optional<std::array<double, 2>> Lattice::span_of(const Box& area) const {
  const auto relief_at = [&](double height) { return relief_in(dem_, footprint(area, height, height)); };
  Relief relief = relief_at(0);
  if (!relief.has_voids) relief = relief_at((relief.least + relief.most) / 2);
  std::array span{relief.least - 2 * overshoot(relief), relief.most + 2 * overshoot(relief)};
  while (!relief.has_voids) {
    relief = relief_at(span[0]);
    if (relief.least - overshoot(relief) >= span[0]) break;
    span[0] = relief.least - 2 * overshoot(relief);
  }
  while (!relief.has_voids) {
    relief = relief_at(span[1]);
    if (relief.most + overshoot(relief) <= span[1]) break;
    span[1] = relief.most + 2 * overshoot(relief);
  }
  if (relief.has_voids) {
    // A void may hide any slope, so the span takes in all the ground that these pixels could see.
    relief = relief_in(dem_, footprint(area, lowest_ground_m, highest_ground_m));
    if (!relief.has_data()) return std::nullopt;
    span = {relief.least - overshoot(relief), relief.most + overshoot(relief)};
  }
  span[0] = std::max(span[0], lowest_height(area));
  span[1] = std::max(span[1], span[0] + 4);
  return span;
}

/// Returns no points unless all have a solution.
Nodes Lattice::nodes_of(const Box& area, float middle, float reach) const {
  Nodes nodes{area, middle, reach};
  for (const auto& [x, z, y] : cell_points()) {
    const std::optional<Vector> point =
        rdr2geo(orbit_, burst_.burst->grid, nodes.pixels.emplace_back(pixel_in(area, y, x)),
                nodes.heights.emplace_back(middle + z * reach));
    if (!point) return {area};
    nodes.points.push_back(*point);
  }
  return nodes;
}

void Lattice::add_height_cells(const Box& area, const Box& box, HeightCells& all) const {
  const std::optional<std::array<double, 2>> span = span_of(area);
  if (!span) return add_without_ground(area, all);
  const auto [low, high] = *span;
  Nodes nodes = nodes_of(area, static_cast<float>((low + high) / 2), static_cast<float>((high - low) / 2));
  const DemPlaces places(dem_, nodes.points);
  const Box window = places.window();
  const bool is_large = window.size() > most_cell_posts || std::max(window.nx, window.ny) > 4096;
  constexpr double limit_m = 0.02;
  Trial trial = window.size() == 0 ? Trial(area)
                                   : Trial(nodes, {places.columns, places.rows}, {{}, {limit_m, limit_m}, {}, true});
  if (!trial.is_smallest() && (is_large || !trial.is_good())) {
    for (const Box& half : trial.halves(box)) add_height_cells(half, box, all);
    return;
  }
  if (!trial.is_good()) return add_without_ground(area, all);
  if (is_large) {
    throw InputError(
        fmt::format("{} has too many posts for its relief, {} x {} under {} pixels: resample it to a coarser grid",
                    dem_.name, window.nx, window.ny, area.size()));
  }

  std::vector<float> posts = posts_in(dem_, window);
  if (std::ranges::all_of(posts, [](float post) { return std::isnan(post); })) return add_without_ground(area, all);
  Cell& cell = trial.cell;
  for (float& post : posts) post -= cell.middle;
  cell.has_voids = bridge_voids(posts, window.nx, 1 - cell.reach, cell.reach - 1) ? 1 : 0;
  cell.terms[0][0] -= static_cast<double>(window.x);
  cell.terms[1][0] -= static_cast<double>(window.y);
  cell.first_post = narrow(std::ssize(all.posts));
  cell.columns = narrow(window.nx);
  cell.rows = narrow(window.ny);
  all.posts.insert(all.posts.end(), posts.begin(), posts.end());
  all.cells.push_back(cell);
  all.nodes.push_back(std::move(nodes));
}

HeightCells Lattice::height_cells(const Box& box) const {
  HeightCells all;
  for (Index y = box.y - box.y % CELL_LINES; y < box.y + box.ny; y += CELL_LINES) {
    for (Index x = box.x - box.x % CELL_SAMPLES; x < box.x + box.nx; x += CELL_SAMPLES) {
      const Box whole{x, y, CELL_SAMPLES, CELL_LINES};
      const Box valid = overlap_of(whole, burst_.valid);
      if (overlap_of(valid, box).size() > 0) add_height_cells(valid, box, all);
      for (const Box& rest : boxes_around(whole, valid)) {
        if (overlap_of(rest, box).size() > 0) add_without_ground(rest, all);
      }
    }
  }
  return all;
}

void Lattice::add_cells(const Fields& fields, const Nodes& nodes, const Box& box, std::vector<Cell>& all) const {
  std::array<std::vector<double>, 2> values;
  for (std::size_t n = 0; n < nodes.points.size(); ++n) {
    const std::array<double, 2> both = fields.at(nodes, n);
    for (int field = 0; field < 2; ++field) values[field].push_back(both[field]);
  }
  if (std::ranges::all_of(values[0], [](double value) { return std::isnan(value); }))
    return all.push_back(cell_without_ground(nodes.area));
  for (int field = 0; field < 2; ++field) unwrap(values[field], fields.periods[field]);
  const Trial trial(nodes, values, fields);
  if (trial.is_good()) return all.push_back(trial.cell);
  if (trial.is_smallest()) return all.push_back(cell_without_ground(nodes.area));
  for (const Box& half : trial.halves(box)) add_cells(fields, nodes_of(half, nodes.middle, nodes.reach), box, all);
}

std::vector<Cell> Lattice::cells_for(const Fields& fields, const HeightCells& ground, const Box& box) const {
  std::vector<Cell> all;
  for (const Nodes& nodes : ground.nodes) add_cells(fields, nodes, box, all);
  return all;
}

std::array<double, 2> bounds_in(const Cell& cell, int field) {
  double reach = 0;
  for (int n = 1; n < CELL_TERMS; ++n) reach += std::abs(cell.terms[field][n]);
  return {cell.terms[field][0] - reach, cell.terms[field][0] + reach};
}

}  // namespace startile::sar::detail

#include <cmath>
#include <startile/codelets/sar/lattice.hpp>
#include <startile/tasks/sar/detail/terrain.hpp>

namespace startile::sar::detail {

namespace {

/// Calls `visit(box in the DEM, its first column in the window)` for each part of a window that lies in the DEM.
template <class Visit>
void for_each_part(const Dem& dem, const Box& window, Visit visit) {
  const Index turn = std::llround(std::abs(dem.columns_per_turn));
  const bool wraps = turn > 0 && dem.posts.nx >= turn && std::abs(std::remainder(dem.columns_per_turn, 1)) < 0.01;
  const Box all{0, 0, wraps ? turn : dem.posts.nx, dem.posts.ny};
  for (Index shift = wraps ? window.x - wrap(window.x, turn) : 0; shift < window.x + window.nx; shift += turn) {
    const Box part = overlap_of({window.x - shift, window.y, window.nx, window.ny}, all);
    if (part.size() > 0) visit(part, part.x + shift - window.x);
    if (!wraps) break;
  }
}

std::vector<float> read_posts(const Dem& dem, const Box& box) {
  std::vector<float> posts(box.size());
  dem.read(box, posts.data());
  for (float& post : posts) post = post >= float{lowest_ground_m} && post <= float{highest_ground_m} ? post : NAN;
  return posts;
}

/// Returns NaN for each post that begins a run of SPLINE_POSTS with a NaN in it, and 0 for the others.
std::vector<float> spread_voids(const std::vector<float>& posts, Index step) {
  std::vector<float> marks(posts.size());
  for (Index at = 0; at + (SPLINE_POSTS - 1) * step < std::ssize(posts); ++at) {
    for (Index n = 0; n < SPLINE_POSTS; ++n) marks[at] += 0 * posts[at + n * step];
  }
  return marks;
}

}  // namespace

void unwrap(std::span<double> values, double period) {
  if (period == 0) return;
  for (double& value : values) value -= period * std::round((value - values[0]) / period);
}

DemPlaces::DemPlaces(const Dem& dem, std::span<const Vector> points) {
  for (const Vector& point : points) {
    const Geodetic place = geodetic(point);
    columns.push_back(place.lon_deg);
    rows.push_back(place.lat_deg);
  }
  dem.locate(columns, rows);
  unwrap(columns, dem.columns_per_turn);
}

Box DemPlaces::window() const {
  const auto is_placed = [](double at) { return std::abs(at) < 1e9; };
  if (columns.empty() || !std::ranges::all_of(columns, is_placed) || !std::ranges::all_of(rows, is_placed)) return {};
  const auto posts_for = [](const std::vector<double>& places) {
    constexpr Index margin = 1;  // For the bulge of a cell's edges between the points.
    const auto [least, most] = std::ranges::minmax(places);
    const Index first = std::llround(std::floor(least)) - 1 - margin;
    return std::pair(first, std::llround(std::floor(most)) - 1 + SPLINE_POSTS + margin - first);
  };
  const auto [x, nx] = posts_for(columns);
  const auto [y, ny] = posts_for(rows);
  return {x, y, nx, ny};
}

bool reaches(const Dem& dem, const Box& window) {
  bool has_part = false;
  for_each_part(dem, window, [&](const Box&, Index) { has_part = true; });
  return has_part;
}

std::vector<float> posts_in(const Dem& dem, const Box& window) {
  std::vector<float> all(window.size(), NAN);
  for_each_part(dem, window, [&](const Box& part, Index column) {
    const std::vector<float> posts = read_posts(dem, part);
    for (Index y = 0; y < part.ny; ++y)
      std::copy_n(&posts[y * part.nx], part.nx, &all[(part.y - window.y + y) * window.nx + column]);
  });
  return all;
}

Relief relief_in(const Dem& dem, const Box& window) {
  float least = HUGE_VALF;
  float most = -HUGE_VALF;
  Index with_data = 0;
  for_each_part(dem, window, [&](const Box& part, Index) {
    const Index rows = ceil_div(1 << 18, part.nx);
    for (Index y = 0; y < part.ny; y += rows) {
      for (const float post : read_posts(dem, {part.x, part.y + y, part.nx, std::min(rows, part.ny - y)})) {
        if (post >= least && post <= most) {
          ++with_data;
        } else if (!std::isnan(post)) {
          ++with_data;
          least = std::min(least, post);
          most = std::max(most, post);
        }
      }
    }
  });
  return {least, most, window.size() == 0 || with_data < window.size()};
}

bool bridge_voids(std::vector<float>& posts, Index columns, float least, float most) {
  if (std::ranges::none_of(posts, [](float post) { return std::isnan(post); })) return false;
  const std::vector<float> marks = spread_voids(spread_voids(posts, 1), columns);
  const auto for_neighbours = [&](Index at, const auto& visit) {
    if (at % columns > 0) visit(at - 1);
    if (at % columns < columns - 1) visit(at + 1);
    if (at >= columns) visit(at - columns);
    if (at + columns < std::ssize(posts)) visit(at + columns);
  };
  // The voids, by their distance from a post with data.
  std::vector<Index> voids;
  std::vector<bool> is_listed(posts.size());
  const auto list_neighbours = [&](Index at) {
    for_neighbours(at, [&](Index other) {
      if (!std::isnan(posts[other]) || is_listed[other]) return;
      is_listed[other] = true;
      voids.push_back(other);
    });
  };
  for (Index at = 0; at < std::ssize(posts); ++at) {
    if (!std::isnan(posts[at])) list_neighbours(at);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows in the loop.
  for (std::size_t n = 0; n < voids.size(); ++n) list_neighbours(voids[n]);
  for (int sweep = 0; sweep < 8; ++sweep) {
    for (const Index at : voids) {
      float sum = 0;
      float count = 0;
      for_neighbours(at, [&](Index other) {
        if (std::isnan(posts[other])) return;
        sum += posts[other];
        ++count;
      });
      posts[at] = std::clamp(sum / count, least, most);
    }
  }
  posts.insert(posts.end(), marks.begin(), marks.end());
  return true;
}

}  // namespace startile::sar::detail

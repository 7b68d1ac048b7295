#include <algorithm>
#include <array>
#include <startile/tasks/lens/detail/contours.hpp>

namespace startile::lens::detail {

Contours::Contours(Index nx, Index ny, std::vector<NegativeRun> runs) : nx_(nx), flips_(ny) {
  std::ranges::sort(runs, {}, &NegativeRun::begin);
  for (const NegativeRun& run : runs) {
    std::vector<int>& row = flips_[run.y];
    !row.empty() && row.back() == run.begin ? row.pop_back() : row.push_back(run.begin);
    row.push_back(run.end);
  }
}

bool Contours::is_negative(const Pixel& pixel) const {
  const std::vector<int>& row = flips_[pixel.y];
  return (std::ranges::upper_bound(row, pixel.x) - row.begin()) % 2 == 1;
}

std::vector<Edge> Contours::crossings(Index most) const {
  std::vector<Edge> edges;
  for (int y = 0; y < std::ssize(flips_) && std::ssize(edges) <= most; ++y) {
    for (const int x : flips_[y]) {
      if (x > 0 && x < nx_) edges.push_back({y, false, x - 1});
    }
    if (y + 1 == std::ssize(flips_)) break;
    std::vector<int> differing;
    std::ranges::set_symmetric_difference(flips_[y], flips_[y + 1], std::back_inserter(differing));
    for (std::size_t n = 0; n < differing.size(); n += 2) {
      for (int x = differing[n]; x < differing[n + 1]; ++x) edges.push_back({y, true, x});
    }
  }
  return edges;
}

std::vector<Pixel> Contours::saddles(std::span<const Edge> crossings) const {
  std::vector<Pixel> cells;
  for (const auto& [y, is_upright, x] : crossings) {
    if (is_upright || y + 1 == std::ssize(flips_)) continue;
    const bool first = is_negative({y, x});
    if (is_negative({y + 1, x}) != first && is_negative({y + 1, x + 1}) == first) cells.push_back({y, x});
  }
  return cells;
}

// Side s of a cell runs anticlockwise from corner s. A contour comes in where that goes from negative to positive, and
// leaves where it goes back.
std::optional<Edge> Contours::next_after(const Edge& edge, std::span<const Pixel> joining) const {
  const bool starts_negative = is_negative(edge.start());
  const int entry = edge.is_upright ? (starts_negative ? 1 : 3) : (starts_negative ? 0 : 2);
  const int x = edge.x - (entry == 1 ? 1 : 0);
  const int y = edge.y - (entry == 2 ? 1 : 0);
  if (x < 0 || y < 0 || x + 1 == nx_ || y + 1 == std::ssize(flips_)) return std::nullopt;
  const std::array<Pixel, 4> corners{{{y, x}, {y, x + 1}, {y + 1, x + 1}, {y + 1, x}}};
  const std::array<Edge, 4> sides{{{y, false, x}, {y, true, x + 1}, {y + 1, false, x}, {y, true, x}}};
  const int turn = std::ranges::binary_search(joining, corners[0]) ? 1 : 3;
  int side = (entry + turn) % 4;
  while (is_negative(corners[side]) || !is_negative(corners[(side + 1) % 4])) side = (side + turn) % 4;
  return sides[side];
}

std::vector<Chain> Contours::chains(std::span<const Edge> crossings, std::span<const Pixel> joining) const {
  const Index count = std::ssize(crossings);
  std::vector<Index> next(count, -1);
  std::vector<bool> is_led_to(count);
  for (Index n = 0; n < count; ++n) {
    const std::optional<Edge> after = next_after(crossings[n], joining);
    if (!after) continue;
    next[n] = std::ranges::lower_bound(crossings, *after) - crossings.begin();
    is_led_to[next[n]] = true;
  }
  std::vector<Chain> all;
  std::vector<bool> is_taken(count);
  for (const bool is_closed : {false, true}) {
    for (Index first = 0; first < count; ++first) {
      if (is_taken[first] || is_led_to[first] != is_closed) continue;
      Chain& chain = all.emplace_back(Chain{is_closed, {}});
      for (Index n = first; n >= 0 && !is_taken[n]; n = next[n]) {
        chain.crossings.push_back(n);
        is_taken[n] = true;
      }
    }
  }
  return all;
}

}  // namespace startile::lens::detail

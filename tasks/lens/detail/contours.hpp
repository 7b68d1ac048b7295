// Marching squares on a grid of signs, which is held as runs, so that its size goes by the length of the contours.
#pragma once

#include <compare>
#include <optional>
#include <span>
#include <startile/runtime/view.hpp>

namespace startile::lens::detail {

/// Negative pixels of a row, from `begin` up to `end`.
struct NegativeRun {
  int y, begin, end;
};

/// A pixel, or the cell above it and to its right.
struct Pixel {
  int y, x;
  auto operator<=>(const Pixel&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's own
};

/// From a pixel to the next one in its row or column.
struct Edge {
  int y;
  bool is_upright;
  int x;

  [[nodiscard]] Pixel start() const { return {y, x}; }
  [[nodiscard]] Pixel end() const { return {y + (is_upright ? 1 : 0), x + (is_upright ? 0 : 1)}; }
  auto operator<=>(const Edge&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's own
};

/// Places in the list of crossings.
struct Chain {
  bool is_closed = false;
  std::vector<Index> crossings;
};

class Contours {
 public:
  /// The runs must not overlap, and may come in any order.
  Contours(Index nx, Index ny, std::vector<NegativeRun> runs);

  [[nodiscard]] bool is_negative(const Pixel& pixel) const;
  /// The edges whose ends differ, in order. There may be more than `most`, of which some are then left out.
  [[nodiscard]] std::vector<Edge> crossings(Index most) const;
  /// The cells that all four of their edges cross, in order.
  [[nodiscard]] std::vector<Pixel> saddles(std::span<const Edge> crossings) const;
  /// With the negative side on the left. `joining` has, in order, the saddles whose middle is negative.
  [[nodiscard]] std::vector<Chain> chains(std::span<const Edge> crossings, std::span<const Pixel> joining) const;

 private:
  [[nodiscard]] std::optional<Edge> next_after(const Edge& edge, std::span<const Pixel> joining) const;

  Index nx_;
  std::vector<std::vector<int>> flips_;  // For each row, the pixels that differ from the one before.
};

}  // namespace startile::lens::detail

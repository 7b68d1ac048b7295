// The order in which a CPU takes a segment's samples: by sub-tile, so that the cells that they touch stay in the cache.
#pragma once

#include <array>
#include <startile/codelets/radio/types.hpp>
#include <utility>
#include <vector>

namespace startile::radio::detail {

inline constexpr int sub_bits = 4;
inline constexpr int sub_side = 1 << sub_bits;
inline constexpr int index_bits = 18;  // Samples are ordered this many at a time.
inline constexpr unsigned index_mask = (1U << index_bits) - 1;

/// One or two passes of a radix sort.
struct CellOrder {
  std::vector<unsigned> by_cell;
  std::vector<unsigned> items;  ///< The cell within its sub-tile, above the sample's index.
  std::vector<int> sub_ends;

  /// Without the order of cells, a sub-tile is still taken in bands of rows, so that a small cache can hold them.
  static constexpr int band_bits(bool orders_cells) { return orders_cells ? 0 : 2; }

  template <bool orders_cells, class T>
  void make(const Located<T>* positions, int count, int tile_bits) {
    constexpr int bits = band_bits(orders_cells);
    const int across_bits = tile_bits - sub_bits;
    const auto cell_of = [=](int k) {
      return (positions[k].cell >> (16 - sub_bits) & 0xf0) | (positions[k].cell & 0xf);
    };
    const auto sub_of = [=](int k) {
      const unsigned cell = positions[k].cell;
      const unsigned sub = cell >> (16 + sub_bits) << across_bits | (cell & 0xffff) >> sub_bits;
      return sub << bits | (cell >> 16 & 0xf) >> (sub_bits - bits);
    };
    if (std::ssize(items) < count) items.resize(count);
    sub_ends.assign(std::size_t{1} << (2 * across_bits + bits), 0);
    std::array<int, std::size_t{sub_side} * sub_side> cell_ends{};
    for (int k = 0; k < count; ++k) {
      if (orders_cells) ++cell_ends[cell_of(k)];
      ++sub_ends[sub_of(k)];
    }
    int total = 0;
    for (int& end : sub_ends) total += std::exchange(end, total);
    if (!orders_cells) {
      for (int k = 0; k < count; ++k) items[sub_ends[sub_of(k)]++] = cell_of(k) << index_bits | k;
      return;
    }
    if (std::ssize(by_cell) < count) by_cell.resize(count);
    total = 0;
    for (int& end : cell_ends) total += std::exchange(end, total);
    for (int k = 0; k < count; ++k) by_cell[cell_ends[cell_of(k)]++] = sub_of(k) << index_bits | k;
    for (unsigned cell = 0, k = 0; cell < cell_ends.size(); ++cell) {
      for (const unsigned end = cell_ends[cell]; k < end; ++k) {
        items[sub_ends[by_cell[k] >> index_bits]++] = cell << index_bits | (by_cell[k] & index_mask);
      }
    }
  }
};

}  // namespace startile::radio::detail

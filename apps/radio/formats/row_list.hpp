// The chosen rows of a file. It keeps to C++17, as casacore must.
#pragma once

#include <algorithm>
#include <startile/runtime/view.hpp>

namespace startile::formats {

/// Rising row numbers, held as runs with a constant step, so that even interleaved windows take next to no memory.
class RowList {
 public:
  RowList() = default;
  /// Neighbouring rows.
  RowList(Index first, Index count) : runs_{{0, first, 1}}, size_(count) {}

  void push_back(Index row) {
    Run* last = runs_.empty() ? nullptr : &runs_.back();
    if (last != nullptr && size_ - last->place == 1) last->step = row - last->row;
    if (last == nullptr || row != last->at(size_)) runs_.push_back({size_, row, 1});
    ++size_;
  }

  [[nodiscard]] Index size() const { return size_; }
  Index operator[](Index place) const { return run_of(place)->at(place); }
  /// Returns how many rows from this place on are known to be neighbours in the file, which is at least 1.
  [[nodiscard]] Index neighbours_from(Index place) const {
    const auto run = run_of(place);
    return run->step != 1 ? 1 : (run + 1 == runs_.end() ? size_ : run[1].place) - place;
  }

 private:
  struct Run {
    Index place;
    Index row;
    Index step;
    [[nodiscard]] Index at(Index other) const { return row + (other - place) * step; }
  };
  [[nodiscard]] std::vector<Run>::const_iterator run_of(Index place) const {
    return std::partition_point(runs_.begin(), runs_.end(), [&](const Run& run) { return run.place <= place; }) - 1;
  }

  std::vector<Run> runs_;
  Index size_ = 0;
};

}  // namespace startile::formats

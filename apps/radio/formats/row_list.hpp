// The chosen rows of a file. It keeps to C++17, as casacore must.
#pragma once

#include <algorithm>
#include <startile/runtime/view.hpp>

namespace startile::formats {

/// Rising row numbers, held as runs with a constant step, so that even interleaved windows take next to no memory.
class RowList {
 public:
  void push_back(Index row) {
    Run* last = runs_.empty() ? nullptr : &runs_.back();
    if (last != nullptr && size_ - last->place == 1) last->step = row - last->row;
    if (last == nullptr || row != last->at(size_)) runs_.push_back({size_, row, 1});
    ++size_;
  }

  [[nodiscard]] Index size() const { return size_; }
  Index operator[](Index place) const {
    return std::partition_point(runs_.begin(), runs_.end(), [&](const Run& run) { return run.place <= place; })[-1].at(
        place);
  }

 private:
  struct Run {
    Index place;
    Index row;
    Index step;
    [[nodiscard]] Index at(Index other) const { return row + (other - place) * step; }
  };
  std::vector<Run> runs_;
  Index size_ = 0;
};

}  // namespace startile::formats

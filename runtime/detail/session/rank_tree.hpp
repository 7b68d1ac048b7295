#pragma once

namespace startile::detail {

/// One member's part in merging `count` values by pairs, always in the same order. It calls `take(from)` for each
/// value that it merges into its own, and then `give(to)`, unless it is the first and has the whole.
template <class Take, class Give>
void merge_up(int member, int count, Take take, Give give) {
  for (int step = 1; step < count; step *= 2) {
    if (member % (2 * step) != 0) return give(member - step);
    if (member + step < count) take(member + step);
  }
}

}  // namespace startile::detail

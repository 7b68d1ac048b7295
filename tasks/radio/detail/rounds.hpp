// The tasks of one pass over the samples, from how many each bucket holds. Every rank derives the same rounds.
//
// The planes are taken in windows, as deep as the memory allows. A window grids every sample that touches it, so a
// sample near its edge is visited by two. Its grid is cut into strips of rows, and those into patches: one for each
// occupied tile on cores, and one for the strip on a device. A patch has a halo, and only the planes that its samples
// touch. A crowded patch is shared between tasks, each with its own partial sum.
#pragma once

#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

/// Some of the samples of one tile and first plane, counted through all ranks.
struct Slice {
  int tile = 0;
  int plane = 0;
  Index first = 0;
  Index count = 0;

  [[nodiscard]] Index bucket() const { return Index{tile} << 32 | plane; }
};

struct GriddingTask {
  Extent extent = {};
  std::vector<Slice> slices;
  Index samples = 0;
};

struct Patch {
  Extent extent = {};
  std::vector<GriddingTask> tasks;
};

struct Strip {
  int site = 0;
  std::vector<Patch> patches;
  std::vector<Box> occupied;  ///< On each of the window's planes, with the halo. It may be empty.
};

struct Window {
  int first_plane = 0;
  int planes = 0;
  int together = 1;      ///< Planes that are stacked by one task.
  bool streams = false;  ///< The patches do not fit at once, so each strip is gridded and transformed in its turn.
  std::vector<Strip> strips;
  std::vector<int> sites;  ///< The sites to whose images this window adds.
};

/// Windows that run at the same time, on different sites.
using Round = std::vector<Window>;

/// `buckets` are whole, and in the order of `Slice::bucket`.
std::vector<Round> plan_rounds(const Plan& plan, Direction direction, const std::vector<Slice>& buckets);

}  // namespace startile::radio::detail

// Reads recorded rows in blocks, each with all the output channels and polarisations that are wanted of it.
#pragma once

#include <startile/tasks/radio/detail/feed.hpp>
#include <startile/tasks/radio/detail/weight_cells.hpp>
#include <startile/tasks/radio/detail/wide/stretches.hpp>

namespace startile::radio::detail {

/// The imaging weights of one or more output channels. Until it is finished, every block that is read adds to it.
struct WeightGrid {
  /// `ranks` are those that read rows for this grid.
  WeightGrid(const Weighting& weighting, const Field& field, Ranks ranks, bool sums_all = false)
      : cells(weighting, field), team(std::move(ranks)), sums_polarisations(sums_all) {}

  /// Does nothing if it has been called before. Collective over the team.
  void finish(Graph& graph) {
    if (!std::exchange(is_finished, true)) cells.finish(graph, team);
  }

  WeightCells cells;
  Ranks team;
  bool sums_polarisations;  ///< If false, the cells sum only the weights of the first.
  bool is_finished = false;
};

/// Some rows of a stretch.
template <class V>
struct Block {
  std::shared_ptr<const Stretch> stretch;
  Chunk<V> samples;
  std::vector<std::shared_ptr<SharedTally>> scans;  ///< One for each member. The first is also that of `samples`.
};

/// Forms the Stokes parameters, drops baselines that would alias, and weights the rest.
template <class V>
class BlockReader {
 public:
  /// `grids` has an entry for each channel, which is null if its samples keep their own weights. With no `stokes`,
  /// there is one polarisation, which each band's recipe gives.
  BlockReader(Graph& graph, const Field& field, std::span<const ChannelGroup> channels, std::vector<int> stokes,
              std::vector<std::shared_ptr<WeightGrid>> grids);

  /// As `Feed::cut`.
  std::vector<Shape> cut(Index samples, std::array<double, 2> part);
  /// Submits the reading of a block.
  Block<V> open(Index index);
  /// Reads every block, with at most `ahead` under way at once, and calls `take` with each when it has been read.
  void read_all(Index ahead, const std::function<void(Block<V>)>& take);
  /// Submits the weighting of a block, whose grids must be finished. The tasks take its `done`.
  void weigh(const Block<V>& block);
  /// Likewise, for the samples of a block of a reader that has one channel.
  void weigh(const Chunk<V>& samples);

 private:
  struct Part {
    std::shared_ptr<const Stretch> stretch;
    Box box;
    Tile<const double> per_metre;
  };

  Graph& graph_;
  Field field_;
  std::vector<std::shared_ptr<const Stretch>> stretches_;
  std::vector<int> stokes_;
  std::vector<std::shared_ptr<WeightGrid>> grids_;
  Tile<char> turn_;  // For a library that is not thread-safe.
  std::vector<Part> parts_;
};

}  // namespace startile::radio::detail

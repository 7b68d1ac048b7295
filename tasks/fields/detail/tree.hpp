// The merging of one pass's results: first those of a rank's tiles, and then the ranks'.
#pragma once

#include <startile/runtime/graph.hpp>
#include <startile/tasks/fields/detail/passes.hpp>

namespace startile::fields::detail {

struct Node {
  PartialsLayout sheet{};
  Tile<Index> words;
};

/// Each node merges up to eight, as soon as they have been submitted, so few are held at a time.
class Tree {
 public:
  /// `group` keeps its tasks on those workers.
  Tree(Graph& graph, const PartialsLayout& whole, std::optional<int> group = {});

  /// A tile for a task's result, which must be added once the task has been submitted.
  [[nodiscard]] Node node(const PartialsLayout& sheet) const;
  void add(Node node);
  /// Merges all into one of the whole sheet, on the first of `ranks`, and gives nothing on the others. Each of those
  /// calls it, and `index` is the same on all. The channel has the number of ranks for each index.
  std::optional<Node> close(const std::vector<int>& ranks, const Channel& channel, Index index);

 private:
  Node merged(const std::vector<Node>& parts, bool makes_whole = false) const;
  std::vector<Node> take_all();

  Graph& graph_;
  PartialsLayout whole_;
  std::optional<int> group_;
  std::size_t most_held_;
  std::vector<std::vector<Node>> levels_;
};

/// Has a core fill in the pass's quantities of a result, which must live until the graph has been waited for.
void submit_finish(Graph& graph, const Pass& pass, const Node& root, bool skip_nan, bool keeps_partials,
                   Result& result);

}  // namespace startile::fields::detail

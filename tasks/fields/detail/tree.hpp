// The merging of one pass's results: first those of a rank's tiles, and then the ranks'.
#pragma once

#include <startile/runtime/graph.hpp>
#include <startile/tasks/fields/detail/passes.hpp>

namespace startile::fields::detail {

struct Node {
  PartialsLayout layout{};
  Tile<Index> words;
};

/// Merges nodes eight at a time, as soon as their tasks have been submitted, so that few nodes are held at once.
class Tree {
 public:
  /// `group` keeps its tasks on those workers.
  Tree(Graph& graph, const PartialsLayout& whole, std::optional<int> group = {});

  /// Returns a node for a task's result. Pass the node to `add` once the task has been submitted.
  [[nodiscard]] Node node(const PartialsLayout& layout) const;
  void add(Node node);
  /// Merges the nodes of all `ranks`, and returns the whole box's partials on the first of them and nothing on the
  /// others. Each of `ranks` must call it with the same `index`. The channel needs a tag for each rank and index.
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

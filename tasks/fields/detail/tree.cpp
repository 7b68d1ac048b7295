#include <startile/codelets/fields/partials.hpp>
#include <startile/codelets/fields/reduce.hpp>
#include <startile/tasks/fields/detail/finish.hpp>
#include <startile/tasks/fields/detail/tree.hpp>

namespace startile::fields::detail {

constexpr std::size_t fan_in = 8;
// Merges free memory.
constexpr int priority = 1;

Tree::Tree(Graph& graph, const PartialsLayout& whole, std::optional<int> group)
    : graph_(graph),
      whole_(whole),
      group_(group),
      most_held_(graph.own_rank().memory_bytes / 16 / (words_in(whole) * sizeof(Index))) {}

Node Tree::node(const PartialsLayout& layout) const {
  const Shape shape{words_in(layout)};
  return {layout, group_ ? graph_.tile_on<Index>(*group_, shape) : graph_.tile<Index>(shape)};
}

Node Tree::merged(const std::vector<Node>& parts, bool makes_whole) const {
  Merge::Args args{whole_, {}};
  std::vector<Tile<Index>> tiles;
  int first = whole_.first_plane + whole_.planes;
  int end = 0;
  for (const Node& part : parts) {
    args.parts.push_back(part.layout);
    tiles.push_back(part.words);
    first = std::min(first, part.layout.first_plane);
    end = std::max(end, part.layout.first_plane + part.layout.planes);
  }
  if (!makes_whole) args.layout = {whole_.quantities, first, end - first, whole_.counts};
  if (parts.size() == 1 && parts[0].layout.planes == args.layout.planes) return parts[0];
  Node all = node(args.layout);
  if (group_) graph_.submit<Merge>(Placement{*group_, priority}, args, tiles, all.words);
  if (!group_) graph_.submit<Merge>(Priority{priority}, args, tiles, all.words);
  return all;
}

std::vector<Node> Tree::take_all() {
  std::vector<Node> all;
  for (const std::vector<Node>& level : std::exchange(levels_, {})) {
    for (const Node& one : level) {
      if (all.size() == fan_in) all = {merged(all)};
      all.push_back(one);
    }
  }
  return all;
}

void Tree::add(Node node) {
  for (std::size_t level = 0;; ++level) {
    if (level == levels_.size()) levels_.emplace_back();
    levels_[level].push_back(std::move(node));
    if (levels_[level].size() < fan_in) break;
    node = merged(std::exchange(levels_[level], {}));
  }
  // Long profiles in little memory make it a chain.
  std::size_t held = 0;
  for (const std::vector<Node>& level : levels_) held += level.size();
  if (held > most_held_) levels_ = {{merged(take_all())}};
}

std::optional<Node> Tree::close(const std::vector<int>& ranks, const Channel& channel, Index index) {
  Node own = merged(take_all(), true);
  const int me = narrow(std::ranges::find(ranks, graph_.ranks().rank()) - ranks.begin());
  const auto tag = [&](int sender) { return index * graph_.ranks().size() + ranks[sender]; };
  const auto take = [&](int from) {
    const Node theirs = node(whole_);
    graph_.receive(theirs.words, ranks[from], channel, tag(from));
    own = merged({own, theirs});
  };
  startile::detail::merge_up(me, narrow(std::ssize(ranks)), take,
                             [&](int to) { graph_.send(own.words, ranks[to], channel, tag(me)); });
  return me == 0 ? std::optional(own) : std::nullopt;
}

void submit_finish(Graph& graph, const Pass& pass, const Node& root, bool skip_nan, bool keeps_partials,
                   Result& result) {
  graph.write("fields_finish", root.words,
              [=, &result](In<Index> words) { finish(pass, words.data, skip_nan, keeps_partials, result); });
}

}  // namespace startile::fields::detail

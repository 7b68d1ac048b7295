// The graph for blocks that are in tiles already.
#include <fmt/format.h>

#include <numeric>
#include <startile/codelets/fields/reduce.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/blocks.hpp>
#include <startile/tasks/fields/detail/finish.hpp>
#include <startile/tasks/fields/detail/tree.hpp>

namespace startile::fields {

using namespace detail;

namespace {

void check(const Block& block, const Grid& grid, const Passes& all, const Rank& rank) {
  check_block(block.interior, grid);
  if (block.fields.size() != grid.fields.size())
    throw InputError(fmt::format("a block has {} fields, and the grid {}", block.fields.size(), grid.fields.size()));
  if (block.group < 0 || block.group >= std::ssize(rank.groups))
    throw InputError(fmt::format("a block is on group {}, and this rank has {}", block.group, rank.groups.size()));
  for (const Pass& pass : all.passes) {
    for (std::size_t n = 0; n < pass.fields.size() && block.interior.cells() > 0; ++n) {
      const Block::Cells& field = block.fields[pass.fields[n]];
      const Cuboid read = Cuboid{{}, block.interior.size}.grown(pass.recipe->halos[n]);
      const Index first = field.first + offset_of(read.first, field.strides);
      const Index held = std::visit([](const auto& tile) { return tile.size(); }, field.tile);
      if (std::ranges::min(field.strides) < 0 || first < 0 || first + span_of(read.size, field.strides) > held)
        throw InputError(fmt::format("a block of {} reaches outside its tile", grid.fields[pass.fields[n]]));
    }
  }
}

/// A device takes a block in one task, unless derived fields need room. Cores share it.
Bricks parts_of(const Cuboid& cells, const Recipe& recipe, int group, const Triple& strides, const Rank& rank,
                Index tile) {
  const AxisOrder order = order_of(cells.size, strides);
  const Triple halo = recipe.widest_halo(recipe.inputs);
  Index most = cells.grown(halo).cells();
  if (tile > 0) most = std::min(most, most / (cells.size[order[2]] + 2 * halo[order[2]]) * std::min(tile, max_side));
  if (tile <= 0 && group == 0) most = std::max<Index>(most / 8 / rank.groups[0].count, 1 << 16);
  const Index room = std::min<Index>(rank.memory_bytes / 8, 1 << 27) / Index{sizeof(double)};
  if (!recipe.steps.empty()) most = std::min(most, room / std::ssize(recipe.steps));
  return {cells, most, order, halo};
}

void submit_part(Graph& graph, const Pass& pass, const Block& block, int group, const Cuboid& cells,
                 const Tile<double>& edges, Tree& tree) {
  Reduce::Args args{pass.recipe, cells, {}};
  std::vector<Tile<const float>> singles;
  std::vector<Tile<const double>> doubles;
  for (const int n : pass.fields) {
    const Block::Cells& field = block.fields[n];
    const bool is_single = field.tile.index() == 0;
    is_single ? singles.push_back(std::get<0>(field.tile)) : doubles.push_back(std::get<1>(field.tile));
    args.inputs.push_back(
        moved(layout_of(field.first, field.strides, is_single), cells.from(block.interior.first).first));
  }
  const Node leaf = tree.node(pass.recipe->layout(cells));
  graph.submit<Reduce>(Placement{group}, args, singles, doubles, edges,
                       graph.device_scratch<double>({group > 0 ? pass.recipe->workspace(cells.size) : 0}), leaf.words);
  tree.add(leaf);
}

}  // namespace

Result reduce(Graph& graph, const Grid& grid, const std::vector<Block>& blocks, const Request& request, Index tile) {
  const Rank& rank = graph.own_rank();
  Passes all;
  graph.ranks().together([&] {
    require_range(request);
    all = passes_for(request, grid, true);
    for (const Block& block : blocks) check(block, grid, all, rank);
  });
  Result& result = all.blank;
  std::vector<int> everyone(graph.ranks().size());
  std::iota(everyone.begin(), everyone.end(), 0);
  const Channel channel = graph.channel(std::ssize(all.passes) * graph.ranks().size());
  for (const Pass& pass : all.passes) {
    graph.expect({"reduce_blocks",
                  {load_of<Reduce>({pass.recipe, result.box, {}})},
                  graph.ranks().size(),
                  1.0 / graph.ranks().size()});
  }
  graph.run([&] {
    for (Index n = 0; n < std::ssize(all.passes); ++n) {
      const Pass& pass = all.passes[n];
      const Load load = load_of<Reduce>({pass.recipe, {}, {}});
      const Tile<double> edges = graph.copy_of<double>(table_for(pass, result));
      Tree tree(graph, pass.recipe->layout(result.box));
      for (const Block& block : blocks) {
        const Cuboid cells = block.interior.within(result.box);
        if (cells.cells() == 0) continue;
        int group = block.group;  // Failing those workers, any that compute.
        while (!rank.takes(group, load)) group = (group + 1) % narrow(std::ssize(rank.groups));
        parts_of(cells, *pass.recipe, group, block.fields[pass.fields[0]].strides, rank, tile)
            .for_each([&](const Cuboid& part) { submit_part(graph, pass, block, group, part, edges, tree); });
      }
      if (const std::optional<Node> root = tree.close(everyone, channel, n))
        submit_finish(graph, pass, *root, request.skip_nan, true, result);
    }
  });
  result.quantities = graph.ranks().from_root([&] { return std::move(result.quantities); });
  std::uint64_t checksum = 0;
  for (const Block& block : blocks) checksum += checksum_of(block.interior.within(result.box));
  const std::vector<std::uint64_t> checksums = graph.ranks().all_gather(checksum);
  graph.ranks().together(
      [&] { check_covered(result, request.skip_nan, std::reduce(checksums.begin(), checksums.end())); });
  return std::move(result);
}

}  // namespace startile::fields

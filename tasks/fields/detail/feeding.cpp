#include <numeric>
#include <startile/codelets/fields/partials.hpp>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/detail/system/file_map.hpp>
#include <startile/tasks/fields/detail/feeding.hpp>

namespace startile::fields::detail {

namespace {

bool is_single(const Field& field) { return field.precision == Precision::float32; }

bool is_chunked(const Field& field) { return volume(field.chunk) > 1; }

const char* reading_name(const Field& field) { return is_chunked(field) ? "read_packed_field" : "read_field"; }

/// Returns the layout of cells in memory that starts with their halo.
Layout layout_in(const Field& field, const Triple& strides, const Triple& halo) {
  return moved(layout_of(0, strides, is_single(field)), halo);
}

Layout dense_layout(const Field& field, const Cuboid& cells, const Triple& halo) {
  return layout_in(field, dense_strides(cells.grown(halo).size, field.order), halo);
}

/// The memory that a worker keeps from one task to the next.
struct WorkerScratch {
  std::vector<double> buffer;
  Workbench workbench;
};

template <class T>
Tile<const T> tile_of(Graph& graph, const std::shared_ptr<const Field>& field, const Cuboid& cells, const Triple& halo,
                      std::vector<Layout>& layouts) {
  const Cuboid all = cells.grown(halo);
  if (const std::optional<Loan> loan = field->is_in_memory ? field->lend(cells, halo) : std::nullopt) {
    // One copy, with the gaps between the rows, unless those are most of it.
    if (const Index span = span_of(all.size, loan->strides); span <= 2 * all.cells()) {
      layouts.push_back(layout_in(*field, loan->strides, halo));
      return graph.borrow(In<T>{static_cast<const T*>(loan->first.get()), {span}});
    }
  }
  layouts.push_back(dense_layout(*field, cells, halo));
  const Tile<T> buffer = graph.buffer<T>({all.cells()});
  graph.read(reading_name(*field), buffer, [=](Out<T> to) { field->read(cells, halo, to.data); });
  return buffer;
}

}  // namespace

Scan::Scan(const Snapshot& snapshot, Index number, const Cuboid& cells, Pass own)
    : snapshot_number(number),
      box(cells),
      pass(std::move(own)),
      block(snapshot.grid.size),
      order(snapshot.fields[pass.fields[0]]->order) {
  for (const int n : pass.fields) {
    const Field& field = *inputs.emplace_back(snapshot.fields[n]);
    block = on_each_axis([&](int a) { return std::gcd(block[a], field.block[a]); });
    if (volume(field.chunk) > volume(grain.step)) grain = {field.chunk, field.chunk_corner};
    cell_bytes += bytes_in(field.precision);
  }
}

Bricks Scan::bricks(const Cuboid& cells, Index bytes, bool with_workspace) const {
  const Index each = cell_bytes + (with_workspace ? std::ssize(pass.recipe->steps) * Index{sizeof(double)} : 0);
  return {cells, bytes / each, order, pass.recipe->widest_halo(), grain};
}

std::vector<Load> Scan::loads(bool on_cores_alone) const {
  if (on_cores_alone) return {load_of<Stream>({{std::shared_ptr<void>(), this}, box})};
  std::vector<Load> all{load_of<Reduce>({pass.recipe, box, {}})};
  all[0].bytes_up = static_cast<double>(box.cells() * cell_bytes);
  if (!inputs[0]->is_in_memory) all.push_back(io_load(reading_name(*inputs[0]), all[0].bytes_up));
  return all;
}

std::string Stream::variant(const Args& a) {
  const Field& first = *a.scan->inputs[0];
  return a.scan->pass.recipe->variant() + (first.is_in_memory ? "" : is_chunked(first) ? "-packed" : "-file");
}

void Stream::run(Cpu cpu, const Args& a, In<double> edges, Out<Index> out) {
  const Scan& scan = *a.scan;
  const Recipe& recipe = *scan.pass.recipe;
  const PartialsLayout layout = recipe.layout(a.cells);
  WorkerScratch& scratch = cpu.cached<WorkerScratch>("", [] { return std::make_unique<WorkerScratch>(); });
  std::fill_n(out.data, out.size(), 0);
  // Loans are large, to spread their cost. What is read should stay in the second cache, unless it has a halo or
  // chunks.
  const bool wants_large = volume(scan.grain.step) > 1 || recipe.widest_halo() != Triple{};
  const Index read_bytes = wants_large ? a.bytes : std::min<Index>(a.bytes, 1 << 19);
  const auto add = [&](const Cuboid& cells, const std::vector<std::optional<Loan>>& loans, const Triple& lent_from) {
    Index doubles = 0;
    const auto room_for = [&](int n) {
      return loans[n] ? 0 : ceil_div(cells.grown(recipe.halos[n]).cells(), is_single(*scan.inputs[n]) ? 2 : 1);
    };
    for (int n = 0; n < recipe.inputs; ++n) doubles += room_for(n);
    if (doubles > std::ssize(scratch.buffer)) (scratch.buffer = std::vector<double>()).resize(doubles);
    Operands<const void*> inputs;
    double* room = scratch.buffer.data();
    for (int n = 0; n < recipe.inputs; room += room_for(n++)) {
      const Field& field = *scan.inputs[n];
      const std::optional<Loan>& loan = loans[n];
      if (!loan) field.read(cells, recipe.halos[n], room);
      inputs.memory[n] = loan ? loan->first.get() : room;
      inputs.layouts[n] = loan ? moved(layout_in(field, loan->strides, recipe.halos[n]), cells.from(lent_from).first)
                               : dense_layout(field, cells, recipe.halos[n]);
    }
    accumulate(recipe, cells, inputs, edges.data, layout, out.data, scratch.workbench);
  };
  // A file's mapping may be rounded out at each end, for which a small budget has no room.
  const bool may_map = 2 * a.bytes >= recipe.inputs * startile::detail::FileMap::unit;
  scan.bricks(a.cells, a.bytes, false).for_each([&](const Cuboid& large) {
    std::vector<std::optional<Loan>> loans(recipe.inputs);
    for (int n = 0; n < recipe.inputs; ++n) {
      if (may_map || scan.inputs[n]->is_in_memory) loans[n] = scan.inputs[n]->lend(large, recipe.halos[n]);
    }
    if (std::ranges::all_of(loans, &std::optional<Loan>::has_value)) return add(large, loans, large.first);
    scan.bricks(large, read_bytes, false).for_each([&](const Cuboid& small) { add(small, loans, large.first); });
  });
  carry_partials(layout, out.data);
}

Feeder::Feeder(Graph& graph)
    : graph_(graph),
      rank_(graph.own_rank()),
      stream_bytes_(stream_bytes(rank_)),
      // A loan may span twice its cells.
      reservation_(graph.reserve(rank_.groups.size() == 1 ? 3 * stream_bytes_ * rank_.groups[0].count : 0)) {}

Index Feeder::stream_bytes(const Rank& rank) {
  return std::min<Index>(rank.memory_bytes / 8 / rank.groups[0].count, 8 << 20);
}

Tree Feeder::tree(const Scan& scan) const {
  // Merging on a device would put the cores' many small results among its uploads, and leave its link idle.
  return {graph_, scan.pass.recipe->layout(scan.box), rank_.groups[0].computes ? std::optional(0) : std::nullopt};
}

void Feeder::submit(const std::shared_ptr<const Scan>& scan, const Cuboid& cells, const Tile<double>& edges,
                    Tree& tree) const {
  if (rank_.groups.size() > 1) {
    const Index bytes =
        std::min({rank_.memory_bytes / 8, Index{1} << 28, startile::detail::least_device_bytes(rank_) / 16});
    return scan->bricks(cells, bytes, true).for_each([&](const Cuboid& part) {
      submit_tiles(*scan, part, edges, tree);
    });
  }
  const Node leaf = tree.node(scan->pass.recipe->layout(cells));
  graph_.submit<Stream>({scan, cells, stream_bytes_}, edges, leaf.words);
  tree.add(leaf);
}

void Feeder::submit_tiles(const Scan& scan, const Cuboid& cells, const Tile<double>& edges, Tree& tree) const {
  const Recipe& recipe = *scan.pass.recipe;
  Reduce::Args args{scan.pass.recipe, cells, {}};
  std::vector<Tile<const float>> singles;
  std::vector<Tile<const double>> doubles;
  for (int n = 0; n < recipe.inputs; ++n) {
    const std::shared_ptr<const Field>& field = scan.inputs[n];
    is_single(*field) ? singles.push_back(tile_of<float>(graph_, field, cells, recipe.halos[n], args.inputs))
                      : doubles.push_back(tile_of<double>(graph_, field, cells, recipe.halos[n], args.inputs));
  }
  const Node leaf = tree.node(recipe.layout(cells));
  graph_.submit<Reduce>(args, singles, doubles, edges, graph_.device_scratch<double>({recipe.workspace(cells.size)}),
                        leaf.words);
  tree.add(leaf);
}

}  // namespace startile::fields::detail

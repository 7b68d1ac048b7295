#include <cmath>
#include <numeric>
#include <startile/runtime/detail/scheduling/boxes.hpp>
#include <startile/tasks/sar/detail/patches.hpp>

namespace startile::sar::detail {

/// The cells of a patch, by rows that tasks work out side by side.
struct PatchCells {
  struct Row {
    HeightCells heights;
    std::map<Index, std::vector<Cell>> of_lattice;
  };
  std::vector<Row> rows;
  std::atomic<Index> unfinished;

  explicit PatchCells(Index count) : rows(count), unfinished(count) {}
};

namespace {

/// A date's number stands for the lattice of its offsets, and a negative number for one of the ground.
constexpr Index lattice_for(GroundFields which) { return -1 - static_cast<Index>(which); }

Fields fields_for(const Stack& stack, Index burst, Index lattice) {
  using Both = std::array<double, 2>;
  const Burst& own = *stack.mosaic.bursts[burst].burst;
  if (lattice == lattice_for(GroundFields::lon_and_lat)) {
    const auto at = [](const Nodes& nodes, std::size_t n) {
      const Geodetic place = geodetic(nodes.points[n]);
      return Both{place.lon_deg, place.lat_deg};
    };
    return {at, {0.02, 0.02}, {360, 0}, true};
  }
  if (lattice == lattice_for(GroundFields::height))
    return {[](const Nodes& nodes, std::size_t n) { return Both{nodes.heights[n], 0}; }, {1, 1}};
  if (lattice == lattice_for(GroundFields::line_of_sight)) {
    const auto at = [&](const Nodes& nodes, std::size_t n) {
      return line_of_sight(nodes.points[n],
                           stack.request.reference.orbit.at(own.grid.time_of(nodes.pixels[n].line)).position);
    };
    return {at, {0.01, 0.01}, {0, 360}};
  }
  if (const Counterpart* other = stack.counterpart(lattice, burst)) return other->offsets(own);
  return {[](const Nodes&, std::size_t) { return Both{NAN, NAN}; }, {1, 1}};
}

/// Returns the box of the secondary's valid part that holds the taps of a tile.
Box window_for(const Frame& frame, const std::vector<Cell>& cells, const Box& tile, const Box& valid) {
  Box window;
  for (const Cell& cell : cells) {
    const Box part = overlap_of(box_of(cell.area), tile);
    const auto taps = [&](int field, Index first, Index count, double level) {
      const auto [least, most] = bounds_in(cell, field);
      const auto whole = [&](double offset) { return std::llround(std::floor(std::clamp(offset + level, -4e6, 4e6))); };
      const Index from = first + whole(least - 1e-3) - TAPS_BEFORE;
      return std::pair(from, first + count - 1 + whole(most + 1e-3) - TAPS_BEFORE + TAPS - from);
    };
    if (std::isnan(cell.terms[0][0])) continue;
    const auto [y, ny] = taps(0, part.y, part.ny, frame.azimuth_offset.level);
    const auto [x, nx] = taps(1, part.x, part.nx, frame.range_offset.level);
    window = startile::detail::bounds_of(window, overlap_of({x, y, nx, ny}, {0, 0, valid.nx, valid.ny}));
  }
  return window;
}

}  // namespace

SolvedPatch::SolvedPatch(PatchSubmitter& submitter, const Patch& patch, std::shared_ptr<const PatchCells> cells)
    : submitter_(submitter),
      patch_(patch),
      cells_(std::move(cells)),
      heights_(submitter.graph_.tile<float>({patch.box.nx, patch.box.ny})) {
  std::vector<Cell> all;
  std::vector<float> posts(post_margin);
  for (const PatchCells::Row& row : cells_->rows) {
    for (const Cell& cell : row.heights.cells) all.emplace_back(cell).first_post += narrow(std::ssize(posts));
    posts.insert(posts.end(), row.heights.posts.begin(), row.heights.posts.end());
  }
  posts.resize(posts.size() + post_margin);
  Graph& graph = submitter_.graph_;
  const Tile<int> counts = graph.tile<int>({std::ssize(all) * teams_in_cell});
  graph.submit<SolveHeights>({patch.box, std::ssize(all)}, graph.copy_of<Cell>(all), graph.copy_of<float>(posts),
                             heights_, counts);
  add_up(counts, 0);
}

std::vector<Cell> SolvedPatch::cells_of(Index lattice) const {
  std::vector<Cell> all;
  for (const PatchCells::Row& row : cells_->rows)
    std::ranges::copy(row.of_lattice.at(lattice), std::back_inserter(all));
  return all;
}

void SolvedPatch::add_up(const Tile<int>& counts, Index date) const {
  submitter_.graph_.write("sar_count", counts, [totals = submitter_.counts_, date](In<int> own) {
    (*totals)[date] += std::reduce(own.data, own.data + own.size(), Index{0});
  });
}

void SolvedPatch::copy_reference(const Tile<Word>& out) const {
  const PlacedBurst& burst = submitter_.stack_->mosaic.bursts[patch_.burst];
  const Box valid = overlap_of(patch_.box, burst.valid);
  const auto copy = [type = type_code(burst.burst->image.type), place = shifted(valid, -patch_.box.x, -patch_.box.y)](
                        In<Word> stored, Out<Word> to) {
    for (Index y = 0; y < to.shape.ny; ++y) {
      const bool is_valid = y >= place.y && y < place.y + place.ny;
      if (!is_valid || 2 * place.nx < to.shape.nx) std::fill_n(to.row(y), to.shape.nx, 0);
      if (is_valid)
        widen_pixels(type, stored.row(y - place.y), place.nx, reinterpret_cast<Complex*>(to.row(y)) + place.x);
    }
  };
  const Input& input = submitter_.stack_->counterpart(0, patch_.burst)->pixels;
  Graph& graph = submitter_.graph_;
  graph.io<In<Word>, Out<Word>>("sar_copy", {}, copy, input.tile(graph, shifted(valid, -burst.whole.x, -burst.whole.y)),
                                out);
}

void SolvedPatch::pixels(Index date, const Tile<Word>& out) const {
  if (date == 0) return copy_reference(out);
  Graph& graph = submitter_.graph_;
  const Stack& stack = *submitter_.stack_;
  const Box& box = patch_.box;
  // A date without such a burst has no offsets, so any burst's frame fills its pixels.
  const Counterpart* paired = stack.counterpart(date, patch_.burst);
  const Counterpart& other = *(paired != nullptr ? paired : stack.counterpart(0, patch_.burst));
  const Frame frame = other.frame(submitter_.shifts_.at(date));
  const std::vector<Cell> cells = cells_of(date);
  const Box& valid = other.burst->valid;
  const Box window = window_for(frame, cells, box, valid);
  const Tile<const Word> stored = other.pixels.tile(graph, shifted(window, valid.x, valid.y));
  const auto scratch = [&](Index pixels) { return graph.device_scratch<Word>({2 * pixels}); };
  const Tile<int> counts = graph.tile<int>({std::ssize(cells) * teams_in_cell});
  graph.submit<ResampleDate>({{frame, box, box, window}, std::ssize(cells)}, graph.copy_of<double>(other.setting.table),
                             graph.copy_of<Cell>(cells), heights_, stored,
                             scratch(Resample::needs_scratch(frame) ? window.size() : 0), scratch(box.size()),
                             scratch(box.size()), out, counts);
  add_up(counts, date);
}

void SolvedPatch::evaluate(Index lattice, const Finish& finish, const Tile<Word>& first,
                           const Tile<Word>& second) const {
  Graph& graph = submitter_.graph_;
  const std::vector<Cell> cells = cells_of(lattice);
  graph.submit<EvaluateFields>({patch_.box, std::ssize(cells), finish}, graph.copy_of<Cell>(cells), heights_, first,
                               second);
}

void SolvedPatch::offsets(Index date, const Tile<Word>& azimuth, const Tile<Word>& range) const {
  evaluate(date, {no_offset, {0, 0}}, azimuth, range);
}

void SolvedPatch::ground(GroundFields which, double fill, const Tile<Word>& first, const Tile<Word>& second) const {
  const std::array<double, 2> periods = fields_for(*submitter_.stack_, patch_.burst, lattice_for(which)).periods;
  evaluate(lattice_for(which), {fill, {periods[0], periods[1]}}, first, second);
}

PatchSubmitter::PatchSubmitter(Graph& graph, std::shared_ptr<const Stack> stack, std::map<Index, Shift> shifts,
                               bool with_ground)
    : graph_(graph),
      stack_(std::move(stack)),
      shifts_(std::move(shifts)),
      counts_(std::make_shared<std::vector<std::atomic<Index>>>(stack_->dates())) {
  std::vector<Index> lattices;
  lattices.reserve(shifts_.size());
  for (const auto& [date, shift] : shifts_) lattices.push_back(date);
  for (const GroundFields which : {GroundFields::lon_and_lat, GroundFields::height, GroundFields::line_of_sight}) {
    if (with_ground) lattices.push_back(lattice_for(which));
  }
  lattices_ = std::make_shared<const std::vector<Index>>(std::move(lattices));
}

std::shared_ptr<PatchCells> PatchSubmitter::start_cells(const Patch& patch) const {
  const Box& box = patch.box;
  const Index first = box.y / CELL_LINES;
  const auto cells = std::make_shared<PatchCells>(ceil_div(box.y + box.ny, CELL_LINES) - first);
  for (Index n = 0; n < std::ssize(cells->rows); ++n) {
    const Box part = overlap_of(box, {box.x, (first + n) * CELL_LINES, box.nx, CELL_LINES});
    const Index bytes = ceil_div(part.nx, CELL_SAMPLES) * (std::ssize(*lattices_) + 1) * Index{sizeof(Cell)};
    graph_.scan(lattice_task_name, {2}, bytes,
                [stack = stack_, lattices = lattices_, burst = patch.burst, cells, n, part] {
                  const Lattice lattice = stack->lattice(burst);
                  PatchCells::Row& row = cells->rows[n];
                  row.heights = lattice.height_cells(part);
                  for (const Index which : *lattices)
                    row.of_lattice[which] = lattice.cells_for(fields_for(*stack, burst, which), row.heights, part);
                  row.heights.nodes = {};
                  --cells->unfinished;
                });
  }
  return cells;
}

void PatchSubmitter::add(const std::vector<Patch>& patches, Use use) {
  Waiting& next = ahead_.emplace_back(Waiting{patches, {}, std::move(use)});
  for (const Patch& patch : patches) rows_ahead_ += std::ssize(next.cells.emplace_back(start_cells(patch))->rows);
  const auto is_ready = [](const std::shared_ptr<PatchCells>& cells) { return cells->unfinished == 0; };
  const Index most_rows = 2 * Index{graph_.own_rank().groups[0].count};
  while (ahead_.size() > 1 && (rows_ahead_ > most_rows || std::ranges::all_of(ahead_.front().cells, is_ready)))
    submit_first();
}

void PatchSubmitter::submit_first() {
  const Waiting first = std::move(ahead_.front());
  ahead_.pop_front();
  std::vector<SolvedPatch> solved;
  for (std::size_t n = 0; n < first.patches.size(); ++n) {
    graph_.wait_until([&] { return first.cells[n]->unfinished == 0; });
    rows_ahead_ -= std::ssize(first.cells[n]->rows);
    solved.emplace_back(*this, first.patches[n], first.cells[n]);
  }
  first.use(solved);
}

std::vector<Index> PatchSubmitter::finish() {
  while (!ahead_.empty()) submit_first();
  graph_.wait();
  return {counts_->begin(), counts_->end()};
}

}  // namespace startile::sar::detail

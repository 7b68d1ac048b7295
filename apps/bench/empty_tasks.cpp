#include <cmath>
#include <startile/apps/bench/workloads.hpp>
#include <startile/codelets/mark/mark.hpp>

namespace startile::bench {

namespace {

Trial prepare(Session& session, double scale, Index) {
  constexpr Index spacing = 8;  // A cache line for each tile.
  const Index all = std::max<Index>(1, std::llround(100000 * scale));
  const Ranks& ranks = session.ranks();
  const Index own = (all + ranks.rank()) / ranks.size();
  const std::shared_ptr<Index[]> cells = session.allocate<Index>(own * spacing);
  std::fill_n(cells.get(), own * spacing, -1);

  const auto submit = [=](Graph& graph) {
    const auto count = static_cast<double>(all);
    graph.expect({"empty_tasks", {load_of<detail::Mark>({}).times(count)}, all, static_cast<double>(own) / count});
    graph.limit(256, 0);  // Few enough that their records stay in the cache.
    for (Index i = 0; i < own; ++i) {
      const Tile<Index> tile = graph.borrow(View<Index>{&cells[i * spacing], {1}});
      graph.submit<detail::Mark>({i}, tile);
      graph.done_with(tile);
    }
  };
  const auto wrong_cells = [=] {
    double wrong = 0;
    for (Index i = 0; i < own; ++i) wrong += std::exchange(cells[i * spacing], -1) == i ? 0 : 1;
    return wrong;
  };
  return {static_cast<double>(all), submit, wrong_cells};
}

}  // namespace

Workload empty_tasks() {
  return {"empty-tasks", "100000 independent tasks of one small tile each", "task/s", 0, prepare};
}

}  // namespace startile::bench

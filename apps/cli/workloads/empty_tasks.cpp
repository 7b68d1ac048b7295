#include <cmath>
#include <startile/apps/cli/workloads/workload.hpp>
#include <startile/codelets/mark/mark.hpp>

namespace startile::bench {

namespace {

Index count_at(double scale) { return std::max<Index>(1, std::llround(100000 * scale)); }

Forecast forecast(const Machine& machine, double scale, Index) {
  const Index all = count_at(scale);
  return {"empty_tasks",
          {load_of<detail::Mark>({}).times(static_cast<double>(all))},
          all,
          1 / static_cast<double>(machine.ranks.size())};
}

Trial prepare(Session& session, double scale, Index) {
  constexpr Index spacing = 8;  // A cache line for each tile.
  const Index all = count_at(scale);
  const Ranks& ranks = session.ranks();
  const Index own = (all + ranks.rank()) / ranks.size();
  const std::shared_ptr<Index[]> cells = session.allocate<Index>(own * spacing);
  std::fill_n(cells.get(), own * spacing, -1);

  const auto submit = [=](Graph& graph) {
    graph.expect(forecast(graph.machine(), scale, 0));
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
  return {"empty-tasks", "100000 independent tasks of one small tile each", "task/s", 0, prepare, forecast};
}

}  // namespace startile::bench

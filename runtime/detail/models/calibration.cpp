#include <cmath>
#include <numeric>
#include <startile/runtime/detail/execution/graph_state.hpp>
#include <startile/runtime/detail/models/calibration.hpp>
#include <startile/runtime/detail/models/links.hpp>

namespace startile::detail {

std::vector<Rank> Calibration::views() const {
  const Rank& own = session_.state_->machine.ranks[session_.ranks().rank()];
  Rank idle = own;
  for (WorkerGroup& group : idle.groups) group.computes = false;
  std::vector<Rank> views;
  for (std::size_t g = 0; g < own.groups.size(); ++g) {
    if (!own.groups[g].computes || (g > 1 && own.groups[g].name == own.groups[g - 1].name)) continue;
    views.push_back(idle);
    views.back().groups[g].computes = true;
  }
  // Cores have codelets of their own for when there is no accelerator.
  if (own.groups.size() > 1 && own.groups[0].computes) views.push_back({{own.groups[0]}, own.memory_bytes});
  return views;
}

double Calibration::measure(const Rank& view, const std::function<void(Graph&)>& job) {
  Graph graph(session_, {.alone = true});
  graph.state_->own_rank = view;
  graph.state_->observer = [&](const std::vector<Observation>& all) {
    for (const Observation& seen : all) keep(seen, false);
  };
  graph.run([&] { job(graph); });
  return graph.finish().seconds.compute;
}

void Calibration::keep(const Observation& seen, bool is_link) {
  if (seen.samples.empty()) return;
  const ModelKey key = ModelKey::of(seen.model, session_.state_->engine->groups[seen.group]);
  std::vector<Sample>& all = seen_.try_emplace(key, Observation{seen.model, seen.group, {}}).first->second.samples;
  // A job of many tasks must not outweigh the others. Its tasks are picked in proportion to their work.
  constexpr double most_from_a_job = 24;
  const auto size_of = [&](const Sample& sample) {
    return std::inner_product(sample.work.begin(), sample.work.end(), seen.model.operations.begin(), 1.0);
  };
  double step = 0;
  for (const Sample& sample : seen.samples) step += size_of(sample) / most_from_a_job;
  double place = step / 2;
  for (const Sample& sample : seen.samples) {
    place += size_of(sample);
    if (place >= step || is_link) all.push_back(sample);
    place = std::fmod(place, step);
  }
}

void Calibration::measure_links() {
  SessionState& state = *session_.state_;
  std::vector<Index> sizes;
  for (Index bytes = 1 << 12; bytes <= 1 << 26; bytes *= 4) sizes.push_back(bytes);
  for (int worker = 0; worker < std::ssize(state.engine->workers); ++worker) {
    if (state.engine->workers[worker].group == 0) continue;
    for (const Observation& seen : time_device_link(state, worker, sizes)) keep(seen, true);
  }
  sizes.pop_back();
  keep(time_network(state, sizes), true);
}

std::vector<Calibrated> Calibration::fit() {
  SessionState& state = *session_.state_;
  std::vector<Observation> own;
  for (auto& entry : std::exchange(seen_, {})) own.push_back(std::move(entry.second));
  const std::vector<std::vector<Observation>> all = state.ranks.gather(own);
  std::vector<Calibrated> fits;
  const std::vector<KeyedModel> models = state.ranks.from_root([&] {
    std::vector<KeyedModel> list;
    for (auto& [key, lesson] : lessons_in(state.machine.ranks, all)) {
      const Model prior = state.models()->find(*lesson.model, *lesson.group);
      list.push_back({key, fits.emplace_back(fit_afresh(key, prior, std::move(lesson.samples))).model});
    }
    return list;
  });
  state.adopt(models, state.ranks.is_root());
  return fits;
}

}  // namespace startile::detail

#include <startile/runtime/detail/models/links.hpp>
#include <startile/runtime/detail/session/session_state.hpp>

namespace startile::detail {

Network network_of(const Machine& machine, bool on_one_host) {
  const Model model = machine.models->find(link_between_ranks(on_one_host), machine.ranks[0].groups[0]);
  return {1 / model.price[0], model.latency};
}

std::map<ModelKey, Lesson> lessons_in(const std::vector<Rank>& workers,
                                      const std::vector<std::vector<Observation>>& observations) {
  std::map<ModelKey, Lesson> lessons;
  for (std::size_t r = 0; r < observations.size(); ++r) {
    for (const Observation& seen : observations[r]) {
      if (seen.samples.empty()) continue;
      const WorkerGroup& group = workers[r].groups[seen.group];
      Lesson& lesson = lessons[ModelKey::of(seen.model, group)];
      lesson.model = &seen.model;
      lesson.group = &group;
      lesson.samples.insert(lesson.samples.end(), seen.samples.begin(), seen.samples.end());
    }
  }
  return lessons;
}

void SessionState::learn(const Ranks& among, const std::vector<Rank>& workers,
                         const std::vector<std::vector<Observation>>& observations) {
  const std::vector<KeyedModel> refitted = among.from_root([&] {
    const std::map<ModelKey, Lesson> lessons = lessons_in(workers, observations);
    const std::shared_ptr<const Models> before = models();
    std::vector<KeyedModel> list;
    list.reserve(lessons.size());
    for (const auto& [key, lesson] : lessons) {
      list.push_back({key, refit(before->find(*lesson.model, *lesson.group), lesson.samples)});
    }
    return list;
  });
  adopt(refitted, among.is_root());
}

void SessionState::adopt(const std::vector<KeyedModel>& entries, bool saves) {
  if (entries.empty()) return;
  const std::lock_guard lock(mutex);
  Models models = *machine.models;
  for (const KeyedModel& entry : entries) {
    models.set(entry);
    if (saves) unsaved.set(entry);
  }
  machine.models = std::make_shared<const Models>(std::move(models));
  machine.network = network_of(machine, on_one_host);
}

}  // namespace startile::detail

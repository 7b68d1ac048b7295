#include <cmath>
#include <startile/runtime/detail/models/models.hpp>

namespace startile::detail {

namespace {

constexpr std::string_view job_prefix = "job_";

/// Orders of magnitude for a kind of device. The first tasks correct them.
Model guess(const ModelId& id, const WorkerGroup& group) {
  if (id.codelet.starts_with(job_prefix)) return {.latency = 1e-3, .price = {1.05, 1e-5, 1}};
  if (id.codelet == start_up().codelet) return {.latency = 0.5};
  if (id.codelet == link_up().codelet || id.codelet == link_down().codelet) return {.latency = 1e-5, .price = {1e-10}};
  if (id.codelet == link_between_ranks(false).codelet) return {.latency = 2e-5, .price = {3e-10}};

  double operations_per_second = 3e12 / group.busy;
  if (group.kind == Kind::cpu) {
    operations_per_second = group.simd == "avx512" ? 16e9 : group.simd == "avx2" ? 10e9 : 4e9;
  } else if (group.on_host) {
    operations_per_second = 8e9 / group.busy;
  } else if (group.kind == Kind::fpga) {
    operations_per_second = 1e11 / group.busy;
  }
  Model model{.latency = group.kind == Kind::cpu ? 2e-6 : 3e-5};
  for (std::size_t i = 0; i < model.price.size(); ++i) model.price[i] = id.operations[i] / operations_per_second;
  return model;
}

}  // namespace

ModelId link_up() { return {.codelet = "link_to_device"}; }
ModelId link_down() { return {.codelet = "link_from_device"}; }
ModelId start_up() { return {.codelet = "start_up"}; }
ModelId link_between_ranks(bool on_one_host) {
  return {.codelet = "link_between_ranks", .variant = on_one_host ? "one-host" : "network"};
}
ModelId whole_job(const std::string& name, const std::string& variant) {
  return {.codelet = std::string(job_prefix) + name, .variant = variant};
}

Model Models::find(const ModelId& id, const WorkerGroup& group) const {
  ModelKey key = ModelKey::of(id, group);
  key.busy = 0;
  const auto distance = [&](const ModelKey& other) { return std::abs(std::log(1.0 * other.busy / group.busy)); };
  auto nearest = entries_.end();
  for (auto at = entries_.lower_bound(key); at != entries_.end() && at->first.but_busy() == key.but_busy(); ++at) {
    if (nearest == entries_.end() || distance(at->first) < distance(nearest->first)) nearest = at;
  }
  if (nearest == entries_.end()) return id.codelet.starts_with(job_prefix) ? like_job(id, group) : guess(id, group);

  Model model = nearest->second;
  if (nearest->first.busy != group.busy) {
    model.samples = model.runs = 0;
    // Ranks that share an accelerator take turns on it. Cores only slow one another a little.
    if (group.kind != Kind::cpu && !id.codelet.starts_with(job_prefix)) {
      for (double& price : model.price) price *= 1.0 * group.busy / nearest->first.busy;
    }
  }
  return model;
}

Model Models::like_job(const ModelId& id, const WorkerGroup& group) const {
  Model model = guess(id, group);
  const double network_price = model.price[2];
  const auto is_io = [](const std::string& variant) { return variant.find("io+") != std::string::npos; };
  std::tuple<bool, Source, Index> best;
  for (auto at = entries_.lower_bound({id.codelet, 0, "", "", "", "", 0});
       at != entries_.end() && at->first.codelet == id.codelet; ++at) {
    const auto& [key, other] = *at;
    const std::tuple standing(is_io(key.variant) == is_io(id.variant), other.source, other.runs);
    if (key.kind != kind_name(group.kind) || key.device != group.name || standing <= best) continue;
    best = standing;
    model = {other.latency, {other.price[0], other.price[1], network_price}, other.source};
  }
  return model;
}

void Models::offer(const KeyedModel& entry) {
  const auto [at, added] = entries_.try_emplace(entry.key, entry.model);
  const auto standing = [](const Model& model) { return std::pair(model.source, model.runs); };
  if (!added && standing(entry.model) > standing(at->second)) at->second = entry.model;
}

}  // namespace startile::detail

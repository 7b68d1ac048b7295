#include <startile/tasks/lens/staged_job.hpp>

namespace startile::lens {

void StagedJob::add_stage(std::string model_name, TilingRequest cells) {
  stages_.emplace_back(std::move(model_name), std::move(cells));
}

void StagedJob::add_stages_of(const StagedJob& other) {
  stages_.insert(stages_.end(), other.stages_.begin(), other.stages_.end());
}

std::vector<Load> StagedJob::loads() const {
  std::vector<Load> all;
  all.reserve(stages_.size());
  for (const auto& [name, cells] : stages_)
    all.push_back(cells.compute.times(static_cast<double>(cells.nx * cells.ny)));
  return all;
}

Forecast StagedJob::forecast(const Machine& machine) const {
  Forecast all;
  for (const auto& [name, cells] : stages_) all.add(forecast_of(name, cells, machine));
  return all;
}

}  // namespace startile::lens

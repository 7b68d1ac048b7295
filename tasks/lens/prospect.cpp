#include <startile/tasks/lens.hpp>

namespace startile::lens {

void Prospect::add(const Prospect& next) { stages.insert(stages.end(), next.stages.begin(), next.stages.end()); }

std::vector<Load> Prospect::loads() const {
  std::vector<Load> all;
  all.reserve(stages.size());
  for (const auto& [job, cells] : stages) all.push_back(cells.compute.times(static_cast<double>(cells.nx * cells.ny)));
  return all;
}

Forecast Prospect::forecast(const Machine& machine) const {
  Forecast all;
  for (const auto& [job, cells] : stages) all.add(forecast_of(job, cells, machine));
  return all;
}

}  // namespace startile::lens

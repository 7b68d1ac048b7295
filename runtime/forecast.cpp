#include <algorithm>
#include <startile/runtime/forecast.hpp>

namespace startile {

void Forecast::add(const Forecast& next) {
  job = job.empty() || job == next.job ? next.job : "mixed";
  for (const Load& load : next.loads) {
    const auto like = std::ranges::find_if(loads, [&](const Load& own) { return own.is_like(load); });
    like != loads.end() ? like->add(load) : loads.push_back(load);
  }
  tasks += next.tasks;
  memory_bytes = std::max(memory_bytes, next.memory_bytes);
  traffic = {traffic.bytes + next.traffic.bytes, traffic.busiest_bytes + next.traffic.busiest_bytes,
             traffic.busiest_messages + next.traffic.busiest_messages};
}

Forecast forecast_of(const std::string& job, const TilingRequest& request, const Tiling& tiling, int rank) {
  const auto cells = static_cast<double>(request.nx * request.ny);
  Forecast forecast{
      job, {request.compute.times(cells)}, 0, static_cast<double>(tiling.shares[rank].cells) / std::max(cells, 1.0)};
  for (const Load& load : request.io) forecast.loads.push_back(load.times(cells));
  for (const Share& share : tiling.shares) {
    forecast.tasks += share.tiles * std::ssize(forecast.loads);
    const Index buffers = request.buffered ? std::min(share.bytes_in_flight, share.cells * request.bytes_per_cell) : 0;
    forecast.memory_bytes = std::max(forecast.memory_bytes, buffers);
  }
  return forecast;
}

Forecast forecast_of(const std::string& job, const TilingRequest& request, const Machine& machine) {
  return forecast_of(job, request, plan_tiling(machine, request), 0);
}

}  // namespace startile

#include <cmath>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/bands.hpp>

namespace startile::sar::detail {

void Traffic::add(const Input& input) {
  const auto own = static_cast<double>(input.pixel_bytes());
  compute[0].bytes_up += own;
  bytes += own;
  if (!input.is_streamed()) return;
  io.push_back(io_load(input.task_name(), own));
  is_streamed = true;
  band_lines = std::max(band_lines, input.band_lines());
}

void Traffic::add(const Output& output, double share) {
  const double own = static_cast<double>(output.pixel_bytes()) * share;
  compute[0].bytes_down += own;
  bytes += own;
  if (!output.is_streamed()) return;
  io.push_back(io_load(Output::task_name, own));
  is_streamed = true;
}

std::vector<Load> Banding::loads() const {
  std::vector<Load> all = traffic.compute;
  all.insert(all.end(), traffic.io.begin(), traffic.io.end());
  for (Load& load : all) load = load.times(static_cast<double>(shape.size()));
  return all;
}

namespace {

/// Returns the block of pixels that tiles are made of. Files are read fastest in long rows. Neighbouring windows
/// overlap by 7 lines, so a block also needs enough lines to make that overlap small.
Shape cell_for(const Machine& machine, const Banding& banding) {
  const auto& [job, shape, looks, tile, traffic] = banding;
  auto most_bytes = static_cast<double>(tile > 0 ? 1 << 29 : 6 << 20);
  for (const Rank& rank : machine.ranks) {
    const Index at_once = 8 * startile::detail::worker_count(rank);
    if (traffic.is_streamed)
      most_bytes = std::min(most_bytes, static_cast<double>(rank.memory_bytes) / static_cast<double>(at_once));
  }
  const Index most = std::max<Index>(1, std::llround(most_bytes / traffic.bytes));
  const Index wanted_lines = tile > 0 ? tile : traffic.is_streamed ? std::max<Index>(32, traffic.band_lines) : 64;
  const Index narrowest = std::min(shape.nx, round_up(16, looks.samples));
  const Index lines = round_up(std::clamp<Index>(most / narrowest, 1, std::min(wanted_lines, shape.ny)), looks.lines);
  const Index widest = traffic.is_streamed || tile > 0 ? std::max(most / lines, narrowest) : narrowest;
  return {round_up(ceil_div(shape.nx, ceil_div(shape.nx, widest)), looks.samples), lines};
}

TilingRequest request_for(const Banding& banding, const Shape& cell, Index ranks) {
  const auto& [job, shape, looks, tile, traffic] = banding;
  TilingRequest request{.nx = ceil_div(shape.nx, cell.nx),
                        .ny = ceil_div(shape.ny, cell.ny),
                        .compute = {},
                        .bytes_per_cell = std::llround(std::ceil(traffic.bytes * static_cast<double>(cell.size()))),
                        .buffered = traffic.is_streamed,
                        .edge = tile > 0 ? 1 : 0};
  // Each tile costs a GPU its launches and its overlap, and six are enough to hide most of the copies back.
  request.least_for_accelerator = std::min<Index>(1 << 23, shape.size() / 6 / ranks) / cell.size();
  const double pixels_in_cell = static_cast<double>(shape.size()) / static_cast<double>(request.nx * request.ny);
  request.compute = traffic.compute[0].times(pixels_in_cell);
  for (const Load& load : traffic.io) request.io.push_back(load.times(pixels_in_cell));
  return request;
}

std::string name_of(const Banding& banding) { return banding.job + (banding.traffic.is_streamed ? "_streamed" : ""); }

/// Predicts the codelets that do not set the tiles' sizes.
Forecast later_steps(const Banding& banding, double own_fraction) {
  Forecast forecast{name_of(banding), {}, 0, own_fraction};
  for (std::size_t n = 1; n < banding.traffic.compute.size(); ++n)
    forecast.loads.push_back(banding.traffic.compute[n].times(static_cast<double>(banding.shape.size())));
  return forecast;
}

}  // namespace

Forecast Banding::forecast(const Machine& machine) const {
  Forecast all =
      forecast_of(name_of(*this), request_for(*this, cell_for(machine, *this), std::ssize(machine.ranks)), machine);
  all.add(later_steps(*this, all.own_fraction));
  return all;
}

Bands::Bands(Graph& graph, const Banding& banding)
    : shape_(banding.shape),
      cell_(graph.plan([&](const Machine& machine) { return cell_for(machine, banding); })),
      tiling_(graph.tiling(name_of(banding), request_for(banding, cell_, graph.ranks().size()))),
      rank_(graph.ranks().rank()) {
  if (banding.traffic.compute.size() == 1) return;
  graph.expect(later_steps(
      banding, static_cast<double>(tiling_.shares[rank_].cells) / static_cast<double>(tiling_.nx * tiling_.ny)));
}

}  // namespace startile::sar::detail

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/mosaic.hpp>

namespace startile::sar {

namespace detail {

namespace {

/// The valid pixels of a burst or a swath along one axis, from `first` up to `end`.
struct Extent {
  Index first;
  Index end;
};

/// Returns where each of some rising extents begins to own an axis, followed by the axis's length.
std::vector<Index> seams_of(const std::vector<Extent>& extents, Index side, const std::string& name) {
  std::vector<Index> seams{0};
  for (std::size_t n = 1; n < extents.size(); ++n) {
    if (extents[n].first <= extents[n - 1].first || extents[n].end <= extents[n - 1].end)
      throw InputError(name + " has bursts or swaths of which one lies within another");
    seams.push_back((extents[n - 1].end + extents[n].first) / 2);
  }
  seams.push_back(side);
  return seams;
}

PlacedBurst placed(const Burst& burst, const RadarGrid& stack, const std::string& name) {
  const RadarGrid& grid = burst.grid;
  const double line = (grid.first_time_s - stack.first_time_s) / stack.line_spacing_s;
  const double sample = (grid.range.starting_range_m - stack.range.starting_range_m) / stack.range.range_spacing_m;
  if (std::max(line + static_cast<double>(burst.image.lines), sample + static_cast<double>(burst.image.samples)) >
      max_side)
    throw InputError(fmt::format("{} spans more than the limit of {} lines or samples", name, max_side));
  if (std::abs(grid.line_spacing_s / stack.line_spacing_s - 1) > 1e-6 ||
      std::abs(grid.range.range_spacing_m / stack.range.range_spacing_m - 1) > 1e-6)
    throw InputError(name + " has bursts with unlike spacings, which make no one grid");
  const Box whole{std::llround(sample), std::llround(line), burst.image.samples, burst.image.lines};
  return {&burst, whole, shifted(burst.valid, whole.x, whole.y), {}};
}

}  // namespace

void check_acquisition(const Acquisition& acquisition) {
  const std::string& name = acquisition.name;
  if (acquisition.bursts.empty() || (!acquisition.is_tops && acquisition.bursts.size() > 1))
    throw InputError(name + " must have one image, or be a TOPS acquisition with bursts");
  for (const auto& [image, grid, valid, swath, phases] : acquisition.bursts) {
    check_raster(image, true);
    if (valid.size() == 0 || overlap_of(valid, {0, 0, image.samples, image.lines}) != valid)
      throw InputError(image.name + " has a valid part that is empty, or that leaves the image");
    for (const double value :
         {grid.line_spacing_s, grid.range.starting_range_m, grid.range.range_spacing_m, grid.range.wavelength_m}) {
      if (!std::isnormal(value) || value < 0)
        throw InputError(name + " has a spacing, a first range or a wavelength that is not above 0");
    }
    if (!acquisition.orbit.spans(grid.first_time_s, grid.time_of(static_cast<double>(image.lines - 1))))
      throw InputError(fmt::format("{} does not span the time of {}", acquisition.orbit.name(), name));
  }
}

Mosaic::Mosaic(const Acquisition& reference) {
  check_acquisition(reference);
  RadarGrid& grid = stack.grid = reference.bursts[0].grid;
  for (const Burst& burst : reference.bursts) {
    grid.first_time_s = std::min(grid.first_time_s, burst.grid.first_time_s);
    grid.range.starting_range_m = std::min(grid.range.starting_range_m, burst.grid.range.starting_range_m);
  }
  std::map<int, std::vector<PlacedBurst>> swaths;
  for (const Burst& burst : reference.bursts) {
    const Box& box = swaths[burst.swath].emplace_back(placed(burst, grid, reference.name)).whole;
    stack.shape = {std::max(stack.shape.nx, box.x + box.nx), std::max(stack.shape.ny, box.y + box.ny)};
  }

  std::vector<Extent> across;
  for (const auto& [number, swath] : swaths) {
    Extent& common = across.emplace_back(Extent{0, max_side});
    for (const PlacedBurst& one : swath)
      common = {std::max(common.first, one.valid.x), std::min(common.end, one.valid.x + one.valid.nx)};
  }
  const std::vector<Index> columns = seams_of(across, stack.shape.nx, reference.name);
  auto column = columns.begin();
  for (auto& [number, swath] : swaths) {
    std::ranges::sort(swath, {}, [](const PlacedBurst& one) { return one.whole.y; });
    std::vector<Extent> down;
    for (const PlacedBurst& one : swath) down.push_back({one.valid.y, one.valid.y + one.valid.ny});
    const std::vector<Index> rows = seams_of(down, stack.shape.ny, reference.name);
    for (std::size_t n = 0; n < swath.size(); ++n)
      bursts.emplace_back(swath[n]).owned = {column[0], rows[n], column[1] - column[0], rows[n + 1] - rows[n]};
    ++column;
  }
}

}  // namespace detail

StackGrid stack_grid(const Acquisition& reference) { return detail::Mosaic(reference).stack; }

}  // namespace startile::sar

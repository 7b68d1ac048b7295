#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/stack.hpp>
#include <startile/tasks/sar/detail/terrain.hpp>

namespace startile::sar::detail {

namespace {

constexpr double whole_turn = 2 * std::numbers::pi;

/// Returns the pixel at these shares of the way down and across a box.
RadarPlace place_in(const Box& box, double down = 0.5, double across = 0.5) {
  return {static_cast<double>(box.y) + down * static_cast<double>(box.ny - 1),
          static_cast<double>(box.x) + across * static_cast<double>(box.nx - 1)};
}

RadarPlace middle_of(const Burst& burst) { return place_in({0, 0, burst.image.samples, burst.image.lines}); }

Setting setting_between(const PlacedBurst& reference, const Burst& secondary) {
  const auto x = static_cast<double>(secondary.valid.x);
  const auto y = static_cast<double>(secondary.valid.y);
  const Raster none{"", 1, 1, PixelType::float64};
  Resampling job{{"", secondary.valid.ny, secondary.valid.nx, secondary.image.type}, 1, 1, none, none};
  Parameters& p = job.parameters = secondary.phases;
  for (Polynomial* phase : {&p.doppler, &p.azimuth_carrier, &p.range_carrier}) {
    phase->azimuth_mean -= y;
    phase->range_mean -= x;
  }
  if (p.doppler_table) {
    p.doppler_table->first_line -= y;
    p.doppler_table->first_sample -= x;
  }
  const RadarPlace origin = reference.own(0, 0);
  p.azimuth_offset = {{{origin.line - y}}};
  p.range_offset = {{{origin.sample - x}}};
  Flattening& flattening = p.flattening.emplace(Flattening{secondary.grid.range, reference.burst->grid.range});
  flattening.secondary.starting_range_m = secondary.grid.range_of(x);
  flattening.reference.starting_range_m = reference.burst->grid.range_of(origin.sample);
  return Setting(job);
}

}  // namespace

Frame Counterpart::frame(const Shift& shift) const {
  Frame moved = setting.frame;
  moved.azimuth_offset.level += shift.lines;
  moved.range_offset.level += shift.samples;
  moved.flat -= shift.samples * moved.flat_per_x;
  return moved;
}

Fields Counterpart::offsets(const Burst& reference) const {
  const double lines_per_line = reference.grid.line_spacing_s / burst->grid.line_spacing_s;
  const auto at = [this, lines_per_line](const Nodes& nodes, std::size_t n) -> std::array<double, 2> {
    const RadarPlace& own = nodes.pixels[n];
    const std::optional<RadarPlace> other = geo2rdr(*orbit, burst->grid, nodes.points[n], own.line * lines_per_line);
    if (!other) return {NAN, NAN};
    return {other->line - own.line, other->sample - own.sample};
  };
  constexpr double limit_lines = 1e-4;
  constexpr double limit_radians = 0.02;
  return {at, {limit_lines, limit_radians / (whole_turn * setting.frame.flat_per_x)}};
}

Stack::Stack(Coregistration given) : request(std::move(given)), mosaic(request.reference) {
  if (dates() - 1 > max_secondaries)
    throw InputError(fmt::format("there are {} secondaries, and the limit is {}", dates() - 1, max_secondaries));
  for (Index n = 0; n < dates(); ++n) add_date(date(n));
  check_dem();
}

/// Returns a pixel's point at the lowest of a few heights that its circle reaches.
std::optional<Vector> Stack::some_ground(const PlacedBurst& burst, const RadarPlace& pixel) const {
  for (const double height : {0, 1000, 2000, 4000, 8000}) {
    if (const auto point = rdr2geo(request.reference.orbit, burst.burst->grid, pixel, height)) return point;
  }
  return std::nullopt;
}

const Burst* Stack::paired_burst(const Acquisition& other, const PlacedBurst& burst) const {
  if (!other.is_tops) return other.bursts.data();
  const std::optional<Vector> point = some_ground(burst, middle_of(*burst.burst));
  const auto seconds_off = [&](const Burst& candidate) {
    if (!point || candidate.swath != burst.burst->swath) return HUGE_VAL;
    const double middle = middle_of(candidate).line;
    const std::optional<RadarPlace> seen = geo2rdr(other.orbit, candidate.grid, *point, middle);
    return seen ? std::abs(seen->line - middle) * candidate.grid.line_spacing_s : HUGE_VAL;
  };
  const auto nearest = std::ranges::min_element(other.bursts, {}, seconds_off);
  return seconds_off(*nearest) <= 0.5 ? &*nearest : nullptr;
}

bool Stack::overlaps(const Counterpart& other, const PlacedBurst& burst) const {
  constexpr int steps = 8;
  RadarPlace least{HUGE_VAL, HUGE_VAL};
  RadarPlace most{-HUGE_VAL, -HUGE_VAL};
  for (int down = 0; down <= steps; ++down) {
    for (const double across : {0, 1}) {
      const auto point = some_ground(burst, place_in(burst.burst->valid, down / double{steps}, across));
      const auto seen = point ? geo2rdr(*other.orbit, other.burst->grid, *point) : std::nullopt;
      if (!seen) continue;
      least = {std::min(least.line, seen->line), std::min(least.sample, seen->sample)};
      most = {std::max(most.line, seen->line), std::max(most.sample, seen->sample)};
    }
  }
  const RadarPlace first = place_in(other.burst->valid, 0, 0);
  const RadarPlace last = place_in(other.burst->valid, 1, 1);
  return std::max({first.line - most.line, least.line - last.line, first.sample - most.sample,
                   least.sample - last.sample}) < 0.5;
}

/// Returns NaN if the other orbit passes no part of the reference. Refuses an orbit of another track.
double Stack::checked_baseline(const Acquisition& other) const {
  std::vector<std::pair<const PlacedBurst*, double>> trials;
  for (std::size_t n = 0; n < mosaic.bursts.size(); ++n) {
    for (const double down : {0.5, 0.25, 0.75, 0.0, 1.0})
      trials.emplace_back(&mosaic.bursts[(n + mosaic.bursts.size() / 2) % mosaic.bursts.size()], down);
  }
  for (const auto& [burst, down] : trials) {
    const RadarPlace pixel = place_in(burst->burst->valid, down);
    const std::optional<Vector> point = some_ground(*burst, pixel);
    const RadarGrid& grid = other.bursts[0].grid;
    const std::optional<RadarPlace> seen = point ? geo2rdr(other.orbit, grid, *point) : std::nullopt;
    if (!point || !seen) continue;
    const Orbit::Motion first = request.reference.orbit.at(burst->burst->grid.time_of(pixel.line));
    const Orbit::Motion second = other.orbit.at(grid.time_of(seen->line));
    const Vector baseline = second.position - first.position;
    const Vector sight = *point - first.position;
    // Neighbouring tracks lie far apart, or near the poles cross at two degrees.
    const double agreement = dot(first.velocity, second.velocity) / (length(first.velocity) * length(second.velocity));
    if (length(baseline) > 0.03 * length(sight) || agreement < std::cos(whole_turn / 360)) {
      throw InputError(fmt::format(
          "{} is of another track than {}: their orbits lie {:.0f} km apart, at {:.1f} degrees", other.name,
          request.reference.name, length(baseline) / 1000, std::acos(std::min(agreement, 1.0)) * 360 / whole_turn));
    }
    const Vector downwards = cross(first.velocity, sight) * (grid.looks_left ? -1 : 1);
    return dot(baseline, downwards) / length(downwards);
  }
  return NAN;
}

void Stack::add_date(const Acquisition& other) {
  const Acquisition& reference = request.reference;
  check_acquisition(other);
  if (other.is_tops != reference.is_tops)
    throw InputError(fmt::format("{} and {} are products of different kinds", other.name, reference.name));
  if (other.bursts[0].grid.looks_left != reference.bursts[0].grid.looks_left)
    throw InputError(fmt::format("{} and {} look to different sides", other.name, reference.name));
  const bool is_reference = &other == &reference;
  bool has_overlap = false;
  baselines_.push_back(is_reference ? 0 : checked_baseline(other));
  auto& of_bursts = counterparts_.emplace_back();
  for (const PlacedBurst& burst : mosaic.bursts) {
    const Burst* paired = is_reference ? burst.burst : paired_burst(other, burst);
    auto& added = of_bursts.emplace_back();
    if (paired == nullptr) continue;
    added = std::make_unique<Counterpart>(
        Counterpart{&other.orbit, paired, Input(paired->image), setting_between(burst, *paired)});
    has_overlap = has_overlap || overlaps(*added, burst);
  }
  if (has_overlap) return;
  if (is_reference)
    throw InputError(fmt::format("the ranges of {} do not reach the ground from its orbit", other.name));
  throw InputError(
      fmt::format("{} shows none of the ground of {}: it is of another track or frame", other.name, reference.name));
}

void Stack::check_dem() const {
  const Dem& dem = request.dem;
  if (!dem.locate || !dem.read || dem.posts.size() == 0) throw InputError("the DEM needs posts, `locate` and `read`");
  for (Index burst = 0; burst < std::ssize(mosaic.bursts); ++burst) {
    const Box& valid = mosaic.bursts[burst].valid;
    constexpr Index side = 2048;
    for (Index y = 0; y < valid.ny; y += side) {
      for (Index x = 0; x < valid.nx; x += side) {
        const Box area = overlap_of({valid.x + x, valid.y + y, side, side}, valid);
        if (reaches(dem, lattice(burst).footprint(area, lowest_ground_m, highest_ground_m))) return;
      }
    }
  }
  const PlacedBurst& middle = mosaic.bursts[mosaic.bursts.size() / 2];
  const Geodetic place = geodetic(some_ground(middle, middle_of(*middle.burst)).value_or(Vector{}));
  throw InputError(fmt::format("{} covers none of {}, which lies near longitude {:.2f} and latitude {:.2f}", dem.name,
                               request.reference.name, place.lon_deg, place.lat_deg));
}

std::optional<RadarPlace> Stack::rough_place(Index date, Index burst, const RadarPlace& pixel) const {
  const PlacedBurst& own = mosaic.bursts[burst];
  const Counterpart* other = counterpart(date, burst);
  const std::optional<Vector> point = some_ground(own, own.own(pixel.line, pixel.sample));
  return other != nullptr && point ? geo2rdr(*other->orbit, other->burst->grid, *point) : std::nullopt;
}

Box Stack::covered(Index date, Index burst) const {
  const Box& own = mosaic.bursts[burst].valid;
  const std::optional<RadarPlace> first = rough_place(date, burst, place_in(own, 0, 0));
  const std::optional<RadarPlace> last = rough_place(date, burst, place_in(own, 1, 1));
  if (!first || !last || !(last->line > first->line && last->sample > first->sample)) return {};
  const Box& valid = counterpart(date, burst)->burst->valid;
  const auto inside = [&](double RadarPlace::*axis, Index Box::*start, Index Box::*count) {
    const auto in_stack = [&](Index pixel) {
      const double share = (static_cast<double>(pixel) - (*first).*axis) / ((*last).*axis - (*first).*axis);
      return own.*start + std::llround(std::clamp(share, 0.0, 1.0) * static_cast<double>(own.*count - 1));
    };
    constexpr Index border = TAPS / 2 + 1;
    const Index from = in_stack(valid.*start + border);
    return std::pair(from, in_stack(valid.*start + valid.*count - 1 - border) + 1 - from);
  };
  const auto [y, ny] = inside(&RadarPlace::line, &Box::y, &Box::ny);
  const auto [x, nx] = inside(&RadarPlace::sample, &Box::x, &Box::nx);
  return {x, y, nx, ny};
}

LocalPhase Stack::local_phase(Index date, Index burst, const Box& box) const {
  const PlacedBurst& own = mosaic.bursts[burst];
  const Counterpart* other = counterpart(date, burst);
  const std::optional<RadarPlace> seen = rough_place(date, burst, place_in(box));
  if (!seen) return {};
  const RadarGrid& grid = other->burst->grid;
  const double lines = own.burst->grid.line_spacing_s / grid.line_spacing_s;
  const double samples = own.burst->grid.range.range_spacing_m / grid.range.range_spacing_m;
  const RadarPlace corner = place_in(other->burst->valid, 0, 0);
  const auto phase = [&](double down, double across) {
    const auto [carrier, doppler] =
        carrier_and_doppler(other->setting.frame, other->setting.table.data(), seen->line - corner.line + down * lines,
                            seen->sample - corner.sample + across * samples);
    return whole_turn * (carrier + doppler * down * lines);
  };
  return {(phase(1, 0) - phase(-1, 0)) / 2, phase(1, 0) - 2 * phase(0, 0) + phase(-1, 0),
          (phase(0, 1) - phase(0, -1)) / 2};
}

}  // namespace startile::sar::detail

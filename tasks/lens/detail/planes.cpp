#include <fmt/format.h>

#include <cmath>
#include <map>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/constants.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/distances.hpp>
#include <startile/tasks/lens/detail/planes.hpp>

namespace startile::lens::detail {

double LensPlane::ratio(double source) const {
  return source == -HUGE_VAL ? 1 : distance * std::max(0.0, nearness - source);
}

LensPlanes::LensPlanes(const Model& model, double farthest, const std::string& given_by)
    : cosmology_(model.cosmology), bends_(model.planes == Planes::traced) {
  check_model(model, farthest, given_by);
  farthest_ = nearness_of(farthest);
  std::map<double, std::vector<const Halo*>> by_redshift;
  for (const Halo& halo : model.halos) {
    if (halo.z < farthest) by_redshift[halo.z].push_back(&halo);
  }
  for (const auto& [z, halos] : by_redshift) {
    const double mpc = cosmology_.angular_distance_mpc(z);
    const double distance = std::max(least_distance, (1 + z) * mpc * cosmology_.h0 / light_km_s);
    LensPlane& plane = planes_.emplace_back(LensPlane{z, distance, nearness_of(z), {}});
    plane.halos.reserve(halos.size());
    for (const Halo* halo : halos) plane.halos.push_back(deflector_of(*halo, mpc));
  }
}

LensPlanes LensPlanes::in_front_of(double z_source) const {
  LensPlanes nearer = *this;
  nearer.farthest_ = nearness_of(z_source);
  std::erase_if(nearer.planes_, [&](const LensPlane& plane) { return plane.z >= z_source; });
  return nearer;
}

double LensPlanes::nearness_of(double z_source) const { return nearness(cosmology_, z_source); }

std::vector<Deflector> LensPlanes::scaled_halos() const {
  std::vector<Deflector> all;
  for (const LensPlane& plane : planes_) {
    for (const Deflector& halo : plane.halos) all.emplace_back(halo).amplitude *= plane.ratio(farthest_);
  }
  return all;
}

void PlaneTables::append(const LensPlanes& model, Index count, double rounding) {
  const double source = model.farthest_nearness();
  const std::span<const LensPlane> own = model.all();
  for (std::size_t k = 0; k < own.size(); ++k) {
    const LensPlane& plane = own[k];
    const double beyond = k + 1 < own.size() ? own[k + 1].nearness : source;
    const bool drifts = model.is_traced() && std::isfinite(beyond);
    Table<double> table = make_table<double>(plane.halos, {}, {});
    for (Entry<double>& halo : table.entries) {
      if (halo.centre2 >= 0) halo.centre2 = std::max(halo.centre2, rounding * rounding);
    }
    planes.push_back({plane.distance, plane.nearness, drifts ? beyond : plane.nearness, source,
                      model.is_traced() && k > 0 ? NAN : 1, narrow(std::ssize(halos)), table.counts.plain,
                      table.counts.all, 0});
    halos.insert(halos.end(), table.entries.begin(), table.entries.end());
  }
  planes.insert(planes.end(), count - std::ssize(own), {0, 0, 0, source, 1, 0, 0, 0, 0});
}

TraceArgs PlaneTables::args(Index count, unsigned maps, int order) const {
  TraceArgs a{{0, 0, 0, 0, narrow(count), 1, 0, narrow(std::ssize(halos)), order, maps},
              {0, 0, 0, narrow(std::ssize(planes)), 3, 0}};
  for (const Plane& plane : planes) a.plain_halos += plane.plain_halos;
  return a;
}

TilingRequest PlaneTables::request(Index count, double rays, unsigned maps, Index tile, int order) const {
  constexpr Index ray_bytes = 3 * sizeof(double);
  const Index result_bytes = std::popcount(maps) * Index{sizeof(double)};
  Load load = load_of<TracePoints>(args(1, maps, order));
  load.bytes_up = ray_bytes;
  load.bytes_down = static_cast<double>(result_bytes);
  return {.nx = count,
          .compute = load.times(rays),
          .io = {io_load(point_reader, ray_bytes * rays)},
          .bytes_per_cell = ray_bytes + result_bytes,
          .buffered = true,
          .edge = tile};
}

void check_points(std::span<const Point> points, const std::string& what) {
  for (const Point& point : points) {
    if (!(std::abs(point.x_arcsec) <= max_angle_arcsec && std::abs(point.y_arcsec) <= max_angle_arcsec &&
          point.z_source >= 0)) {
      throw InputError(fmt::format("{} {} is beyond {:g} arcsec, or its redshift is negative", what,
                                   &point - points.data() + 1, max_angle_arcsec));
    }
  }
}

}  // namespace startile::lens::detail

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/distances.hpp>
#include <startile/tasks/lens/detail/planes.hpp>

namespace startile::lens::detail {

Planes::Planes(const Model& model, double farthest, bool are_one, const char* given_by) : cosmology_(model.cosmology) {
  check_model(model, farthest, given_by);
  if (are_one) halos = {deflectors(model.halos, cosmology_, farthest)};
  std::map<double, std::vector<Halo>> by_redshift;
  for (const Halo& halo : model.halos) {
    if (!are_one && halo.z < farthest) by_redshift[halo.z].push_back(halo);
  }
  for (const auto& [z, in_plane] : by_redshift) {
    halos.push_back(deflectors(in_plane, cosmology_, normalised));
    distances_.push_back(comoving(cosmology_, z));
  }
  for (const std::vector<Deflector>& in_plane : halos) tables.push_back(make_table<double>(in_plane, {}, {}));
}

double Planes::distance_to(double z_source) const { return distances_.empty() ? 0 : comoving(cosmology_, z_source); }

double Planes::ratio(Index plane, double distance) const {
  return distances_.empty() ? 1 : ratio_between(cosmology_, distances_[plane], distance);
}

std::vector<double> Planes::ratios(double z_source) const {
  const double distance = distance_to(z_source);
  std::vector<double> all(size());
  for (Index plane = 0; plane < size(); ++plane) all[plane] = ratio(plane, distance);
  return all;
}

std::vector<Deflector> Planes::weighed(std::span<const double> weights) const {
  std::vector<Deflector> all;
  for (Index plane = 0; plane < size(); ++plane) {
    if (weights[plane] == 0) continue;
    for (const Deflector& halo : halos[plane]) all.emplace_back(halo).amplitude *= weights[plane];
  }
  return all;
}

TilingRequest Planes::request(Index count, double points, int want, Index tile) const {
  EvaluatePoints::Args all{1, {}, want};
  for (const Table<double>& table : tables) {
    all.halos.plain += table.counts.plain;
    all.halos.all += table.counts.all;
  }
  constexpr Index point_bytes = (3 + map_count) * sizeof(double);
  Load load = load_of<EvaluatePoints>(all);
  load.bytes_up = point_bytes;
  load.bytes_down = map_count * sizeof(double);
  return {.nx = count,
          .compute = load.times(points),
          .io = {io_load(point_reader, 3.0 * sizeof(double) * static_cast<double>(size()) * points)},
          .bytes_per_cell = point_bytes,
          .buffered = true,
          .edge = tile};
}

void check_points(std::span<const Point> points, const char* what) {
  for (const Point& point : points) {
    if (!(std::abs(point.x_arcsec) <= max_angle_arcsec && std::abs(point.y_arcsec) <= max_angle_arcsec &&
          point.z_source >= 0)) {
      throw InputError(fmt::format("{} {} is beyond {:g} arcsec, or its redshift is negative", what,
                                   &point - points.data() + 1, max_angle_arcsec));
    }
  }
}

}  // namespace startile::lens::detail

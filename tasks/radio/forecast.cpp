// What a plan foresees besides its kernels: the files, the network, and how many workers can share each step.
#include <cmath>
#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

namespace {

/// How many sites can grid: each needs a plane, or a row of tiles, of its own.
double gridding_sites(const Plan& plan, const Survey& survey) {
  const Geometry& g = plan.geometry;
  const double parts = plan.split == Split::planes ? planes_of(g, survey)
                                                   : occupied(g, survey.u_most, g.dl, g.rows) / (1 << g.tile_bits);
  return std::clamp(parts, 1.0, static_cast<double>(plan.sites.size()));
}

Forecast::Traffic traffic_of(const Plan& plan, const Survey& survey) {
  const Geometry& g = plan.geometry;
  const auto ranks = static_cast<double>(plan.ranks.size());
  if (ranks == 1) return {};
  const double sweeps = survey.images + 2.0 * static_cast<double>(survey.major_cycles);
  const double gridders = std::min(ranks, gridding_sites(plan, survey));
  const double planes = planes_of(g, survey);
  const double abroad = 1 - 1 / ranks;
  const double samples =
      sweeps * abroad * static_cast<double>(survey.samples * (plan.position_bytes() + plan.complex_bytes()));
  if (plan.split == Split::planes) {
    // A sample goes to every site that has one of its planes, and each site's image to the first.
    const double copies = std::min(gridders, 1 + (g.support - 1) * (gridders - 1) / planes);
    const double images = survey.direction == Direction::image ? sweeps * (gridders - 1) * 8 * g.nx * g.ny : 0;
    return {copies * samples + images, copies * samples / gridders + images, sweeps * 2 * ranks};
  }
  const double halves = sweeps * abroad * planes * occupied(g, survey.u_most, g.dl, g.rows) * g.ny *
                        static_cast<double>(plan.complex_bytes());
  return {samples + halves, (samples + halves) / gridders, sweeps * (2 + planes) * ranks};
}

}  // namespace

const char* reading_name(bool is_in_tables) { return is_in_tables ? "radio_read_table" : "radio_read"; }

std::vector<Load> file_loads(const Field& field, const Survey& survey, int ranks) {
  if (survey.raw_bytes == 0) return {};
  const auto samples = static_cast<double>(survey.samples);
  const double real = survey.is_double ? 8 : 4;
  const double image_bytes = real * static_cast<double>(field.nx * field.ny);
  if (survey.direction == Direction::predict) {
    std::vector<Load> loads{io_load("radio_write", 2 * real * samples),
                            io_load("radio_read_uvw", survey.own_bytes * samples), io_load("fits_read", image_bytes)};
    loads[0].most_workers = 1;
    return loads;
  }
  std::vector<Load> loads{io_load(reading_name(survey.is_in_tables), survey.raw_bytes * samples),
                          io_load("radio_stokes", (survey.raw_bytes + survey.own_bytes) * samples),
                          io_load("fits_write", (survey.images + (survey.major_cycles > 0 ? 1 : 0)) * image_bytes)};
  loads[0].most_workers = survey.is_in_tables ? ranks : 0;
  if (survey.is_reweighted) loads.push_back(io_load("radio_weigh", (survey.own_bytes - 2 * real) * samples));
  return loads;
}

Forecast forecast_of(const Plan& plan, const Request& request, const Survey& survey) {
  const Index ranks = std::ssize(plan.ranks);
  std::string job = survey.major_cycles > 0 ? "clean" : survey.direction == Direction::image ? "image" : "predict";
  if (is_projected(plan.geometry)) job += "_wproj";
  if (survey.raw_bytes > 0) job += "_streamed";
  Forecast forecast{job,
                    plan.loads,
                    plan.ranks[0].tasks_in_flight * ranks,
                    1 / static_cast<double>(ranks),
                    std::ranges::max(plan.ranks, {}, &RankPlan::expected_bytes).expected_bytes,
                    traffic_of(plan, survey)};
  if (const double sites = gridding_sites(plan, survey); sites < static_cast<double>(plan.sites.size())) {
    forecast.loads[gridding].most_workers = forecast.loads[rows].most_workers =
        static_cast<int>(sites) * plan.sites[0].workers;
  }
  for (const Load& load : file_loads(request.field, survey, narrow(ranks))) forecast.loads.push_back(load);
  return forecast;
}

}  // namespace startile::radio::detail

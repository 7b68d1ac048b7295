// What a plan predicts besides its kernels: the files, the network, and how many workers can share each step.
#include <cmath>
#include <numeric>
#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

namespace {

/// Returns the number of planes that the samples of small w touch, which one site takes together.
double crowded_planes(const Geometry& g) { return 2.0 * g.support; }

/// How many sites can share the gridding. Most samples have short baselines, and so touch the same few planes and rows.
double gridding_sites(const Plan& plan, const Survey& survey) {
  const Geometry& g = plan.geometry;
  const auto sites = static_cast<double>(plan.sites.size());
  const double parts = plan.split == Split::rows     ? sites
                       : plan.split == Split::planes ? planes_of(g, survey) / crowded_planes(g)
                                                     : occupied(g, survey.u_most, g.dl, g.rows) / (8 << g.tile_bits);
  return std::clamp(parts, 1.0, sites);
}

/// Returns the time in which a site transforms every plane.
double transform_seconds(const Site& site, const Geometry& g, const Survey& survey) {
  return planes_of(g, survey) * (site.per_plane + site.per_row * occupied(g, survey.u_most, g.dl, g.rows));
}

Forecast::Traffic traffic_of(const Plan& plan, const Survey& survey, double ranks) {
  const Geometry& g = plan.geometry;
  if (ranks == 1) return {};
  const double traversals = survey.traversals();
  const double image_bytes =
      survey.direction == Direction::image
          ? 8 * (traversals - static_cast<double>(survey.major_cycles * survey.polarisations)) * g.nx * g.ny
          : 0;
  if (plan.split == Split::rows) {
    const double depth = std::ceil(std::log2(ranks));
    return {(ranks - 1) * image_bytes, depth * image_bytes, image_bytes > 0 ? depth * traversals : 0};
  }
  const double gridders = std::min(ranks, gridding_sites(plan, survey));
  const double planes = planes_of(g, survey);
  const double abroad = 1 - 1 / ranks;
  const double samples =
      traversals * abroad * static_cast<double>(survey.samples * (plan.position_bytes() + plan.complex_bytes()));
  if (plan.split == Split::planes) {
    // A sample goes to every site that has one of its planes, and each site's image to the first.
    const double holders = std::min(ranks, planes);
    const double copies = std::min(holders, 1 + (g.support - 1) * (holders - 1) / planes);
    const double images = (holders - 1) * image_bytes;
    return {copies * samples + images, samples / gridders + images, traversals * 2 * ranks};
  }
  const double halves = traversals * abroad * planes * occupied(g, survey.u_most, g.dl, g.rows) * g.ny *
                        static_cast<double>(plan.complex_bytes());
  return {samples + halves, samples / gridders + halves / std::min(ranks, 8 * gridders),
          traversals * (2 + planes) * ranks};
}

}  // namespace

const char* reading_name(bool is_in_tables) { return is_in_tables ? "radio_read_table" : "radio_read"; }

std::vector<Load> reading_loads(const Survey& survey, int ranks) {
  if (!survey.may_share_rows()) return {};
  const auto samples = static_cast<double>(survey.samples);
  std::vector<Load> loads{io_load(reading_name(survey.is_in_tables), survey.raw_bytes * samples),
                          io_load(stokes_name, (survey.raw_bytes + survey.own_bytes) * samples)};
  loads[0].most_workers = survey.is_in_tables ? ranks : 0;
  const double visibility_bytes = 2 * survey.real_bytes() * survey.polarisations;
  if (survey.is_batched()) loads.push_back(io_load(gathering_name, 2 * survey.own_bytes * samples));
  if (survey.is_reweighted) loads.push_back(io_load(weighing_name, (survey.own_bytes - visibility_bytes) * samples));
  return loads;
}

std::vector<Load> file_loads(const Field& field, const Survey& survey, int ranks) {
  if (survey.raw_bytes == 0) return {};
  const auto samples = static_cast<double>(survey.samples);
  const double real = survey.real_bytes();
  const double image_bytes = real * static_cast<double>(field.nx * field.ny);
  if (survey.direction == Direction::predict) {
    std::vector<Load> loads{io_load(writing_name, 2 * real * survey.images * samples),
                            io_load(uvw_reading_name, (survey.own_bytes - 2 * real * (survey.images - 1)) * samples),
                            io_load(fits_reading_name, survey.images * image_bytes)};
    loads[0].most_workers = 1;
    return loads;
  }
  std::vector<Load> loads = reading_loads(survey, ranks);
  loads.push_back(
      io_load(fits_writing_name, (survey.images + (survey.major_cycles > 0 ? survey.polarisations : 0)) * image_bytes));
  if (survey.has_earlier_models) loads.push_back(io_load(fits_reading_name, survey.polarisations * image_bytes));
  return loads;
}

double traversal_seconds(const Site& site, const Geometry& g, const Survey& survey) {
  return site.per_sample * static_cast<double>(survey.samples) + transform_seconds(site, g, survey);
}

double split_seconds(const Machine& machine, const Plan& plan, const Survey& survey) {
  const Geometry& g = plan.geometry;
  const auto samples = static_cast<double>(survey.samples);
  const double planes = planes_of(g, survey);
  const auto ranks = static_cast<double>(machine.ranks.size());
  const std::vector<double> shares = row_shares(plan, survey, machine.ranks.size());
  // The sites that share a traversal: a rank's, or all.
  std::vector<double> traversals_per_second(plan.split == Split::rows ? machine.ranks.size() : 1);
  std::vector<double> sorts_per_second(machine.ranks.size());
  for (std::size_t s = 0; s < plan.sites.size(); ++s) {
    const Site& site = plan.sites[s];
    sorts_per_second[site.rank] += 1 / (site.per_sorting * samples + 1e-12);
    if (plan.split == Split::planes && static_cast<double>(s) >= planes) continue;
    const bool is_own = plan.split == Split::rows;
    traversals_per_second[is_own ? site.rank : 0] +=
        1 / (site.per_sample * samples * (is_own ? shares[site.rank] : 1) + transform_seconds(site, g, survey));
  }
  double sorting = 0;
  for (std::size_t r = 0; r < shares.size(); ++r) sorting = std::max(sorting, shares[r] / sorts_per_second[r]);
  double traversal = 1 / std::ranges::min(traversals_per_second);
  // The site with the most samples also transforms the planes that they touch.
  const double its_planes = plan.split == Split::planes ? std::min(1.0, crowded_planes(g) / planes) *
                                                              transform_seconds(plan.sites[0], g, survey)
                                                        : 0;
  if (plan.split != Split::rows)
    traversal = std::max(traversal, plan.sites[0].per_sample * samples / gridding_sites(plan, survey) + its_planes);
  // Strips cut every transform into parts that wait for each other.
  constexpr double strips_handicap = 1.3;
  if (plan.split == Split::strips) traversal *= strips_handicap;
  const Forecast::Traffic traffic = traffic_of(plan, survey, ranks);
  return sorting + traversal + machine.network.seconds(traffic.busiest_bytes, traffic.busiest_messages);
}

std::vector<double> row_shares(const Plan& plan, const Survey& survey, std::size_t ranks) {
  std::vector<double> shares(ranks, 1 / static_cast<double>(ranks));
  if (!survey.may_share_rows() || plan.shares_evenly || survey.is_batched()) return shares;
  // Each rank's time is `fixed + share / rate`, and all should be equal.
  const Geometry& g = plan.geometry;
  const bool is_own = plan.split == Split::rows;
  std::vector<double> rates(ranks);
  std::vector<double> fixed(ranks, HUGE_VAL);
  for (const Site& site : plan.sites) {
    rates[site.rank] +=
        1 / ((site.per_sorting + (is_own ? site.per_sample : 0)) * static_cast<double>(survey.samples) + 1e-12);
    fixed[site.rank] = std::min(fixed[site.rank], is_own ? transform_seconds(site, g, survey) : 0);
  }
  std::vector<bool> is_counted(ranks);
  for (const Site& site : plan.sites) {
    if (is_counted[site.rank]) continue;
    is_counted[site.rank] = true;
    // Cores read and then compute, but a device computes while they read.
    const double computing = 1 / rates[site.rank];
    const double reading = site.per_reading * static_cast<double>(survey.samples);
    rates[site.rank] = 1 / (site.is_device ? std::max(computing, reading) : computing + reading);
  }
  const double seconds = (1 + std::inner_product(rates.begin(), rates.end(), fixed.begin(), 0.0)) /
                         std::reduce(rates.begin(), rates.end());
  for (std::size_t r = 0; r < ranks; ++r) shares[r] = std::max(0.0, seconds - fixed[r]) * rates[r];
  const double whole = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= whole;
  return shares;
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
                    traffic_of(plan, survey, static_cast<double>(ranks))};
  if (const double sites = gridding_sites(plan, survey); sites < static_cast<double>(plan.sites.size()))
    forecast.loads[gridding].most_workers = static_cast<int>(std::ceil(sites * plan.sites[0].workers));
  for (const LoadIndex each : {rows, stacking}) {
    if (plan.split == Split::rows) forecast.loads[each] = forecast.loads[each].times(static_cast<double>(ranks));
  }
  for (const Load& load : file_loads(request.field, survey, narrow(ranks))) forecast.loads.push_back(load);
  return forecast;
}

StepForecasts forecast_of_steps(const Plan& plan, const Request& request, const Survey& survey) {
  const auto one_way = [&](Direction direction) {
    Survey own_survey = survey;
    own_survey.direction = direction;
    Plan own = plan;
    own.loads = job_loads(plan, own_survey, plan.sites[0].is_device);
    Forecast forecast = forecast_of(own, request, own_survey);
    forecast.job += "_sorted";
    return forecast;
  };
  StepForecasts steps{{}, one_way(Direction::image), one_way(Direction::predict)};
  steps.sorting = {"sort", {steps.image.loads[sorting]}, steps.image.tasks, steps.image.own_fraction};
  for (Forecast* each : {&steps.image, &steps.predict}) each->loads.erase(each->loads.begin() + sorting);
  return steps;
}

}  // namespace startile::radio::detail

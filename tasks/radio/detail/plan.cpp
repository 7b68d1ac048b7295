// Chooses among the accurate plans by the performance models.
#include <fmt/format.h>

#include <numeric>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

using startile::detail::in_mib;

namespace {

/// Returns the seconds of each load on the whole site. A precision that has never run is judged by the other, so that a
/// guess does not decide between them.
std::vector<double> seconds_on(const Machine& machine, const Rank& rank, const Site& site, const Plan& plan,
                               const Survey& survey) {
  const auto in_float = job_loads(plan.geometry, false, survey, site.is_device);
  const auto in_double = job_loads(plan.geometry, true, survey, site.is_device);
  constexpr double double_cost = 2.2;
  std::vector<double> seconds;
  for (std::size_t each = 0; each < in_float.size(); ++each) {
    const WorkerGroup& group = rank.groups[each == gridding ? site.kernel_group : site.group];
    Estimate own = machine.estimate((plan.is_double ? in_double : in_float)[each], group);
    const Estimate other = machine.estimate((plan.is_double ? in_float : in_double)[each], group);
    if (own.guessed && (plan.is_double || !other.guessed)) {
      own.kernel = plan.is_double ? other.kernel * double_cost : other.kernel / double_cost;
    }
    seconds.push_back(own.streamed() / group.count);
  }
  return seconds;
}

double seconds_to_read_one(const Machine& machine, const WorkerGroup& cores, const Survey& survey) {
  double seconds = 0;
  for (const Load& load : reading_loads(survey, 1))
    seconds += machine.estimate(load, cores).kernel / (load.most_workers > 0 ? 1 : cores.count);
  return seconds / static_cast<double>(std::max<Index>(1, survey.samples));
}

void find_sites(const Machine& machine, const Survey& survey, Plan& plan) {
  const Geometry& g = plan.geometry;
  const double planes = planes_of(g, survey);
  const auto samples = static_cast<double>(std::max<Index>(1, survey.samples));
  const auto predict = [&](const Rank& rank, const startile::detail::Site& workers) {
    Site site{workers};
    const std::vector<double> seconds = seconds_on(machine, rank, site, plan, survey);
    site.seconds = std::accumulate(seconds.begin(), seconds.end(), 0.0);
    site.per_sample = seconds[gridding] / samples;
    site.per_sorting = (seconds[sorting] + seconds[converting]) / samples;
    site.per_row = seconds[rows] / planes / occupied(g, survey.u_most, g.dl, g.rows);
    site.per_plane = seconds[stacking] / planes;
    site.per_reading = seconds_to_read_one(machine, rank.groups[0], survey);
    return site;
  };
  plan.sites = startile::detail::ranked_sites<Site>(machine, plan.loads[gridding], plan.shares_evenly, predict);
}

/// The splits to try, with their times.
std::vector<std::pair<double, Split>> splits_for(const Machine& machine, const Request& request, const Survey& survey,
                                                 Plan& plan) {
  std::vector<Split> allowed{Split::planes, Split::strips};
  if (machine.ranks.size() > 1 && (survey.raw_bytes == 0 || survey.may_share_rows())) allowed.push_back(Split::rows);
  if (request.split != Split::automatic) allowed = {request.split};
  std::vector<std::pair<double, Split>> splits;
  for (const Split split : allowed) {
    plan.split = split;
    splits.emplace_back(split_seconds(machine, plan, survey), split);
  }
  return splits;
}

/// Keeps to the supports and precisions that an FPGA holds, unless none of those is accurate enough.
void keep_to_fpgas(const Machine& machine, std::vector<Plan>& plans) {
  const auto suits = [&](const Plan& plan) {
    return std::any_of(machine.ranks.begin(), machine.ranks.end(), [&](const Rank& rank) {
      return rank.groups.back().kind == Kind::fpga && rank.takes(rank.groups.size() - 1, plan.loads[gridding]);
    });
  };
  if (std::any_of(plans.begin(), plans.end(), suits)) std::erase_if(plans, std::not_fn(suits));
}

Machine cores_of(Machine machine, const Shortfall& lack) {
  for (Rank& rank : machine.ranks) {
    if (!rank.groups[0].computes)
      throw InputError(fmt::format(
          "a plane of this image needs {} MiB on {}, which has {}: add cpu to {}, or use more "
          "devices or fewer pixels",
          in_mib(lack.needed_bytes), lack.device->name, lack.device->memory_bytes >> 20, parameter("devices")));
    rank.groups.resize(1);
  }
  return machine;
}

}  // namespace

void refuse_memory(const Machine& machine, const Plan& plan, Index needed) {
  const Index tables = in_mib(static_cast<Index>(plan.table_bytes));
  throw InputError(fmt::format(
      "this image{} needs {} or more, and a rank has {} MiB (never over half of its "
      "host's): raise it, or use more ranks or fewer pixels",
      tables > 0 ? fmt::format(", with {} MiB of tables for w-projection,", tables) : "",
      parameter("memory", std::to_string(in_mib(needed))), startile::detail::least_rank_bytes(machine) >> 20));
}

Index fit_to_memory(const Machine& machine, const Survey& survey, Plan& plan) {
  plan.ranks.clear();
  for (const double share : row_shares(plan, survey, machine.ranks.size())) plan.ranks.push_back({.row_share = share});
  return divide_memory(machine, survey, plan);
}

Plan plan_job(const Machine& machine, const Request& request, const Survey& survey) {
  std::vector<Plan> plans = accurate_plans(request, survey);
  keep_to_fpgas(machine, plans);
  std::vector<std::tuple<double, Split, Plan*>> choices;
  for (Plan& plan : plans) {
    first_planes(plan.geometry, survey.w_most);
    find_sites(machine, survey, plan);
    for (const auto& [seconds, split] : splits_for(machine, request, survey, plan))
      choices.emplace_back(seconds, split, &plan);
  }
  std::ranges::sort(choices);
  Plan* best = nullptr;
  Shortfall lack;
  Index least_bytes = std::numeric_limits<Index>::max();
  for (const auto& [seconds, split, plan] : choices) {
    plan->split = split;
    const Index needed = fit_to_memory(machine, survey, *plan);
    least_bytes = std::min(least_bytes, needed);
    if (needed > 0) continue;
    if (const Shortfall own = shortfall_on_devices(machine, survey, *plan); own.device != nullptr) {
      if (own.needed_bytes < lack.needed_bytes) lack = own;
      continue;
    }
    best = plan;
    break;
  }
  if (best == nullptr && lack.device != nullptr) return plan_job(cores_of(machine, lack), request, survey);
  if (best == nullptr) refuse_memory(machine, plans[0], least_bytes);
  best->correction.divides_by_n = request.divides_by_n ? 1 : 0;
  best->loads = job_loads(*best, survey, best->sites[0].is_device);
  best->worth_tuning = best->loads[rows].work[1] + best->loads[stacking].work[1] > 4e8;
  return *best;
}

}  // namespace startile::radio::detail

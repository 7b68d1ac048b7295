// Deals the channels to ranks and sites by their predicted times.
#include <startile/tasks/radio/detail/wide/wide_plan.hpp>

namespace startile::radio::detail {

namespace {

/// Returns one rank as a machine. If a site is given, only its workers compute.
Machine part_of(const Machine& machine, int rank, const Site* site) {
  Machine part{{machine.ranks[rank]}, machine.models};
  std::vector<WorkerGroup>& groups = part.ranks[0].groups;
  for (int group = 0; group < std::ssize(groups) && site != nullptr; ++group)
    groups[group].computes = group == site->kernel_group;
  return part;
}

/// Gives each channel to the crew that would finish it first.
void deal_to_crews(const WideSurvey& survey, Assignment& assignment) {
  std::vector<double> busy(assignment.crews.size());
  for (int k = assignment.channels.begin; k < assignment.channels.end; ++k) {
    std::vector<double> ends = busy;
    for (std::size_t c = 0; c < ends.size(); ++c) {
      const Plan& plan = assignment.crews[c].plan;
      ends[c] += traversal_seconds(plan.sites[0], plan.geometry, survey.channels[k]);
    }
    const auto first = std::ranges::min_element(ends) - ends.begin();
    busy[first] = ends[first];
    assignment.crews_of.push_back(narrow(first));
  }
}

/// Deals whole channels. It takes the sites and their speeds from a plan in which all share each channel.
class Dealer {
 public:
  Dealer(const Machine& machine, const WideSurvey& survey, const Plan& shared)
      : machine_(machine), survey_(survey), shared_(shared), sites_(machine.ranks.size()) {
    for (const Site& site : shared.sites) sites_[site.rank].push_back(&site);
    // A rank takes neighbouring channels, so that it reads one stretch of each row.
    runs_ = startile::detail::balanced_runs(sites_.size(), {0, survey.channel_count()},
                                            [this](int rank, int begin, int end) {
                                              return seconds(rank, {begin, end});
                                            });
  }

  /// Returns false if so many ranks would be idle that sharing each channel is faster.
  [[nodiscard]] bool pays() const {
    if (survey_.channels.size() >= sites_.size()) return true;
    double dealt = 0;
    for (int rank = 0; rank < std::ssize(runs_); ++rank) dealt = std::max(dealt, seconds(rank, runs_[rank]));
    double shared = 0;
    for (const Survey& channel : survey_.channels) shared += split_seconds(machine_, shared_, channel);
    return dealt <= shared;
  }

  /// With `to_sites`, a rank that has a channel for each of its sites gives them whole ones too. Returns nothing if
  /// some channel does not fit.
  [[nodiscard]] std::optional<WidePlan> plan(bool to_sites) const {
    WidePlan plan;
    for (int rank = 0; rank < std::ssize(runs_); ++rank) {
      std::vector<Machine> machines;
      if (to_sites && sites_[rank].size() > 1 && runs_[rank].end - runs_[rank].begin >= std::ssize(sites_[rank])) {
        for (const Site* site : sites_[rank]) machines.push_back(part_of(machine_, rank, site));
      } else {
        machines.push_back(part_of(machine_, rank, nullptr));
      }
      try {
        plan.assignments.push_back(fit_assignment(std::move(machines), survey_, runs_[rank], rank == 0));
      } catch (const InputError&) {
        return {};
      }
    }
    return plan;
  }

 private:
  [[nodiscard]] double seconds(int rank, Range channels) const {
    double sum = 0;
    for (int k = channels.begin; k < channels.end; ++k) {
      double rate = 0;
      for (const Site* site : sites_[rank]) rate += 1 / traversal_seconds(*site, shared_.geometry, survey_.channels[k]);
      sum += 1 / rate;
    }
    return sum;
  }

  const Machine& machine_;
  const WideSurvey& survey_;
  const Plan& shared_;
  std::vector<std::vector<const Site*>> sites_;  // For each rank, the fastest first.
  std::vector<Range> runs_;
};

}  // namespace

void WideSurvey::add_cleaning(const Cleaning& settings) {
  constexpr Index usual_cycles = 5;
  cleaning = settings;
  const Index components = std::min({cleaning.niter, request.field.nx * request.field.ny, Index{1} << 20});
  for (Survey& survey : channels) {
    survey.images = survey.polarisations + 1;
    survey.major_cycles = cleaning.nmiter > 0 ? std::min(cleaning.nmiter, usual_cycles) : usual_cycles;
    survey.repeated_psfs = survey.polarisations / joined_polarisations() - 1;
    survey.held_bytes += 3 * Index{sizeof(Component)} * components;
  }
}

Survey WideSurvey::largest() const {
  Survey all = channels[0];
  for (const Survey& each : channels) {
    for (const auto member : {&Survey::samples, &Survey::longest_row, &Survey::bands})
      all.*member = std::max(all.*member, each.*member);
    for (const auto member :
         {&Survey::u_most, &Survey::v_most, &Survey::w_most, &Survey::own_bytes, &Survey::raw_bytes})
      all.*member = std::max(all.*member, each.*member);
    all.is_in_tables = all.is_in_tables || each.is_in_tables;
  }
  return all;
}

JoinedImages WideSurvey::likely_images() const {
  const Survey all = largest();
  const Field& field = request.field;
  JoinedImages images{field};
  images.channels.clear();
  for (int k = 0; k < (joins_channels() ? channel_count() : 1); ++k) images.channels.push_back({hz[k]});
  images.stokes.assign(stokes.begin(), stokes.begin() + joined_polarisations());
  const double longest = std::hypot(all.u_most, all.v_most, all.w_most);
  if (longest > 0) images.fringe = 1 / (longest * std::min(std::abs(field.dl), std::abs(field.dm)));
  return images;
}

std::vector<Range> Assignment::batches() const {
  const int step = std::max(1, holding.batch_channels);
  std::vector<Range> runs;
  for (int first = channels.begin; first < channels.end || runs.empty(); first += step)
    runs.push_back({first, std::min(first + step, channels.end)});
  return runs;
}

RankPlan Assignment::demands(const Graph& graph) const {
  // Crews work side by side only if one crew's channel can be submitted before the channel of the last has run.
  constexpr Index lookahead = 8;
  RankPlan sum;
  for (const Crew& crew : crews) {
    const RankPlan& own = crew.plan.ranks[crew.plan.own_rank(graph)];
    sum.reserved_bytes += own.reserved_bytes;
    sum.tasks_in_flight += own.tasks_in_flight * (crews.size() > 1 ? lookahead : 1);
  }
  return sum;
}

WidePlan plan_wide(const Machine& machine, const WideSurvey& survey, bool may_deal_to_ranks) {
  WidePlan plan{{fit_assignment({machine}, survey, {0, survey.channel_count()}, true)}};
  const Plan& shared = plan.assignments[0].crews[0].plan;
  if (survey.channels.size() > 1 && shared.sites.size() > 1 && survey.request.split == Split::automatic &&
      (machine.ranks.size() == 1 || (may_deal_to_ranks && survey.channels[0].direction == Direction::image))) {
    const Dealer dealer(machine, survey, shared);
    std::optional<WidePlan> dealt;
    for (const bool to_sites : {true, false}) {
      if (!dealt && dealer.pays()) dealt = dealer.plan(to_sites);
    }
    if (dealt) plan = std::move(*dealt);
  }
  for (Assignment& assignment : plan.assignments) deal_to_crews(survey, assignment);
  return plan;
}

}  // namespace startile::radio::detail

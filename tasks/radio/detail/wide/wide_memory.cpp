// Chooses what a rank holds in memory. The least is one streamed channel and the minor cycle. More memory goes first to
// reading all channels at once, then to keeping them sorted, and then to holding their residuals.
#include <numeric>
#include <startile/tasks/radio/detail/margins.hpp>
#include <startile/tasks/radio/detail/weight_cells.hpp>
#include <startile/tasks/radio/detail/wide/wide_plan.hpp>

namespace startile::radio::detail {

namespace {

using BareSite = startile::detail::Site;

/// Returns the site that a plan for this rank is most likely to put first.
BareSite likely_site(const Rank& rank) {
  for (int group = 1; group < std::ssize(rank.groups); ++group) {
    if (rank.groups[group].computes && rank.groups[group].kind != Kind::fpga)
      return {.group = group, .kernel_group = group, .is_device = true};
  }
  return {.workers = rank.groups[0].count};
}

class Fitter {
 public:
  Fitter(std::vector<Machine> machines, const WideSurvey& wide, Range channels, bool has_first_rank)
      : machines_(std::move(machines)),
        wide_(wide),
        largest_(wide.largest()),
        count_(channels.end - channels.begin),
        cleans_(has_first_rank || !wide.joins_channels()),
        assignment_{channels, {}, {}, {}, 0} {
    for (int k = channels.begin; k < channels.end; ++k) most_samples_.push_back(wide.channels[k].samples);
    std::ranges::sort(most_samples_, std::greater());
    most_samples_.insert(most_samples_.begin(), 0);
    std::partial_sum(most_samples_.begin(), most_samples_.end(), most_samples_.begin());
    for (Machine& machine : machines_) {
      for (Rank& rank : machine.ranks) rank.memory_bytes /= std::ssize(machines_);
    }
  }

  Assignment fitted() {
    for (const Machine& machine : machines_) assignment_.crews.push_back(least_crew(machine));
    Holding& holding = assignment_.holding;
    // A lone channel is gathered only for the sake of its major cycles.
    const bool gains = wide_.channels.size() > 1 || (wide_.cleans() && machines_[0].ranks.size() == 1);
    if (gains && largest_.raw_bytes > 0 && count_ > 0 && !take({count_, wide_.joins_channels()})) {
      for (int failing = count_ + 1, size = count_; size > holding.batch_channels;
           size = (holding.batch_channels + failing) / 2) {
        if (!take({size})) failing = size;
      }
    }
    if (wide_.joins_channels()) take({holding.batch_channels, holding.keeps_joined, true});
    if (wide_.cleans() && wide_.cleaning.multiscale && cleans_)
      take({holding.batch_channels, holding.keeps_joined, holding.holds_residuals, minor_cycle_spare()});
    assignment_.grid_bytes = weight_bytes(holding.batch_channels);
    return std::move(assignment_);
  }

 private:
  [[nodiscard]] Crew least_crew(const Machine& machine) const {
    const BareSite likely = likely_site(machine.ranks[0]);
    Crew crew{survey_with({}, likely, nullptr), {}};
    crew.plan = plan_job(machine, wide_.request, crew.survey);
    if (wide_.cleans() && crew.plan.home_of(0).is_device != likely.is_device) {
      crew.survey = survey_with({}, crew.plan.home_of(0), nullptr);
      if (fit_to_memory(machine, crew.survey, crew.plan) > 0) crew.plan = plan_job(machine, wide_.request, crew.survey);
    }
    return crew;
  }

  /// Adopts a holding and returns true, if every crew then still has room to work well.
  bool take(const Holding& holding) {
    std::vector<Crew> crews = assignment_.crews;
    for (std::size_t c = 0; c < crews.size(); ++c) {
      Crew& crew = crews[c];
      crew.survey = survey_with(holding, crews[wide_.joins_channels() ? 0 : c].plan.home_of(0), &crew.plan);
      if (fit_to_memory(machines_[c], crew.survey, crew.plan) > 0) return false;
      const Index spare = std::ranges::min(crew.plan.ranks, {}, &RankPlan::spare_bytes).spare_bytes;
      if (static_cast<double>(spare) < margin::spare_beside_batch * static_cast<double>(crew.survey.other_bytes))
        return false;
      crew.plan.loads = job_loads(crew.plan, crew.survey, crew.plan.sites[0].is_device);
    }
    assignment_.crews = std::move(crews);
    assignment_.holding = holding;
    return true;
  }

  [[nodiscard]] Index minor_cycle_spare() const {
    Index spare = std::numeric_limits<Index>::max();
    for (std::size_t c = 0; c < machines_.size(); ++c) {
      const auto& [survey, plan] = assignment_.crews[c];
      spare = std::min(spare, plan.ranks[0].spare_bytes);
      if (!plan.home_of(0).is_device) continue;
      const Index whole = machines_[c].ranks[0].groups[plan.home_of(0).group].memory_bytes;
      spare = std::min(spare, std::max<Index>(0, whole - survey.other_bytes - survey.root_bytes));
    }
    return std::min(static_cast<Index>(margin::minor_cycle_share * static_cast<double>(spare)),
                    deconvolver_spare_bytes(wide_.likely_images(), wide_.cleaning));
  }

  [[nodiscard]] Index weight_bytes(int batch) const {
    Index all_samples = 0;
    for (const Survey& channel : wide_.channels) all_samples += channel.samples;
    const Field& field = wide_.request.field;
    if (wide_.shares_grid()) return WeightCells::bytes_for(wide_.weighting, field, all_samples);
    const int grids = wide_.joins_channels() ? count_ : std::min(count_, std::max(1, batch));
    return WeightCells::bytes_for(wide_.weighting, field, most_samples_[grids], std::max(1, grids));
  }

  /// Returns what cleaning holds on a crew's first rank, and on any other.
  [[nodiscard]] std::pair<double, double> cleaning_bytes(const Holding& holding, const BareSite& site) const {
    if (!wide_.cleans()) return {0, 0};
    const JoinedImages images = wide_.likely_images();
    const auto bytes = [&](bool cleans) {
      return static_cast<double>(deconvolver_bytes(images, wide_.cleaning, site, cleans));
    };
    const int held = !wide_.joins_channels() ? 1 : holding.holds_residuals ? count_ : 0;
    const double residuals = (site.is_device ? 1 : margin::rounding) * held * wide_.joined_polarisations() *
                             largest_.real_bytes() * static_cast<double>(images.field.nx * images.field.ny);
    // Channels that are not joined have a minor cycle for each crew.
    const double count = wide_.joins_channels() ? 1 : static_cast<double>(machines_.size());
    return {count * (bytes(cleans_) + residuals + static_cast<double>(holding.for_minor_cycle)),
            machines_[0].ranks.size() > 1 ? bytes(false) : 0};
  }

  /// Returns one crew's survey, with its part of what the rank holds. `plan` is needed only for a batch.
  [[nodiscard]] Survey survey_with(const Holding& holding, const BareSite& cleaner, const Plan* plan) const {
    Survey survey = largest_;
    const int batch = holding.batch_channels;
    // The grids of weights go with the unsorted samples if the data is read only once.
    const auto grids = static_cast<double>(weight_bytes(batch));
    const bool reads_once = batch > 0 && batch == count_;
    double while_reading = reads_once ? grids : 0;
    double throughout = reads_once ? 0 : grids;
    if (batch > 0) {
      survey.batch_samples = std::max<Index>(1, most_samples_[batch]);
      const double readers = survey.may_share_rows() ? static_cast<double>(machines_[0].ranks.size()) : 1;
      const double samples = static_cast<double>(survey.batch_samples) / readers;
      // Prediction holds every result until the batch's last channel has its own.
      const double result = survey.direction == Direction::predict ? 2 * survey.real_bytes() : 0;
      while_reading += margin::rounding * samples * (survey.own_bytes + result);
      // The plan itself counts the channel that is being worked on.
      const double idle_samples = std::max(0.0, samples - static_cast<double>(survey.samples) / readers);
      if (holding.keeps_joined) throughout += idle_samples * kept_sample_bytes(*plan, survey);
      if (wide_.joins_channels()) throughout += margin::rounding * batch * plan->table_bytes;
    }
    // If all channels are sorted before the first is cleaned, the unsorted samples make way for the minor cycle.
    const bool makes_way = holding.keeps_joined || (batch == 1 && !wide_.joins_channels());
    const auto with_samples = [&](double cleaning) {
      const double bytes = throughout + (makes_way ? std::max(while_reading, cleaning) : while_reading + cleaning);
      return static_cast<Index>(std::ceil(bytes / static_cast<double>(machines_.size())));
    };
    const auto [on_first, on_others] = cleaning_bytes(holding, cleaner);
    survey.other_bytes = with_samples(std::min(on_first, on_others));
    survey.root_bytes = with_samples(on_first) - survey.other_bytes;
    survey.held_bytes = ceil_div(survey.held_bytes, std::ssize(machines_));
    return survey;
  }

  std::vector<Machine> machines_;
  const WideSurvey& wide_;
  Survey largest_;
  int count_;
  bool cleans_;
  std::vector<Index> most_samples_;  // Entry n is the sum over the n largest channels.
  Assignment assignment_;
};

}  // namespace

Assignment fit_assignment(std::vector<Machine> machines, const WideSurvey& survey, Range channels,
                          bool has_first_rank) {
  return Fitter(std::move(machines), survey, channels, has_first_rank).fitted();
}

}  // namespace startile::radio::detail

// The plan of a job with several output channels and polarisations: which sites take each channel, how many channels
// are read at once, and what stays in memory between major cycles.
#pragma once

#include <startile/tasks/radio/detail/clean/deconvolver.hpp>
#include <startile/tasks/radio/detail/feed.hpp>
#include <startile/tasks/radio/weighting.hpp>

namespace startile::radio::detail {

using startile::detail::Range;

/// A job's size and settings, as far as they affect its plan.
struct WideSurvey {
  Request request;
  std::vector<Survey> channels;
  std::vector<double> hz = std::vector<double>(channels.size());  ///< For each channel.
  std::vector<int> stokes{1};
  Weighting weighting = {};
  Cleaning cleaning = {};

  /// Sets `cleaning`, and adds its images, cycles and lists to the channels' surveys.
  void add_cleaning(const Cleaning& settings);

  [[nodiscard]] int channel_count() const { return narrow(std::ssize(channels)); }
  [[nodiscard]] bool cleans() const { return channels[0].major_cycles > 0; }
  [[nodiscard]] bool joins_channels() const { return cleans() && cleaning.join_channels && channels.size() > 1; }
  [[nodiscard]] bool shares_grid() const {
    return weighting.needs_cells() && weighting.mf_weighting && channels.size() > 1;
  }
  /// Returns how many polarisations are cleaned together.
  [[nodiscard]] int joined_polarisations() const {
    return cleaning.joins_polarizations() ? narrow(std::ssize(stokes)) : 1;
  }
  /// Returns a survey that is as large as any channel's in every respect. One plan for it serves all channels, which
  /// then share their kernel and their transforms.
  [[nodiscard]] Survey largest() const;
  /// Returns a set of images that are cleaned together, with weights of 1 and a fringe on the fine side.
  [[nodiscard]] JoinedImages likely_images() const;
};

/// Sites that work on one channel at a time.
struct Crew {
  Survey survey;
  Plan plan;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(survey, plan);
  }
};

/// What a rank holds in memory besides the channel that each crew works on.
struct Holding {
  /// How many channels are read at once and held. With 0, each is streamed on its own, in as many passes as it needs.
  int batch_channels = 0;
  bool keeps_joined = false;     ///< The sorted samples of joined channels, which are otherwise sorted in every cycle.
  bool holds_residuals = false;  ///< Those of joined channels, which are otherwise written in every cycle.
  Index for_minor_cycle = 0;     ///< See `CleaningPlace::spare_bytes`.
};

/// The channels of one rank, or of all ranks together.
struct Assignment {
  Range channels;
  std::vector<Crew> crews;    ///< The fastest first.
  std::vector<int> crews_of;  ///< The crew of each of `channels`.
  Holding holding;
  Index grid_bytes = 0;  ///< For the grids of imaging weights, while they are needed.

  [[nodiscard]] bool is_gathered() const { return holding.batch_channels > 0; }
  [[nodiscard]] int crew_index(int channel) const { return crews_of[channel - channels.begin]; }
  [[nodiscard]] const Crew& crew_of(int channel) const { return crews[crew_index(channel)]; }
  /// Returns the runs of channels that are read together. There is at least one, which may be empty.
  [[nodiscard]] std::vector<Range> batches() const;
  /// Returns the sum of what the crews ask of this rank.
  [[nodiscard]] RankPlan demands(const Graph& graph) const;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(channels, crews, crews_of, holding, grid_bytes);
  }
};

struct WidePlan {
  /// One for each rank if the ranks take whole channels. Otherwise there is one, which all ranks follow together.
  std::vector<Assignment> assignments;

  [[nodiscard]] bool deals_to_ranks() const { return assignments.size() > 1; }
  [[nodiscard]] const Assignment& own(const Graph& graph) const {
    return assignments[deals_to_ranks() ? graph.ranks().rank() : 0];
  }

  template <class Visit>
  void fields(Visit&& visit) {
    visit(assignments);
  }
};

/// Returns a feed for each channel of a batch.
template <class V>
using FeedSource = std::function<std::vector<std::unique_ptr<Feed<V>>>(Range batch)>;

/// Unless `may_deal_to_ranks`, all ranks share every channel. Throws InputError if the job does not fit the memory.
WidePlan plan_wide(const Machine& machine, const WideSurvey& survey, bool may_deal_to_ranks = true);

/// Returns an assignment of `channels`, without `crews_of`, with a crew for each of `machines`. Those are the same
/// ranks with different workers, and share the ranks' memory. If `has_first_rank`, their first rank is the one that
/// cleans joined channels. Throws InputError if a channel does not fit a crew.
Assignment fit_assignment(std::vector<Machine> machines, const WideSurvey& survey, Range channels, bool has_first_rank);

/// `Forecast::own_fraction` is that of `rank`.
Forecast forecast_of(const WidePlan& plan, const WideSurvey& survey, int rank = 0);
/// Returns the loads by which devices are chosen, before there is a machine.
std::vector<Load> expected_loads(const WideSurvey& survey);

}  // namespace startile::radio::detail

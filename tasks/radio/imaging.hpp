/// \file
/// Imaging, CLEAN and prediction for recorded data, which streams through in chunks and so need not fit the memory.
/// These jobs do what the `image` and `predict` commands do. They work in double if `epsilon` is under 1e-5.
#pragma once

#include <startile/tasks/radio/clean.hpp>
#include <startile/tasks/radio/weighting.hpp>

namespace startile::radio {

/// What the jobs on recorded data share. Each handles one or more groups of channels, one after another. Their
/// constructors read coordinates, throw InputError, and need no session. A job keeps its windows open while it lives.
class ObservationJob {
 public:
  /// Returns the work, by which a session chooses its devices.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts the work and memory of all groups on this machine, without running the job.
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
  /// Throws InputError if the graph's machine could not run some group, such as for lack of memory. `run` calls this
  /// before it writes anything. Collective.
  void check_fits(const Graph& graph) const;

 protected:
  struct Group {
    Observation observation;
    std::shared_ptr<const detail::Survey> survey;
  };

  ObservationJob(const Request& request, std::vector<Group> groups);
  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }

 private:
  Request request_;
  std::vector<Group> groups_;
};

/// How recorded data is weighted and cleaned, and where its images go.
struct Imaging {
  Weighting weighting = {};
  Cleaning cleaning = {};  ///< With an `niter` of 0, nothing is cleaned.
  /// Returns a set for each group of channels, in which the job writes the dirty image, the PSF and any residual.
  /// Every rank calls it once, when all groups are known to fit.
  std::function<std::vector<ImageSet>()> open_images = {};
  /// If given, it returns a group's mask, in place of `cleaning.mask`. Only rank 0 calls it.
  std::function<std::shared_ptr<const std::vector<char>>(std::size_t group)> mask_for = {};
};

/// Weights, images and cleans each group of channels on its own. The images are divided by the sum of the weights, and
/// samples whose |u·dl| or |v·dm| is 0.5 or more are dropped, because they would alias. `complete_images` of
/// restore.hpp then makes the means, the beams and the restored images.
class ObservationImageJob : public ObservationJob {
 public:
  /// Every rank gives the same groups, and reads its own share of their rows.
  ObservationImageJob(const Request& request, const std::vector<ChannelGroup>& channels, Imaging imaging);
  /// Runs the job to its end, and returns each group's outcome. Throws InputError if no group has a usable sample.
  /// Collective.
  std::vector<Outcome> run(Graph& graph) const;

 private:
  static std::vector<Group> surveyed(const Request& request, const std::vector<ChannelGroup>& channels,
                                     const Imaging& imaging);

  Imaging imaging_;
};

/// Writes a model's visibilities to the windows of each group of channels, in flagged rows too. Rank 0 alone reads and
/// writes the windows, and the other ranks help with the computing.
class ObservationPredictJob : public ObservationJob {
 public:
  /// `model_for` returns a group's model in Jy per pixel, which every rank must be able to read. Only rank 0's
  /// `channels` are used. Collective over `ranks`, which must be those of the graph that will run the job.
  ObservationPredictJob(const Request& request, const std::vector<ChannelGroup>& channels,
                        std::function<ImageStore(std::size_t group)> model_for, const Ranks& ranks = {});
  /// Runs the job to its end, and returns each group's outcome. Collective.
  std::vector<Outcome> run(Graph& graph) const;

 private:
  static std::vector<Group> surveyed(const Request& request, const std::vector<ChannelGroup>& channels,
                                     const Ranks& ranks);

  std::function<ImageStore(std::size_t group)> model_for_;
};

}  // namespace startile::radio

// Measures codelets on one group of workers at a time, and fits their models afresh.
#pragma once

#include <startile/runtime/detail/models/models.hpp>
#include <startile/runtime/graph.hpp>

namespace startile::detail {

struct Calibrated {
  ModelKey key;
  Model model;
  std::vector<Sample> samples;
  std::vector<double> predicted;  ///< For each sample, by a fit that saw no task of its size.
};

/// Fits from the samples alone; the prior only settles what they leave open.
Calibrated fit_afresh(const ModelKey& key, const Model& prior, std::vector<Sample> samples);

class Calibration {
 public:
  explicit Calibration(Session& session) : session_(session) {}

  /// This rank as jobs will be shown it: with one group of workers computing in each. Like devices appear once.
  [[nodiscard]] std::vector<Rank> views() const;
  /// Runs a job on this rank alone, and returns its `compute`. The models stay as they are.
  double measure(const Rank& view, const std::function<void(Graph&)>& job);
  /// Collective.
  void measure_links();
  /// Replaces the models of all that any rank has measured. Collective; it returns them on rank 0.
  std::vector<Calibrated> fit();

 private:
  void keep(const Observation& seen, bool is_link);

  Session& session_;
  std::map<ModelKey, Observation> seen_;
};

}  // namespace startile::detail

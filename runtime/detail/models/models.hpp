// Performance models: seconds = latency + the sum over up to three kinds of work of price × amount.
#pragma once

#include <map>
#include <span>
#include <startile/runtime/machine.hpp>
#include <string>
#include <tuple>
#include <vector>

namespace startile::detail {

/// A model serves every machine with this device.
struct ModelKey {
  std::string codelet;
  int version = 1;
  std::string variant;
  std::string kind;
  std::string device;
  std::string simd;
  int busy = 1;

  static ModelKey of(const ModelId& id, const WorkerGroup& group) {
    return {id.codelet, id.version, id.variant, kind_name(group.kind), group.name, group.simd, group.busy};
  }
  [[nodiscard]] auto but_busy() const { return std::tie(codelet, version, variant, kind, device, simd); }
  bool operator<(const ModelKey& other) const {
    return but_busy() != other.but_busy() ? but_busy() < other.but_busy() : busy < other.busy;
  }
  template <class Visit>
  void fields(Visit&& visit) {
    visit(codelet, version, variant, kind, device, simd, busy);
  }
};

enum class Source { guess, shipped, learned };

constexpr const char* source_name(Source source) {
  return source == Source::learned ? "learned" : source == Source::shipped ? "shipped" : "default";
}

struct Model {
  double latency = 0;
  Work price = {};
  Source source = Source::guess;
  Index samples = 0;
  Index runs = 0;
  double error = 0;     ///< The median relative error on tasks that it was not fitted to.
  double surprise = 0;  ///< ln(measured / predicted) in the last run.

  [[nodiscard]] double work_seconds(const Work& work) const {
    return price[0] * work[0] + price[1] * work[1] + price[2] * work[2];
  }
  [[nodiscard]] double seconds(const Work& work) const { return latency + work_seconds(work); }
};

struct Sample {
  Work work;
  double seconds;
};

struct Observation {
  ModelId model;
  int group = 0;
  std::vector<Sample> samples;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(model, group, samples);
  }
};

struct KeyedModel {
  ModelKey key;
  Model model;
  template <class Visit>
  void fields(Visit&& visit) {
    visit(key, model);
  }
};

/// The model after one more run. Spikes among the samples are left out.
Model refit(const Model& prior, std::span<const Sample> samples);

/// The links of an accelerator, whose work is bytes, and the time that it takes to start.
ModelId link_up();
ModelId link_down();
ModelId start_up();
/// A message between ranks, whose work is bytes. It belongs to rank 0's cores.
ModelId link_between_ranks(bool on_one_host);
/// From a job's ideal time, its tasks per rank and its time on the network to the time that it really takes.
ModelId whole_job(const std::string& name, const std::string& variant);

class Models {
 public:
  /// Always gives one: learned, else shipped, else that of the nearest number of busy cores, else a guess. A whole
  /// job's may also be that of another policy or mix of workers.
  [[nodiscard]] Model find(const ModelId& id, const WorkerGroup& group) const;
  /// Keeps the one that is learned, or has seen more runs.
  void offer(const KeyedModel& entry);
  void set(const KeyedModel& entry) { entries_[entry.key] = entry.model; }

  [[nodiscard]] const std::map<ModelKey, Model>& entries() const { return entries_; }

 private:
  [[nodiscard]] Model like_job(const ModelId& id, const WorkerGroup& group) const;

  std::map<ModelKey, Model> entries_;
};

}  // namespace startile::detail

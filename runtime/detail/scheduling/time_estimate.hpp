// From a forecast and the models to a job's time, its bound, and what limits it.
#pragma once

#include <startile/runtime/detail/models/models.hpp>
#include <startile/runtime/detail/scheduling/bound.hpp>
#include <startile/runtime/forecast.hpp>
#include <startile/runtime/run.hpp>

namespace startile::detail {

/// A machine's groups of workers. Those of like ranks share a column, so a table does not grow with their number.
class Columns {
 public:
  explicit Columns(const Machine& machine);

  [[nodiscard]] std::size_t of(std::size_t rank, std::size_t group) const { return first_[rank] + group; }
  [[nodiscard]] const WorkerGroup& group(std::size_t column) const;
  [[nodiscard]] double workers(std::size_t column) const { return columns_[column].ranks * group(column).count; }
  /// By the models.
  [[nodiscard]] TimeTable table(const std::vector<Load>& loads) const;

 private:
  struct Column {
    std::size_t rank;
    std::size_t group;
    double ranks;
  };
  const Machine& machine_;
  std::vector<Column> columns_;
  std::vector<std::size_t> first_;
};

/// The loads, shared out perfectly. A load's copies overlap its own kernels, but not those of other loads.
double ideal_seconds(const Machine& machine, const std::vector<Load>& loads);

/// The model of a whole job belongs to rank 0's strongest device, and to the mix of workers around it.
struct JobModel {
  ModelId id;
  int group = 0;
  Work work = {};

  JobModel(const Machine& machine, const Forecast& forecast, const std::string& scheduler);
  [[nodiscard]] double seconds(const Machine& machine) const;
};

struct TimeEstimate {
  Run run;                           ///< As it should turn out, with no task done.
  std::string limit;                 ///< `kernels`, `files`, `link`, `network` or `overhead`.
  std::string cause;                 ///< The same in words.
  std::vector<std::string> guesses;  ///< Devices on which some of the job's kernels were never measured.
};

TimeEstimate estimate_time(const Machine& machine, const Forecast& forecast, const std::string& scheduler);

}  // namespace startile::detail

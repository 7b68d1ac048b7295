// The records of models as matrices, and what every step of a fit works with.
#pragma once

#include <Eigen/Core>
#include <startile/tasks/lens/fit.hpp>
#include <startile/tasks/lens/fit/priors.hpp>
#include <startile/tasks/lens/fit/workers.hpp>

namespace startile::lens::detail {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A column for each record. Its last rows are the RECORD_ figures.
using Records = MatrixXd;

inline std::vector<double> to_list(const MatrixXd& matrix) { return {matrix.data(), matrix.data() + matrix.size()}; }

/// Returns a list as a matrix with this many rows.
inline Eigen::Map<const MatrixXd> as_matrix(const std::vector<double>& list, Index rows) {
  return {list.data(), rows, std::ssize(list) / rows};
}

/// A running fit, as the sampler's steps share it. Only rank 0, which runs the sampler, has one.
struct Fitting {
  const FitProblem& problem;
  const FitTables& tables;
  const FitRequest& request;
  FitWorkers& workers;
  FitState state;

  [[nodiscard]] Index count() const { return tables.shape.parameters; }
  [[nodiscard]] auto records(const std::vector<double>& list) const { return as_matrix(list, count() + RECORD_EXTRAS); }
  /// Returns −ln of the posterior's density at each record, but for a constant.
  [[nodiscard]] VectorXd energies(const Eigen::Ref<const Records>& of) const {
    return of.row(count() + RECORD_ENERGY) + of.row(count() + RECORD_PRIOR);
  }
  /// Returns the way from one model's coordinates to another's, with each wrapping angle turned the shorter way.
  [[nodiscard]] VectorXd way(const VectorXd& from, const VectorXd& to) const {
    VectorXd way = to.head(count()) - from.head(count());
    for (Index p = 0; p < count(); ++p) {
      if (tables.bounds[p].wraps) way[p] = std::remainder(way[p], half_turn_deg);
    }
    return way;
  }
};

}  // namespace startile::lens::detail

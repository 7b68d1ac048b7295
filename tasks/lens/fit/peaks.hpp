// The peaks of a posterior, their Gaussian approximations, and the best model.
#pragma once

#include <startile/tasks/lens/fit/records.hpp>

namespace startile::lens::detail {

/// The Gaussian approximation of the posterior about one model.
struct Gaussian {
  /// `curvature` is that of the energy. Each prior's width is added to it, to stand for the prior's bounds.
  Gaussian(const Fitting& fit, const VectorXd& record, const MatrixXd& curvature);

  VectorXd centre;
  MatrixXd precision;
  MatrixXd root;          ///< Upper triangular, with rootᵀ·root = precision.
  double log_volume = 0;  ///< −½ ln det precision.
  double log_mass = 0;    ///< But for a constant.
};

/// Some models' records, with their figures filled in, and their curvatures side by side.
struct Probed {
  Records records;
  MatrixXd curvatures;

  [[nodiscard]] Gaussian gaussian(const Fitting& fit, Index n) const {
    return {fit, records.col(n), curvatures.middleCols(n * fit.count(), fit.count())};
  }
};

/// Evaluates models as the chains do.
Probed probe(Fitting& fit, const Records& models, bool with_curvatures = false);

/// Fills the state's peaks from the request's starts. Throws InputError if every start loses an image.
void find_peaks(Fitting& fit);
std::vector<Gaussian> peaks_of(const Fitting& fit);

/// Returns the parameters' values in a record, with wrapping angles within their bounds.
std::vector<double> values_in(const Fitting& fit, const VectorXd& record);

/// Climbs the likelihood from these records, and returns the values of the best model with its score.
std::pair<std::vector<double>, Score> best_model(Fitting& fit, const Records& candidates);

/// Returns the work of `find_peaks` from this many starts.
Load peak_load(const FitTables& tables, Index starts);

}  // namespace startile::lens::detail

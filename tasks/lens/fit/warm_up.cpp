#include <Eigen/Eigenvalues>
#include <startile/tasks/lens/fit/warm_up.hpp>

namespace startile::lens::detail {

namespace {

/// The longest trajectory, in standard deviations of the widest direction. The mean is then near a quarter period.
constexpr double length_in_widths = 2.5;

MatrixXd inverse_of(const MatrixXd& positive) {
  return positive.llt().solve(MatrixXd::Identity(positive.rows(), positive.cols()));
}

/// Returns the matrix that has these eigenvalues along the columns of `axes`.
MatrixXd with_eigenvalues(const MatrixXd& axes, const VectorXd& values) {
  const MatrixXd scaled = axes * values.cwiseSqrt().asDiagonal();
  const MatrixXd product = scaled * scaled.transpose();
  return (product + product.transpose()) / 2;
}

/// Returns the covariance of these chains' draws. Chains at separate peaks would make it far too wide for any of them,
/// so no direction gets more than twice the width that it has within the chains.
MatrixXd covariance_of(const Fitting& fit, const std::vector<Index>& chains) {
  const auto draws = fit.records(fit.state.draws);
  const Index length = draws.cols() / fit.request.chains;
  MatrixXd spread(fit.count(), length * std::ssize(chains));
  MatrixXd means(fit.count(), std::ssize(chains));
  for (Index p = 0; p < fit.count(); ++p) {
    std::vector<double> row;
    for (const Index chain : chains) {
      for (Index n = 0; n < length; ++n) row.push_back(draws(p, n * fit.request.chains + chain));
    }
    row = unwrapped(std::move(row), fit.tables.bounds[p]);
    const auto by_chain = as_matrix(row, length);
    means.row(p) = by_chain.colwise().mean();
    spread.row(p) = (by_chain.rowwise() - means.row(p)).reshaped().transpose();
  }
  means.colwise() -= means.rowwise().mean().eval();
  // The last metric counts as some draws, which keeps the estimate positive definite.
  const auto earlier = static_cast<double>(fit.count());
  const MatrixXd within = (spread * spread.transpose() + earlier * as_matrix(fit.state.metric, fit.count())) /
                          (static_cast<double>(spread.cols()) + earlier);
  const MatrixXd lower = within.llt().matrixL();
  const MatrixXd whitened = lower.triangularView<Eigen::Lower>().solve(means);
  const Eigen::SelfAdjointEigenSolver<MatrixXd> between(whitened * whitened.transpose() / means.cols());
  return with_eigenvalues(lower * between.eigenvectors(), 1 + between.eigenvalues().array().max(0).min(3));
}

/// Returns the chains that are not caught at a peak of no weight. A chain is caught if its mean energy is clearly above
/// the least, and the volume about it does not make up for that.
std::vector<Index> free_chains(const Fitting& fit, const VectorXd& log_volumes) {
  const MatrixXd energies = fit.energies(fit.records(fit.state.draws)).reshaped(fit.request.chains, Eigen::AutoSize);
  const Index half = energies.cols() / 2;
  const VectorXd mean = energies.rowwise().mean();
  const VectorXd drift = energies.leftCols(half).rowwise().mean() - energies.rightCols(half).rowwise().mean();
  const double margin = 5 + 5 * std::sqrt(drift.squaredNorm() / static_cast<double>(4 * drift.size()));
  Index least = 0;
  mean.minCoeff(&least);
  std::vector<Index> chains;
  for (Index c = 0; c < mean.size(); ++c) {
    const double excess = mean[c] - mean[least];
    if (excess < margin || excess - (log_volumes[c] - log_volumes[least]) < margin) chains.push_back(c);
  }
  return chains;
}

}  // namespace

void start_chains(Fitting& fit) {
  const std::vector<Gaussian> peaks = peaks_of(fit);
  // The lighter peaks get more than their share, so that R̂ can tell if the chains do not pass between them.
  VectorXd weights(peaks.size());
  for (Index k = 0; k < weights.size(); ++k) weights[k] = std::exp((peaks[k].log_mass - peaks[0].log_mass) / 3);
  weights *= static_cast<double>(fit.request.chains) / weights.sum();
  MatrixXd precision = MatrixXd::Zero(fit.count(), fit.count());
  for (Index chain = 0; chain < fit.request.chains; ++chain) {
    Index k = 0;
    weights.maxCoeff(&k);
    weights[k] -= 1;
    std::ranges::copy(fit.records(fit.state.peaks).col(k), std::back_inserter(fit.state.chains));
    precision += peaks[k].precision / fit.request.chains;
  }
  fit.state.metric = to_list(inverse_of(precision));
  fit.state.step = 0.1;
  fit.state.length = length_in_widths;
}

void adapt_step(FitState& state, const VectorXd& jitters, const VectorXd& acceptances) {
  // A fixed target for the acceptance would fail here, since the likelihood has jumps that no step is small enough for.
  // This estimates the derivative of ln(acceptance · √step) by ln(step), times the jitter.
  const VectorXd weights = acceptances.array() * (step_jitter / 2 * jitters.array()).exp();
  const auto count = static_cast<double>(weights.size());
  const double slope = weights.dot((jitters.array() - jitters.mean()).matrix()) / (weights.sum() + 1e-9);
  const double gain = std::min(3.0, std::sqrt(count) / 3) / std::sqrt(1 + static_cast<double>(state.windows) / 2);
  state.step = std::clamp(state.step * (acceptances.mean() < 0.15 ? 0.5 : std::exp(gain * slope)), 1e-6, 1.0);
}

void retune(Fitting& fit) {
  FitState& state = fit.state;
  Probed now = probe(fit, fit.records(state.chains), true);
  std::vector<Gaussian> about;
  VectorXd log_volumes(now.records.cols());
  for (Index c = 0; c < now.records.cols(); ++c) log_volumes[c] = about.emplace_back(now.gaussian(fit, c)).log_volume;
  const std::vector<Index> chains = free_chains(fit, log_volumes);
  Random random = random_for(fit.request.seed, Purpose::culling, state.windows);
  MatrixXd precision = MatrixXd::Zero(fit.count(), fit.count());
  for (Index c = 0; c < now.records.cols(); ++c) {
    const Index from = std::ranges::binary_search(chains, c) ? c : chains[random() % chains.size()];
    now.records.col(c) = now.records.col(from);
    precision += about[from].precision / now.records.cols();
  }
  state.chains = to_list(now.records);

  // In a curved valley the chains spread far wider than the valley is anywhere. The step must suit the valley, and the
  // length the spread, so the metric is the geometric mean of the two.
  const MatrixXd lower = covariance_of(fit, chains).llt().matrixL();
  const Eigen::SelfAdjointEigenSolver<MatrixXd> stiffness(lower.transpose() * precision * lower);
  const VectorXd shrinkage = stiffness.eigenvalues().array().max(1).rsqrt();
  const MatrixXd metric = with_eigenvalues(lower * stiffness.eigenvectors(), shrinkage);
  if (!metric.allFinite()) return;
  state.metric = to_list(metric);
  state.length = length_in_widths / std::sqrt(shrinkage.minCoeff());
}

}  // namespace startile::lens::detail

#include <Eigen/Core>
#include <cmath>
#include <startile/tasks/lens/fit/convergence.hpp>

namespace startile::lens::detail {

Mixing mixing_of(std::span<const double> draws, Index chains) {
  const Eigen::Map<const Eigen::MatrixXd> whole(draws.data(), chains, std::ssize(draws) / chains);
  const Index length = whole.cols() / 2;
  if (length < 2) return {HUGE_VAL, 0};
  Eigen::MatrixXd halves(2 * chains, length);
  halves << whole.leftCols(length), whole.rightCols(length);
  const Eigen::VectorXd means = halves.rowwise().mean();
  halves.colwise() -= means;
  const auto count = static_cast<double>(halves.size());
  const double within = halves.squaredNorm() / static_cast<double>(halves.rows() * (length - 1));
  const double between = (means.array() - means.mean()).square().sum() / static_cast<double>(halves.rows() - 1);
  const double pooled = halves.squaredNorm() / count + between;
  if (!(within > 1e-20 * means.array().square().mean())) return {HUGE_VAL, 0};

  const auto correlation = [&](Index lag) {
    const double covariance = halves.leftCols(length - lag).cwiseProduct(halves.rightCols(length - lag)).sum() / count;
    return lag == 0 ? 1 : 1 - (within - covariance) / pooled;
  };
  // Geyer's rule: pairs of correlations count for as long as they are positive, and none counts for more than the last.
  double time = -1;
  double pair = HUGE_VAL;
  for (Index lag = 0; lag + 1 < length; lag += 2) {
    pair = std::min(pair, correlation(lag) + correlation(lag + 1));
    if (pair <= 0) break;
    time += 2 * pair;
  }
  // Draws that alternate can be worth more than independent ones for a mean, but not for a spread.
  return {std::sqrt(pooled / within), count / std::max(time, 1.0)};
}

}  // namespace startile::lens::detail

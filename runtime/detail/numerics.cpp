// A namespace of our own keeps these instances of Eigen's templates apart from those of a program that links to the
// library, which may have another version of Eigen, or other alignment.
#define Eigen startile_eigen  // NOLINT(readability-identifier-naming)
#define EIGEN_DONT_VECTORIZE  // The matrices have a few rows, and the vector code is slow to compile.

#include <Eigen/Cholesky>
#include <numbers>
#include <startile/runtime/detail/numerics.hpp>
#include <utility>

namespace startile::detail {

// Murty's principal pivoting: hold some unknowns at their bounds, solve for the others, and change the role of the
// first unknown that is below its bound or is held against the gradient. No set of held unknowns comes up twice, except
// through rounding at a solution that just touches a bound.
void solve_bounded(std::span<const double> normal, std::span<const double> right, std::span<const double> least,
                   std::span<double> x) {
  const Eigen::Index n = std::ssize(x);
  const Eigen::Map<const Eigen::MatrixXd> matrix(normal.data(), n, n);
  std::vector<bool> is_held(n);
  for (Eigen::Index i = 0; i < n; ++i) is_held[i] = std::isfinite(least[i]);
  Eigen::VectorXd solution(n);
  const auto descent = [&](Eigen::Index i) { return right[i] - matrix.col(i).dot(solution); };
  for (Eigen::Index round = 0; round < Eigen::Index{1} << std::min<Eigen::Index>(n, 62); ++round) {
    Eigen::MatrixXd reduced = matrix;
    Eigen::VectorXd step(n);
    for (Eigen::Index i = 0; i < n; ++i) solution[i] = is_held[i] ? least[i] : 0;
    for (Eigen::Index i = 0; i < n; ++i) {
      step[i] = is_held[i] ? 0 : descent(i);
      for (Eigen::Index j = 0; j < n && is_held[i]; ++j) reduced(i, j) = reduced(j, i) = i == j ? 1 : 0;
    }
    const Eigen::LLT<Eigen::MatrixXd> cholesky(reduced);
    if (cholesky.info() != Eigen::Success) return std::fill(x.begin(), x.end(), NAN);
    solution += cholesky.solve(step);
    Eigen::Index first = 0;
    while (first < n && !(is_held[first] ? descent(first) > 0 : solution[first] < least[first])) ++first;
    if (first == n) break;
    is_held[first].flip();
  }
  for (Eigen::Index i = 0; i < n; ++i) x[i] = std::max(solution[i], least[i]);
}

// The nodes are the roots of the Legendre polynomial. From this first guess, Newton's method needs four steps.
std::vector<QuadratureNode> gauss_legendre(int order) {
  std::vector<QuadratureNode> nodes(order);
  for (int i = 0; 2 * i < order; ++i) {
    double x = std::cos(std::numbers::pi * (i + 0.75) / (order + 0.5));
    double slope = 0;
    for (int step = 0; step < 4; ++step) {
      double below = 1;
      double value = x;
      for (int n = 2; n <= order; ++n) below = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * below) / n);
      slope = order * (x * value - below) / (x * x - 1);
      x -= value / slope;
    }
    nodes[i] = {x, 2 / ((1 - x * x) * slope * slope)};
    nodes[order - 1 - i] = {-x, nodes[i].weight};
  }
  return nodes;
}

ChebyshevInterpolation::ChebyshevInterpolation(int terms) : terms_(terms), cosines_(std::size_t{4} * terms) {
  for (std::size_t i = 0; i < cosines_.size(); ++i)
    cosines_[i] = std::cos(std::numbers::pi_v<long double> * i / (2 * terms));
}

// A cosine transform gives the weight of each Chebyshev polynomial. Their large coefficients cancel in the sum of each
// power, so the sums are in long double.
std::vector<double> ChebyshevInterpolation::of(const std::function<double(double)>& function) const {
  std::vector<double> values(terms_);
  for (int node = 0; node < terms_; ++node) values[node] = function(static_cast<double>(cosines_[2 * node + 1]));
  std::vector<long double> powers(terms_);
  std::vector<long double> chebyshev(terms_ + 1);
  std::vector<long double> previous(terms_ + 1);
  chebyshev[0] = previous[1] = 1;
  for (int order = 0; order < terms_; ++order) {
    long double weight = 0;
    for (int node = 0; node < terms_; ++node) weight += values[node] * cosines_[order * (2 * node + 1) % (4 * terms_)];
    weight *= (order == 0 ? 1.0L : 2.0L) / terms_;
    for (int k = 0; k < terms_; ++k) {
      powers[k] += weight * chebyshev[k];
      previous[k] = (k > 0 ? 2 * chebyshev[k - 1] : 0) - previous[k];
    }
    chebyshev.swap(previous);
  }
  return {powers.begin(), powers.end()};
}

}  // namespace startile::detail

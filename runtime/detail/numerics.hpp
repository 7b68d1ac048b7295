// Small numerical methods for host code: least squares, quadrature and polynomial interpolation.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

namespace startile::detail {

/// Sets `x` to the minimiser of xᵀ·normal·x / 2 − rightᵀ·x subject to x ≥ least. `normal` is a symmetric matrix of
/// x.size() rows. If it is not positive definite on the unknowns that are off their bounds, `x` is set to NaN.
void solve_bounded(std::span<const double> normal, std::span<const double> right, std::span<const double> least,
                   std::span<double> x);

/// A weighted linear least-squares problem in a few unknowns, kept as its normal equations.
template <std::size_t unknowns>
class LeastSquares {
 public:
  using Vector = std::array<double, unknowns>;

  /// Adds the term weight · (slopes·x − target)² to the sum that `solve` minimises.
  void add(const Vector& slopes, double target, double weight = 1) {
    for (std::size_t i = 0; i < unknowns; ++i) {
      right_[i] += weight * slopes[i] * target;
      for (std::size_t j = 0; j < unknowns; ++j) normal_[i * unknowns + j] += weight * slopes[i] * slopes[j];
    }
  }
  /// Adds the term weight · (x[i] − value)², which pulls one unknown towards a prior value.
  void add_prior(std::size_t i, double value, double weight) {
    right_[i] += weight * value;
    normal_[i * unknowns + i] += weight;
  }
  /// Returns the best x that is nowhere below `least`, in which −∞ means no bound. Returns NaNs if the terms do not
  /// determine x.
  [[nodiscard]] Vector solve(const Vector& least) const {
    Vector x;
    solve_bounded(normal_, right_, least, x);
    return x;
  }

 private:
  std::array<double, unknowns * unknowns> normal_{};
  Vector right_{};
};

struct QuadratureNode {
  double x;
  double weight;
};

/// Returns the Gauss-Legendre rule of `order` nodes on [−1, 1], from the greatest x to the least. The rule is exact for
/// polynomials of degree below 2·order.
std::vector<QuadratureNode> gauss_legendre(int order);

/// Fits polynomials of `terms` coefficients through functions' values at the Chebyshev nodes of [−1, 1].
class ChebyshevInterpolation {
 public:
  explicit ChebyshevInterpolation(int terms);
  /// Returns the polynomial's coefficients, from the constant term up.
  [[nodiscard]] std::vector<double> of(const std::function<double(double)>& function) const;

 private:
  int terms_;
  std::vector<long double> cosines_;  ///< cos(π·i / (2·terms)) over one period.
};

}  // namespace startile::detail

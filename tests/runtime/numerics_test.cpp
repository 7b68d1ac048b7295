// Properties of the numerical methods, on seeded random problems.
#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <startile/runtime/detail/models/calibration.hpp>
#include <startile/runtime/detail/numerics.hpp>

namespace startile::detail {
namespace {

class Numerics : public testing::Test {
 protected:
  double between(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
  double power_of_ten(double low, double high) { return std::pow(10, between(low, high)); }

 private:
  std::mt19937 random_{1};
};

using Vector = LeastSquares<4>::Vector;
constexpr Vector no_bounds{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL};

double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

TEST_F(Numerics, LeastSquaresRecoversExactDataInAnyUnits) {
  for (int trial = 0; trial < 200; ++trial) {
    Vector unit;
    Vector truth;
    for (int i = 0; i < 4; ++i) truth[i] = between(-1, 1) / (unit[i] = power_of_ten(-9, 9));
    LeastSquares<4> problem;
    for (int row = 0; row < 12; ++row) {
      Vector slopes;
      for (int i = 0; i < 4; ++i) slopes[i] = between(-1, 1) * unit[i];
      problem.add(slopes, dot(slopes, truth), between(0.1, 10));
    }
    // Bounds that the truth just touches leave the solver's choices to rounding.
    for (const Vector& least : {no_bounds, truth}) {
      const Vector x = problem.solve(least);
      for (int i = 0; i < 4; ++i) EXPECT_NEAR(x[i] * unit[i], truth[i] * unit[i], 1e-12) << trial;
    }
  }
}

// The sum of squares is convex, so the Karush-Kuhn-Tucker conditions prove a minimum.
TEST_F(Numerics, BoundedLeastSquaresIsOptimal) {
  int on_bounds = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const double spread = power_of_ten(-4, 0.5);  // A small one makes the columns nearly alike.
    std::vector<std::pair<Vector, double>> rows(1 + trial % 9);
    LeastSquares<4> problem;
    for (auto& [slopes, target] : rows) {
      for (double& slope : slopes) slope = 1 + spread * between(-1, 1);
      problem.add(slopes, target = between(-3, 3));
    }
    constexpr double tie = 1e-4;
    Vector least;
    for (int i = 0; i < 4; ++i) {
      problem.add_prior(i, 0.5, tie);
      least[i] = between(0, 1) < 0.2 ? -HUGE_VAL : between(-2, 1);
    }
    const Vector x = problem.solve(least);
    for (int i = 0; i < 4; ++i) {
      double gradient = tie * (x[i] - 0.5);
      for (const auto& [slopes, target] : rows) gradient += slopes[i] * (dot(slopes, x) - target);
      ASSERT_GE(x[i], least[i]) << trial;
      ASSERT_GT(gradient, -1e-10) << trial;
      ASSERT_TRUE(x[i] == least[i] || gradient < 1e-10) << trial;
      on_bounds += x[i] == least[i] ? 1 : 0;
    }
  }
  EXPECT_GT(on_bounds, 1000);
  EXPECT_LT(on_bounds, 7000);
}

TEST_F(Numerics, UndeterminedLeastSquaresGivesNaN) {
  LeastSquares<4> problem;
  EXPECT_TRUE(std::isnan(problem.solve(no_bounds)[0]));
  problem.add({1, 1, 0, 0}, 2);
  EXPECT_TRUE(std::isnan(problem.solve(no_bounds)[0]));
}

TEST_F(Numerics, ModelsStayFiniteHoweverWrongThePriorIs) {
  for (int trial = 0; trial < 1000; ++trial) {
    const Model prior{power_of_ten(-7, -2),
                      {power_of_ten(-14, -2), power_of_ten(-14, -2), trial % 3 == 0 ? 0 : power_of_ten(-14, -2)},
                      trial % 2 == 0 ? Source::guess : Source::learned};
    const Work shape{power_of_ten(0, 10), power_of_ten(0, 10), trial % 5 == 0 ? 0 : power_of_ten(0, 10)};
    const double seconds = power_of_ten(-6, 2);
    std::vector<Sample> samples(1 + trial % 7);
    for (Sample& sample : samples) {  // The kinds of work are in proportion, so no fit can tell their prices apart.
      const double size = between(1, 4);
      sample = {{size * shape[0], size * shape[1], size * shape[2]}, size * seconds * between(0.8, 1.2)};
    }
    for (const Model& model : {refit(prior, samples), fit_afresh({}, prior, samples).model}) {
      ASSERT_TRUE(std::isfinite(model.seconds(shape)) && std::isfinite(model.error)) << trial;
      ASSERT_GT(std::min({model.latency, model.price[0], model.price[1]}), 0) << trial;
    }
  }
}

TEST_F(Numerics, GaussLegendreIntegratesPolynomialsExactly) {
  for (int order = 1; order <= 80; ++order) {
    const std::vector<QuadratureNode> nodes = gauss_legendre(order);
    ASSERT_EQ(std::ssize(nodes), order);
    EXPECT_TRUE(std::ranges::is_sorted(nodes, std::greater(), &QuadratureNode::x));
    double error = 0;
    for (int power = 0; power < 2 * order; ++power) {
      const double coefficient = between(-1, 1);
      for (const auto& [x, weight] : nodes) error += coefficient * weight * std::pow(x, power);
      if (power % 2 == 0) error -= coefficient * 2 / (power + 1);
    }
    EXPECT_NEAR(error, 0, 1e-13) << order;
  }
}

TEST_F(Numerics, ChebyshevInterpolationRecoversPolynomialsAndApproximatesSmoothFunctions) {
  const auto at = [](const std::vector<double>& terms, double x) {
    return std::accumulate(terms.rbegin(), terms.rend(), 0.0, [&](double sum, double term) { return sum * x + term; });
  };
  for (int terms = 1; terms <= 20; ++terms) {
    const ChebyshevInterpolation interpolation(terms);
    std::vector<double> truth(terms);
    for (double& term : truth) term = between(-1, 1);
    const std::vector<double> found = interpolation.of([&](double x) { return at(truth, x); });
    ASSERT_EQ(found.size(), truth.size());
    // Rounding in the values reaches the coefficients magnified by up to (1 + √2)^degree.
    for (int k = 0; k < terms; ++k) EXPECT_NEAR(found[k], truth[k], 1e-15 * std::pow(2.42, terms)) << terms;

    const std::vector<double> exponential = interpolation.of([](double x) { return std::exp(x); });
    const double bound = std::exp(1) / std::ldexp(std::tgamma(terms + 1), terms - 1);
    for (int trial = 0; trial < 50; ++trial) {
      const double x = between(-1, 1);
      EXPECT_NEAR(at(exponential, x), std::exp(x), bound + 1e-14) << terms;
    }
  }
}

}  // namespace
}  // namespace startile::detail

// Problems for the tests of likelihoods and fits.
#pragma once

#include <startile/tasks/lens/fit.hpp>
#include <startile/tests/reference/lens_fit.hpp>
#include <startile/tests/support/lens.hpp>

namespace startile::lens {

/// A problem, and the values from which its images were made.
struct Mock {
  FitProblem problem;
  std::vector<double> truth = {};

  /// Adds a parameter with a flat prior about its true value.
  void vary(Quantity quantity, std::size_t owner, double value, double reach, std::vector<std::size_t> systems = {}) {
    problem.parameters.push_back({"parameter " + std::to_string(truth.size()),
                                  {quantity, owner},
                                  {Prior::Kind::flat, value - reach, value + reach},
                                  std::move(systems)});
    truth.push_back(value);
  }

  /// Adds systems of two images each, on either side of the first halo, with these errors in arcsec.
  void observe(int systems, double error, unsigned seed) {
    std::mt19937 random(seed);
    std::normal_distribution normal;
    const Model& model = problem.lens.model;
    for (int made = 0; made < systems;) {
      const double z = std::uniform_real_distribution(1.5, 4.0)(random);
      const double angle = std::uniform_real_distribution(0.0, 6.28)(random);
      const PlainLens plain(model, z);
      const Offset outer{38 * std::cos(angle), 38 * std::sin(angle)};
      const Offset source = plain.source_of(outer);
      const Offset inner = reference::image_near(plain, {-0.3 * outer.x_arcsec, -0.3 * outer.y_arcsec}, source);
      const auto is_mild = [&](const Offset& at) { return std::abs(plain.mu(at)) > 0.7 && std::abs(plain.mu(at)) < 5; };
      if (apart(plain.source_of(inner), source) > 1e-6 || apart(inner, outer) < 10 || !is_mild(inner) ||
          !is_mild(outer))
        continue;
      System pair{{outer, inner}, z};
      for (Offset& at : pair.images) at = {at.x_arcsec + error * normal(random), at.y_arcsec + error * normal(random)};
      problem.observed.systems.push_back(pair);
      problem.observed.variances.insert(problem.observed.variances.end(), {0.02 + 0.01 * made, 0.05});
      ++made;
    }
  }

  /// Returns the plain reference's score for these values.
  [[nodiscard]] Score plain_score(std::span<const double> values) const {
    Observations observed = problem.observed;
    for (std::size_t p = 0; p < values.size(); ++p) {
      for (const std::size_t system : problem.parameters[p].systems) observed.systems[system].z_source = values[p];
    }
    return reference::score(problem.family().at(values).model, observed);
  }
};

inline Halo main_halo() { return {Profile::dpie, 0.4, 0.5, -0.3, 0.2, 25, 900, 2, 300}; }

inline std::vector<Score> scores_of(const FitProblem& problem, const std::vector<double>& rows, ScoreRequest request) {
  const Index count = std::ssize(problem.parameters);
  Graph graph(test::session());
  return LikelihoodJob(problem, {rows.data(), {count, std::ssize(rows) / count}}, request).run(graph);
}

}  // namespace startile::lens

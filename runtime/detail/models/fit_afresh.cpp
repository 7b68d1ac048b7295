// Calibration's fit. It minimises the sum of the absolute relative errors, which a few spikes do not move.
#include <cmath>
#include <numeric>
#include <startile/runtime/detail/models/calibration.hpp>
#include <startile/runtime/detail/models/statistics.hpp>
#include <startile/runtime/detail/numerics.hpp>

namespace startile::detail {

namespace {

using Terms = LeastSquares<4>::Vector;

/// By reweighted least squares, on the factors by which the prior's coefficients change.
Model fitted(const Model& prior, const std::vector<Sample>& samples) {
  std::vector<double> ratios;
  ratios.reserve(samples.size());
  for (const Sample& s : samples) ratios.push_back(s.seconds / prior.seconds(s.work));
  const double scale = median(std::move(ratios));
  const Terms unit{prior.latency, scale * prior.price[0], scale * prior.price[1], scale * prior.price[2]};
  Terms factor{1, 1, 1, 1};
  for (int round = 0; round < 40; ++round) {
    constexpr double tie = 0.05;  // To the prior, as a share of one sample's weight.
    constexpr double least_error = 0.03;
    constexpr double least_factor = 0.02;
    LeastSquares<4> problem;
    for (std::size_t i = 0; i < unit.size(); ++i) problem.add_prior(i, 1, tie / std::max(1.0, factor[i] * factor[i]));
    for (const Sample& s : samples) {
      const Terms slope{unit[0], unit[1] * s.work[0], unit[2] * s.work[1], unit[3] * s.work[2]};
      const double predicted = std::inner_product(slope.begin(), slope.end(), factor.begin(), 0.0);
      const double weight = 1 / (predicted * std::max(std::abs(predicted - s.seconds), least_error * predicted));
      problem.add(slope, s.seconds, weight);
    }
    factor = problem.solve({least_factor, least_factor, least_factor, least_factor});
  }
  return {std::max(1e-7, unit[0] * factor[0]), {unit[1] * factor[1], unit[2] * factor[2], unit[3] * factor[3]}};
}

}  // namespace

Calibrated fit_afresh(const ModelKey& key, const Model& prior, std::vector<Sample> samples) {
  // Sizes come in classes half an octave wide. Every other class is judged by a fit to the rest.
  const auto class_of = [&](const Sample& s) { return std::lround(2 * std::log2(prior.work_seconds(s.work) + 1e-12)); };
  std::map<long, std::size_t> half_of;
  for (const Sample& s : samples) half_of[class_of(s)] = 0;
  for (std::size_t n = 0; auto& entry : half_of) entry.second = n++ % 2;
  std::array<std::vector<Sample>, 2> halves;
  for (const Sample& s : samples) halves[half_of[class_of(s)]].push_back(s);
  const auto from = [&](const std::vector<Sample>& half) { return half.empty() ? prior : fitted(prior, half); };
  const std::array judges{from(halves[1]), from(halves[0])};

  Calibrated result{key, fitted(prior, samples), std::move(samples), {}};
  std::vector<double> errors;
  for (const Sample& s : result.samples) {
    result.predicted.push_back(judges[half_of[class_of(s)]].seconds(s.work));
    errors.push_back(std::abs(result.predicted.back() / s.seconds - 1));
  }
  Model& model = result.model;
  model.source = Source::learned;
  model.samples = std::ssize(errors);
  model.runs = (prior.source == Source::learned ? prior.runs : 0) + 2;  // As settled as after two runs.
  model.error = median(std::move(errors));
  return result;
}

}  // namespace startile::detail

// One run seldom spans enough sizes to fix four coefficients. So the fit starts from the old ones and moves each as
// far as the samples speak for it.
#include <cmath>
#include <numeric>
#include <startile/runtime/detail/models/models.hpp>
#include <startile/runtime/detail/models/statistics.hpp>
#include <startile/runtime/detail/numerics.hpp>

namespace startile::detail {

namespace {

constexpr double spike_factor = 3;
constexpr double big_surprise = 0.4;  // ln 1.5

/// Drops the samples that are far slower than others of about their size.
std::vector<Sample> without_spikes(const Model& model, std::span<const Sample> samples) {
  const auto size_class = [&](const Sample& s) { return std::ilogb(model.seconds(s.work)) / 2; };
  const auto ratio = [&](const Sample& s) { return s.seconds / model.seconds(s.work); };
  std::map<int, std::vector<double>> ratios;
  for (const Sample& s : samples) ratios[size_class(s)].push_back(ratio(s));
  std::map<int, double> limits;
  for (auto& [size, values] : ratios) limits[size] = spike_factor * median(std::move(values));
  std::vector<Sample> kept;
  for (const Sample& s : samples) {
    if (ratio(s) <= limits[size_class(s)]) kept.push_back(s);
  }
  return kept;
}

double total_seconds(std::span<const Sample> samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0,
                         [](double sum, const Sample& s) { return sum + s.seconds; });
}

double ratio_to_prediction(const Model& model, std::span<const Sample> samples) {
  double predicted = 0;
  for (const Sample& s : samples) predicted += model.seconds(s.work);
  return total_seconds(samples) / predicted;
}

/// Relative errors favour the quick samples, but plans add tasks up, so the sum must come out right. A price moves by
/// its share of that sum: one that the samples hardly use would otherwise grow with every run.
Model adding_up(Model model, std::span<const Sample> samples) {
  Work work{};
  for (const Sample& s : samples) {
    for (std::size_t i = 0; i < work.size(); ++i) work[i] += s.work[i];
  }
  const double spent = total_seconds(samples) - static_cast<double>(samples.size()) * model.latency;
  if (spent <= total_seconds(samples) / 2 || model.work_seconds(work) <= 0) return model;
  for (int round = 0; round < 20; ++round) {
    const double sum = model.work_seconds(work);
    for (std::size_t i = 0; i < work.size(); ++i)
      model.price[i] *= std::pow(spent / sum, model.price[i] * work[i] / sum);
  }
  return model;
}

/// Least squares, with each coefficient tied to its old value and kept positive. A guess is first scaled as a whole.
Model fit(Model model, std::span<const Sample> samples) {
  if (model.source == Source::guess) {
    const double scale = ratio_to_prediction(model, samples);
    for (double& price : model.price) price *= scale;
  }
  // How far a coefficient is expected to move, and a sample to scatter.
  constexpr double price_freedom = 0.5;
  constexpr double latency_freedom = 1e-4;
  constexpr double relative_noise = 0.02;
  constexpr double noise_seconds = 1e-5;
  constexpr double largest_fall = 0.95;  // As a share of a coefficient's old value.

  constexpr std::size_t terms = 4;
  using Vector = LeastSquares<terms>::Vector;
  const Vector old{model.latency, model.price[0], model.price[1], model.price[2]};
  const Vector freedom{std::max(old[0], latency_freedom), price_freedom * old[1], price_freedom * old[2],
                       price_freedom * old[3]};
  // The unknowns are the moves, in units of each freedom. Many samples share their faults, so each counts for less.
  LeastSquares<terms> problem;
  for (const Sample& s : samples) {
    const double noise = relative_noise * s.seconds + noise_seconds;
    const double weight = 1 / (noise * noise * std::sqrt(samples.size()));
    const Vector slope{freedom[0], freedom[1] * s.work[0], freedom[2] * s.work[1], freedom[3] * s.work[2]};
    problem.add(slope, s.seconds - model.seconds(s.work), weight);
  }
  Vector least{};
  for (std::size_t i = 0; i < terms; ++i) {
    problem.add_prior(i, 0, 1);
    if (freedom[i] > 0) least[i] = -largest_fall * old[i] / freedom[i];
  }
  const Vector move = problem.solve(least);
  model.latency = std::max(1e-7, old[0] + move[0] * freedom[0]);
  for (std::size_t i = 1; i < terms; ++i) model.price[i - 1] = old[i] + move[i] * freedom[i];
  return adding_up(model, samples);
}

double median_error(const Model& model, std::span<const Sample> samples) {
  std::vector<double> errors;
  for (const Sample& s : samples) errors.push_back(std::abs(model.seconds(s.work) / s.seconds - 1));
  return median(std::move(errors));
}

/// Fits on every other sample, and judges on the rest. A single sample judges the prior.
double error_on_unseen(const Model& prior, std::span<const Sample> samples) {
  if (samples.size() == 1) return median_error(prior, samples);
  std::array<std::vector<Sample>, 2> halves;
  for (std::size_t i = 0; i < samples.size(); ++i) halves[i % 2].push_back(samples[i]);
  return median_error(fit(prior, halves[0]), halves[1]);
}

/// How far to move towards this run. One surprising run may be a busy moment; two in a row are a changed machine.
double gain(const Model& prior, double surprise, double measured_seconds) {
  if (prior.source == Source::guess) return 1;
  constexpr double telling_seconds = 1e-3;  // A shorter run mostly measures cold caches.
  const double evidence = measured_seconds / (measured_seconds + telling_seconds);
  if (prior.source != Source::learned || prior.runs == 0) return evidence;
  if (std::abs(surprise) < big_surprise) return 0.5 * evidence;
  const bool confirmed = prior.runs == 1 || prior.surprise * surprise > big_surprise * big_surprise;
  return (confirmed ? 1 : 0.1) * evidence;
}

}  // namespace

Model refit(const Model& prior, std::span<const Sample> samples) {
  if (samples.empty()) return prior;
  const std::vector<Sample> kept = without_spikes(prior, samples);
  const double surprise = std::log(ratio_to_prediction(prior, kept));
  const double step = gain(prior, surprise, total_seconds(kept));
  const auto towards = [&](double from, double to) { return from > 0 ? from * std::pow(to / from, step) : 0; };

  const Model fitted = fit(prior, kept);
  const bool is_own = prior.source == Source::learned && prior.runs > 0;
  const double error = error_on_unseen(prior, kept);
  Model model{.latency = towards(prior.latency, fitted.latency),
              .source = Source::learned,
              .samples = (is_own ? prior.samples : 0) + static_cast<Index>(kept.size()),
              .runs = (is_own ? prior.runs : 0) + 1,
              .error = prior.runs > 1 && is_own ? (prior.error + error) / 2 : error,
              .surprise = step > 0.5 ? 0 : surprise};
  for (std::size_t i = 0; i < model.price.size(); ++i) model.price[i] = towards(prior.price[i], fitted.price[i]);
  return model;
}

}  // namespace startile::detail

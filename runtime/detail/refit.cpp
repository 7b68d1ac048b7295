// One run seldom spans enough sizes to fix four coefficients. So the fit starts from the old ones and moves each as
// far as the samples speak for it.
#include <cmath>
#include <startile/runtime/detail/models.hpp>
#include <startile/runtime/detail/statistics.hpp>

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

/// Multiplicative updates (expectation-maximisation): each coefficient follows the ratio of measured to predicted
/// time in the samples, weighted by its share of each. Coefficients stay positive, and an unseen one stays put.
Model fit(Model model, std::span<const Sample> samples) {
  constexpr int rounds = 12;
  constexpr double inertia = 0.02;  // Of the total weight: a term with a smaller share than this hardly moves.
  for (int round = 0; round < rounds; ++round) {
    std::array<double, 4> wanted{};
    std::array<double, 4> given{};
    double total = 0;
    for (const Sample& s : samples) {
      const double predicted = model.seconds(s.work);
      const double weight = std::sqrt(predicted);  // Long tasks matter most, but short ones show the latency.
      total += weight;
      for (std::size_t i = 0; i < given.size(); ++i) {
        const double share = weight * (i == 0 ? model.latency : model.price[i - 1] * s.work[i - 1]) / predicted;
        given[i] += share;
        wanted[i] += share * s.seconds / predicted;
      }
    }
    const double overall = (wanted[0] + wanted[1] + wanted[2] + wanted[3]) / total;
    for (std::size_t i = 0; i < given.size(); ++i) {
      const double ratio = given[i] > 0 ? wanted[i] / given[i] : overall;
      (i == 0 ? model.latency : model.price[i - 1]) *= std::pow(ratio, given[i] / (given[i] + inertia * total));
    }
  }
  return model;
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
  double measured = 0;
  double predicted = 0;
  for (const Sample& s : kept) {
    measured += s.seconds;
    predicted += prior.seconds(s.work);
  }
  const double surprise = std::log(measured / predicted);
  const double step = gain(prior, surprise, measured);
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

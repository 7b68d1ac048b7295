#include <complex>
#include <numeric>
#include <startile/tasks/lens/fit/peaks.hpp>
#include <startile/tasks/lens/fit/summary.hpp>

namespace startile::lens {

using namespace detail;

namespace {

/// Returns one parameter's value in each draw.
std::vector<double> values_over(const Fitting& fit, const std::vector<double>& draws, Index p) {
  std::vector<double> values;
  for (const double x : fit.records(draws).row(p)) values.push_back(value_at(&fit.tables.parameters[p], x));
  return unwrapped(std::move(values), fit.tables.bounds[p]);
}

/// Whether a record lies within the bounds of a best model.
bool is_near(const Fitting& fit, const VectorXd& record) {
  return std::ranges::equal(fit.tables.parameters, record.head(fit.count()),
                            [](const FitParameter& p, double x) { return x >= p.near_least && x <= p.near_most; });
}

/// Returns the peaks, and some of the likeliest draws, from different chains.
Records candidates_for_best(const Fitting& fit, const std::vector<double>& list) {
  constexpr Index most_draws = 16;
  const auto draws = fit.records(list);
  const auto energy = [&](Index n) { return draws(fit.count() + RECORD_ENERGY, n); };
  std::vector<Index> best(std::min(fit.request.chains, draws.cols()));
  std::iota(best.begin(), best.end(), 0);
  std::optional<Index> best_near;
  for (Index n = 0; n < draws.cols(); ++n) {
    if (Index& own = best[n % fit.request.chains]; energy(n) < energy(own)) own = n;
    if (is_near(fit, draws.col(n)) && (!best_near || energy(n) < energy(*best_near))) best_near = n;
  }
  std::ranges::stable_sort(best, {}, energy);
  best.resize(std::min(most_draws, std::ssize(best)));
  if (best_near) best.push_back(*best_near);
  std::vector<double> all = fit.state.peaks;
  for (const Index n : best) std::ranges::copy(draws.col(n), std::back_inserter(all));
  return fit.records(all);
}

Marginal marginal_of(const Fitting& fit, const std::vector<double>& draws, Index p, double best) {
  const std::vector<double> values = values_over(fit, draws, p);
  const auto column = as_matrix(values, 1).array();
  const Mixing mixing = mixing_of(values, fit.request.chains);
  return {best,       column.mean(), std::sqrt((column - column.mean()).square().mean()), spread_of(values),
          mixing.ess, mixing.rhat};
}

/// Describes a parameter by the Gaussian approximation of a peak.
Marginal marginal_about(const Fitting& fit, const Gaussian& peak, Index p, double best) {
  const VectorXd unit = VectorXd::Unit(fit.count(), p);
  const double width = peak.root.transpose().triangularView<Eigen::Lower>().solve(unit).norm();
  const FitParameter& parameter = fit.tables.parameters[p];
  const double slope = value_slope(&parameter, peak.centre[p]);
  // A radius's root has no slope at 0, where the square of its width counts instead.
  const double std = std::max(std::abs(slope) * width, parameter.coordinate == COORDINATE_ROOT ? width * width : 0);
  return {best, NAN, std, {NAN, NAN, NAN}, NAN, NAN};
}

}  // namespace

std::vector<double> unwrapped(std::vector<double> samples, const Bounds& bounds) {
  if (!bounds.wraps) return samples;
  constexpr double rad_per_unit = 2 * std::numbers::pi / half_turn_deg;
  const double middle = (bounds.least + bounds.most) / 2;
  std::complex<double> sum;
  for (const double angle : samples) sum += std::polar(1.0, (angle - middle) * rad_per_unit);
  const double centre = middle + std::arg(sum) / rad_per_unit;
  for (double& angle : samples) angle = centre + std::remainder(angle - centre, half_turn_deg);
  return samples;
}

std::vector<double> detail::reported_draws(const Fitting& fit, const std::vector<double>& draws) {
  const Index row = std::ssize(fit.state.chains);
  Index length = std::ssize(draws) / row;
  for (Index factor = 2; factor * factor <= length; ++factor) {
    if (length % factor != 0) continue;
    --length;
    factor = 1;
  }
  return {draws.end() - length * row, draws.end()};
}

Mixing detail::worst_mixing(const Fitting& fit, const std::vector<double>& draws) {
  Mixing worst{0, HUGE_VAL};
  for (Index p = 0; p < fit.count(); ++p) {
    const Mixing own = mixing_of(values_over(fit, draws, p), fit.request.chains);
    worst = {std::max(worst.rhat, own.rhat), std::min(worst.ess, own.ess)};
  }
  return worst;
}

FitResult detail::result_of(Fitting& fit, bool is_converged) {
  const FitState& state = fit.state;
  const bool is_longer = is_converged || state.draws.size() >= state.earlier_draws.size();
  const std::vector<double> draws = fit.request.is_best_only
                                        ? std::vector<double>()
                                        : reported_draws(fit, is_longer ? state.draws : state.earlier_draws);
  const auto [best, score] = best_model(fit, candidates_for_best(fit, draws));
  FitResult result{is_converged, fit.problem.family().at(best), score, {}, {}, {}, {}, {}, NAN, state.evaluations};

  const std::vector<Gaussian> peaks = peaks_of(fit);
  double mass = 0;
  for (const Gaussian& peak : peaks) mass += std::exp(peak.log_mass - peaks[0].log_mass);
  for (Index k = 0; k < std::ssize(peaks); ++k)
    result.peaks.push_back({fit.records(state.peaks)(fit.count() + RECORD_CHI2, k),
                            std::exp(peaks[k].log_mass - peaks[0].log_mass) / mass});
  for (Index p = 0; p < fit.count(); ++p)
    result.parameters.push_back(draws.empty() ? marginal_about(fit, peaks[0], p, best[p])
                                              : marginal_of(fit, draws, p, best[p]));
  if (draws.empty()) return result;

  const auto records = fit.records(draws);
  for (const auto& record : records.colwise()) {
    std::ranges::copy(values_in(fit, record), std::back_inserter(result.samples));
    result.chi2.push_back(record[fit.count() + RECORD_CHI2]);
    result.ln_likelihood.push_back(-record[fit.count() + RECORD_ENERGY]);
  }
  result.acceptance =
      state.accepted / static_cast<double>((state.trajectories - state.window_start) * fit.request.chains);
  return result;
}

}  // namespace startile::lens

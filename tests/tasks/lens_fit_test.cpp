// Fits, against posteriors that are summed on a grid.
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/fit/convergence.hpp>
#include <startile/tests/support/lens_fit.hpp>

namespace startile::lens {
namespace {

Mock one_halo_mock(int systems, double error) {
  static const Mock exact = [] {
    Mock mock{{{{{main_halo()}}}, {}}};
    mock.observe(6, 0, 3);
    return mock;
  }();
  Mock mock = exact;
  mock.problem.observed.systems.resize(systems);
  mock.problem.observed.sigpos_arcsec = error;
  return mock;
}

FitResult fitted(const FitProblem& problem, const FitRequest& request) {
  Graph graph(test::session());
  return fit(graph, problem, request);
}

/// Returns the mean and the standard deviation of each of two parameters, by the plain reference on a grid.
std::array<Marginal, 2> summed_on_grid(const Mock& mock) {
  constexpr int side = 30;
  std::array<Marginal, 2> sums{};
  double total = 0;
  for (int n = 0; n < side * side; ++n) {
    std::array<double, 2> values{};
    double weight = 1;
    for (const int p : {0, 1}) {
      const Bounds bounds = bounds_of(mock.problem, p);
      const Prior& prior = mock.problem.parameters[p].prior;
      values[p] = std::lerp(bounds.least, bounds.most, ((p == 0 ? n % side : n / side) + 0.5) / side);
      if (prior.kind == Prior::Kind::gaussian) weight *= std::exp(-std::pow((values[p] - prior.a) / prior.b, 2) / 2);
    }
    weight *= std::exp(mock.plain_score(values).ln_likelihood);
    total += weight;
    for (const int p : {0, 1})
      sums[p] = {0, sums[p].mean + weight * values[p], sums[p].std + weight * values[p] * values[p]};
  }
  for (Marginal& sum : sums) sum = {0, sum.mean / total, std::sqrt(sum.std / total - std::pow(sum.mean / total, 2))};
  return sums;
}

void expect_the_grids_posterior(const Mock& mock, const FitRequest& request) {
  const FitResult result = fitted(mock.problem, request);
  if (result.parameters.empty()) return;  // Only rank 0 gets the result.
  EXPECT_TRUE(result.is_converged);
  const std::array<Marginal, 2> expected = summed_on_grid(mock);
  for (const int p : {0, 1}) {
    const Marginal& found = result.parameters[p];
    EXPECT_TRUE(found.ess >= request.ess && found.rhat < converged_rhat);
    EXPECT_NEAR(found.mean, expected[p].mean, 4 * expected[p].std / std::sqrt(request.ess)) << p;
    EXPECT_NEAR(found.std, expected[p].std, 4 * expected[p].std / std::sqrt(request.ess)) << p;
  }
  const std::size_t last = result.chi2.size() - 1;
  const Score plain = mock.plain_score(std::span(result.samples).last(2));
  EXPECT_NEAR(result.chi2[last], plain.chi2, 1e-4);
  EXPECT_NEAR(result.ln_likelihood[last], plain.ln_likelihood, 1e-4);
}

/// The priors of a radius and of a redshift both cut the posterior short.
Mock bounded_mock() {
  Mock mock = one_halo_mock(2, 1);
  mock.vary(Quantity::core, 0, 1.2, 1.2);
  mock.vary(Quantity::redshift, 0, mock.problem.observed.systems[1].z_source, 0.8, {1});
  return mock;
}

TEST(LensFitOnDevices, ChainsSampleABoundedPosteriorInRaggedTiles) {
  expect_the_grids_posterior(bounded_mock(), {.starts = 7, .chains = 5, .ess = 150, .tile = 3});
}

TEST(LensFitOnDevices, SearchesFindTheModelThatMadeExactImages) {
  Mock mock = one_halo_mock(6, 0.2);
  const Halo halo = main_halo();
  mock.vary(Quantity::x, 0, halo.x_arcsec, 4);
  mock.vary(Quantity::ellipticity, 0, halo.ellipticity, 0.3);
  mock.vary(Quantity::angle, 0, halo.angle_deg, 90);
  mock.vary(Quantity::core, 0, halo.core_arcsec, 5);
  mock.vary(Quantity::v_disp, 0, halo.v_disp_km_s, 300);
  const FitResult result = fitted(mock.problem, {.starts = 5, .is_best_only = true, .tile = 2});
  if (result.parameters.empty()) return;  // Only rank 0 gets the result.
  EXPECT_LE(result.score.chi2, 1e-6);
  EXPECT_TRUE(result.samples.empty() && result.peaks.size() == 1);
  for (std::size_t p = 0; p < mock.truth.size(); ++p)
    EXPECT_NEAR(result.parameters[p].best, mock.truth[p], 0.01 * result.parameters[p].std);
}

TEST(LensFit, LongChainsMatchTheGridClosely) {
  Mock mock = bounded_mock();
  expect_the_grids_posterior(mock, {.starts = 8, .ess = 20'000});
  mock.problem.observed.forme = 4;
  mock.problem.parameters[0].prior = {Prior::Kind::gaussian, 0.5, 0.7};
  expect_the_grids_posterior(mock, {.starts = 8, .ess = 20'000});
}

TEST(LensFit, ChainsJumpBetweenPeaksThatNoTrajectoryJoins) {
  // The halo looks the same at 25 and 205 degrees, and the prior holds one of the two peaks only in part.
  Mock mock = one_halo_mock(4, 0.6);
  mock.vary(Quantity::angle, 0, 120, 95);
  const FitResult result = fitted(mock.problem, {.starts = 32, .ess = 4000});
  EXPECT_TRUE(result.is_converged && result.peaks.size() == 2);
  double first = 0;
  double total = 0;
  for (int step = 0; step < 1900; ++step) {
    const double angle = 25.05 + 0.1 * step;
    const double weight = std::exp(mock.plain_score({&angle, 1}).ln_likelihood);
    first += angle < 115 ? weight : 0;
    total += weight;
  }
  const auto found = std::ranges::count_if(result.samples, [](double angle) { return angle < 115; });
  EXPECT_NEAR(static_cast<double>(found) / static_cast<double>(result.samples.size()), first / total, 0.03);
}

TEST(LensFit, AnAngleWrapsAroundTheEndsOfItsPrior) {
  Mock mock = one_halo_mock(4, 0.6);
  mock.vary(Quantity::angle, 0, 25, 90);
  const Marginal whole = fitted(mock.problem, {.starts = 8, .ess = 4000}).parameters[0];
  mock.problem.parameters[0].prior = {Prior::Kind::flat, 24, 204};
  const FitResult result = fitted(mock.problem, {.starts = 8, .ess = 4000});
  EXPECT_TRUE(result.is_converged);
  EXPECT_NEAR(result.parameters[0].mean, whole.mean, 0.1 * whole.std);
  EXPECT_NEAR(result.parameters[0].std, whole.std, 0.1 * whole.std);
  const auto [least, most] = std::ranges::minmax(result.samples);
  EXPECT_TRUE(least >= 24 && least < 25 && most > 203 && most <= 204);
}

TEST(LensFit, TheWidthsOfAWellConstrainedMockAreThoseOfItsGaussianApproximation) {
  Mock mock = one_halo_mock(6, 0.05);
  const Halo halo = main_halo();
  mock.vary(Quantity::y, 0, halo.y_arcsec, 4);
  mock.vary(Quantity::ellipticity, 0, halo.ellipticity, 0.2);
  mock.vary(Quantity::core, 0, halo.core_arcsec, 2);
  mock.vary(Quantity::v_disp, 0, halo.v_disp_km_s, 300);
  const FitResult peak = fitted(mock.problem, {.starts = 8, .is_best_only = true});
  const FitResult chains = fitted(mock.problem, {.starts = 8});
  for (std::size_t p = 0; p < mock.truth.size(); ++p)
    EXPECT_NEAR(chains.parameters[p].std / peak.parameters[p].std, 1, 0.1);
}

TEST(LensFit, AFitResumesFromAnyRoundWithTheSameBits) {
  const Mock mock = bounded_mock();
  std::vector<FitState> states;
  FitRequest request{.starts = 8, .chains = 6, .ess = 300};
  request.on_round = [&](const FitState& state, const FitProgress&) { states.push_back(state); };
  const FitResult whole = fitted(mock.problem, request);
  request.on_round = {};
  request.tile = 4;
  for (std::size_t n = states.size(); n > 0; n -= std::min<std::size_t>(n, 5)) {
    request.resume = states[n - 1];
    const FitResult resumed = fitted(mock.problem, request);
    EXPECT_TRUE(resumed.samples == whole.samples && resumed.score.chi2 == whole.score.chi2) << n;
  }
  request.resume->metric.pop_back();
  EXPECT_THROW(FitJob(mock.problem, request), InputError);
}

TEST(LensFit, MixingIsThatOfAnAutoregressiveProcess) {
  std::mt19937 random(1);
  std::normal_distribution normal;
  constexpr Index chains = 16;
  for (const double memory : {0.0, 0.5, 0.9}) {
    std::vector<double> draws;
    draws.reserve(4000 * chains);
    for (Index n = 0; n < 4000 * chains; ++n)
      draws.push_back(n < chains ? normal(random)
                                 : memory * draws[n - chains] + std::sqrt(1 - memory * memory) * normal(random));
    const detail::Mixing mixing = detail::mixing_of(draws, chains);
    EXPECT_NEAR(mixing.ess / static_cast<double>(draws.size()) * (1 + memory) / (1 - memory), 1, 0.15);
    EXPECT_NEAR(mixing.rhat, 1, 0.01);
    for (std::size_t n = 0; n < draws.size(); n += chains) draws[n] += 2;
    EXPECT_GT(detail::mixing_of(draws, chains).rhat, converged_rhat);
  }
  EXPECT_EQ(detail::mixing_of(std::vector(64, 3.1), 4).ess, 0);
}

}  // namespace
}  // namespace startile::lens

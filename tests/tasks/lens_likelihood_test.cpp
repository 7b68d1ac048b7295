// Likelihoods and their gradients, against the plain reference and its finite differences.
#include <startile/runtime/error.hpp>
#include <startile/tests/support/lens_fit.hpp>

namespace startile::lens {
namespace {

constexpr std::array formes{-1, -2, -10, 0, 4, 7};

/// Has every profile, and a parameter of every kind. With `planes`, its halos lie at three redshifts.
Mock make_rich_mock(bool planes) {
  using enum Quantity;
  Model model{{main_halo(),
               {Profile::nfw, planes ? 0.2 : 0.4, 30, 25, 0.1, 70},
               {Profile::sie, planes ? 0.7 : 0.4, -35, 20, 0.3, 10, 200},
               {Profile::sheet, 0.4, 0, 0, 0, 100, 0, 0, no_cut, 0.02, 0.03},
               {Profile::point_mass, planes ? 0.7 : 0.4, 3, -38, 0, 0, 0, 0, no_cut, 0, 0, 5e11},
               {Profile::piemd, 0.4, -30, -30, 0.5, 140, 250, 4},
               {Profile::nfw, 0.4, 40, -30, 0.05, 0, 300, 20}},
              {70, 0.3, planes ? 0.6 : 0.7, -1, 0}};
  const NfwSize size{.concentration = 5, .m200_solar = 1e14};
  set_nfw_size(model.halos[1], model.cosmology, size);
  Potfile potfile{{120, 6, 3.5, 4.5}};
  for (int n = 0; n < 15; ++n) {
    const double luminosity = 0.2 + 0.1 * n;
    potfile.members.push_back({model.halos.size(), luminosity});
    model.halos.push_back(
        {Profile::dpie, 0.4, (44 + n) * std::cos(n), (44 + n) * std::sin(n), 0.04 * n, 17.0 * n, 0, 0.05});
    scale_galaxy(model.halos.back(), potfile.scaling, luminosity);
  }
  Mock mock{{{model, {{1, size}}, {potfile}}, {}}};
  mock.observe(18, 0.1, 7);
  const Halo first = main_halo();
  for (const auto& [quantity, owner, value, reach] : std::vector<std::tuple<Quantity, std::size_t, double, double>>{
           {x, 0, first.x_arcsec, 2}, {y, 0, first.y_arcsec, 2}, {ellipticity, 0, 0.2, 0.15}, {angle, 0, 25, 90},
           {core, 0, 2, 1.5},         {v_disp, 0, 900, 100},     {cut, 0, 300, 200},          {x, 1, 30, 3},
           {concentration, 1, 5, 2},  {mass, 1, 1e14, 5e13},     {ellipticity, 2, 0.3, 0.2},  {v_disp, 2, 200, 100},
           {gamma, 3, 0.03, 0.03},    {kappa, 3, 0.02, 0.02},    {angle, 3, 100, 40},         {mass, 4, 5e11, 4e11},
           {core, 5, 4, 3},           {v_disp, 6, 300, 100},     {omega_m, 0, 0.3, 0.2},      {w0, 0, -1, 0.5},
           {wa, 0, 0, 0.5},           {galaxy_cut, 0, 6, 4},     {galaxy_v_disp, 0, 120, 50}, {slope, 0, 3.5, 1},
           {vdslope, 0, 4.5, 1}})
    mock.vary(quantity, owner, value, reach);
  if (planes) mock.vary(omega_x, 0, 0.6, 0.2);
  std::vector<System>& systems = mock.problem.observed.systems;
  mock.vary(redshift, 0, systems[17].z_source, 0.5, {17});
  systems.push_back(systems[2]);
  mock.problem.observed.variances.insert(mock.problem.observed.variances.end(), {0.03, 0.04});
  mock.vary(redshift, 0, systems[2].z_source, 0.5, {2, 18});
  return mock;
}

const Mock& rich_mock(bool planes) {
  static const std::array made{make_rich_mock(false), make_rich_mock(true)};
  return made[planes ? 1 : 0];
}

double reach_of(const Parameter& parameter) { return (parameter.prior.b - parameter.prior.a) / 2; }

/// Returns rows of values within this share of each prior's reach from the truth.
std::vector<double> rows_near(const Mock& mock, int count, double share, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<double> rows;
  for (int n = 0; n < count; ++n) {
    for (std::size_t p = 0; p < mock.truth.size(); ++p)
      rows.push_back(mock.truth[p] +
                     share * reach_of(mock.problem.parameters[p]) * std::uniform_real_distribution(-1.0, 1.0)(random));
  }
  return rows;
}

void expect_like(const Score& found, const Score& expected, int forme) {
  EXPECT_NEAR(found.chi2, expected.chi2, 1e-5 * expected.chi2);
  EXPECT_NEAR(found.ln_likelihood, expected.ln_likelihood, 1e-5 * expected.chi2);
  ASSERT_EQ(found.images.size(), expected.images.size());
  for (std::size_t i = 0; i < found.images.size(); ++i) {
    EXPECT_LE(apart(found.images[i].source_offset, expected.images[i].source_offset), 1e-7);
    EXPECT_TRUE(forme >= 0 || apart(found.images[i].miss, expected.images[i].miss) <= 1e-6) << i;
  }
}

TEST(LensLikelihoodOnDevices, EveryFormeInOneAndSeveralPlanesWithRaggedTiles) {
  for (const bool planes : {false, true}) {
    for (const int forme : formes) {
      SCOPED_TRACE(std::to_string(forme) + (planes ? " in planes" : ""));
      Mock mock = rich_mock(planes);
      mock.problem.observed.forme = forme;
      const std::vector<double> rows = rows_near(mock, 5, 0.03, 1);
      const std::vector<Score> scores = scores_of(mock.problem, rows, {.with_images = true, .tile = planes ? 2 : 0});
      ASSERT_EQ(scores.size(), 5U);
      for (const std::size_t n : {0, 4})
        expect_like(scores[n], mock.plain_score(std::span(rows).subspan(n * mock.truth.size(), mock.truth.size())),
                    forme);
    }
  }
  EXPECT_TRUE(scores_of(rich_mock(false).problem, {}, {.with_gradient = true}).empty());
}

TEST(LensLikelihoodOnDevices, GradientsAgreeWithFiniteDifferences) {
  for (const bool planes : {false, true}) {
    for (const int forme : formes) {
      Mock mock = rich_mock(planes);
      mock.problem.observed.forme = forme;
      const std::vector<double> at = rows_near(mock, 1, 0.01, 2);
      const Score score = scores_of(mock.problem, at, {.with_gradient = true})[0];
      constexpr double share = 1e-4;
      std::vector<double> rows;
      for (std::size_t n = 0; n < 2 * at.size(); ++n) {
        rows.insert(rows.end(), at.begin(), at.end());
        rows[n * at.size() + n / 2] += (n % 2 == 0 ? share : -share) * reach_of(mock.problem.parameters[n / 2]);
      }
      const std::vector<Score> beside = scores_of(mock.problem, rows, {});
      for (std::size_t p = 0; p < at.size(); ++p) {
        const double expected = (beside[2 * p].ln_likelihood - beside[2 * p + 1].ln_likelihood) / (2 * share);
        EXPECT_NEAR(score.gradient[p] * reach_of(mock.problem.parameters[p]), expected, 1e-3 * (1 + std::abs(expected)))
            << "parameter " << p << ", forme " << forme << (planes ? " in planes" : "");
      }
    }
  }
}

TEST(LensLikelihoodOnDevices, SummedPlanesAndFixedModels) {
  std::vector<Model> models(3, rich_mock(true).problem.lens.model);
  std::vector<Observations> observed(3, rich_mock(true).problem.observed);
  models[1].planes = Planes::summed;
  std::erase_if(models[1].halos, [](const Halo& halo) { return halo.profile == Profile::point_mass; });
  observed[1].forme = 4;
  observed[2].systems[3].z_source = 0.1;
  Graph graph(test::session());
  const std::vector<Score> scores = ScoreJob(models, observed, true).run(graph);
  if (!is_root()) return;
  for (const int n : {0, 1}) expect_like(scores[n], reference::score(models[n], observed[n]), observed[n].forme);
  EXPECT_EQ(scores[2].ln_likelihood, -HUGE_VAL);
}

TEST(LensLikelihoodOnDevices, ImagesAreSharedAndThenLostAsTheirSourceLeavesAFold) {
  // The two inner images of a round cored lens merge on its radial critical curve.
  Mock mock{{{{{{Profile::piemd, 0.4, 0, 0, 0, 0, 1000, 4}}}}, {}}};
  const PlainLens plain(mock.problem.lens.model, 2);
  double fold = 1;
  while (plain.source_of({fold + 1e-3, 0}).x_arcsec < plain.source_of({fold, 0}).x_arcsec) fold += 1e-3;
  double outer = -20;
  for (int n = 0; n < 99; ++n)
    outer += plain.source_of({fold + 0.5, 0}).x_arcsec - plain.source_of({outer, 0}).x_arcsec;
  mock.problem.observed.systems = {{{{fold - 0.5, 0}, {fold + 0.5, 0}, {outer, 0}}, 2}};
  mock.vary(Quantity::v_disp, 0, 1000, 50);
  std::vector<double> rows(40);
  for (std::size_t n = 0; n < rows.size(); ++n) rows[n] = 1000 - 0.1 * static_cast<double>(n);
  for (const bool is_distinct : {false, true}) {
    mock.problem.observed.is_distinct = is_distinct;
    const std::vector<Score> scores = scores_of(mock.problem, rows, {.with_images = true});
    std::array<int, 3> counts{};
    for (std::size_t n = 0; n < rows.size(); ++n) {
      const Score expected = mock.plain_score({&rows[n], 1});
      const bool is_lost = std::isnan(expected.chi2);
      ++counts[is_lost ? 2 : expected.images[0].shares_with == 1 ? 1 : 0];
      EXPECT_EQ(scores[n].images[0].shares_with, expected.images[0].shares_with) << n;
      EXPECT_TRUE(is_lost ? scores[n].ln_likelihood == -HUGE_VAL : std::abs(scores[n].chi2 / expected.chi2 - 1) < 1e-3)
          << n;
    }
    EXPECT_TRUE(counts[0] > 0 && (counts[1] > 0) != is_distinct && counts[2] > 0) << counts[0] << ' ' << counts[1];
  }
}

TEST(LensLikelihoodOnDevices, ValuesThatAreNotPhysicalHaveNoLikelihood) {
  const Mock& mock = rich_mock(false);
  const std::vector<std::pair<std::size_t, double>> faults{{2, -0.1}, {2, 1},   {4, 400},
                                                           {5, 0},    {0, NAN}, {mock.truth.size() - 1, 0.3}};
  std::vector<double> rows = rows_near(mock, narrow(std::ssize(faults)) + 1, 0, 0);
  for (std::size_t n = 0; n < faults.size(); ++n) rows[n * mock.truth.size() + faults[n].first] = faults[n].second;
  const std::vector<Score> scores = scores_of(mock.problem, rows, {.with_gradient = true});
  for (std::size_t n = 0; n < faults.size(); ++n)
    EXPECT_TRUE(scores[n].ln_likelihood == -HUGE_VAL && std::isnan(scores[n].gradient[0])) << n;
  EXPECT_TRUE(std::isfinite(scores.back().ln_likelihood));
}

TEST(LensLikelihood, PriorsAreCutToWhatIsPhysical) {
  Mock mock{{{{{main_halo()}}}, {}}};
  const auto bounds = [&](Quantity quantity, Prior prior) {
    mock.problem.parameters = {{"it", {quantity}, prior}};
    const Bounds found = bounds_of(mock.problem, 0);
    return std::tuple(found.least, found.most, found.wraps);
  };
  constexpr Prior::Kind flat = Prior::Kind::flat;
  EXPECT_EQ(bounds(Quantity::ellipticity, {flat, 0.7, -0.2}), std::tuple(0, 0.7, false));
  EXPECT_EQ(bounds(Quantity::core, {flat, 1, 500}), std::tuple(1, 300, false));
  EXPECT_EQ(bounds(Quantity::cut, {Prior::Kind::gaussian, 10, 5}), std::tuple(2, 50, false));
  EXPECT_EQ(bounds(Quantity::redshift, {flat, 0, 3}), std::tuple(0.4 + 1e-6, 3, false));
  EXPECT_EQ(bounds(Quantity::angle, {flat, -180, 180}), std::tuple(-180, 0, true));
  EXPECT_EQ(bounds(Quantity::angle, {flat, 0, 170}), std::tuple(0, 170, false));
  EXPECT_THROW(bounds(Quantity::redshift, {flat, 0.1, 0.4}), InputError);
  EXPECT_THROW(bounds(Quantity::x, {flat, 1, 1}), InputError);
  EXPECT_THROW(bounds(Quantity::x, {Prior::Kind::gaussian, 1, 0}), InputError);
}

TEST(LensLikelihood, BadProblemsAreRefused) {
  const std::vector<std::function<void(FitProblem&)>> faults{
      [](FitProblem& p) { p.observed.forme = 6; },
      [](FitProblem& p) { p.observed.sigpos_arcsec = 0; },
      [](FitProblem& p) { p.observed.systems[0].images.pop_back(); },
      [](FitProblem& p) { p.observed.systems[0].z_source = 0.4; },
      [](FitProblem& p) {
        p.observed = {p.observed.systems, -10};
      },
      [](FitProblem& p) {
        p.observed = {p.observed.systems, 0, 0.2, {}, true};
      },
      [](FitProblem& p) { p.parameters[1] = p.parameters[0]; },
      [](FitProblem& p) {
        p.parameters[0].variable = {Quantity::cut, 2};
      },
      [](FitProblem& p) {
        p.parameters[0].variable = {Quantity::x, 99};
      },
      [](FitProblem& p) {
        p.parameters[0].variable = {Quantity::slope, 1};
      },
      [](FitProblem& p) {
        p.parameters[0].variable = {Quantity::core, 1};
      },
      [](FitProblem& p) { p.parameters.back().systems = {17}; }};
  for (std::size_t n = 0; n < faults.size(); ++n) {
    FitProblem problem = rich_mock(false).problem;
    faults[n](problem);
    EXPECT_THROW(FitJob(problem, {}), InputError) << n;
  }
}

}  // namespace
}  // namespace startile::lens

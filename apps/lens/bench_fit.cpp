#include <cmath>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/formats/fit/model_text.hpp>
#include <startile/apps/lens/mock_cluster.hpp>
#include <startile/tasks/lens/fit.hpp>

namespace startile::bench {

namespace {

/// Returns `whole` times the scale, and at least `least`.
int scaled_count(int whole, double scale, int least) {
  return std::max(least, static_cast<int>(std::lround(whole * scale)));
}

/// At a scale of 1 and above, the mock has about as many halos and images as SMACS 0723.
MockFit mock_at(double scale, int forme) {
  return mock_fit(scaled_count(150, std::min(scale, 1.0), 10), scaled_count(20, std::min(scale, 1.0), 8), forme);
}

double relative_miss(double found, double expected) {
  const double miss = std::abs(found / expected - 1);
  return std::isnan(miss) ? HUGE_VAL : miss;
}

/// Models near the truth, as a sampler would ask for.
struct LikelihoodTrial {
  MockFit mock;
  Index models;
  std::vector<double> values;
  std::vector<lens::Score> scores;

  LikelihoodTrial(double scale, int forme) : mock(mock_at(scale, forme)), models(scaled_count(10'000, scale, 4)) {
    for (Index n = 0; n < models * std::ssize(mock.truth); ++n) {
      const std::size_t p = n % mock.truth.size();
      const lens::Prior& prior = mock.problem.parameters[p].prior;
      values.push_back(mock.truth[p] + 0.004 * (prior.b - prior.a) * std::sin(static_cast<double>(n * n)));
    }
  }

  [[nodiscard]] lens::LikelihoodJob job(Index tile) const {
    return {mock.problem, {values.data(), {std::ssize(mock.truth), models}}, {.tile = tile}};
  }
  [[nodiscard]] double error() const {
    double worst = 0;
    for (const Index n : {Index{0}, models / 2, models - 1}) {
      const auto row = std::span(values).subspan(n * mock.truth.size(), mock.truth.size());
      worst = std::max(worst, relative_miss(scores.at(n).chi2, plain_chi2(mock.problem, row)));
    }
    return worst;
  }
};

Workload likelihood_workload(const std::string& name, const std::string& plane, int forme) {
  const auto prepare = [=](Session&, double scale, Index tile) {
    const auto trial = std::make_shared<LikelihoodTrial>(scale, forme);
    return Trial{static_cast<double>(trial->models),
                 [trial, job = trial->job(tile)](Graph& graph) { trial->scores = job.run(graph); },
                 [trial] { return trial->error(); }};
  };
  const auto forecast = [=](const Machine& machine, double scale, Index tile) {
    const double made = std::min(scale, 1.0);
    Forecast one = LikelihoodTrial(made, forme).job(tile).forecast(machine);
    for (Load& load : one.loads) load = load.times(scale / made);
    return one;
  };
  return {name,     "chi2 in the " + plane + " plane of 10000 models of 150 halos, for 20 systems of images",
          "chi2/s", 1e-5,
          prepare,  forecast};
}

/// A scale under a tenth leaves too few chains to converge, and the fit then only seeks its best model.
lens::FitJob fit_at(const MockFit& mock, double scale, Index tile) {
  return {mock.problem,
          {.starts = std::min(scaled_count(256, scale, 4), 100'000),
           .chains = std::min(scaled_count(64, scale, 4), 4096),
           .is_best_only = scale < 0.1,
           .tile = tile}};
}

Workload fit_workload() {
  const auto prepare = [](Session& session, double scale, Index tile) {
    const auto mock = std::make_shared<const MockFit>(mock_at(scale, -1));
    const auto result = std::make_shared<lens::FitResult>();
    const bool is_root = session.ranks().is_root();
    const auto error = [=] {
      if (!is_root) return 0.0;
      return result->is_converged
                 ? relative_miss(result->score.chi2, plain_chi2(mock->problem, formats::best_values(*result)))
                 : HUGE_VAL;
    };
    const auto figures = [=] {
      const double ess = result->chi2.empty() ? 0 : std::ranges::min(result->parameters, {}, &lens::Marginal::ess).ess;
      return std::vector<std::pair<std::string, double>>{{"evaluations", result->evaluations}, {"ess", ess}};
    };
    return Trial{
        1, [=, job = fit_at(*mock, scale, tile)](Graph& graph) { *result = job.run(graph); }, error, {}, figures};
  };
  return {"lens-fit",
          "a fit of 19 parameters of 150 halos to 20 systems of images, until it has converged",
          "fit/s",
          1e-5,
          prepare,
          [](const Machine& machine, double scale, Index tile) {
            return fit_at(mock_at(scale, -1), scale, tile).forecast(machine);
          }};
}

}  // namespace

std::vector<Workload> lens_fit_workloads() {
  return {likelihood_workload("lens-chi2", "image", -1), likelihood_workload("lens-chi2-source", "source", 7),
          fit_workload()};
}

}  // namespace startile::bench

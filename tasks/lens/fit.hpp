/// @file
/// Fits a lens model to multiple images: its best model, and samples of its posterior.
#pragma once

#include <startile/tasks/lens/likelihood.hpp>
#include <startile/tasks/lens/posterior.hpp>

namespace startile::lens {

/// All that a fit knows between two rounds, from which it can go on. Its members are the sampler's own affair, and
/// docs/graphs/lens.md describes them. A record is a model's coordinates, and some of its figures.
struct FitState {
  Index evaluations = 0;
  std::vector<double> peaks;          ///< A record for each distinct peak of the posterior, the heaviest first.
  std::vector<double> curvatures;     ///< For each peak, a square matrix.
  std::vector<double> chains;         ///< A record for each chain.
  std::vector<double> metric;         ///< The inverse of the mass matrix.
  double step = 0;                    ///< The typical step of a trajectory.
  double length = 0;                  ///< The greatest length of a trajectory.
  Index trajectories = 0;             ///< How many each chain has made.
  Index windows = 0;                  ///< The windows of warm-up that have ended.
  Index window_length = 0;            ///< The trajectories of the present window, or 0 once the warm-up has ended.
  Index window_start = 0;             ///< The trajectories before the present window, or before the end of the warm-up.
  Index thinning = 1;                 ///< One draw in this many is kept.
  Index tested_at = 0;                ///< The trajectories at the last test of convergence.
  double accepted = 0;                ///< The moves of all chains since `window_start`.
  std::vector<double> draws;          ///< For each kept trajectory since `window_start`, each chain's record.
  std::vector<double> earlier_draws;  ///< Those of the last window, for as long as `draws` has fewer.
};

/// Where a fit stands after a round.
struct FitProgress {
  bool is_warming_up = false;
  bool is_last = false;     ///< Whether the fit ends with this round.
  double best_chi2 = 0;     ///< The least of any peak or chain so far.
  double rhat = 0;          ///< The greatest split R̂ of a parameter at the last test, or NaN.
  double ess = 0;           ///< The least effective sample size at that test, or NaN.
  double seconds_left = 0;  ///< An estimate from that test, or NaN.
};

struct FitRequest {
  std::uint64_t seed = 1;
  Index starts = 256;         ///< The draws of the prior from which peaks are sought, from 1 to 10⁵.
  Index chains = 64;          ///< From 4 to 4096.
  double ess = 400;           ///< The effective sample size that each parameter must reach, from 1 to 10⁵.
  Index least_rows = 0;       ///< The fewest samples to return, up to 10⁶.
  bool is_best_only = false;  ///< If true, no chain is run.
  double max_seconds = 3600;  ///< The fit ends, converged or not, with the first round that ends after this time.
  Index tile = 0;             ///< The number of starts or chains in a task, or 0 to choose it.
  /// What `on_round` was given in an earlier fit with the same problem, seed, starts and chains.
  std::optional<FitState> resume = {};
  /// Called on rank 0 once the peaks are found, and after each round.
  std::function<void(const FitState&, const FitProgress&)> on_round = {};
};

/// A fit has converged once every parameter has a split R̂ under this, and the effective sample size that was asked for.
inline constexpr double converged_rhat = 1.05;

/// One parameter's posterior. Without a chain, `std` is that of the Gaussian approximation, and the rest are NaN.
struct Marginal {
  double best = 0;
  double mean = 0;
  double std = 0;
  Spread spread = {};
  double ess = 0;
  double rhat = 0;
};

/// A local maximum of the posterior.
struct Peak {
  double chi2 = 0;
  double weight = 0;  ///< The peak's share of the posterior, by the Gaussian approximations of all peaks.
};

struct FitResult {
  bool is_converged = false;
  /// The model with the greatest likelihood within the flat priors and three standard deviations of the Gaussian ones.
  ScaledModel best;
  Score score;                       ///< That of `best`. Its images have their misses for any `forme`.
  std::vector<Marginal> parameters;  ///< In the order of the problem's.
  std::vector<Peak> peaks;
  /// A row of the parameters' values for each sample. The chains take turns, so row n is of chain n % chains.
  std::vector<double> samples;
  std::vector<double> chi2;           ///< For each sample.
  std::vector<double> ln_likelihood;  ///< For each sample.
  double acceptance = 0;              ///< The share of the trajectories that moved their chain, or NaN.
  Index evaluations = 0;              ///< Of the likelihood, most of them with its gradient.
};

/// Returns twice the number of images less the number of systems, and less the number of parameters.
Index degrees_of_freedom(const FitProblem& problem);

/// Returns a wrapping angle's samples, moved by half turns to lie together. Other samples are returned as they are.
std::vector<double> unwrapped(std::vector<double> samples, const Bounds& bounds);

/// Finds the peaks of a posterior from many starts, and samples it by Hamiltonian Monte Carlo until the chains have
/// converged. On one kind of device and one instruction set, the result is the same to the bit for any threads, ranks,
/// tiles and interruptions.
class FitJob {
 public:
  /// Throws InputError for a problem without parameters, and for a state that does not suit the problem.
  FitJob(FitProblem problem, FitRequest request);

  /// Returns the job's work, by which `SessionOptions::expected` chooses devices. How long the chains need is not known
  /// beforehand, so this assumes that each takes 20 evaluations times the square of the number of parameters.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts that work on `machine`, without running it.
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
  /// Returns the result on rank 0. Throws InputError if no start leads to a model that predicts every image.
  /// Collective, and waits for its tasks.
  FitResult run(Graph& graph) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

/// Runs a `FitJob`, and returns its result.
FitResult fit(Graph& graph, const FitProblem& problem, const FitRequest& request = {});

}  // namespace startile::lens

#include <fmt/format.h>

#include <chrono>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/fit/rounds.hpp>
#include <startile/tasks/lens/fit/summary.hpp>
#include <startile/tasks/lens/fit/warm_up.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto fit_job_name = "lens_fit";
constexpr Index first_window = 8;
/// The warm-up ends after a window whose chains agree this well.
constexpr double warm_rhat = 1.3;
/// R̂ says too little about shorter chains.
constexpr Index least_draws = 30;
/// A chain keeps at most about this many draws, unless they are nearly independent or are asked for.
constexpr Index most_kept_draws = 256;

void check_request(const FitRequest& request) {
  const auto require = [](const char* name, double value, double least, double most) {
    if (!(value >= least && value <= most))
      throw InputError(fmt::format("{} must be from {:g} to {:g}", parameter(name), least, most));
  };
  require("starts", static_cast<double>(request.starts), 1, 1e5);
  require("chains", static_cast<double>(request.chains), 4, 4096);
  require("ess", request.ess, 1, 1e5);
  require("least_rows", static_cast<double>(request.least_rows), 0, 1e6);
  require("max_seconds", request.max_seconds, 0, HUGE_VAL);
}

void check_state(const FitState& state, const FitTables& tables, Index chains) {
  const Index count = tables.shape.parameters;
  const Index record = record_doubles(&tables.shape);
  const Index peaks = std::ssize(state.peaks) / record;
  const bool has_sizes =
      peaks > 0 && std::ssize(state.peaks) == peaks * record && std::ssize(state.curvatures) == peaks * count * count &&
      std::ssize(state.chains) == chains * record && std::ssize(state.metric) == count * count &&
      std::ssize(state.draws) % (chains * record) == 0 && std::ssize(state.earlier_draws) % (chains * record) == 0;
  const Index done = state.trajectories - state.window_start;
  const bool has_counts = state.step > 0 && state.length > 0 && state.windows >= 0 && state.window_start >= 0 &&
                          done >= 0 && (state.window_length == 0 || done < state.window_length) && state.thinning > 0 &&
                          std::ssize(state.draws) == ceil_div(done, state.thinning) * chains * record;
  if (!has_sizes || !has_counts) throw InputError("the state to resume from is not one of this fit");
}

/// Takes a fit through its warm-up and its sampling. What it does next depends on the state alone, except that the
/// request decides when it stops.
class Schedule {
 public:
  explicit Schedule(Fitting& fit) : fit_(fit), state_(fit.state) {}

  FitResult run() {
    if (state_.peaks.empty()) {
      find_peaks(fit_);
      start_chains(fit_);
      state_.window_length = first_window;
    }
    progress_.best_chi2 = least_chi2(state_.peaks);
    // A resumed fit may have converged already.
    if (state_.window_length == 0 && state_.tested_at == state_.trajectories) measure();
    bool is_last = fit_.request.is_best_only || has_converged();
    tell(is_last);
    while (!is_last) {
      const double before = seconds();
      const Index done = state_.trajectories;
      run_round(fit_);
      seconds_each_ = (seconds() - before) / static_cast<double>(state_.trajectories - done);
      state_.window_length > 0 ? warm_up() : test();
      is_last = has_converged() || seconds() >= fit_.request.max_seconds;
      tell(is_last);
    }
    return result_of(fit_, fit_.request.is_best_only || has_converged());
  }

 private:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
  }
  [[nodiscard]] Index done() const { return state_.trajectories - state_.window_start; }
  [[nodiscard]] Index rows() const { return fit_.records(state_.draws).cols(); }
  [[nodiscard]] double least_chi2(const std::vector<double>& records) const {
    return fit_.records(records).row(fit_.count() + RECORD_CHI2).minCoeff();
  }
  [[nodiscard]] bool has_converged() const {
    return state_.window_length == 0 && done() > 0 && state_.tested_at == state_.trajectories &&
           mixing_.rhat < converged_rhat && mixing_.ess >= fit_.request.ess &&
           reported_rows_ >= fit_.request.least_rows;
  }

  void warm_up() {
    if (rows() >= most_kept_draws * fit_.request.chains) thin_draws(fit_);
    if (done() < state_.window_length) return;
    measure();
    retune(fit_);
    ++state_.windows;
    // The step was tuned for the metric before this one, so the last two must be alike.
    const bool is_warm =
        state_.windows >= 3 && mixing_.rhat < warm_rhat && mixing_.ess >= static_cast<double>(fit_.count());
    state_.window_length = is_warm ? 0 : ceil_div(7 * state_.window_length, 5);
    state_.window_start = state_.trajectories;
    state_.earlier_draws = std::exchange(state_.draws, {});
    state_.thinning = 1;
    state_.accepted = 0;
  }

  /// Tests convergence whenever the chains have grown by a sixteenth.
  void test() {
    if (done() < least_draws || 16 * (state_.trajectories - state_.tested_at) < done()) return;
    measure();
    if (rows() >= std::max(most_kept_draws * fit_.request.chains, 3 * fit_.request.least_rows) &&
        8 * mixing_.ess < static_cast<double>(rows())) {
      thin_draws(fit_);
      measure();
    }
    state_.tested_at = state_.trajectories;
  }

  void measure() {
    const std::vector<double> draws = reported_draws(fit_, state_.draws);
    mixing_ = worst_mixing(fit_, draws);
    reported_rows_ = fit_.records(draws).cols();
    // R̂² − 1 falls as one over the chains' length, and the other two grow with it.
    const double factor = std::max({(mixing_.rhat * mixing_.rhat - 1) / (converged_rhat * converged_rhat - 1),
                                    fit_.request.ess / mixing_.ess,
                                    static_cast<double>(fit_.request.least_rows) / static_cast<double>(rows())});
    trajectories_needed_ = factor * static_cast<double>(done());
  }

  void tell(bool is_last) {
    if (!fit_.request.on_round) return;
    const bool is_warming_up = state_.window_length > 0;
    const double left = trajectories_needed_ + static_cast<double>(state_.window_length - done());
    progress_ = {is_warming_up, is_last,     std::min(progress_.best_chi2, least_chi2(state_.chains)),
                 mixing_.rhat,  mixing_.ess, std::isfinite(left) ? std::max(left, 0.0) * seconds_each_ : NAN};
    fit_.request.on_round(state_, progress_);
  }

  Fitting& fit_;
  FitState& state_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  Mixing mixing_{NAN, NAN};
  Index reported_rows_ = 0;
  FitProgress progress_;
  double seconds_each_ = NAN;  ///< For one trajectory of all chains.
  double trajectories_needed_ = NAN;
};

}  // namespace

Index degrees_of_freedom(const FitProblem& problem) {
  Index count = -std::ssize(problem.parameters);
  for (const System& system : problem.observed.systems) count += 2 * (std::ssize(system.images) - 1);
  return count;
}

struct FitJob::Plan {
  FitProblem problem;
  FitRequest request;
  FitTables tables{problem};
};

FitJob::FitJob(FitProblem problem, FitRequest request) {
  if (problem.parameters.empty()) throw InputError("a fit needs at least one parameter");
  check_request(request);
  plan_ = std::make_shared<const Plan>(Plan{std::move(problem), std::move(request)});
  if (plan_->request.resume) check_state(*plan_->request.resume, plan_->tables, plan_->request.chains);
}

std::vector<Load> FitJob::loads() const {
  const FitRequest& request = plan_->request;
  std::vector<Load> all{peak_load(plan_->tables, request.starts)};
  if (request.is_best_only) return all;
  const AdvanceChains::Args args = chain_args(plan_->tables, request.chains);
  Load& chains = all.emplace_back(load_of<AdvanceChains>(args));
  chains.work = args.work(20 * std::pow(std::max(args.shape.parameters, 5), 2));
  chains.most_workers = args.models;
  return all;
}

Forecast FitJob::forecast(const Machine& machine) const {
  const FitRequest& request = plan_->request;
  const Index count = plan_->tables.shape.parameters;
  const Index rows = std::max(most_kept_draws * request.chains, request.least_rows);
  const Index workspaces = machine.ranks[0].groups[0].count * work_doubles(peak_args(plan_->tables, 1, {}).shape);
  const Index doubles =
      workspaces + 3 * rows * (count + RECORD_EXTRAS) + 4 * std::max<Index>(request.chains, 128) * count * count;
  return {fit_job_name, loads(), 2 * request.starts + (request.is_best_only ? 0 : 50 * request.chains),
          1 / static_cast<double>(machine.ranks.size()), doubles * Index{sizeof(double)}};
}

FitResult FitJob::run(Graph& graph) const {
  graph.expect(graph.plan([&](const Machine& machine) { return forecast(machine); }));
  FitWorkers workers(graph, plan_->tables, plan_->request.tile);
  FitResult result;
  workers.follow([&] {
    Fitting fitting{plan_->problem, plan_->tables, plan_->request, workers, plan_->request.resume.value_or(FitState{})};
    result = Schedule(fitting).run();
  });
  return result;
}

FitResult fit(Graph& graph, const FitProblem& problem, const FitRequest& request) {
  return FitJob(problem, request).run(graph);
}

}  // namespace startile::lens

// The three codelets of a lens fit: the likelihoods of some models, the searches from some starts, and the trajectories
// of some chains. Each is a sequence of kernels, which is the same on every back end. A GPU takes all of a task's
// models through it side by side, and a core takes one after another.
#pragma once

#include <startile/codelets/lens/trace.hpp>
#include <startile/codelets/prelude/team.hpp>

namespace startile::lens::detail {

#include <startile/codelets/lens/fit/types.math.h>

ST_KERNEL_NAME(fit_model, FIT_TEAM, 2);
ST_KERNEL_NAME(fit_sources, FIT_TEAM, 2);
ST_KERNEL_NAME(fit_images, FIT_TEAM, 2);
ST_KERNEL_NAME(fit_residuals, FIT_TEAM, 2);
ST_KERNEL_NAME(fit_take_values, FIT_TEAM, 2);
ST_KERNEL_NAME(fit_give_scores, FIT_TEAM, 2);
ST_KERNEL_NAME(fit_take_records, FIT_TEAM, 2);
ST_KERNEL_NAME(fit_search, FIT_TEAM, 2);
ST_KERNEL_NAME(fit_give_curvatures, FIT_TEAM, 2);
ST_KERNEL_NAME(fit_leap, FIT_TEAM, 2);

/// What all three codelets take. Their tile `work` has `work_doubles` for each model, and a core has its own instead.
struct FitArgs {
  FitShape shape = {};
  FitMethod method = {};
  int models = 0;

  /// Returns the pairs of a ray and a halo in this many evaluations of each model, with the other work counted as
  /// pairs. All tasks of a fit are alike, so a performance model could not tell several measures apart.
  [[nodiscard]] Work work(double evaluations) const {
    const bool has_slopes = method.slopes != SLOPES_NONE;
    const double with_variants = has_slopes ? shape.all_halos : shape.own_halos;
    const double halos =
        with_variants + method.in_image_plane * (2.5 * shape.own_halos + (has_slopes ? with_variants : 0));
    const double variants = has_slopes ? shape.variants : 1;
    return {evaluations * models * (shape.images * (halos + 4 * variants) + 10 * with_variants + 1000)};
  }

  /// Evaluates the models whose values are in `work`.
  void evaluate(const auto& teams, const FitMethod& how, const auto& tables, const auto& work) const {
    teams.launch(fit_model, models, 1, shape, how, tables, work);
    teams.launch(fit_sources, models, shape.batches, shape, how, tables, work);
    if (how.in_image_plane != 0) teams.launch(fit_images, models, shape.batches, shape, tables, work);
    teams.launch(fit_residuals, models, shape.batches, shape, how, tables, work);
  }
};

struct FitCodelet {
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  static Work operations(const FitArgs&) { return {100, 0, 0}; }
};

/// Takes a row of values for each model, and writes its row of scores and perhaps of images: see `fit_give_scores`.
struct ScoreModels : FitCodelet {
  static constexpr auto name = "lens_fit_scores";
  struct Args : FitArgs {
    int with_images = 0;
  };
  using Signature = void(Args, In<char>, In<double>, Scratch<double>, Out<double>, Out<ImageScore>);

  static Work work(const Args& a) { return a.work(1); }
  static void run(Cpu, const Args& a, In<char> tables, In<double> values, Scratch<double>, Out<double> scores,
                  Out<ImageScore> images);
  static void launch(const auto& teams, const Args& a, auto tables, auto values, auto work, auto scores, auto images) {
    if (a.models == 0) return;
    teams.launch(fit_take_values, a.models, 1, a.shape, values, tables, work);
    a.evaluate(teams, a.method, tables, work);
    teams.launch(fit_give_scores, a.models, 1, a.shape, a.method, a.with_images, tables, work, scores, images);
  }
};

/// Takes the record of each start, and writes that of its peak, and perhaps its curvature there.
struct FindPeaks : FitCodelet {
  static constexpr auto name = "lens_fit_peaks";
  struct Args : FitArgs {
    SearchStep step = {};
    int most_iterations = 1;
    int with_curvatures = 0;
  };
  using Signature = void(Args, In<char>, In<double>, Scratch<double>, Out<double>, Out<double>);

  /// A core leaves a search that has ended, which usually takes a third of the iterations.
  static Work work(const Args& a) { return a.work(ceil_div(a.most_iterations, 3)); }
  static void run(Cpu, const Args& a, In<char> tables, In<double> starts, Scratch<double>, Out<double> peaks,
                  Out<double> curvatures);
  static void launch(const auto& teams, const Args& a, auto tables, auto starts, auto work, auto peaks,
                     auto curvatures) {
    if (a.models == 0) return;
    teams.launch(fit_take_records, a.models, 1, a.shape, starts, tables, work);
    for (SearchStep step = a.step; step.iteration < a.most_iterations; ++step.iteration) {
      a.evaluate(teams, a.method, tables, work);
      teams.launch(fit_search, a.models, 1, a.shape, a.method, step, tables, work, peaks);
      if constexpr (requires { teams.has_found_peak(a.shape, work); }) {
        if (teams.has_found_peak(a.shape, work)) break;
      }
    }
    if (a.with_curvatures != 0) teams.launch(fit_give_curvatures, a.models, 1, a.shape, tables, work, curvatures);
  }
};

/// Takes the metric, each chain's record, and its random numbers. Writes each chain's record after each trajectory.
struct AdvanceChains : FitCodelet {
  static constexpr auto name = "lens_fit_chains";
  struct Args : FitArgs {
    Index first_trajectory = 0;  ///< How many trajectories each chain has behind it.
    int trajectories = 0;
    int most_steps = 1;
    int jumps = 0;  ///< Of the redshifts, after each trajectory.

    /// The lengths fill their range evenly, so that no direction of the posterior can come back to its start each time.
    [[nodiscard]] int steps_of(int trajectory) const {
      const auto share = static_cast<double>((first_trajectory + trajectory) * 377 % 610) / 610;
      return 1 + static_cast<int>((0.3 + 0.7 * share) * most_steps);
    }
    [[nodiscard]] Index evaluations() const {
      Index count = 1;
      for (int n = 0; n < trajectories; ++n) count += steps_of(n) + jumps + 1;
      return count;
    }
  };
  using Signature = void(Args, In<char>, In<double>, In<double>, In<double>, Scratch<double>, Out<double>);

  static Work work(const Args& a) { return a.work(static_cast<double>(a.evaluations())); }
  static void run(Cpu, const Args& a, In<char> tables, In<double> metric, In<double> chains, In<double> chances,
                  Scratch<double>, Out<double> draws);
  static void launch(const auto& teams, const Args& a, auto tables, auto metric, auto chains, auto chances, auto work,
                     auto draws) {
    if (a.models == 0 || a.trajectories == 0) return;
    const auto leap = [&](int stage, int trajectory, int jump) {
      FitMethod method = a.method;
      if (stage == LEAP_JUMP || stage == LEAP_FINISH) method.slopes = SLOPES_NONE;
      a.evaluate(teams, method, tables, work);
      teams.launch(fit_leap, a.models, 1, a.shape, method, Leap{stage, trajectory, a.trajectories, jump, a.jumps, 0},
                   tables, metric, chances, work, draws);
    };
    teams.launch(fit_take_records, a.models, 1, a.shape, chains, tables, work);
    for (int trajectory = 0; trajectory < a.trajectories; ++trajectory) {
      leap(LEAP_LAUNCH, trajectory, 0);
      for (int step = 1; step < a.steps_of(trajectory); ++step) leap(LEAP_ON, trajectory, 0);
      leap(LEAP_LAND, trajectory, 0);
      for (int jump = 1; jump <= a.jumps; ++jump) leap(LEAP_JUMP, trajectory, jump);
    }
    leap(LEAP_FINISH, a.trajectories, 0);
  }
};

using FitCodelets = CodeletList<ScoreModels, FindPeaks, AdvanceChains>;

}  // namespace startile::lens::detail

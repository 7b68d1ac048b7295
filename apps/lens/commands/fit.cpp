#include <fmt/format.h>

#include <cmath>
#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/formats/fit/folder.hpp>
#include <startile/apps/lens/formats/fit/tables.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::cli {

namespace {

lens::FitRequest fit_request_from(const Inputs& inputs) {
  const Arguments& given = inputs.arguments();
  const lens::FitRequest usual;
  return {.seed = static_cast<std::uint64_t>(given.count("--seed", 1, 0, Index{1} << 53)),
          .starts = given.count("--starts", usual.starts, 1, 100'000),
          .chains = given.count("--chains", usual.chains, 4, 4096),
          .ess = given.number("--ess", usual.ess, 1, 1e5),
          .is_best_only = given.has("--best-only"),
          .max_seconds = given.number("--max-seconds", usual.max_seconds, 0, 1e9),
          .tile = inputs.tile()};
}

std::string progress_line(const lens::FitProgress& progress) {
  std::string line = fmt::format("{}: least chi2 so far {:.2f}", progress.is_warming_up ? "warming up" : "sampling",
                                 progress.best_chi2);
  if (std::isfinite(progress.rhat)) line += fmt::format(", Rhat {:.3f}, ESS {:.0f}", progress.rhat, progress.ess);
  if (std::isfinite(progress.seconds_left) && !progress.is_last)
    line += fmt::format(", {} {:.0f} s left", progress.is_warming_up ? "at least" : "about",
                        std::ceil(progress.seconds_left));
  return line;
}

class FitCommand {
 public:
  static Usage usage() {
    const std::vector<Option> own{
        {"MODEL", "", "A Lenstool .par file with priors, whose multfile names the multiple images", true},
        {"-o,--output", "DIR", "The folder for best.par, bestopt.par, bayes.dat, chires.dat, fit.json and corner.png",
         true},
        {"--seed", "N", "Sets the random numbers (default: 1)"},
        {"--starts", "N", "Seeks peaks from this many draws of the prior (default: 256)"},
        {"--chains", "N", "Runs this many Markov chains (default: 64). Fewer end sooner on few cores"},
        {"--ess", "N", "The effective sample size that every parameter must reach (default: 400)"},
        {"--best-only", "", "Finds the best model, and runs no chain"},
        {"--distinct", "", "Rules out models that predict one image where two are seen"},
        {"--max-seconds", "S", "After this time, a fit that has not converged ends with exit code 3 (default: 3600)"},
        {"--checkpoint-seconds", "S",
         "Saves DIR/checkpoint this often. The same command resumes from it (default: 60)"},
        {"--restart", "", "Begins again, and replaces the checkpoint"}};
    return {{"lens", "fit"},
            "Fits a model to multiple images: the best model, and samples of the posterior",
            own + likelihood_options()};
  }

  explicit FitCommand(Inputs& inputs)
      : inputs_(inputs),
        file_(formats::read_fit_file(inputs.arguments().text("MODEL"), likelihood_choices(inputs.arguments()))),
        request_(formats::request_for(file_, fit_request_from(inputs))),
        folder_(inputs.arguments().text("--output"), file_, request_,
                inputs.arguments().number("--checkpoint-seconds", 60, 0, 1e9)) {
    for (const std::filesystem::path& path : file_.par.files) inputs.add(path, as_settings);
    Console& console = inputs.console();
    console.warn(file_.par.warnings);
    console.leave_out_bar();
    if (inputs.ranks().is_root()) request_.resume = folder_.saved_state(inputs.arguments().has("--restart"));
    request_.on_round = [this](const lens::FitState& state, const lens::FitProgress& progress) {
      folder_.keep(state, progress);
      if (!request_.is_best_only) tell(progress);
    };
    job_.emplace(file_.problem, request_);
    console.log(fmt::format("read {} halos, {} parameters, and {} images of {} systems{}", file_.par.model.halos.size(),
                            file_.priors.size(), file_.images.size(), file_.problem.observed.systems.size(),
                            request_.resume ? ", and the checkpoint" : ""));
  }

  void open(CommandOutputs& outputs) { folder_.open(outputs, inputs_.ranks(), outputs.is_dry()); }
  [[nodiscard]] lens::FitJob job() const { return *job_; }

  ReportKeys write(const lens::FitResult& result, Console& console) {
    console.warn(folder_.write(request_, result));
    console.print(formats::fit_summary(file_, result));
    if (!result.is_converged)
      console.end_with(3, formats::why_unconverged(file_, request_, result) + ". The same command goes on from here");
    return {
        {"halos", file_.par.model.halos.size()}, {"images", file_.images.size()}, {"parameters", file_.priors.size()},
        {"evaluations", result.evaluations},     {"chi2", result.score.chi2},     {"converged", result.is_converged}};
  }

 private:
  /// A terminal or a log gets a line every few seconds, and any other stderr one a minute.
  void tell(const lens::FitProgress& progress) {
    const double now = detail::now();
    const bool is_due = now - due_at_ >= 60;
    if (!is_due && !progress.is_last && now - told_at_ < 3) return;
    inputs_.console().tell_progress(progress_line(progress), is_due);
    told_at_ = now;
    if (is_due) due_at_ = now;
  }

  Inputs& inputs_;
  formats::FitFile file_;
  lens::FitRequest request_;
  formats::FitFolder folder_;
  std::optional<lens::FitJob> job_;
  double told_at_ = -HUGE_VAL;
  double due_at_ = detail::now();
};

}  // namespace

Command lens_fit_command() { return job_command<FitCommand>(); }

}  // namespace startile::cli

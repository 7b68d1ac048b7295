#include <fmt/format.h>

#include <cmath>
#include <startile/apps/lens/commands/magnification.hpp>
#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/formats/fit/tables.hpp>
#include <startile/apps/lens/formats/systems.hpp>

namespace startile::cli {

namespace {

/// Returns the power of |mu| by which a system's rays are weighed: that of `--barycentre`, or else the model's.
double mu_power(const Arguments& arguments, const formats::ParFile& par) {
  if (!arguments.has("--barycentre")) return formats::mu_power_of(par, likelihood_choices(arguments).forme);
  return std::array{0.0, 1.0, 0.5}.at(arguments.choice("--barycentre", {"mean", "mu", "root-mu"}));
}

/// Returns a square that holds all observed images, with a margin.
lens::Field field_about(std::span<const lens::System> systems) {
  lens::Field box = lens::no_field;
  for (const lens::System& system : systems) {
    for (const lens::Offset& at : system.images) box = lens::including(box, at);
  }
  const double half = 0.6 * std::max(box.x_max - box.x_min, box.y_max - box.y_min) + 2;
  return lens::including(lens::no_field, {(box.x_min + box.x_max) / 2, (box.y_min + box.y_max) / 2}, half);
}

double median_redshift(std::span<const lens::System> systems) {
  std::vector<double> redshifts(systems.size());
  std::ranges::transform(systems, redshifts.begin(), &lens::System::z_source);
  return lens::spread_of(redshifts)[1];
}

formats::Record record_of(const formats::Arc& arc, const lens::Residual& residual) {
  const lens::Offset miss = residual.miss.value_or(lens::Offset{NAN, NAN});
  return {{"id", arc.id},         {"system", arc.system}, {"z", arc.z},          {"x", arc.at.x_arcsec},
          {"y", arc.at.y_arcsec}, {"mu", residual.mu},    {"dx", miss.x_arcsec}, {"dy", miss.y_arcsec}};
}

std::filesystem::path catalogue_from(const Arguments& arguments, const formats::ParFile& par) {
  if (arguments.has("IMAGES")) return arguments.text("IMAGES");
  const std::optional<std::filesystem::path> named = formats::multfile_of(par);
  if (!named)
    throw InputError(par.files[0].string() + " has no `multfile`: give the catalogue of multiple images after it");
  return *named;
}

struct CheckResult {
  std::vector<lens::Residual> residuals;
  std::vector<lens::Score> own_score;  ///< Empty if the model's likelihood is not one of ours.
  std::vector<lens::Score> row_scores;
  LensBackdrop backdrop;
};

class CheckCommand {
 public:
  static Usage usage() {
    const std::vector<Option> own{
        model_option(),
        {"IMAGES", "",
         "Lenstool's catalogue of multiple images: rows of id RA Dec a b angle z (default: the model's multfile)"},
        {"--bayes", "FILE", "Also gives the chi2 of each row of this chain. MODEL is then its bestopt.par"},
        posterior_options()[1],
        {"--barycenter,--barycentre", "mean|mu|root-mu",
         "A system's source is its rays' plain mean, or that weighted by |mu| or its root (default: by the model's "
         "forme)"},
        json_option(),
        output_option()};
    return {{"lens", "check"},
            "How well a model gives back the observed images: each residual, the rms and chi2",
            own + likelihood_options() +
                picture_options("the observed and predicted images over the magnification", "check") + plane_options()};
  }

  explicit CheckCommand(Inputs& inputs)
      : arguments_(inputs.arguments()),
        models_(read_models(inputs, arguments_.values.at("MODEL"))),
        picture_(inputs, models_.par) {
    const formats::ParFile& par = models_.par;
    std::vector<std::string> warnings;
    const std::filesystem::path catalogue = catalogue_from(arguments_, par);
    const formats::LikelihoodChoices choices = likelihood_choices(arguments_);
    const double power = mu_power(arguments_, par);
    systems_ = formats::read_systems(catalogue, par.model, formats::fitted_redshifts(par), warnings);
    inputs.add(catalogue, as_settings);
    const lens::CheckJob check(par.model, {systems_.kept, power > 0, inputs.tile(), power});
    const std::optional<lens::ScoreJob> own = score_of_model(catalogue, choices, warnings);
    inputs.console().warn(warnings);
    for (const formats::Redshifts& redshifts : models_.chain.redshifts)
      observed_in_rows_.push_back(observations_of(formats::systems_at(systems_.arcs, redshifts), choices));
    const lens::ScoreJob rows(models_.chain.models, observed_in_rows_);
    job_.add_stages_of(check);
    if (own) job_.add_stages_of(*own);
    job_.add_stages_of(rows);
    picture_.plan(field_about(systems_.kept), median_redshift(systems_.kept), job_);
    job_.run = [this, check, own, rows](Graph& graph) {
      return CheckResult{check.run(graph), own ? own->run(graph) : std::vector<lens::Score>(), rows.run(graph),
                         picture_.compute(graph)};
    };
  }

  void open(CommandOutputs& outputs) {
    file_ = outputs.for_flag("--output");
    picture_.open(outputs, "check");
  }
  [[nodiscard]] CombinedJob<CheckResult> job() const { return job_; }

  ReportKeys write(const CheckResult& result, Console& console) {
    std::map<std::size_t, lens::Residual> by_row;
    for (std::size_t n = 0; n < result.residuals.size(); ++n) by_row[systems_.rows[n]] = result.residuals[n];
    std::vector<lens::Residual> residuals;
    std::vector<formats::Record> rows;
    formats::Marks marks;
    for (const auto& [row, residual] : by_row) {
      const formats::Arc& arc = systems_.arcs[row];
      residuals.push_back(residual);
      rows.push_back(record_of(arc, residual));
      marks.observed.push_back({arc.at, arc.id});
      if (const std::optional<lens::Offset>& miss = residual.miss)
        marks.images.push_back({{arc.at.x_arcsec + miss->x_arcsec, arc.at.y_arcsec + miss->y_arcsec}});
    }
    const Index count = std::ssize(rows);
    const lens::CheckSummary rms = lens::summary_of(residuals);
    if (rms.matched < count)
      console.warn({fmt::format("{} of the {} images have no match within 5 arcsec, so there is no `rms_image`",
                                count - rms.matched, count)});
    formats::Record summary{{"n_systems", std::ssize(systems_.kept)},
                            {"n_images", count},
                            {"n_matched", rms.matched},
                            {"n_left_out", std::ssize(systems_.arcs) - count},
                            {"rms_image", rms.rms_image},
                            {"rms_matched", rms.rms_matched},
                            {"rms_source", rms.rms_source}};
    const lens::Score score = result.own_score.empty() ? lens::Score{NAN, NAN} : result.own_score[0];
    summary.insert(summary.end(),
                   {{"chi2", score.chi2}, {"ln_likelihood", std::isnan(score.chi2) ? NAN : score.ln_likelihood}});
    if (!result.own_score.empty())
      summary.insert(summary.end(), {{"forme", Index{observed_.forme}}, {"sigpos", observed_.sigpos_arcsec}});
    ReportKeys lists{{"shared", formats::shared_pairs(observed_, score)}};
    std::string comments = formats::comment_of(summary);
    for (const std::array<std::string, 2> pair : lists["shared"])
      comments += formats::comment_of({{"shared", pair[0] + ' ' + pair[1]}});
    for (Index n = 0; n < std::ssize(result.row_scores); ++n) {
      lists["chi2_rows"].push_back(result.row_scores[n].chi2);
      comments += formats::comment_of({{"sample", n + 1}, {"chi2", result.row_scores[n].chi2}});
    }
    picture_.write(result.backdrop, [&] { return marks; });
    console.answer(file_, arguments_.has("--json")
                              ? formats::json_of(summary, lists, std::array{formats::RecordList{"images", rows}})
                              : formats::table_of(rows) + comments);
    return models_.report_keys(summary);
  }

 private:
  [[nodiscard]] lens::Observations observations_of(const formats::Systems& systems,
                                                   const formats::LikelihoodChoices& choices) const {
    lens::Observations observed = formats::read_likelihood(models_.par, choices, systems.arcs, systems.rows);
    observed.systems = systems.kept;
    return observed;
  }

  /// The residuals need no likelihood, so one that we lack is refused only if a flag asks for it.
  std::optional<lens::ScoreJob> score_of_model(const std::filesystem::path& catalogue,
                                               const formats::LikelihoodChoices& choices,
                                               std::vector<std::string>& warnings) {
    try {
      if (formats::reads_axes(formats::forme_of(models_.par, choices))) {
        const std::vector<formats::Arc> shaped = formats::read_arcs(catalogue, models_.par.model, true);
        for (std::size_t row = 0; row < shaped.size(); ++row)
          std::tie(systems_.arcs.at(row).a, systems_.arcs.at(row).b) = std::pair(shaped[row].a, shaped[row].b);
      }
      observed_ = observations_of(systems_, choices);
      return lens::ScoreJob({&models_.par.model, 1}, {&observed_, 1}, true);
    } catch (const InputError& error) {
      if (choices.forme || choices.sigpos_arcsec || models_.samples() > 0) throw;
      warnings.push_back("there is no `chi2`, since " + error.spelled(formats::as_flag));
      return std::nullopt;
    }
  }

  const Arguments& arguments_;
  LensModels models_;
  MagnificationPicture picture_;
  formats::Systems systems_;
  lens::Observations observed_;
  std::vector<lens::Observations> observed_in_rows_;
  CombinedJob<CheckResult> job_;
  OutputFile* file_ = nullptr;
};

}  // namespace

Command lens_check_command() { return job_command<CheckCommand>(); }

}  // namespace startile::cli

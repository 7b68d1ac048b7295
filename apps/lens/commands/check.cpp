#include <fmt/format.h>

#include <cmath>
#include <startile/apps/lens/commands/magnification.hpp>
#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/formats/systems.hpp>

namespace startile::cli {

namespace {

/// Returns the power of |mu| by which a system's rays are weighed: that of `--barycentre`, or else the model's.
double mu_power(const Arguments& arguments, const formats::ParFile& par) {
  if (!arguments.has("--barycentre")) return formats::mu_power_of(par);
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

struct CheckResult {
  std::vector<lens::Residual> residuals;
  LensBackdrop backdrop;
};

class CheckCommand {
 public:
  static Usage usage() {
    const std::vector<Option> own{
        model_option(),
        {"IMAGES", "", "Lenstool's catalogue of multiple images: rows of id RA Dec a b angle z", true},
        {"--barycenter,--barycentre", "mean|mu|root-mu",
         "A system's source is its rays' plain mean, or that weighted by |mu| or its root (default: by the model's "
         "forme)"},
        json_option(),
        output_option()};
    return {
        {"lens", "check"},
        "How well a model gives back the observed images: each residual, and the rms",
        own + picture_options("the observed and predicted images over the magnification", "check") + plane_options()};
  }

  explicit CheckCommand(Inputs& inputs)
      : arguments_(inputs.arguments()),
        models_(read_models(inputs, arguments_.values.at("MODEL"))),
        picture_(inputs, models_.par) {
    const formats::ParFile& par = models_.par;
    std::vector<std::string> warnings;
    systems_ = formats::read_systems(arguments_.text("IMAGES"), par.model, formats::fitted_redshifts(par), warnings);
    inputs.add(arguments_.text("IMAGES"), as_settings);
    inputs.console().warn(warnings);
    const double power = mu_power(arguments_, par);
    const lens::CheckJob check(par.model, {systems_.kept, power > 0, inputs.tile(), power});
    job_.add_stages_of(check);
    picture_.plan(field_about(systems_.kept), median_redshift(systems_.kept), job_);
    job_.run = [this, check](Graph& graph) { return CheckResult{check.run(graph), picture_.compute(graph)}; };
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
    const formats::Record summary{{"n_systems", std::ssize(systems_.kept)},
                                  {"n_images", count},
                                  {"n_matched", rms.matched},
                                  {"n_left_out", std::ssize(systems_.arcs) - count},
                                  {"rms_image", rms.rms_image},
                                  {"rms_matched", rms.rms_matched},
                                  {"rms_source", rms.rms_source}};
    picture_.write(result.backdrop, [&] { return marks; });
    console.answer(file_, arguments_.has("--json")
                              ? formats::json_of(summary, std::array{formats::RecordList{"images", rows}})
                              : formats::table_of(rows) + formats::comment_of(summary));
    return models_.report_keys(summary);
  }

 private:
  const Arguments& arguments_;
  LensModels models_;
  MagnificationPicture picture_;
  formats::Systems systems_;
  CombinedJob<CheckResult> job_;
  OutputFile* file_ = nullptr;
};

}  // namespace

Command lens_check_command() { return job_command<CheckCommand>(); }

}  // namespace startile::cli

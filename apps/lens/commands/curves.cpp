#include <startile/apps/lens/commands/magnification.hpp>
#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/formats/curves.hpp>

namespace startile::cli {

namespace {

class CurvesCommand {
 public:
  static Usage usage() {
    const std::vector<Option> own{
        model_option(), {"--zs", "Z|norm", "The source's redshift, or norm for distance ratios of 1 (required)"},
        field_option(), {"--step", "ARCSEC", "The size of a cell; smaller loops may be lost (default 0.05)"},
        json_option(),  {"-o,--output", "FILE.reg", "Writes DS9 regions, or JSON if the name ends in .json"}};
    return {{"lens", "curves"},
            "Critical curves and caustics",
            own + picture_options("the curves over the magnification", "curves") + plane_options()};
  }

  explicit CurvesCommand(Inputs& inputs)
      : arguments_(inputs.arguments()),
        models_(read_models(inputs, arguments_.values.at("MODEL"))),
        picture_(inputs, models_.par),
        saves_json_(formats::lower_case(arguments_.text("--output")).ends_with(".json")) {
    const lens::CurveRequest request{
        field_from(arguments_, models_.par), source_redshift(arguments_),
        arguments_.number("--step", lens::CurveRequest{}.step_arcsec, 1e-6, lens::max_angle_arcsec), inputs.tile()};
    if (arguments_.has("--output") && !saves_json_ && !models_.par.model.reference)
      throw InputError(
          "`-o` writes regions in degrees, which needs a `reference` in the model's runmode: use `--json`");
    const lens::CurvesJob search(models_.par.model, request);
    job_.add_stages_of(search);
    picture_.plan(request.field, request.z_source, job_, false);
    job_.run = [this, search](Graph& graph) {
      std::vector<lens::Curve> curves = search.run(graph);
      LensBackdrop backdrop = picture_.compute(graph);
      backdrop.curves = std::move(curves);
      return backdrop;
    };
  }

  void open(CommandOutputs& outputs) {
    file_ = outputs.for_flag("--output");
    picture_.open(outputs, "curves");
  }
  [[nodiscard]] CombinedJob<LensBackdrop> job() const { return job_; }

  ReportKeys write(const LensBackdrop& backdrop, Console& console) {
    picture_.write(backdrop, [] { return formats::Marks(); });
    const std::vector<lens::Curve>& curves = backdrop.curves;
    if (arguments_.has("--json") && !saves_json_) console.print(formats::curves_json(curves));
    if (file_ != nullptr)
      file_->append(saves_json_ ? formats::curves_json(curves) : formats::curves_regions(curves, models_.par.model));
    if (!arguments_.has("--json") && file_ == nullptr) console.print(formats::curves_table(curves));
    if (curves.empty()) console.warn({"no critical curve crosses this field"});
    Index vertices = 0;
    for (const lens::Curve& curve : curves) vertices += std::ssize(curve.critical);
    return models_.report_keys({{"curves", std::ssize(curves)}, {"vertices", vertices}});
  }

 private:
  const Arguments& arguments_;
  LensModels models_;
  MagnificationPicture picture_;
  bool saves_json_;
  CombinedJob<LensBackdrop> job_;
  OutputFile* file_ = nullptr;
};

}  // namespace

Command lens_curves_command() { return job_command<CurvesCommand>(); }

}  // namespace startile::cli

#include <startile/apps/lens/commands/lens_job.hpp>
#include <startile/apps/lens/formats/curves.hpp>

namespace startile::cli {

namespace {

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  LensJob job(invocation, arguments.values.at("MODEL"));
  const lens::Model& model = job.models.par.model;
  const bool saves_json = formats::lower_case(arguments.text("--output")).ends_with(".json");
  lens::CurveRequest request;
  invocation.read([&] {
    request = {field_from(arguments, job.models.par), source_redshift(arguments),
               arguments.number("--step", request.step_arcsec, 1e-6, lens::max_angle_arcsec), invocation.tile()};
    if (arguments.has("--output") && !saves_json && !model.reference)
      throw InputError(
          "`-o` writes regions in degrees, which needs a `reference` in the model's runmode: use `--json`");
    job.prospect = lens::curves_prospect(model, request);
    job.plan_picture("curves", request.field, request.z_source);
  });
  Graph* graph = job.start();
  if (graph == nullptr) return;
  const std::vector<lens::Curve> curves = lens::curves(*graph, model, request);
  job.draw({}, curves);

  if (arguments.has("--json") && !saves_json) invocation.print(formats::curves_json(curves));
  if (arguments.has("--output"))
    job.answer(saves_json ? formats::curves_json(curves) : formats::curves_regions(curves, model));
  if (!arguments.has("--json") && !arguments.has("--output")) job.answer(formats::curves_table(curves));
  if (curves.empty()) invocation.warn({"no critical curve crosses this field"});
  Index vertices = 0;
  for (const lens::Curve& curve : curves) vertices += std::ssize(curve.critical);
  job.finish({{"curves", std::ssize(curves)}, {"vertices", vertices}});
}

}  // namespace

Command lens_curves_command() {
  const std::vector<Option> own{
      model_option(), {"--zs", "Z|norm", "The source's redshift, or norm for distance ratios of 1 (required)"},
      field_option(), {"--step", "ARCSEC", "The size of a cell; smaller loops may be lost (default 0.05)"},
      json_option(),  {"-o,--output", "FILE.reg", "Writes DS9 regions, or JSON if the name ends in .json"}};
  return {{"lens", "curves"},
          "Critical curves and caustics",
          own + picture_options("the curves over the magnification", "curves") + plane_options() + computing_options(),
          run,
          true};
}

}  // namespace startile::cli

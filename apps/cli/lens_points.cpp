#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <startile/apps/cli/lens.hpp>
#include <startile/apps/formats/points.hpp>

namespace startile::cli {

namespace {

void warn_of_unlensed(Invocation& invocation, const lens::Model& model, const std::vector<lens::Point>& points) {
  double nearest = lens::normalised;
  for (const lens::Halo& halo : model.halos) nearest = std::min(nearest, halo.z);
  const auto count =
      std::count_if(points.begin(), points.end(), [&](const lens::Point& p) { return p.z_source <= nearest; });
  if (count > 0)
    invocation.warn({fmt::format("{} of the {} points are behind no halo, and are not lensed", count, points.size())});
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  formats::ParFile par = read_model(invocation);
  std::vector<lens::Point> points;
  Load load;
  invocation.read([&] {
    std::optional<double> z_source;
    if (formats::lower_case(arguments.text("--zs")) != "column") {
      z_source = source_redshift(arguments, "the sources' redshift, norm, or column");
    }
    std::vector<std::string> warnings;
    points = formats::read_points(arguments.text("POINTS"), par.model, arguments.has("--sky"), z_source, warnings);
    invocation.warn(warnings);
    // The redshift is checked even if the list is empty.
    if (z_source) lens::points_load(par.model, std::array{lens::Point{0, 0, *z_source}});
    load = lens::points_load(par.model, points);
    warn_of_unlensed(invocation, par.model, points);
  });
  invocation.check_same(arguments.text("POINTS"), std::as_bytes(std::span(points)));
  par.files.emplace_back(arguments.text("POINTS"));
  Outputs& outputs = invocation.open_outputs(par.files);
  OutputFile* file = arguments.has("--output") ? outputs.create(arguments.text("--output")) : nullptr;

  const Outline outline{{load}, [&](const Machine& machine) {
                          return lens::points_forecast(machine, par.model, points, invocation.tile());
                        }};
  if (invocation.is_dry()) return invocation.foresee(outline);
  invocation.start(outline);
  Graph& graph = invocation.new_graph();
  const std::vector<double> values = lens::points(graph, par.model, points, invocation.tile());
  const Run run = graph.finish();
  invocation.log("computed the points");

  if (invocation.ranks().is_root()) {
    formats::write_points(points, values, arguments.has("--json"), [&](std::string_view text) {
      file != nullptr ? file->append(text) : invocation.print(text);
    });
  }
  const std::size_t halos = par.model.halos.size();
  invocation.finish(
      run, {{"halos", halos}, {"pixels", points.size()}, {"pairs", halos * points.size()}, {"precision", "double"}});
}

}  // namespace

Command lens_points_command() {
  const std::vector<Option> own{
      model_option(),
      {"POINTS", "", "A text file with x and y in arcsec on each line", true},
      {"--zs", "Z|norm|column",
       "The sources' redshift; norm for distance ratios of 1; column for each row's third (required)"},
      {"--sky", "", "The points are RA and Dec in degrees"},
      json_option(),
      {"-o,--output", "FILE", "Writes there instead of to stdout"}};
  return {{"lens", "points"}, "The same quantities at a list of points", own + computing_options(), run, true};
}

}  // namespace startile::cli

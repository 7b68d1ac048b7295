#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <startile/apps/lens/commands/lens_job.hpp>
#include <startile/apps/lens/formats/points.hpp>

namespace startile::cli {

namespace {

void warn_of_unlensed(Invocation& invocation, double nearest, const std::vector<lens::Point>& points) {
  const auto count =
      std::count_if(points.begin(), points.end(), [&](const lens::Point& p) { return p.z_source <= nearest; });
  if (count > 0)
    invocation.warn({fmt::format("{} of the {} points are behind no halo, and are not lensed", count, points.size())});
}

/// The rotation is the table's last column, and the maps before it keep their order.
constexpr std::array column_maps{lens::Map::alpha_x, lens::Map::alpha_y, lens::Map::kappa,     lens::Map::gamma1,
                                 lens::Map::gamma2,  lens::Map::mu,      lens::Map::potential, lens::Map::rotation};

std::vector<std::string> column_names(bool are_spreads) {
  std::vector<std::string> names;
  for (const lens::Map map : column_maps) {
    const char* name = lens::map_name(map);
    if (!are_spreads) names.emplace_back(name);
    for (const auto& column : are_spreads ? percentiles_of(name, {}) : formats::Record()) names.push_back(column.first);
  }
  return names;
}

std::vector<double> in_columns(const std::vector<std::array<lens::Spread, lens::map_count>>& spreads) {
  std::vector<double> values;
  for (const lens::Map map : column_maps) {
    for (std::size_t which = 0; which < std::tuple_size_v<lens::Spread>; ++which) {
      for (const auto& of_point : spreads) values.push_back(of_point[static_cast<int>(map)][which]);
    }
  }
  return values;
}

std::vector<double> in_columns(std::vector<double> values) {
  const Index count = std::ssize(values) / lens::map_count;
  std::swap_ranges(values.end() - 2 * count, values.end() - count, values.end() - count);
  return values;
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  std::vector<std::string> names = arguments.values.at("POINTS...");
  const std::string list = names.back();
  names.pop_back();
  names.insert(names.begin(), arguments.text("MODEL"));
  LensModels models = read_models(invocation, names);
  formats::ParFile& par = models.par;
  const bool is_posterior = models.samples() > 0;
  lens::Prospect prospect;
  std::vector<lens::Point> points;
  Load load;
  invocation.read([&] {
    std::optional<double> z_source;
    if (formats::lower_case(arguments.text("--zs")) != "column") {
      z_source = source_redshift(arguments, "the sources' redshift, norm, or column");
    }
    std::vector<std::string> warnings;
    points = formats::read_points(list, par.model, arguments.has("--sky"), z_source, warnings);
    invocation.warn(warnings);
    // The redshift is checked even if the list is empty.
    if (z_source) lens::points_load(par.model, std::array{lens::Point{0, 0, *z_source}});
    load = lens::points_load(par.model, points);
    if (is_posterior) prospect = lens::posterior_points_prospect(models.all(), points);
    warn_of_unlensed(invocation, models.nearest_redshift(), points);
  });
  static_assert(sizeof(lens::Point) == 3 * sizeof(double));
  if (invocation.ranks().size() > 1)
    check_same_numbers(invocation, list, {reinterpret_cast<const double*>(points.data()), 3 * points.size()});
  par.files.emplace_back(list);
  invocation.open_outputs(par.files);
  OutputFile* file = invocation.output_for("--output");

  const Outline outline{is_posterior ? prospect.loads() : std::vector{load}, [&](const Machine& machine) {
                          return is_posterior ? prospect.forecast(machine)
                                              : lens::points_forecast(machine, par.model, points, invocation.tile());
                        }};
  Graph* graph = invocation.begin(outline);
  if (graph == nullptr) return;
  const std::vector<double> values = is_posterior
                                         ? in_columns(lens::posterior_points(*graph, models.all(), points))
                                         : in_columns(lens::points(*graph, par.model, points, invocation.tile()));
  const Run run = graph->finish();
  invocation.log("computed the points");

  if (invocation.ranks().is_root()) {
    formats::write_points(points, column_names(is_posterior), values, arguments.has("--json"),
                          [&](std::string_view text) { invocation.answer(file, text); });
  }
  const std::size_t halos = par.model.halos.size();
  nlohmann::ordered_json keys{{"halos", halos},
                              {"pixels", points.size()},
                              {"pairs", halos * points.size() * models.all().size()},
                              {"precision", "double"}};
  if (is_posterior) keys["samples"] = models.samples();
  invocation.finish(run, keys);
}

}  // namespace

Command lens_points_command() {
  const std::vector<Option> own{
      model_option(),
      {"POINTS...", "", "A text file with x and y in arcsec on each line. More models may precede it, as samples",
       true},
      {"--zs", "Z|norm|column",
       "The sources' redshift; norm for distance ratios of 1; column for each row's third (required)"},
      {"--sky", "", "The points are RA and Dec in degrees"},
      json_option(),
      output_option()};
  return {{"lens", "points"},
          "The same quantities at a list of points",
          own + plane_options() + posterior_options() + computing_options(),
          run,
          true};
}

}  // namespace startile::cli

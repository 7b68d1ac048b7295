#include <fmt/format.h>

#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/formats/points.hpp>

namespace startile::cli {

namespace {

void warn_of_unlensed(Console& console, double nearest, const std::vector<lens::Point>& points) {
  const auto count =
      std::count_if(points.begin(), points.end(), [&](const lens::Point& p) { return p.z_source <= nearest; });
  if (count > 0)
    console.warn({fmt::format("{} of the {} points are behind no halo, and are not lensed", count, points.size())});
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

/// Computes the table's columns, from the samples if there are any.
struct ColumnsJob {
  lens::PointsJob of_model;
  std::optional<lens::PosteriorPointsJob> of_samples;

  [[nodiscard]] std::vector<Load> loads() const { return of_samples ? of_samples->loads() : of_model.loads(); }
  [[nodiscard]] Forecast forecast(const Machine& machine) const {
    return of_samples ? of_samples->forecast(machine) : of_model.forecast(machine);
  }
  std::vector<double> run(Graph& graph) const {
    return of_samples ? in_columns(of_samples->run(graph)) : in_columns(of_model.run(graph));
  }
};

class PointsCommand {
 public:
  static Usage usage() {
    const std::vector<Option> own{
        model_option(),
        {"POINTS...", "", "A text file with x and y in arcsec on each line. More models may precede it, as samples",
         true},
        {"--zs", "Z|norm|column",
         "The sources' redshift; norm for distance ratios of 1; column for each row's third (required)"},
        {"--sky", "", "The points are RA and Dec in degrees"},
        json_option(),
        output_option()};
    return {{"lens", "points"}, "The same quantities at a list of points", own + plane_options() + posterior_options()};
  }

  explicit PointsCommand(Inputs& inputs) : arguments_(inputs.arguments()), tile_(inputs.tile()) {
    std::vector<std::string> names = arguments_.values.at("POINTS...");
    const std::string list = names.back();
    names.pop_back();
    names.insert(names.begin(), arguments_.text("MODEL"));
    models_ = read_models(inputs, names);
    const lens::Model& model = models_.par.model;

    std::optional<double> z_source;
    if (formats::lower_case(arguments_.text("--zs")) != "column")
      z_source = source_redshift(arguments_, "the sources' redshift, norm, or column");
    std::vector<std::string> warnings;
    points_ = formats::read_points(list, model, arguments_.has("--sky"), z_source, warnings);
    inputs.add(list, as_settings);
    inputs.console().warn(warnings);
    // The redshift is checked even if the list is empty.
    if (z_source) static_cast<void>(lens::PointsJob(model, std::array{lens::Point{0, 0, *z_source}}));
    warn_of_unlensed(inputs.console(), lens::nearest_redshift(model), points_);
  }

  void open(CommandOutputs& outputs) { file_ = outputs.for_flag("--output"); }
  [[nodiscard]] ColumnsJob job() const {
    return {{models_.par.model, points_, tile_},
            models_.samples() > 0 ? std::optional(lens::PosteriorPointsJob(models_.all(), points_)) : std::nullopt};
  }

  ReportKeys write(const std::vector<double>& values, Console& console) {
    formats::write_points(points_, column_names(models_.samples() > 0), values, arguments_.has("--json"),
                          [&](std::string_view text) { console.answer(file_, text); });
    const Index pairs = std::ssize(models_.par.model.halos) * std::ssize(points_) * std::ssize(models_.all());
    return models_.report_keys({{"pixels", std::ssize(points_)}, {"pairs", pairs}, {"precision", "double"}});
  }

 private:
  const Arguments& arguments_;
  LensModels models_;
  std::vector<lens::Point> points_;
  Index tile_;
  OutputFile* file_ = nullptr;
};

}  // namespace

Command lens_points_command() { return job_command<PointsCommand>(); }

}  // namespace startile::cli

#include <fmt/format.h>

#include <set>
#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/lens/commands/combined_job.hpp>
#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/formats/maps.hpp>
#include <startile/apps/lens/formats/picture.hpp>
#include <startile/tasks/lens/mass.hpp>

namespace startile::cli {

using lens::Map;

namespace {

lens::Grid grid_from(const Arguments& arguments, const formats::ParFile& par) {
  const std::string size = formats::lower_case(arguments.text("--size", "1000"));
  const std::size_t cross = size.find('x');
  const auto side = [](const std::string& text) { return parse_count("--size", text, 2, lens::max_side); };
  const Index nx = side(size.substr(0, cross));
  const Index ny = cross == std::string::npos ? nx : side(size.substr(cross + 1));
  return {field_from(arguments, par), nx, ny};
}

/// Returns the maps that `--maps` names, and whether it names the mass.
std::pair<std::vector<Map>, bool> maps_from(const Arguments& arguments) {
  std::map<std::string, std::vector<Map>> known{
      {"deflection", {Map::alpha_x, Map::alpha_y}}, {"gamma", {Map::gamma1, Map::gamma2}}, {"mass", {}}};
  for (int map = 0; map < lens::map_count; ++map)
    known[lens::map_name(static_cast<Map>(map))] = {static_cast<Map>(map)};
  const std::string list = formats::lower_case(arguments.text("--maps", "deflection,kappa,gamma,mu"));
  std::set<Map> maps;
  bool has_mass = false;
  for (const std::string_view name : formats::split_fields(list, ',')) {
    const auto at = known.find(std::string(name));
    if (at == known.end()) {
      throw InputError(
          fmt::format("`--maps` has {}: choose from deflection, kappa, gamma, mu, rotation, potential and mass",
                      formats::in_quotes(name)));
    }
    maps.insert(at->second.begin(), at->second.end());
    has_mass = has_mass || name == "mass";
  }
  return {{maps.begin(), maps.end()}, has_mass};
}

/// The files of each set of maps. The tasks that write them share them, and so may outlive a command that has failed.
template <class T>
struct MapFiles {
  using Sets = std::vector<formats::LensMapFiles<T>>;
  std::shared_ptr<Sets> sets = std::make_shared<Sets>();
};

template <class T>
formats::drawing::Figure figure_of(const std::vector<formats::LensMapFiles<T>>& files, const formats::ParFile& par,
                                   const formats::MapSet& first) {
  formats::drawing::Figure figure = formats::lens_figure(
      par, first.request.grid.field, first.is_mass ? std::nullopt : std::optional(first.request.z_source));
  Index count = 0;
  for (const formats::LensMapFiles<T>& set : files) count += set.size();
  for (const formats::LensMapFiles<T>& set : files)
    std::ranges::move(set.panels(par.model, formats::drawing::panel_pixels(count)), std::back_inserter(figure.panels));
  return figure;
}

class MapsCommand {
 public:
  static Usage usage() {
    const std::vector<Option> own{
        model_option(true),
        {"-o,--output", "PREFIX", "Writes PREFIX-NAME.fits for each map", true},
        {"--zs", "Z|norm", "The source's redshift, or norm for distance ratios of 1 (required)"},
        {"--size", "N|NXxNY", "Pixels (default 1000)"},
        field_option(),
        {"--maps", "LIST",
         "Any of deflection, kappa, gamma, mu, rotation, potential and mass (default: the first four)"},
        {"--tolerance", "T",
         "Interpolates far halos, many times faster, with errors within T (default 0: the plain sum)"},
        {"--precision", "double|single", "Errors within 1e-7 (the default) or 2e-4"}};
    return {{"lens", "maps"},
            "Deflection, convergence, shear, magnification, rotation, potential and mass as FITS images",
            own + picture_options("the maps", "PREFIX") + plane_options() + posterior_options()};
  }

  explicit MapsCommand(Inputs& inputs) : pictures_(inputs), prefix_(inputs.arguments().text("--output")) {
    const Arguments& arguments = inputs.arguments();
    if (arguments.choice("--precision", {"double", "single"}) == 1) files_ = MapFiles<float>();
    models_ = read_models(inputs, arguments.values.at("MODEL..."), ModelUse::masses);
    const auto [maps, has_mass] = maps_from(arguments);
    lens::MapRequest request{grid_from(arguments, models_.par), lens::normalised, maps, inputs.tile(),
                             arguments.number("--tolerance", 0, 0, 1e6)};
    if (!maps.empty() || arguments.has("--zs")) request.z_source = source_redshift(arguments);
    if (!maps.empty()) sets_.push_back({request, models_.samples()});
    request.z_source = lens::normalised;
    request.maps = {Map::kappa};
    if (has_mass) sets_.push_back({request, models_.samples(), true});
    std::visit([&](const auto& files) { add_jobs(arguments, files); }, files_);
    if (prefix_.ends_with('/'))
      throw InputError("`-o` is the start of the files' names, not a folder: try -o " + prefix_ + "maps");
  }

  void open(CommandOutputs& outputs) {
    pictures_.open(outputs, prefix_);
    const formats::ParFile& par = models_.par;
    for (const formats::MapSet& set : sets_)
      std::visit(
          [&](auto& files) { files.sets->emplace_back(outputs, prefix_, par.model, par.files[0].filename(), set); },
          files_);
  }

  [[nodiscard]] CombinedJob<void> job() const {
    return {predictions_, [this](Graph& graph) {
              for (const auto& submit : submits_) submit(graph);
            }};
  }

  ReportKeys write(Console&) {
    pictures_.write([&] {
      return std::visit([&](const auto& files) { return figure_of(*files.sets, models_.par, sets_[0]); }, files_);
    });
    const lens::MapRequest& request = sets_[0].request;
    const Index pixels = request.grid.nx * request.grid.ny;
    return models_.report_keys({{"pixels", pixels},
                                {"pairs", std::ssize(models_.par.model.halos) * pixels * std::ssize(models_.all())},
                                {"precision", std::holds_alternative<MapFiles<double>>(files_) ? "double" : "single"},
                                {"tolerance", request.tolerance}});
  }

 private:
  /// Adds a job for each set of maps, which writes to the files that `open` will make.
  template <class T>
  void add_jobs(const Arguments& arguments, const MapFiles<T>& files) {
    const auto add = [this](const auto& job) {
      predictions_.add_stages_of(job);
      submits_.emplace_back([job](Graph& graph) { job.run(graph); });
    };
    for (std::size_t n = 0; n < sets_.size(); ++n) {
      const lens::MapRequest& request = sets_[n].request;
      const lens::MapSink<T> sink = [sets = files.sets, n](const Box& box, In<T> planes) {
        (*sets)[n].write(box, planes);
      };
      if (sets_[n].is_mass) {
        add(lens::MassMapJob<T>(models_.par.model, models_.chain.models,
                                {request.grid, request.tile, request.tolerance}, sink));
        continue;
      }
      std::vector<lens::Model> models;
      for (const lens::Model& model : models_.all()) models.push_back(for_rays(arguments, model));
      models_.samples() > 0 ? add(lens::PosteriorMapsJob<T>(models, request, sink))
                            : add(lens::MapsJob<T>(models[0], request, sink));
    }
  }

  PictureFiles pictures_;
  std::string prefix_;
  LensModels models_;
  std::vector<formats::MapSet> sets_;  // The maps of rays, the map of the mass, or both.
  std::variant<MapFiles<double>, MapFiles<float>> files_;
  JobPredictions predictions_;
  std::vector<std::function<void(Graph&)>> submits_;
};

}  // namespace

Command lens_maps_command() { return job_command<MapsCommand>(); }

}  // namespace startile::cli

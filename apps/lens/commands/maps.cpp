#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/formats/maps.hpp>
#include <startile/apps/lens/formats/picture.hpp>
#include <startile/tasks/lens/mass.hpp>
#include <startile/tasks/lens/posterior.hpp>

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

/// The maps that `--maps` names, and whether it names the mass.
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

/// Maps that come from one sum.
struct Pass {
  formats::MapSet set;
  std::vector<lens::Model> models;
};

std::vector<Pass> passes_from(const Invocation& invocation, const LensModels& models) {
  const Arguments& arguments = invocation.arguments();
  const auto [maps, has_mass] = maps_from(arguments);
  lens::MapRequest request{grid_from(arguments, models.par), lens::normalised, maps, invocation.tile(),
                           arguments.number("--tolerance", 0, 0, 1e6)};
  if (!maps.empty() || arguments.has("--zs")) request.z_source = source_redshift(arguments);
  std::vector<Pass> passes;
  if (!maps.empty()) {
    Pass& rays = passes.emplace_back(Pass{{request, models.samples()}, {}});
    for (const lens::Model& model : models.all()) rays.models.push_back(for_rays(arguments, model));
  }
  if (!has_mass) return passes;
  request.z_source = lens::normalised;
  request.maps = {Map::kappa};
  Pass& mass = passes.emplace_back(Pass{{request, models.samples(), lens::mass_unit(models.par.model)}, {}});
  for (const lens::Model& model : models.all()) mass.models.push_back(lens::as_mass(model, mass.set.mass_unit));
  return passes;
}

template <class T>
formats::drawing::Figure figure_of(const std::vector<formats::LensMapFiles<T>>& files, const formats::ParFile& par,
                                   const formats::MapSet& first) {
  const bool is_only_mass = first.mass_unit > 0;
  formats::drawing::Figure figure = formats::lens_figure(
      par, first.request.grid.field, is_only_mass ? std::nullopt : std::optional(first.request.z_source));
  Index count = 0;
  for (const formats::LensMapFiles<T>& set : files) count += set.size();
  for (const formats::LensMapFiles<T>& set : files)
    std::ranges::move(set.panels(par.model, formats::drawing::panel_pixels(count)), std::back_inserter(figure.panels));
  return figure;
}

template <class T>
void make_maps(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const std::string prefix = arguments.text("--output");
  const LensModels models = read_models(invocation, arguments.values.at("MODEL..."), ModelUse::masses);
  const formats::ParFile& par = models.par;
  std::vector<Pass> passes;
  lens::Prospect prospect;
  invocation.read([&] {
    passes = passes_from(invocation, models);
    for (const auto& [set, of] : passes)
      prospect.add(set.samples > 0 ? lens::posterior_maps_prospect<T>(of, set.request)
                                   : lens::maps_prospect<T>(of[0], set.request));
    if (prefix.ends_with('/'))
      throw InputError("`-o` is the start of the files' names, not a folder: try -o " + prefix + "maps");
  });
  Outputs& outputs = invocation.open_outputs(par.files);
  const PictureFiles pictures(invocation, prefix);
  const auto files = std::make_shared<std::vector<formats::LensMapFiles<T>>>();
  for (const Pass& pass : passes) files->emplace_back(outputs, prefix, par.model, par.files[0].filename(), pass.set);

  const Outline outline{prospect.loads(), [&](const Machine& machine) { return prospect.forecast(machine); }};
  Graph* graph = invocation.begin(outline);
  if (graph == nullptr) return;
  for (std::size_t n = 0; const auto& [set, of] : passes) {
    const auto sink = [files, own = n++](const Box& box, In<T> planes) { (*files)[own].write(box, planes); };
    set.samples > 0 ? lens::posterior_maps<T>(*graph, of, set.request, sink)
                    : lens::maps<T>(*graph, of[0], set.request, sink);
  }
  const Run run = graph->finish();
  invocation.log("computed the maps");

  outputs.synchronize();
  const lens::MapRequest& request = passes[0].set.request;
  pictures.write([&] { return figure_of(*files, par, passes[0].set); });
  const Index halos = std::ssize(par.model.halos);
  const Index pixels = request.grid.nx * request.grid.ny;
  nlohmann::ordered_json keys{{"halos", halos},
                              {"pixels", pixels},
                              {"pairs", halos * pixels * std::ssize(models.all())},
                              {"precision", sizeof(T) == 8 ? "double" : "single"},
                              {"tolerance", request.tolerance}};
  if (models.samples() > 0) keys["samples"] = models.samples();
  invocation.finish(run, keys);
}

void run(Invocation& invocation) {
  bool is_double = true;
  invocation.ranks().together([&] {
    is_double = invocation.arguments().choice("--precision", {"double", "single"}) == 0;
  });
  is_double ? make_maps<double>(invocation) : make_maps<float>(invocation);
}

}  // namespace

Command lens_maps_command() {
  const std::vector<Option> own{
      model_option(true),
      {"-o,--output", "PREFIX", "Writes PREFIX-NAME.fits for each map", true},
      {"--zs", "Z|norm", "The source's redshift, or norm for distance ratios of 1 (required)"},
      {"--size", "N|NXxNY", "Pixels (default 1000)"},
      field_option(),
      {"--maps", "LIST", "Any of deflection, kappa, gamma, mu, rotation, potential and mass (default: the first four)"},
      {"--tolerance", "T",
       "Interpolates far halos, many times faster, with errors within T (default 0: the plain sum)"},
      {"--precision", "double|single", "Errors within 1e-7 (the default) or 2e-4"}};
  return {{"lens", "maps"},
          "Deflection, convergence, shear, magnification, rotation, potential and mass as FITS images",
          own + picture_options("the maps", "PREFIX") + plane_options() + posterior_options() + computing_options(),
          run,
          true};
}

}  // namespace startile::cli

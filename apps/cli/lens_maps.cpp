#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>
#include <startile/apps/cli/lens.hpp>
#include <startile/apps/formats/lens_maps.hpp>

namespace startile::cli {

using lens::Map;

namespace {

lens::Field field_from(const Arguments& arguments, const lens::Model& model) {
  if (!arguments.has("--field")) {
    if (model.field) return *model.field;
    throw InputError(arguments.text("MODEL") + ": it has no `field` with `dmax` or all four limits: give `--field`");
  }
  const std::string text = arguments.text("--field");
  const formats::Words limits = formats::split_fields(text, ',');
  if (limits.size() != 4)
    throw InputError("`--field` is " + formats::in_quotes(text) + ", and must be XMIN,XMAX,YMIN,YMAX");
  const auto limit = [&](std::size_t i) { return formats::Place{"`--field`"}.number(limits[i], "a limit"); };
  return {limit(0), limit(1), limit(2), limit(3)};
}

lens::Grid grid_from(const Arguments& arguments, const lens::Model& model) {
  const std::string size = formats::lower_case(arguments.text("--size", "1000"));
  const std::size_t cross = size.find('x');
  const auto side = [](const std::string& text) { return parse_count("--size", text, 2, lens::max_side); };
  const Index nx = side(size.substr(0, cross));
  const Index ny = cross == std::string::npos ? nx : side(size.substr(cross + 1));
  return {field_from(arguments, model), nx, ny};
}

std::vector<Map> maps_from(const Arguments& arguments) {
  std::map<std::string, std::vector<Map>> known{{"deflection", {Map::alpha_x, Map::alpha_y}},
                                                {"gamma", {Map::gamma1, Map::gamma2}}};
  for (int map = 0; map < lens::map_count; ++map)
    known[lens::map_name(static_cast<Map>(map))] = {static_cast<Map>(map)};
  const std::string list = formats::lower_case(arguments.text("--maps", "deflection,kappa,gamma,mu"));
  std::set<Map> maps;
  for (const std::string_view name : formats::split_fields(list, ',')) {
    const auto at = known.find(std::string(name));
    if (at == known.end()) {
      throw InputError(fmt::format("`--maps` has {}: choose from deflection, kappa, gamma, mu and potential",
                                   formats::in_quotes(name)));
    }
    maps.insert(at->second.begin(), at->second.end());
  }
  return {maps.begin(), maps.end()};
}

template <class T>
void make_maps(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const std::string prefix = arguments.text("--output");
  const formats::ParFile par = read_model(invocation);
  lens::MapRequest request;
  Load load;
  invocation.read([&] {
    request = {grid_from(arguments, par.model), source_redshift(arguments, "the source's redshift, or norm"),
               maps_from(arguments), invocation.tile()};
    load = lens::maps_load<T>(par.model, request);
    if (prefix.ends_with('/'))
      throw InputError("`-o` is the start of the files' names, not a folder: try -o " + prefix + "maps");
  });
  Outputs& outputs = invocation.open_outputs(par.files);
  OutputFile* picture = arguments.has("--png") ? outputs.create(arguments.text("--png", prefix + ".png")) : nullptr;
  const auto files =
      std::make_shared<const formats::LensMapFiles<T>>(outputs, prefix, par.model, par.files[0].filename(), request);

  const Outline outline{
      {load}, [&](const Machine& machine) { return lens::maps_forecast<T>(machine, par.model, request, true); }};
  if (invocation.is_dry()) return invocation.foresee(outline);
  invocation.start(outline);
  Graph& graph = invocation.new_graph();
  lens::maps<T>(graph, par.model, request, [files](const Box& box, In<T> planes) { files->write(box, planes); });
  const Run run = graph.finish();
  invocation.log("computed the maps");

  outputs.synchronize();
  if (invocation.ranks().is_root() && files->outgrows_precision()) {
    invocation.warn({"values this large may be off by more than 2e-4 in single precision: use `--precision double`"});
  }
  if (picture != nullptr) picture->append(files->quick_look());
  const Index halos = std::ssize(par.model.halos);
  const Index pixels = request.grid.nx * request.grid.ny;
  invocation.finish(run, {{"halos", halos},
                          {"pixels", pixels},
                          {"pairs", halos * pixels},
                          {"precision", sizeof(T) == 8 ? "double" : "single"}});
}

void run(Invocation& invocation) {
  const std::string precision = invocation.arguments().text("--precision", "double");
  invocation.ranks().together([&] {
    if (precision == "double" || precision == "single") return;
    throw InputError("`--precision` is " + formats::in_quotes(precision) + ", and must be double or single");
  });
  precision == "double" ? make_maps<double>(invocation) : make_maps<float>(invocation);
}

}  // namespace

Command lens_maps_command() {
  const std::vector<Option> own{
      model_option(),
      {"-o,--output", "PREFIX", "Writes PREFIX-NAME.fits for each map", true},
      {"--zs", "Z|norm", "The source's redshift, or norm for distance ratios of 1 (required)"},
      {"--size", "N|NXxNY", "Pixels (default 1000)"},
      {"--field", "XMIN,XMAX,YMIN,YMAX", "In arcsec, x to the West (default: the model's field)"},
      {"--maps", "LIST", "Any of deflection, kappa, gamma, mu and potential (default: all but the last)"},
      {"--precision", "double|single", "Errors within 1e-7 (the default) or 2e-4"},
      {"--png", "[FILE.png]", "Also draws the maps (default: PREFIX.png)"}};
  return {{"lens", "maps"},
          "Deflection, convergence, shear, magnification and potential as FITS images",
          own + computing_options(),
          run,
          true};
}

}  // namespace startile::cli

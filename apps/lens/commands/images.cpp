#include <fmt/format.h>

#include <cmath>
#include <startile/apps/lens/commands/lens_job.hpp>
#include <startile/apps/lens/formats/frame.hpp>

namespace startile::cli {

namespace {

struct Sources {
  std::vector<lens::Source> listed;
  std::vector<std::string> ids;      ///< From a catalogue; else empty.
  std::vector<std::string> systems;  ///< Of those that take a fitted redshift; else empty.
  bool has_ids = false;

  void add(const lens::Source& source, const std::string& id = {}, const std::string& system = {}) {
    listed.push_back(source);
    ids.push_back(id);
    has_ids = has_ids || !id.empty();
    systems.push_back(system);
  }

  [[nodiscard]] std::vector<lens::Source> with(const formats::Redshifts& fitted) const {
    std::vector<lens::Source> sampled = listed;
    for (std::size_t s = 0; s < sampled.size(); ++s) {
      if (const auto z = fitted.find(systems[s]); z != fitted.end()) sampled[s].z_source = z->second;
    }
    return sampled;
  }
};

// A source's id may match a system's by chance, so its own redshift stands.
void add_catalogue(const std::string& name, bool are_seen, LensModels& models, Sources& sources,
                   std::vector<std::string>& warnings) {
  std::vector<formats::Arc> arcs = formats::read_arcs(name, models.par.model);
  formats::Redshifts fitted = formats::fitted_redshifts(models.par);
  for (const formats::Redshifts& of_sample : models.chain.redshifts) {
    for (const auto& [system, z] : of_sample) {
      if (z > models.nearest_redshift()) fitted.emplace(system, z);
    }
  }
  if (are_seen) formats::share_redshifts(arcs, fitted, warnings);
  std::vector<std::string> left_out;
  for (const formats::Arc& arc : arcs) {
    const bool is_fitted = fitted.contains(arc.system) && (are_seen || arc.z == 0);
    const double z = is_fitted ? fitted[arc.system] : arc.z;
    z > models.nearest_redshift() ? sources.add({arc.at, z, are_seen}, arc.id, is_fitted ? arc.system : "")
                                  : left_out.push_back(arc.id);
  }
  if (left_out.size() == arcs.size()) formats::Place{name}.refuse("no row has a redshift behind the lens");
  if (!left_out.empty()) warnings.push_back(left_out_warning("row", left_out, "no redshift behind the lens"));
  models.par.files.emplace_back(name);
}

/// In the order of the command line.
Sources sources_from(Invocation& invocation, LensModels& models) {
  std::vector<std::string> warnings;
  Sources sources;
  for (const auto& [flag, text] : invocation.arguments().in_order) {
    if (flag == "--sources" || flag == "--images") add_catalogue(text, flag == "--images", models, sources, warnings);
    if (flag != "--source" && flag != "--image") continue;
    const std::vector<double> numbers = numbers_in(flag, text, "X,Y,Z");
    if (numbers[2] <= models.nearest_redshift())
      throw InputError(fmt::format("`{}` has redshift {}, which is not behind the lens at {}", flag, numbers[2],
                                   models.nearest_redshift()));
    sources.add(
        {position_from(invocation.arguments(), flag, numbers, models.par.model), numbers[2], flag == "--image"});
  }
  if (sources.listed.empty())
    throw InputError("there is no source: give `--source X,Y,Z`, `--image X,Y,Z` or `--sources FILE`");
  const Arguments& arguments = invocation.arguments();
  if (arguments.has("--sky") && !arguments.has("--source") && !arguments.has("--image"))
    throw InputError(
        "`--sky` needs `--source` or `--image`: a catalogue's own heading or `#REFERENCE` gives its frame");
  invocation.warn(warnings);
  return sources;
}

formats::Record record_of(const lens::Image& image, const Sources& sources, const lens::Model& model,
                          bool with_radius) {
  formats::Record record{{"source", Index{image.source}}};
  if (sources.has_ids) record.emplace_back("id", sources.ids[image.source].empty() ? "-" : sources.ids[image.source]);
  record.insert(record.end(), {{"x", image.at.x_arcsec}, {"y", image.at.y_arcsec}});
  if (model.reference) {
    const lens::SkyPosition position = formats::on_sky(model, image.at);
    record.insert(record.end(), {{"ra", position.ra_deg}, {"dec", position.dec_deg}});
  }
  constexpr std::array kinds{"minimum", "saddle", "maximum", "ring"};
  const bool is_ring = image.kind == lens::ImageKind::ring;
  using Value = formats::Record::value_type::second_type;
  record.insert(record.end(), {{"mu", image.mu},
                               {"parity", is_ring ? Value(double{NAN}) : Value(Index{image.mu < 0 ? -1 : 1})},
                               {"kind", kinds.at(static_cast<std::size_t>(image.kind))},
                               {"delay_days", image.delay_days},
                               {"source_x", image.from.x_arcsec},
                               {"source_y", image.from.y_arcsec},
                               {"z", sources.listed[image.source].z_source}});
  if (with_radius) record.emplace_back("radius", is_ring ? image.radius_arcsec : double{NAN});
  return record;
}

void add_spread(formats::Record& record, const lens::ImageSpread& spread) {
  record.emplace_back("n_found", spread.found);
  for (const auto& [name, of] :
       {std::pair("x", spread.x_arcsec), {"y", spread.y_arcsec}, {"mu", spread.mu}, {"delay_days", spread.delay_days}})
    std::ranges::move(percentiles_of(name, of), std::back_inserter(record));
}

void warn_of_unlensed(Invocation& invocation, std::span<const std::vector<lens::Source>> sampled, double nearest) {
  const auto count = std::ranges::count_if(sampled, [&](const std::vector<lens::Source>& sources) {
    return std::ranges::any_of(sources, [&](const lens::Source& source) { return source.z_source <= nearest; });
  });
  if (count > 0)
    invocation.warn(
        {fmt::format("{} of the {} samples put a source in front of the lens, and `n_found` leaves them out", count,
                     sampled.size())});
}

/// The picture of a model without a field starts from the sources.
lens::Field picture_field(const lens::ImageRequest& request, const lens::Model& model) {
  if (request.field.x_min < request.field.x_max) return request.field;
  const auto [x, y] = request.sources[0].at;
  return model.field.value_or(lens::Field{x - 5, x + 5, y - 5, y + 5});
}

/// Letters each source's images in the order of the table. A label starts with the source's id, or with its number if
/// it has no id and is one of several.
formats::Marks marks_of(std::span<const lens::Image> images, const Sources& sources) {
  const bool has_several = sources.listed.size() > 1;
  formats::Marks marks;
  std::vector<int> counts(sources.listed.size());
  for (const lens::Image& image : images) {
    const std::string& id = sources.ids[image.source];
    const std::string name = id.empty() && has_several ? std::to_string(image.source) : id;
    const int place = counts[image.source]++;
    if (place == 0) marks.sources.push_back({image.from, name});
    std::string label = name + (name.empty() ? "" : " ");
    label += place < 26 ? std::string(1, static_cast<char>('A' + place)) : fmt::format("#{}", place + 1);
    marks.images.push_back({image.at, label, image.radius_arcsec});
  }
  return marks;
}

void warn_of_unseen(Invocation& invocation, const lens::ImageRequest& request, std::span<const lens::Image> images) {
  std::vector<bool> has_image(request.sources.size());
  for (const lens::Image& image : images) has_image[image.source] = true;
  if (const auto count = std::ranges::count(has_image, false); count > 0)
    invocation.warn(
        {fmt::format("{} of the {} sources have no image in the field: leave out `--field`", count, has_image.size())});
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  LensJob job(invocation, arguments.values.at("MODEL..."));
  const lens::Model& model = job.models.par.model;
  const formats::Chain& chain = job.models.chain;
  Sources sources;
  lens::ImageRequest request;
  std::vector<std::vector<lens::Source>> sampled;
  invocation.read([&] {
    sources = sources_from(invocation, job.models);
    request = {arguments.has("--field") ? field_from(arguments, job.models.par) : lens::Field{}, sources.listed,
               invocation.tile()};
    job.prospect = lens::images_prospect(model, request);
    for (const formats::Redshifts& fitted : chain.redshifts) sampled.push_back(sources.with(fitted));
    if (!sampled.empty()) job.prospect.add(lens::posterior_images_prospect(chain.models, sampled));
    warn_of_unlensed(invocation, sampled, job.models.nearest_redshift());
    job.plan_picture("images", picture_field(request, model), request.sources[0].z_source);
  });
  std::vector<double> numbers;
  for (const lens::Source& source : request.sources)
    numbers.insert(numbers.end(), {source.at.x_arcsec, source.at.y_arcsec, source.z_source});
  check_same_numbers(invocation, "the list of sources", numbers);
  Graph* graph = job.start();
  if (graph == nullptr) return;

  const std::vector<lens::Image> images = lens::images(*graph, model, request);
  if (arguments.has("--field")) warn_of_unseen(invocation, request, images);
  const bool has_ring = std::ranges::count(images, lens::ImageKind::ring, &lens::Image::kind) > 0;
  std::vector<formats::Record> rows;
  rows.reserve(images.size());
  for (const lens::Image& image : images) rows.push_back(record_of(image, sources, model, has_ring));
  if (!sampled.empty()) {
    for (auto row = rows.begin();
         const lens::ImageSpread& spread : lens::posterior_images(*graph, chain.models, sampled, images))
      add_spread(*row++, spread);
  }
  const formats::Marks marks = wants_picture(arguments) ? marks_of(images, sources) : formats::Marks();
  if (!arguments.has("--field")) job.show(marks.images);
  job.draw(marks);
  job.answer(arguments.has("--json") ? formats::json_of({}, std::array{formats::RecordList{"images", rows}})
                                     : formats::table_of(rows));
  job.finish({{"sources", std::ssize(request.sources)}, {"images", std::ssize(images)}});
}

}  // namespace

Command lens_images_command() {
  const std::vector<Option> own{
      model_option(true),
      {"--source", "X,Y,Z", "A source's position in arcsec, and its redshift. It may be repeated", false, true},
      {"--image", "X,Y,Z", "The same for a seen image, whose counter-images are wanted", false, true},
      {"--sources", "FILE", "A catalogue of sources: rows of id RA Dec a b angle z", false, true},
      {"--images", "FILE", "Such a catalogue of seen images", false, true},
      {"--sky", "", "X and Y are RA and Dec in degrees"},
      {"--field", field_option().value, "Lists only the images in this field, in arcsec (default: all images)"},
      json_option(),
      output_option()};
  return {{"lens", "images"},
          "Every image of a source, with its magnification and delay",
          own + picture_options("the images over the magnification", "images") + plane_options() + posterior_options() +
              computing_options(),
          run,
          true};
}

}  // namespace startile::cli

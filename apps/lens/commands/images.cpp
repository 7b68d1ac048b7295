#include <fmt/format.h>

#include <cmath>
#include <startile/apps/lens/commands/magnification.hpp>
#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/formats/frame.hpp>
#include <startile/apps/lens/formats/systems.hpp>

namespace startile::cli {

namespace {

struct Sources {
  std::vector<lens::Source> listed;
  std::vector<std::string> ids;      ///< Each source's id in its catalogue, or nothing.
  std::vector<std::string> systems;  ///< Each source's system if it takes a fitted redshift, or nothing.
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

// A source's id may match a system's by chance, so a source that has a redshift keeps it.
void add_catalogue(const std::string& name, bool are_seen, const LensModels& models, Sources& sources,
                   std::vector<std::string>& warnings) {
  const double nearest = lens::nearest_redshift(models.par.model);
  std::vector<formats::Arc> arcs = formats::read_arcs(name, models.par.model);
  formats::Redshifts fitted = formats::fitted_redshifts(models.par);
  for (const formats::Redshifts& of_sample : models.chain.redshifts) {
    for (const auto& [system, z] : of_sample) {
      if (z > nearest) fitted.emplace(system, z);
    }
  }
  if (are_seen) formats::share_redshifts(arcs, fitted, warnings);
  std::vector<std::string> left_out;
  for (const formats::Arc& arc : arcs) {
    const bool is_fitted = fitted.contains(arc.system) && (are_seen || arc.z == 0);
    const double z = is_fitted ? fitted[arc.system] : arc.z;
    z > nearest ? sources.add({arc.at, z, are_seen}, arc.id, is_fitted ? arc.system : "") : left_out.push_back(arc.id);
  }
  if (left_out.size() == arcs.size()) formats::Place{name}.refuse("no row has a redshift behind the lens");
  if (!left_out.empty()) warnings.push_back(formats::left_out_warning("row", left_out, "no redshift behind the lens"));
}

/// Returns the sources in the order of the command line.
Sources sources_from(Inputs& inputs, const LensModels& models) {
  const Arguments& arguments = inputs.arguments();
  const double nearest = lens::nearest_redshift(models.par.model);
  std::vector<std::string> warnings;
  Sources sources;
  for (const auto& [flag, text] : arguments.in_order) {
    if (flag == "--sources" || flag == "--images") {
      add_catalogue(text, flag == "--images", models, sources, warnings);
      inputs.add(text, as_settings);
    }
    if (flag != "--source" && flag != "--image") continue;
    const std::vector<double> numbers = numbers_in(flag, text, "X,Y,Z");
    if (numbers[2] <= nearest)
      throw InputError(
          fmt::format("`{}` has redshift {}, which is not behind the lens at {}", flag, numbers[2], nearest));
    sources.add({position_from(arguments, flag, numbers, models.par.model), numbers[2], flag == "--image"});
  }
  if (sources.listed.empty())
    throw InputError("there is no source: give `--source X,Y,Z`, `--image X,Y,Z` or `--sources FILE`");
  if (arguments.has("--sky") && !arguments.has("--source") && !arguments.has("--image"))
    throw InputError(
        "`--sky` needs `--source` or `--image`: a catalogue's own heading or `#REFERENCE` gives its frame");
  inputs.console().warn(warnings);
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

void warn_of_unlensed(Console& console, std::span<const std::vector<lens::Source>> sampled, double nearest) {
  const auto count = std::ranges::count_if(sampled, [&](const std::vector<lens::Source>& sources) {
    return std::ranges::any_of(sources, [&](const lens::Source& source) { return source.z_source <= nearest; });
  });
  if (count > 0)
    console.warn({fmt::format("{} of the {} samples put a source in front of the lens, and `n_found` leaves them out",
                              count, sampled.size())});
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

void warn_of_unseen(Console& console, std::size_t sources, std::span<const lens::Image> images) {
  std::vector<bool> has_image(sources);
  for (const lens::Image& image : images) has_image[image.source] = true;
  if (const auto count = std::ranges::count(has_image, false); count > 0)
    console.warn(
        {fmt::format("{} of the {} sources have no image in the field: leave out `--field`", count, has_image.size())});
}

struct ImagesResult {
  lens::PosteriorImages found;  ///< Without a posterior, there are no spreads.
  LensBackdrop backdrop;
};

class ImagesCommand {
 public:
  static Usage usage() {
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
    return {
        {"lens", "images"},
        "Every image of a source, with its magnification and delay",
        own + picture_options("the images over the magnification", "images") + plane_options() + posterior_options()};
  }

  explicit ImagesCommand(Inputs& inputs)
      : arguments_(inputs.arguments()),
        models_(read_models(inputs, arguments_.values.at("MODEL..."))),
        picture_(inputs, models_.par),
        sources_(sources_from(inputs, models_)) {
    const lens::Model& model = models_.par.model;
    const lens::ImageRequest request{arguments_.has("--field") ? field_from(arguments_, models_.par) : lens::Field{},
                                     sources_.listed, inputs.tile()};
    for (const formats::Redshifts& fitted : models_.chain.redshifts) sampled_.push_back(sources_.with(fitted));
    if (sampled_.empty()) {
      const lens::ImagesJob search(model, request);
      job_.add_stages_of(search);
      job_.run = [this, search](Graph& graph) { return with_backdrop(graph, {search.run(graph), {}}); };
    } else {
      const lens::PosteriorImagesJob search(model, request, models_.chain.models, sampled_);
      job_.add_stages_of(search);
      job_.run = [this, search](Graph& graph) { return with_backdrop(graph, search.run(graph)); };
    }
    warn_of_unlensed(inputs.console(), sampled_, lens::nearest_redshift(model));
    picture_.plan(picture_field(request, model), request.sources[0].z_source, job_);
  }

  void open(CommandOutputs& outputs) {
    file_ = outputs.for_flag("--output");
    picture_.open(outputs, "images");
  }
  [[nodiscard]] CombinedJob<ImagesResult> job() const { return job_; }

  ReportKeys write(const ImagesResult& result, Console& console) {
    const std::vector<lens::Image>& images = result.found.images;
    if (arguments_.has("--field")) warn_of_unseen(console, sources_.listed.size(), images);
    const bool has_ring = std::ranges::count(images, lens::ImageKind::ring, &lens::Image::kind) > 0;
    std::vector<formats::Record> rows;
    rows.reserve(images.size());
    for (const lens::Image& image : images) rows.push_back(record_of(image, sources_, models_.par.model, has_ring));
    for (auto row = rows.begin(); const lens::ImageSpread& spread : result.found.spreads) add_spread(*row++, spread);
    picture_.write(result.backdrop, [&] { return marks_of(images, sources_); });
    console.answer(file_, arguments_.has("--json")
                              ? formats::json_of({}, std::array{formats::RecordList{"images", rows}})
                              : formats::table_of(rows));
    return models_.report_keys({{"sources", std::ssize(sources_.listed)}, {"images", std::ssize(images)}});
  }

 private:
  /// Without `--field`, the picture is widened to show every image.
  ImagesResult with_backdrop(Graph& graph, lens::PosteriorImages found) const {
    LensBackdrop backdrop = arguments_.has("--field") ? picture_.compute(graph) : picture_.compute(graph, found.images);
    return {std::move(found), std::move(backdrop)};
  }

  const Arguments& arguments_;
  LensModels models_;
  MagnificationPicture picture_;
  Sources sources_;
  std::vector<std::vector<lens::Source>> sampled_;  // The sources of each sample of a posterior.
  CombinedJob<ImagesResult> job_;
  OutputFile* file_ = nullptr;
};

}  // namespace

Command lens_images_command() { return job_command<ImagesCommand>(); }

}  // namespace startile::cli

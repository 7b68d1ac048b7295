#include <fmt/format.h>

#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/formats/frame.hpp>

namespace startile::cli {

namespace {

constexpr Index most_samples = 1'000'000;

bool has_seen_centres(const Arguments& arguments) { return arguments.choice("--centres", {"plane", "seen"}) == 1; }

void add_model(LensModels& models, const std::string& name) {
  const formats::ParFile par = formats::read_par(name);
  const auto reference = [](const lens::Model& model) {
    return model.reference ? std::vector{model.reference->ra_deg, model.reference->dec_deg} : std::vector<double>();
  };
  if (reference(par.model) != reference(models.par.model))
    formats::Place{name}.refuse(fmt::format("its `reference` is not that of {}", models.par.files[0].string()));
  if ((models.samples() + 1) * std::ssize(par.model.halos) > lens::max_halos_in_all)
    throw InputError(
        fmt::format("the models have more than {} halos in all: give `--samples`", lens::max_halos_in_all));
  models.par.files.insert(models.par.files.end(), par.files.begin(), par.files.end());
  if (models.par.warnings.empty()) models.par.warnings = par.warnings;
  models.chain.models.push_back(par.model);
  models.chain.redshifts.push_back(formats::fitted_redshifts(par));
}

LensModels models_from(const Arguments& arguments, const std::vector<std::string>& names, ModelUse use) {
  const bool has_chain = arguments.has("--bayes");
  const Index wanted = arguments.count("--samples", most_samples, 1, most_samples);
  if (has_chain && names.size() > 1) throw InputError("`--bayes` goes with one model: its bestopt.par");
  if (!has_chain && names.size() == 1 && arguments.has("--samples"))
    throw InputError("`--samples` needs `--bayes`, or several models");
  for (const std::string& name : names) {
    if (name.ends_with("bayes.dat")) throw InputError(name + " is given as a model: put `--bayes` before it");
  }
  LensModels models{formats::read_par(names[0]), {}};
  if (has_chain) models.chain = formats::read_bayes(arguments.text("--bayes"), models.par, wanted);
  if (names.size() > 1) {
    for (const Index n : formats::evenly_spaced(std::ssize(names), wanted)) add_model(models, names[n]);
  }
  if (arguments.has("--samples") && models.samples() < wanted)
    models.par.warnings.push_back(fmt::format("`--samples` is {}, and there are only {}", wanted, models.samples()));
  const bool is_summed = arguments.choice("--planes", {"traced", "summed"}) == 1;
  if (has_seen_centres(arguments) && is_summed)
    throw InputError("`--centres seen` has no meaning with `--planes summed`, where every halo appears where it is");
  const auto settle = [&](lens::Model& model) {
    model.planes = is_summed ? lens::Planes::summed : lens::Planes::traced;
    if (use == ModelUse::rays) model = for_rays(arguments, std::move(model));
  };
  settle(models.par.model);
  std::ranges::for_each(models.chain.models, settle);
  return models;
}

}  // namespace

Option model_option(bool several) {
  if (!several) return {"MODEL", "", "A Lenstool .par file, such as best.par", true};
  return {"MODEL...", "", "A Lenstool .par file, such as best.par; or several, as samples of a posterior", true};
}

std::vector<Option> plane_options() {
  return {{"--planes", "traced|summed",
           "Traces rays from one redshift of halos to the next (the default), or sums all halos at one position"},
          {"--centers,--centres", "plane|seen",
           "A halo's centre is its place in its own plane (the default), or where it appears on the sky"}};
}

lens::Model for_rays(const Arguments& arguments, lens::Model model) {
  return has_seen_centres(arguments) ? lens::with_seen_centres(std::move(model)) : model;
}

std::vector<Option> posterior_options() {
  return {{"--bayes", "FILE", "Gives error bars from Lenstool's bayes.dat. MODEL is then its bestopt.par"},
          {"--samples", "N", "Takes this many of the samples, evenly spaced (default: all)"}};
}

std::vector<Option> likelihood_options() {
  return {{"--forme", "N",
           "Lenstool's likelihood: -1, -2 or -10 in the image plane, and 0, 4 or 7 in the source plane (default: the "
           "model's, or -1)"},
          {"--sigpos", "ARCSEC", "The error of an image's position (default: the model's sigposArcsec, or 0.2)"}};
}

formats::LikelihoodChoices likelihood_choices(const Arguments& arguments) {
  formats::LikelihoodChoices choices{.is_distinct = arguments.has("--distinct")};
  if (arguments.has("--forme")) {
    constexpr std::array formes{-1, -2, -10, 0, 1, 4, 7};
    choices.forme = formes.at(arguments.choice("--forme", {"-1", "-2", "-10", "0", "1", "4", "7"}));
  }
  if (arguments.has("--sigpos")) choices.sigpos_arcsec = arguments.number("--sigpos", 0, 1e-6, 1e6);
  return choices;
}

Option field_option() {
  return {"--field", "XMIN,XMAX,YMIN,YMAX", "In arcsec, x to the West (default: the model's field)"};
}

Option output_option() { return {"-o,--output", "FILE", "Writes there instead of to stdout"}; }

std::span<const lens::Model> LensModels::all() const {
  return samples() > 0 ? std::span(chain.models) : std::span(&par.model, 1);
}

ReportKeys LensModels::report_keys(const formats::Record& counts) const {
  ReportKeys keys{{"halos", par.model.halos.size()}};
  for (const auto& count : counts) std::visit([&](const auto& value) { keys[count.first] = value; }, count.second);
  if (samples() > 0) keys["samples"] = samples();
  return keys;
}

LensModels read_models(Inputs& inputs, const std::vector<std::string>& names, ModelUse use) {
  LensModels models = models_from(inputs.arguments(), names, use);
  for (const std::filesystem::path& file : models.par.files) inputs.add(file, as_settings);
  inputs.console().warn(models.par.warnings);
  const lens::Model& first = models.par.model;
  inputs.console().log(fmt::format("read {} halos, the first at redshift {}; H0 {}, omegaM {}, omegaX {}",
                                   first.halos.size(), first.halos[0].z, first.cosmology.h0, first.cosmology.omega_m,
                                   first.cosmology.omega_x));
  return models;
}

double source_redshift(const Arguments& arguments, const std::string& choices) {
  if (!arguments.has("--zs")) throw InputError("`--zs` is missing: give " + choices);
  const std::string text = arguments.text("--zs");
  if (formats::lower_case(text) == "norm") return lens::normalised;
  const std::optional<double> z = formats::to_number(text);
  if (!z || *z <= 0) throw InputError("`--zs` is " + formats::in_quotes(text) + ": give " + choices);
  return *z;
}

lens::Field field_from(const Arguments& arguments, const formats::ParFile& par) {
  if (!arguments.has("--field")) {
    if (par.model.field) return *par.model.field;
    throw InputError(par.files[0].string() + ": it has no `field` with `dmax` or all four limits: give `--field`");
  }
  const std::vector<double> limits = numbers_in("--field", arguments.text("--field"), field_option().value);
  if (limits[0] >= limits[1] || limits[2] >= limits[3])
    throw InputError(
        fmt::format("`--field` {} is empty: each minimum must be under its maximum", arguments.text("--field")));
  return {limits[0], limits[1], limits[2], limits[3]};
}

std::vector<double> numbers_in(const std::string& flag, const std::string& text, std::string_view form) {
  const formats::Words words = formats::split_fields(text, ',');
  if (!form.empty() && words.size() != formats::split_fields(form, ',').size())
    throw InputError(fmt::format("`{}` is {}, and must be {}", flag, formats::in_quotes(text), form));
  std::vector<double> numbers;
  for (const std::string_view word : words) numbers.push_back(formats::Place{'`' + flag + '`'}.number(word, "a value"));
  return numbers;
}

lens::Offset position_from(const Arguments& arguments, const std::string& flag, std::span<const double> numbers,
                           const lens::Model& model) {
  const bool in_degrees = arguments.has("--sky");
  const lens::Offset at = formats::Frame{in_degrees}.to_model(model, {'`' + flag + '`'}, numbers[0], numbers[1]);
  if (in_degrees && formats::is_far(at))
    throw InputError(fmt::format(
        "`{}` is over a degree from the model's reference: with `--sky` it is RA and Dec in degrees", flag));
  if (!in_degrees && formats::is_ra_and_dec(model, numbers[0], numbers[1])) {
    throw InputError(fmt::format("`{}` must be in arcsec, and looks like RA and Dec: add `--sky`", flag));
  }
  return at;
}

formats::Record percentiles_of(const std::string& name, const lens::Spread& spread) {
  formats::Record record;
  for (const std::string& percentile : lens::summaries_of(lens::Map::mu))
    record.emplace_back(fmt::format("{}_{}", name, percentile), spread.at(record.size()));
  return record;
}

}  // namespace startile::cli

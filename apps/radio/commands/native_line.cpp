#include <fmt/format.h>

#include <startile/apps/radio/commands/native_line.hpp>
#include <startile/apps/radio/commands/option_table.hpp>
#include <startile/apps/radio/formats/recording.hpp>

namespace startile::cli {

namespace {

std::vector<RadioOption> rows_for(bool predicts) {
  using enum OptionGroup::Kind;
  std::vector<RadioOption> rows;
  for (const OptionGroup& group : radio_option_table()) {
    if (group.kind != for_both && group.kind != (predicts ? for_predict : for_image)) continue;
    std::ranges::copy_if(group.options, std::back_inserter(rows),
                         [](const RadioOption& row) { return !row.native.empty(); });
  }
  return rows;
}

RadioSettings given_settings(const Inputs& inputs, bool predicts) {
  const Arguments& arguments = inputs.arguments();
  RadioSettings settings;
  settings.predicts = predicts;
  settings.request = radio_request(inputs);
  for (const RadioOption& row : rows_for(predicts)) {
    if (const std::string flag = row.native_flag(); arguments.has(flag))
      row.set(settings, {flag, {arguments.text(flag)}});
  }
  if (arguments.has("--even-timesteps") && arguments.has("--odd-timesteps"))
    throw InputError("`--even-timesteps` cannot go with `--odd-timesteps`");
  return settings;
}

/// CLEAN's flags are refused without `--niter`, and only warned of under `--niter 0`.
void check_needs(const Inputs& inputs, const RadioSettings& settings) {
  const Arguments& arguments = inputs.arguments();
  if (settings.updates_model && !settings.cleans() && !settings.continues)
    throw InputError("`--update-model` has no model to write without `--niter`");
  for (const RadioOption& row : rows_for(false)) {
    const std::string flag = row.native_flag();
    if (!arguments.has(flag) || row.needs.empty()) continue;
    if (row.needs != "--niter") arguments.needs(flag, std::string(row.needs));
    if (settings.cleans() || (row.needs != "--niter" && row.needs != "--join-channels")) continue;
    if (!arguments.has("--niter")) throw InputError("`" + flag + "` is for CLEAN, which needs `--niter`");
    inputs.console().warn({"`" + flag + "` does nothing with `--niter 0`"});
  }
}

void check_conflicts(const Arguments& arguments, const RadioSettings& settings) {
  const auto refuse_if = [&](bool is_idle, std::initializer_list<const char*> flags, const char* reason) {
    for (const char* flag : flags) {
      if (is_idle && arguments.has(flag)) throw InputError(fmt::format("`{}` {}", flag, reason));
    }
  };
  const radio::Weighting& weighting = settings.weighting;
  refuse_if(weighting.weight != radio::Weighting::Scheme::briggs, {"--robust"},
            "is for `--weight briggs`, and cannot go with this `--weight`");
  refuse_if(!weighting.needs_cells(), {"--padding"},
            "sizes the weights' grid, which plain natural weights do not have");
  refuse_if(weighting.weight == radio::Weighting::Scheme::natural, {"--mf-weighting"},
            "needs `--weight uniform` or `briggs`");
  refuse_if(settings.channels_out == 1, {"--join-channels", "--mf-weighting"}, "needs a `--channels-out` above 1");
  refuse_if(settings.polarizations() == 1, {"--join-polarizations", "--link-polarizations"},
            "needs several polarisations in `--pol`");
  refuse_if(!settings.cleans() && !settings.continues, {"--no-dirty"},
            "needs `--niter`: for the PSF alone, give `--make-psf-only`");
  refuse_if(settings.saves_sources && settings.parts.multiscale.shape != radio::ScaleShape::gaussian,
            {"--multiscale-shape"}, "must be gaussian with `--save-source-list`, since a list has no other shape");
  refuse_if(settings.makes_only_psf, {"--niter", "--continue"}, "cannot go with `--make-psf-only`");
  refuse_if(arguments.has("--no-mf-weighting"), {"--mf-weighting"}, "cannot go with `--no-mf-weighting`");
  refuse_if(arguments.has("--link-polarizations"), {"--join-polarizations"}, "cannot go with `--link-polarizations`");
  refuse_if(arguments.has("--multiscale-scales"), {"--multiscale-max-scales"}, "cannot go with `--multiscale-scales`");
  refuse_if(arguments.has("--no-negative"), {"--stop-negative"}, "cannot go with `--no-negative`");
  refuse_if(arguments.has("--beam-shape"), {"--beam-size"}, "cannot go with `--beam-shape`");
  refuse_if(settings.beam.has_value(), {"--circular-beam"}, "is for a fitted beam, and cannot go with a given one");
}

}  // namespace

std::vector<Option> native_options(bool predicts) {
  std::vector<Option> options;
  for (const RadioOption& row : rows_for(predicts)) {
    const formats::Words words = formats::split_words(row.native);
    Option& option = options.emplace_back(
        Option{std::string(words[0]), std::string(words.size() > 1 ? words[1] : ""), std::string(row.help)});
    if (!row.native_default.empty()) option.help += fmt::format(" (default: {})", row.native_default);
    option.required = option.name == "--size" || option.name == "--scale";
  }
  return options;
}

RadioSettings image_settings(const Inputs& inputs) {
  const Arguments& arguments = inputs.arguments();
  RadioSettings settings = given_settings(inputs, false);
  settings.paths = arguments.values.at("INPUT...");
  settings.name = arguments.text("--output");
  settings.makes_psf = true;
  if (arguments.has("--robust") && !arguments.has("--weight"))
    settings.weighting.weight = radio::Weighting::Scheme::briggs;
  check_needs(inputs, settings);
  check_conflicts(arguments, settings);
  settings.saves_sources = settings.saves_sources && settings.cleans();
  complete(settings);
  return settings;
}

RadioSettings predict_settings(const Inputs& inputs) {
  RadioSettings settings = given_settings(inputs, true);
  settings.paths = inputs.arguments().values.at("MS...");
  settings.name = inputs.arguments().text("MODEL");
  if (formats::is_measurement_set(settings.name) && !formats::is_measurement_set(settings.paths.back())) {
    throw InputError(
        fmt::format("{} is a Measurement Set and {} is not, so the arguments are swapped: the model comes first",
                    settings.name, settings.paths.back()));
  }
  complete(settings);
  return settings;
}

}  // namespace startile::cli

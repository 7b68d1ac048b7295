#include <fmt/format.h>

#include <startile/apps/radio/commands/settings.hpp>

namespace startile::cli {

namespace {

void check_source_list(const RadioSettings& settings) {
  const auto refuse = [](const std::string& reason) { throw InputError(parameter("save_source_list") + " " + reason); };
  const radio::Cleaning& cleaning = settings.cleaning;
  if (settings.selection.stokes[0] != 1) refuse("lists Stokes I, which is not in " + parameter("pol"));
  if (settings.channels_out > 1 && !(cleaning.join_channels && cleaning.fit_spectral_pol > 0)) {
    refuse(fmt::format("needs {} and {} with several output channels, so that each source has one spectrum",
                       parameter("join_channels"), parameter("fit_spectral_pol")));
  }
  if (settings.continues && cleaning.multiscale) {
    refuse(
        fmt::format("cannot go with both {0} and {1}, since the earlier model's images do not keep its scales: "
                    "clean from the start without {0}, or drop {1} to list each pixel as a point",
                    parameter("continue"), parameter("multiscale")));
  }
}

}  // namespace

void complete(RadioSettings& settings) {
  if (const Index images = settings.channels_out * settings.polarizations() * settings.intervals_out;
      images > most_images) {
    throw InputError(fmt::format("{}, {} and {} give {} images of each kind, and the limit is {}",
                                 parameter("channels_out"), parameter("pol"), parameter("intervals_out"), images,
                                 most_images));
  }
  if (!(settings.selection.maxuvw_m > settings.selection.minuvw_m))
    throw InputError(fmt::format("{} must be above {}, and above 0", parameter("maxuvw_m"), parameter("minuvw_m")));
  if (settings.predicts) return;

  radio::Cleaning& cleaning = settings.cleaning;
  RadioSettings::Parts& parts = settings.parts;
  if (settings.saves_sources) parts.multiscale.shape = radio::ScaleShape::gaussian;
  if (parts.uses_multiscale) cleaning.multiscale = parts.multiscale;
  if (parts.uses_local_rms) cleaning.local_rms = parts.local_rms;
  settings.weighting.mf_weighting = parts.mf_weighting.value_or(cleaning.join_channels);

  radio::check(settings.weighting);
  if (settings.cleans())
    radio::check(cleaning, settings.request.field, settings.channels_out, settings.selection.stokes);
  radio::check(settings.request);
  if (settings.saves_sources) check_source_list(settings);
  if (settings.name.ends_with('/')) {
    const std::string option = settings.is_wsclean ? "-name" : "-o";
    throw InputError(
        fmt::format("`{0}` is the start of the files' names, not a folder: try {0} {1}sky", option, settings.name));
  }
}

}  // namespace startile::cli

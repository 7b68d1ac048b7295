#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/formats/paths.hpp>
#include <startile/apps/radio/commands/file_names.hpp>
#include <startile/apps/radio/commands/image_messages.hpp>

namespace startile::cli {

namespace {

std::string spelled(const Inputs& inputs, const std::string& message) {
  return InputError(message).spelled(inputs.command().spelling);
}

/// Returns a text such as " of output channel 3, Stokes Q", which is empty if there is only one image. A `channel` or
/// `polarization` of −1 stands for all.
std::string which(const RadioSettings& settings, Index interval, Index channel, Index polarization) {
  std::vector<std::string> parts;
  if (settings.intervals_out > 1) parts.push_back(fmt::format("interval {}", interval));
  if (settings.channels_out > 1 && channel >= 0) parts.push_back(fmt::format("output channel {}", channel));
  if (settings.polarizations() > 1 && polarization >= 0)
    parts.push_back(fmt::format("Stokes {}", stokes_letter(settings.selection.stokes[polarization])));
  return parts.empty() ? "" : fmt::format(" of {}", fmt::join(parts, ", "));
}

bool found_nothing(const radio::Cleaned& cleaned) { return cleaned.components == 0 && cleaned.retreats == 0; }

/// `images` is a text from `which`.
std::string nothing_found(const RadioSettings& settings, const radio::Cleaned& cleaned, const std::string& images) {
  std::string cause = fmt::format("the first peak, of {:.3g} Jy, is not above the threshold", cleaned.peak);
  if (cleaned.ending == radio::Cleaned::Ending::negative) {
    cause = "the first peak is negative";
  } else if (cleaned.peak == 0) {
    cause = settings.mask.empty() ? "the image has no peak" : settings.mask + " allows no pixel that has a peak";
  }
  return fmt::format("CLEAN{} found no components, because {}: the model {}{}", images, cause,
                     settings.continues ? "stays as it was" : "is 0",
                     settings.updates_model ? ", and is written to " + settings.model_column : "");
}

void tell_of_old_list(const Inputs& inputs, const RadioSettings& settings, Index interval) {
  const std::string list = source_list_name(settings, interval);
  if (!settings.cleans() || settings.saves_sources || !inputs.ranks().is_root() || !formats::is_present(list)) return;
  inputs.console().warn({list + " is from an earlier run, and does not match the new models"});
}

void tell_of_clean(const Inputs& inputs, const RadioSettings& settings, const radio::Cleaned& cleaned,
                   const std::string& images) {
  using Ending = radio::Cleaned::Ending;
  const std::string cycles =
      parameter("nmiter") + (settings.cleaning.auto_mask_nmiter > 0 ? " or " + parameter("auto_mask_nmiter") : "");
  const std::array<std::string, 6> endings{"its start", "the threshold",  parameter("niter"),
                                           cycles,      "its best model", "a negative peak"};
  const std::string line = found_nothing(cleaned)
                               ? nothing_found(settings, cleaned, images)
                               : fmt::format(
                                     "CLEAN{} stopped at {}: {} components, {} major cycles of which {} were undone, "
                                     "and a residual peak of {:.3g} Jy",
                                     images, endings.at(static_cast<std::size_t>(cleaned.ending)), cleaned.components,
                                     cleaned.major_cycles, cleaned.retreats, cleaned.peak);
  if (inputs.ranks().is_root()) inputs.console().tell_progress(spelled(inputs, line), settings.is_wsclean);
  if (cleaned.ending != Ending::divergence && (cleaned.ending != Ending::cycles || cleaned.retreats == 0)) return;
  inputs.console().warn({spelled(
      inputs,
      fmt::format("CLEAN{} diverged, and stopped with a residual peak of {:.3g} Jy: try a lower {} and a higher {}, or "
                  "a mask",
                  images, cleaned.peak, parameter("mgain"), parameter("nmiter")))});
}

}  // namespace

std::string scale_remark(const RadioSettings& settings) {
  return settings.scale_lacks_unit ? ". With no unit, the scale was read as degrees: add one, such as asec" : "";
}

void tell_of_cycle(Console& console, const RadioSettings& settings, Index interval, const radio::CycleReport& report) {
  console.tell_progress(fmt::format("major cycle {}{}: peak {:.4g} Jy, {}flux {:.5g} Jy, {} components", report.cycle,
                                    which(settings, interval, report.channel, report.polarisation), report.peak,
                                    settings.continues ? "added " : "", report.flux, report.components),
                        settings.is_wsclean);
}

void tell_of_interval(const Inputs& inputs, const RadioSettings& settings, Index interval,
                      const radio::ImagingResult& result) {
  const Index count = settings.polarizations();
  tell_of_old_list(inputs, settings, interval);
  const auto has_weight = [](const radio::Outcome& outcome) { return outcome.summary.weight_sum != 0; };
  if (std::ranges::none_of(result.outcomes, has_weight))
    return inputs.console().warn({fmt::format("interval {} has no usable samples: its images are 0", interval)});
  const radio::Cleaning& cleaning = settings.cleaning;
  std::vector<std::string> empty_models;
  for (Index k = 0; k < settings.channels_out; ++k) {
    if (!has_weight(result.outcomes[k * count])) {
      inputs.console().warn({fmt::format("output channel {}{} has no usable samples: its images are 0{}", k,
                                         which(settings, interval, -1, -1),
                                         cleaning.fit_spectral_pol > 0 ? ", but for the fitted model" : "")});
    }
    for (Index p = 1; p < count && has_weight(result.outcomes[k * count]); ++p) {
      if (has_weight(result.outcomes[k * count + p])) continue;
      inputs.console().warn({fmt::format("the dirty image{} is 0, because its correlations have no usable samples",
                                         which(settings, interval, k, p))});
    }
    if (!settings.cleans() || (cleaning.join_channels && k > 0)) continue;
    for (Index p = 0; p < (cleaning.joins_polarizations() ? 1 : count); ++p) {
      const radio::Outcome& outcome = result.outcomes[k * count + p];
      const std::string images =
          which(settings, interval, cleaning.join_channels ? -1 : k, cleaning.joins_polarizations() ? -1 : p);
      tell_of_clean(inputs, settings, outcome.cleaned, images);
      const bool is_surprising = outcome.cleaned.peak == 0 || settings.updates_model;
      if (found_nothing(outcome.cleaned) && is_surprising && (cleaning.join_channels || has_weight(outcome)))
        empty_models.push_back(nothing_found(settings, outcome.cleaned, images));
    }
  }
  if (empty_models.empty()) return;
  const std::size_t more = empty_models.size() - 1;
  inputs.console().warn(
      {empty_models[0] + (more > 0 ? fmt::format(". It found none in {} more of the images", more) : "")});
}

void tell_of_samples(const Inputs& inputs, const RadioSettings& settings, const radio::Summary& all) {
  if (all.dropped_samples > 0) {
    inputs.console().warn({spelled(
        inputs,
        fmt::format(
            "dropped {} samples of {}, whose baselines are too long for these pixels: a smaller {} keeps them{}",
            all.dropped_samples, all.dropped_samples + all.samples, parameter("scale"), scale_remark(settings)))});
  }
  constexpr std::array schemes{"natural", "uniform", "briggs"};
  inputs.console().log(fmt::format("imaged {} samples, with {} weights", all.samples,
                                   schemes.at(static_cast<std::size_t>(settings.weighting.weight))));
}

}  // namespace startile::cli

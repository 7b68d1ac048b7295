#include <fmt/format.h>
#include <fmt/ranges.h>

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

void tell_of_clean(const Inputs& inputs, const RadioSettings& settings, const radio::Cleaned& cleaned,
                   const std::string& images) {
  using Ending = radio::Cleaned::Ending;
  const std::string cycles =
      parameter("nmiter") + (settings.cleaning.auto_mask_nmiter > 0 ? " or " + parameter("auto_mask_nmiter") : "");
  const std::array<std::string, 6> endings{"its start", "the threshold",  parameter("niter"),
                                           cycles,      "its best model", "a negative peak"};
  const std::string line = fmt::format(
      "CLEAN{} stopped at {}: {} components, {} major cycles of which {} were undone, and a residual peak of {:.3g} Jy",
      images, endings.at(static_cast<std::size_t>(cleaned.ending)), cleaned.components, cleaned.major_cycles,
      cleaned.retreats, cleaned.peak);
  if (inputs.ranks().is_root()) inputs.console().tell_progress(spelled(inputs, line), settings.is_wsclean);
  if (cleaned.ending != Ending::divergence && (cleaned.ending != Ending::cycles || cleaned.retreats == 0)) return;
  inputs.console().warn({spelled(
      inputs,
      fmt::format("CLEAN{} diverged, and stopped with a residual peak of {:.3g} Jy: try a lower {} and a higher {}, or "
                  "a mask",
                  images, cleaned.peak, parameter("mgain"), parameter("nmiter")))});
}

}  // namespace

void tell_of_cycle(Console& console, const RadioSettings& settings, Index interval, const radio::CycleReport& report) {
  console.tell_progress(fmt::format("major cycle {}{}: peak {:.4g} Jy, flux {:.5g} Jy, {} components", report.cycle,
                                    which(settings, interval, report.channel, report.polarisation), report.peak,
                                    report.flux, report.components),
                        settings.is_wsclean);
}

void tell_of_interval(const Inputs& inputs, const RadioSettings& settings, Index interval,
                      const radio::ImagingResult& result) {
  const Index count = settings.polarizations();
  const auto has_weight = [](const radio::Outcome& outcome) { return outcome.summary.weight_sum != 0; };
  if (std::ranges::none_of(result.outcomes, has_weight))
    return inputs.console().warn({fmt::format("interval {} has no usable samples: its images are 0", interval)});
  const radio::Cleaning& cleaning = settings.cleaning;
  for (Index k = 0; k < settings.channels_out; ++k) {
    if (!has_weight(result.outcomes[k * count])) {
      inputs.console().warn({fmt::format("output channel {}{} has no usable samples: its images are 0{}", k,
                                         which(settings, interval, -1, -1),
                                         cleaning.fit_spectral_pol > 0 ? ", but for the fitted model" : "")});
    }
    if (!settings.cleans() || (cleaning.join_channels && k > 0)) continue;
    for (Index p = 0; p < (cleaning.joins_polarizations() ? 1 : count); ++p) {
      tell_of_clean(
          inputs, settings, result.outcomes[k * count + p].cleaned,
          which(settings, interval, cleaning.join_channels ? -1 : k, cleaning.joins_polarizations() ? -1 : p));
    }
  }
}

void tell_of_samples(const Inputs& inputs, const RadioSettings& settings, const radio::Summary& all) {
  if (all.dropped_samples > 0) {
    inputs.console().warn({spelled(
        inputs,
        fmt::format("dropped {} samples of {}, whose baselines are too long for these pixels: a smaller {} keeps them",
                    all.dropped_samples, all.dropped_samples + all.samples, parameter("scale")))});
  }
  constexpr std::array schemes{"natural", "uniform", "briggs"};
  inputs.console().log(fmt::format("imaged {} samples, with {} weights", all.samples,
                                   schemes.at(static_cast<std::size_t>(settings.weighting.weight))));
}

}  // namespace startile::cli

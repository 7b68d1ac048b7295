#include <fmt/format.h>

#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/clean.hpp>

namespace startile::radio {

namespace {

void check_range(const char* name, double value, double least, double most) {
  if (!(value >= least && value <= most))
    throw InputError(fmt::format("{} is {}, and must be from {} to {}", parameter(name), value, least, most));
}

void check_gain(const char* name, double gain) {
  if (!(gain >= 1e-6 && gain <= 1))
    throw InputError(fmt::format("{} is {}, and must be a number above 0 and up to 1", parameter(name), gain));
}

void check_limits(const Cleaning& cleaning) {
  for (const auto& [name, limit] : {std::pair("niter", static_cast<double>(cleaning.niter)),
                                    {"nmiter", static_cast<double>(cleaning.nmiter)},
                                    {"auto_mask_nmiter", static_cast<double>(cleaning.auto_mask_nmiter)},
                                    {"threshold", cleaning.threshold},
                                    {"auto_threshold", cleaning.auto_threshold},
                                    {"auto_mask", cleaning.auto_mask}}) {
    if (!(limit >= 0 && limit < 1e30))
      throw InputError(fmt::format("{} is {}, and must be 0 or more", parameter(name), limit));
  }
  if (cleaning.listed < 1) throw InputError(parameter("listed") + " must be 1 or more");
  if (cleaning.auto_mask > 0 && cleaning.auto_mask <= cleaning.auto_threshold) {
    throw InputError(fmt::format("{} must be above {}, or CLEAN stops before the mask is used", parameter("auto_mask"),
                                 parameter("auto_threshold")));
  }
}

void check_scales(const Multiscale& multiscale, const Field& field) {
  check_gain("multiscale_gain", multiscale.gain);
  check_range("multiscale_scale_bias", multiscale.scale_bias, 0.01, 100);
  check_range("multiscale_max_scales", static_cast<double>(multiscale.max_scales), 0, 1e9);
  if (std::ssize(multiscale.scales) > max_scales)
    throw InputError(fmt::format("{} takes up to {} scales", parameter("multiscale_scales"), max_scales));
  const auto widest = static_cast<double>(std::min(field.nx, field.ny) - 2);
  for (const double scale : multiscale.scales) {
    if (scale == 0 || (scale >= 0.01 && scale <= widest)) continue;
    throw InputError(fmt::format("{} has a scale of {} pixels, and each must be 0, or from 0.01 to {} in this image",
                                 parameter("multiscale_scales"), scale, widest));
  }
}

void check_joining(const Cleaning& cleaning, Index channels, const std::vector<int>& stokes) {
  check_range("fit_spectral_pol", static_cast<double>(cleaning.fit_spectral_pol), 0, max_spectral_terms);
  check_range("deconvolution_channels", static_cast<double>(cleaning.deconvolution_channels), 0,
              static_cast<double>(channels));
  const Index groups = !cleaning.join_channels               ? 1
                       : cleaning.deconvolution_channels > 0 ? cleaning.deconvolution_channels
                                                             : channels;
  if (cleaning.join_channels && groups < channels && cleaning.fit_spectral_pol == 0) {
    throw InputError(fmt::format("{} is below the number of output channels, whose models then need {}",
                                 parameter("deconvolution_channels"), parameter("fit_spectral_pol")));
  }
  if (const Index images = groups * (cleaning.joins_polarizations() ? std::ssize(stokes) : 1);
      images > max_joined_images) {
    throw InputError(fmt::format("CLEAN joins up to {} images, and this job has {}: lower {}", max_joined_images,
                                 images, parameter("deconvolution_channels")));
  }
  for (const int linked : cleaning.link_polarizations) {
    if (std::ranges::count(stokes, linked) == 0)
      throw InputError(parameter("link_polarizations") + " names a polarisation that is not in " + parameter("pol"));
  }
}

}  // namespace

void check(const Cleaning& cleaning, const Field& field, Index channels, const std::vector<int>& stokes) {
  check_gain("gain", cleaning.gain);
  check_gain("mgain", cleaning.mgain);
  check_limits(cleaning);
  if (!(cleaning.clean_border >= 0 && cleaning.clean_border < 0.5))
    throw InputError(parameter("clean_border") + " must be 0 or more, and less than half of the image's side");
  if (cleaning.multiscale) check_scales(*cleaning.multiscale, field);
  if (cleaning.local_rms) {
    check_range("local_rms_window", cleaning.local_rms->window, 0.01, 1e6);
    check_range("local_rms_strength", cleaning.local_rms->strength, 0, 10);
  }
  check_joining(cleaning, channels, stokes);
  if (std::max(field.nx, field.ny) > max_cleaned_side) {
    throw InputError(
        fmt::format("CLEAN ({}) takes images of up to {} pixels a side", parameter("niter"), max_cleaned_side));
  }
  if (cleaning.mask && std::ssize(*cleaning.mask) != field.nx * field.ny) {
    throw InputError(fmt::format("{} has {} pixels, and the image has {}", parameter("mask"), cleaning.mask->size(),
                                 field.nx * field.ny));
  }
}

}  // namespace startile::radio

#include <fmt/format.h>

#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/clean.hpp>

namespace startile::radio {

void check(const Cleaning& cleaning, const Field& field) {
  for (const auto& [name, gain] : {std::pair("gain", cleaning.gain), {"mgain", cleaning.mgain}}) {
    if (!(gain >= 1e-6 && gain <= 1))
      throw InputError(fmt::format("{} is {}, and must be a number above 0 and up to 1", parameter(name), gain));
  }
  for (const auto& [name, limit] : {std::pair("niter", static_cast<double>(cleaning.niter)),
                                    {"nmiter", static_cast<double>(cleaning.nmiter)},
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

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/radio/formats/bands.hpp>
#include <startile/apps/radio/formats/placement.hpp>
#include <startile/runtime/detail/system/units.hpp>

namespace startile::formats {

namespace {

[[noreturn]] void refuse_correlations(const std::string& input, const SpectralWindow& window, int stokes) {
  constexpr std::array names{"I", "Q", "U", "V", "RR", "RL", "LR", "LL", "XX", "XY", "YX", "YY"};
  std::vector<std::string> has;
  has.reserve(window.correlations.size());
  for (const int type : window.correlations) has.emplace_back(type >= 1 && type <= 12 ? names.at(type - 1) : "another");
  throw InputError(fmt::format("{}: window {} has the correlations {}, which do not give Stokes {}", input,
                               window.number, fmt::join(has, " "), names.at(stokes - 1)));
}

}  // namespace

radio::Observation bands_of(const std::string& name, const Recording& recording, const Range& channels,
                            std::optional<int> stokes) {
  radio::Observation bands;
  for (const auto& window : recording.windows) {
    const Index count = std::min(channels.end, window->channel_count()) - channels.begin;
    if (count <= 0) continue;
    const auto recipe = stokes ? radio::stokes_recipe(window->correlations, *stokes) : radio::StokesRecipe();
    if (!recipe) refuse_correlations(name, *window, stokes.value_or(1));
    bands.push_back({window, channels.begin, count, *recipe});
  }
  return bands;
}

void check_same_centre(const std::string& first_name, const Direction& first, const std::string& name,
                       const Direction& centre, const radio::Field& field, const std::string& advice) {
  if (!(separation(centre, first) <= centre_tolerance_pixels * field.dm)) {
    throw InputError(fmt::format("{} and {} do not share a phase centre: they are at {:.9g},{:.9g} and {:.9g},{:.9g}{}",
                                 first_name, name, first.ra_deg, first.dec_deg, centre.ra_deg, centre.dec_deg, advice));
  }
  const double turn = angle_between(axes_at(centre)[1], axes_at(first)[1]);
  if (turn * static_cast<double>(std::max(field.nx, field.ny)) / 2 <= 0.1) return;  // In pixels, at the image's edge.
  throw InputError(
      fmt::format("{} and {} share a phase centre, but their v axes are {:.3g} degrees apart: bring their "
                  "UVW into one frame",
                  first_name, name, turn / detail::rad_per_deg));
}

}  // namespace startile::formats

#include <map>
#include <startile/codelets/radio/maths.hpp>
#include <startile/tasks/radio/detail/stokes.hpp>
#include <startile/tasks/radio/detail/survey.hpp>

namespace startile::radio::detail {

namespace {

constexpr Index library_bytes = 12 << 20;  // casacore's caches.

/// Calls `visit(uvw)` for every row, or for some runs of rows from all through the window.
template <class Visit>
void for_some_rows(SpectralWindow& window, bool all, Visit visit) {
  const Index run = all ? 1 << 14 : 64;
  std::vector<double> uvw(3 * run);
  for (Index first = 0; first < window.rows; first += all ? run : run + window.rows / 67) {
    const Index count = std::min(run, window.rows - first);
    read_plausible(window, first, count, uvw.data());
    for (Index row = 0; row < count; ++row) {
      if (Maths<double>::is_finite(uvw[3 * row], uvw[3 * row + 1], uvw[3 * row + 2])) visit(&uvw[3 * row]);
    }
  }
}

/// A band as its window's rows are surveyed.
struct Surveyed {
  std::size_t channel;
  double lowest;  ///< Wavelengths in a metre.
  double highest;
};

void add_band(Survey& survey, const Band& band) {
  const double real = survey.real_bytes();
  const auto channels = static_cast<double>(band.channels);
  const auto stored = static_cast<double>(RawLayout(*band.window, {band.channels, 16}).bytes()) / 16 / channels;
  const int count = survey.polarisations;
  // Imaging holds each polarisation's visibility and weight, and with several also which samples any of them uses.
  // Prediction holds the earlier polarisations until it can write all.
  const int reals = survey.direction == Direction::image ? 3 * count + (count > 1 ? 1 : 0) : 2 * (count - 1);
  survey.samples += band.window->rows * band.channels;
  ++survey.bands;
  survey.is_in_tables = survey.is_in_tables || !band.window->is_thread_safe;
  survey.own_bytes = std::max(survey.own_bytes, 24 / channels + reals * real);
  survey.raw_bytes = std::max(survey.raw_bytes, stored);
}

/// Anything may lie under flags, so a |w| that is far beyond the median is not believed.
void limit_depth(Survey& survey, std::vector<double>& depths) {
  if (depths.empty()) return;
  const auto typical = depths.begin() + std::ssize(depths) / 2;
  std::nth_element(depths.begin(), typical, depths.end());
  survey.w_most = std::min(survey.w_most, 100 * *typical);
}

}  // namespace

std::vector<Survey> survey_channels(std::span<const ChannelGroup> channels, const Request& request, Direction direction,
                                    int polarisations) {
  const bool is_image = direction == Direction::image;
  std::vector<Survey> surveys(channels.size(), {.direction = direction,
                                                .images = polarisations,
                                                .is_double = request.method == Method::wstack && request.epsilon < 1e-5,
                                                .held_bytes = library_bytes,
                                                .polarisations = polarisations,
                                                .bands = 0});
  std::vector<std::pair<SpectralWindow*, std::vector<Surveyed>>> windows;
  std::map<const SpectralWindow*, Index> widths;
  for (std::size_t k = 0; k < channels.size(); ++k) {
    for (const Band& band : channels[k].observation) {
      if (band.channels == 0) continue;
      add_band(surveys[k], band);
      widths[band.window.get()] += band.channels;
      auto own = std::ranges::find_if(windows, [&](const auto& entry) { return entry.first == band.window.get(); });
      if (own == windows.end()) own = windows.insert(own, {band.window.get(), {}});
      const auto [lowest, highest] = std::ranges::minmax(per_metre_of(band));
      own->second.push_back({k, lowest, highest});
    }
  }
  std::vector<std::vector<double>> depths(channels.size());
  std::vector<Index> seen(channels.size());
  const Index every_depth = (Index{1} << 16) / std::max<Index>(1, std::ssize(channels));
  for (const auto& entry : windows) {
    for (const Surveyed& band : entry.second)  // Neighbouring channels are read together.
      surveys[band.channel].longest_row = std::max(surveys[band.channel].longest_row, widths[entry.first]);
    for_some_rows(*entry.first, !is_image || request.method == Method::wproj, [&](const double* uvw) {
      const double periods = std::max(std::abs(uvw[0] * request.field.dl), std::abs(uvw[1] * request.field.dm));
      for (const auto& [k, lowest, highest] : entry.second) {
        if (is_image && periods * lowest >= 0.5) continue;
        surveys[k].include(uvw, highest);
        ++seen[k];
        if (is_image && (seen[k] <= every_depth || seen[k] % 61 == 0)) depths[k].push_back(std::abs(uvw[2]) * highest);
      }
    });
  }
  for (std::size_t k = 0; k < surveys.size(); ++k) limit_depth(surveys[k], depths[k]);
  return surveys;
}

}  // namespace startile::radio::detail

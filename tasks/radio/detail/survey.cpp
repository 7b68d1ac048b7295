// What the planner must know of an observation, from its headers and coordinates.
#include <startile/codelets/radio/maths.hpp>
#include <startile/tasks/radio/detail/recorded_feed.hpp>
#include <startile/tasks/radio/detail/stokes.hpp>
#include <startile/tasks/radio/detail/weight_cells.hpp>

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

}  // namespace

Survey survey_of(const Observation& observation, const Request& request, const Weighting& weighting,
                 Direction direction) {
  const bool is_image = direction == Direction::image;
  Survey survey{.direction = direction,
                .images = is_image ? 2 : 1,
                .is_double = request.method == Method::wstack && request.epsilon < 1e-5,
                .is_reweighted = weighting.needs_cells()};
  const double real = survey.real_bytes();
  std::vector<double> depths;
  Index seen = 0;
  for (const Band& band : observation) {
    if (band.channels == 0) continue;
    const auto channels = static_cast<double>(band.channels);
    const auto stored = static_cast<double>(RawLayout(*band.window, {band.channels, 16}).bytes()) / 16 / channels;
    survey.samples += band.window->rows * band.channels;
    survey.is_in_tables = survey.is_in_tables || !band.window->is_thread_safe;
    survey.longest_row = std::max(survey.longest_row, band.channels);
    survey.own_bytes = std::max(survey.own_bytes, 24 / channels + (is_image ? 3 * real : 0));
    survey.raw_bytes = std::max(survey.raw_bytes, stored);
    const std::vector<double> scales = per_metre_of(band);
    const auto [lowest, highest] = std::minmax_element(scales.begin(), scales.end());
    for_some_rows(*band.window, !is_image || request.method == Method::wproj,
                  [&, low = *lowest, high = *highest](const double* uvw) {
                    if (is_image &&
                        std::max(std::abs(uvw[0] * request.field.dl), std::abs(uvw[1] * request.field.dm)) * low >= 0.5)
                      return;
                    survey.include(uvw, high);
                    ++seen;
                    if (is_image && (seen < 1 << 16 || seen % 61 == 0)) depths.push_back(std::abs(uvw[2]) * high);
                  });
  }
  survey.held_bytes = WeightCells::bytes_for(weighting, request.field, survey.samples) + library_bytes;
  if (!depths.empty()) {  // Anything may lie under flags.
    const auto typical = depths.begin() + std::ssize(depths) / 2;
    std::nth_element(depths.begin(), typical, depths.end());
    survey.w_most = std::min(survey.w_most, 100 * *typical);
  }
  return survey;
}

std::vector<Load> expected_loads(const Request& request, const Survey& survey) {
  std::vector<Load> loads = accurate_plans(request, survey).back().loads;
  for (const Load& load : file_loads(request.field, survey, 1)) loads.push_back(load);
  return loads;
}

}  // namespace startile::radio::detail

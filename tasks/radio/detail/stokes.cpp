#include <startile/codelets/radio/maths.hpp>
#include <startile/tasks/radio/detail/stokes.hpp>

namespace startile::radio::detail {

using Mix = StokesRecipe::Mix;

RawLayout::RawLayout(const SpectralWindow& window, const Shape& samples) {
  const Index per_row = std::ssize(window.correlations);
  const Index values = samples.size() * per_row;
  const Index real = window.is_double ? 8 : 4;
  ends_ = {24 * samples.ny, samples.ny, 2 * real * values,
           real * (window.weighs_each_channel ? values : samples.ny * per_row), values};
  Index total = 0;
  for (Index& end : ends_) end = total += round_up(end, 16);
}

RawRows RawLayout::in(const std::byte* block) const {
  auto* start = const_cast<std::byte*>(block);
  return {reinterpret_cast<double*>(start), reinterpret_cast<bool*>(start + ends_[0]), start + ends_[1],
          start + ends_[2], reinterpret_cast<bool*>(start + ends_[3])};
}

namespace {

/// R is the stored precision.
template <class V, class R>
Tally form(const Band& band, const Field& field, const Box& read, const RawRows& raw, In<double> per_metre,
           View<std::complex<V>> visibilities, View<V> weights) {
  const auto [first, second, mix] = band.recipe;
  const Index count = std::ssize(band.window->correlations);
  const Index weight_step = band.window->weighs_each_channel ? count : 0;
  const V sign = mix == Mix::sum ? 0.5 : -0.5;
  Tally tally;
  for (Index row = 0; row < read.ny; ++row) {
    const double* own = raw.uvw + 3 * row;
    const bool is_used = !raw.unused[row] && Maths<double>::is_finite(own[0], own[1], own[2]);
    const double periods = std::max(std::abs(own[0] * field.dl), std::abs(own[1] * field.dm));
    const Index start = (row * read.nx + band.first_channel - read.x) * count;
    const auto* data = static_cast<const std::complex<R>*>(raw.data) + start;
    const R* given = static_cast<const R*>(raw.weights) + (weight_step > 0 ? start : row * count);
    const bool* flags = raw.flags + start;
    Index kept = 0;
    double sum = 0;
    double lowest = HUGE_VAL;
    double highest = 0;
    for (Index c = 0; c < band.channels; ++c, data += count, given += weight_step, flags += count) {
      const std::complex<V> mixed = V{0.5} * std::complex<V>(data[first]) + sign * std::complex<V>(data[second]);
      const auto weight = static_cast<V>(std::min(given[first], given[second]));
      // A sum is finite only if its terms are.
      const bool is_usable =
          is_used && !flags[first] && !flags[second] && weight > 0 &&
          Maths<double>::is_finite(mixed.real(), mixed.imag(), 0.5 * given[first] + 0.5 * given[second]);
      const bool is_kept = is_usable && periods * per_metre(c) < 0.5;
      visibilities(c, row) = !is_kept                        ? 0
                             : mix == Mix::difference_over_i ? std::complex<V>(mixed.imag(), -mixed.real())
                                                             : mixed;
      weights(c, row) = is_kept ? weight : 0;
      tally.dropped += is_usable && !is_kept ? 1 : 0;
      if (!is_kept) continue;
      ++kept;
      sum += weight;
      lowest = std::min(lowest, per_metre(c));
      highest = std::max(highest, per_metre(c));
    }
    tally.add_row(own, kept, sum, lowest, highest);
  }
  return tally;
}

}  // namespace

StokesRecipe recipe_for(const SpectralWindow& window, int stokes) {
  if (const std::optional<StokesRecipe> recipe = stokes_recipe(window.correlations, stokes)) return *recipe;
  throw InputError(
      fmt::format("the correlations of window {} do not give Stokes {}", window.number, "IQUV"[stokes - 1]));
}

void check_stokes(const std::vector<int>& stokes) {
  for (const int each : stokes) {
    if (each < 1 || each > 4 || std::ranges::count(stokes, each) > 1)
      throw InputError("the Stokes parameters must be distinct numbers from 1 to 4, which stand for I, Q, U and V");
  }
}

std::vector<double> per_metre_of(const Band& band) {
  std::vector<double> scales(band.channels);
  for (Index c = 0; c < band.channels; ++c)
    scales[c] = band.window->frequencies_hz[band.first_channel + c] / speed_of_light;
  return scales;
}

void read_plausible(SpectralWindow& window, Index first_row, Index count, double* uvw) {
  window.read_uvw(first_row, count, uvw);
  std::replace_if(
      uvw, uvw + 3 * count, [](double metres) { return std::abs(metres) > 1e10; }, NAN);
}

template <class V>
Tally form_stokes(const Band& band, const Field& field, const Box& read, const RawRows& raw, In<double> per_metre,
                  View<std::complex<V>> visibilities, View<V> weights) {
  return (band.window->is_double ? form<V, double> : form<V, float>)(band, field, read, raw, per_metre, visibilities,
                                                                     weights);
}

template Tally form_stokes(const Band&, const Field&, const Box&, const RawRows&, In<double>, View<std::complex<float>>,
                           View<float>);
template Tally form_stokes(const Band&, const Field&, const Box&, const RawRows&, In<double>,
                           View<std::complex<double>>, View<double>);

}  // namespace startile::radio::detail

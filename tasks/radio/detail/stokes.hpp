// From rows as they are stored to usable samples.
#pragma once

#include <startile/tasks/radio/detail/feed.hpp>
#include <startile/tasks/radio/observation.hpp>

namespace startile::radio::detail {

/// RawRows in one block of bytes.
class RawLayout {
 public:
  RawLayout(const SpectralWindow& window, const Shape& samples);
  [[nodiscard]] Index bytes() const { return ends_.back(); }
  [[nodiscard]] RawRows in(const std::byte* block) const;

 private:
  std::array<Index, 5> ends_ = {};
};

/// Returns the recipe for a Stokes parameter, from 1 to 4. Throws InputError if the window's correlations lack it.
StokesRecipe recipe_for(const SpectralWindow& window, int stokes);
/// Throws InputError unless these are distinct numbers from 1 to 4.
void check_stokes(const std::vector<int>& stokes);

/// Returns each channel's wavelengths in a metre.
std::vector<double> per_metre_of(const Band& band);
/// `predict` takes flagged rows too, which may hold anything. One that is longer than any baseline becomes NaN.
void read_plausible(SpectralWindow& window, Index first_row, Index count, double* uvw);

/// Forms the Stokes parameter of `band`, whose channels are among those of the box that was read into `raw`. A sample
/// that is not usable gets a weight of 0. So does one whose |u| or |v| would alias in this field.
template <class V>
Tally form_stokes(const Band& band, const Field& field, const Box& read, const RawRows& raw, In<double> per_metre,
                  View<std::complex<V>> visibilities, View<V> weights);

}  // namespace startile::radio::detail

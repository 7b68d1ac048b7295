// From rows as they are stored to usable samples.
#pragma once

#include <startile/tasks/radio/detail/observation.hpp>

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

/// A sample that is not usable gets a weight of 0. So does one whose |u| or |v| would alias in this field.
template <class V>
Tally form_stokes(const Band& band, const Field& field, const RawRows& raw, In<double> per_metre, View<double> uvw,
                  View<std::complex<V>> visibilities, View<V> weights);

}  // namespace startile::radio::detail

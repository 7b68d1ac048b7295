#include <startile/codelets/radio/maths.hpp>
#include <startile/tasks/radio/detail/feed.hpp>

namespace startile::radio::detail {

void Tally::add(const Tally& other) {
  samples += other.samples;
  dropped += other.dropped;
  weight += other.weight;
  w_least = std::min(w_least, other.w_least);
  w_most = std::max(w_most, other.w_most);
  longest = std::max(longest, other.longest);
}

template <class V>
Tally scan_rows(In<double> uvw, In<V> weights, Index channels, double lowest, double highest) {
  Tally tally;
  for (Index row = 0; row < uvw.shape.ny; ++row) {
    const double* own = uvw.row(row);
    if (!Maths<double>::is_finite(own[0], own[1], own[2])) continue;
    Index count = weights.data == nullptr ? channels : 0;
    auto sum = static_cast<double>(count);
    for (Index channel = 0; channel < weights.shape.nx; ++channel) {
      count += weights(channel, row) != 0 ? 1 : 0;
      sum += weights(channel, row);
    }
    tally.add_row(own, count, sum, lowest, highest);
  }
  return tally;
}

template Tally scan_rows(In<double>, In<float>, Index, double, double);
template Tally scan_rows(In<double>, In<double>, Index, double, double);

}  // namespace startile::radio::detail

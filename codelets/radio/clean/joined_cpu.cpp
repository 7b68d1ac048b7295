#include <hwy/cache_control.h>

#include <algorithm>
#include <numeric>
#include <startile/codelets/radio/clean/joined.hpp>
#include <startile/codelets/radio/clean/maths.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/radio/clean/joined_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::radio::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using M = CleanMaths;

/// The listed pixels, with their values as [pixel][polarisation][group].
class JoinedList {
 public:
  struct Peak {
    Index pixel = 0;  ///< Its place in the list.
    int key = -1;
    float sum = 0;
  };

  JoinedList(const FindJoined::Args& a, const float* table, const Many<In<float>>& patch,
             const std::vector<Spot>& spots, const Many<In<float>>& parts)
      : j_(a.joining),
        s_(a.search),
        width_(a.values()),
        table_(table),
        values_(spots.size() * width_),
        psfs_(spots.size()),
        nothing_(j_.stride) {
    for (const In<float>& band : patch) {
      for (Index y = 0; y < band.shape.ny; ++y) rows_.push_back(band.row(y));
    }
    std::vector<float> sums(spots.size());
    for (Index plane = 0; plane < M::planes_of(j_); ++plane) {
      std::ranges::fill(sums, 0);
      for (const In<float>& part : parts)
        std::transform(sums.begin(), sums.end(), part.data + plane * s_.listed, sums.begin(), std::plus());
      for (Index d = 0; d < j_.groups; ++d) {
        const float factor = part_for(plane)[M::groups_by_terms(j_) + d * j_.terms + plane % j_.terms];
        for (Index k = 0; k < s_.listed; ++k) values_[k * width_ + first_value_of(plane) + d] += factor * sums[k];
      }
    }
    const std::vector<float> none(width_);
    for (const Spot& spot : spots) {
      const float strength = M::strength_of(j_, less<1>(std::ssize(pixels_), none.data(), nothing_.data()));
      pixels_.push_back({spot.pixel % s_.nx, spot.pixel / s_.nx, strength > 0 ? spot.value / strength : 0});
    }
  }

  /// Returns the place of the first value of a plane's block, among a pixel's values.
  [[nodiscard]] Index first_value_of(Index plane) const {
    const Index block = plane / j_.terms;
    return block / j_.blocks * j_.stride + block % j_.blocks * j_.groups;
  }
  /// Returns the table's part for a plane's polarisation.
  [[nodiscard]] const float* part_for(Index plane) const { return table_ + plane / j_.terms / j_.blocks * j_.part; }
  [[nodiscard]] const float* values_of(Index pixel) const { return &values_[pixel * width_]; }

  /// Subtracts a source with these fluxes at one of the pixels, and returns the strongest pixel that is left.
  HWY_NOINLINE Peak subtract(Index source, const float* fluxes) {
    const int across = M::in_psf(0, pixels_[source].x, s_.patch_nx);
    const int up = M::in_psf(0, pixels_[source].y, s_.patch_ny);
    for (Index k = 0; k < s_.listed; ++k) {
      const int x = pixels_[k].x + across;
      const int y = pixels_[k].y + up;
      const bool is_inside = x >= 0 && x < s_.patch_nx && y >= 0 && y < s_.patch_ny;
      psfs_[k] = is_inside ? rows_[y] + Index{x} * j_.stride : nothing_.data();
    }
    return j_.stride % 8 == 0 ? sweep<8>(fluxes) : j_.stride % 4 == 0 ? sweep<4>(fluxes) : sweep<1>(fluxes);
  }

 private:
  struct Pixel {
    int x;
    int y;
    float factor;
  };

  /// Returns the sum over the pixel's linked polarisations. The stride is a multiple of `most_lanes`.
  template <std::size_t most_lanes>
  HWY_INLINE float less(Index pixel, const float* fluxes, const float* psfs) {
    const hn::CappedTag<float, most_lanes> d;
    float* values = &values_[pixel * width_];
    float sum = 0;
    for (int p = 0; p < j_.polarisations; ++p, values += j_.stride, fluxes += j_.stride) {
      auto mean = hn::Zero(d);
      for (Index k = 0; k < j_.stride; k += hn::MaxLanes(d)) {
        const auto left = hn::NegMulAdd(hn::LoadU(d, fluxes + k), hn::LoadU(d, psfs + k), hn::LoadU(d, values + k));
        hn::StoreU(left, d, values + k);
        mean = hn::MulAdd(hn::LoadU(d, table_ + Index{p} * j_.part + k), left, mean);
      }
      if ((j_.linked >> p & 1) != 0) sum += M::linked_term(j_, hn::GetLane(hn::SumOfLanes(d, mean)));
    }
    return sum;
  }

  template <std::size_t most_lanes>
  HWY_INLINE Peak sweep(const float* fluxes) {
    constexpr Index ahead = 16;  // A large patch is not in the cache.
    Peak peak;
    for (Index k = 0; k < s_.listed; ++k) {
      hwy::Prefetch(psfs_[std::min<Index>(k + ahead, s_.listed - 1)]);
      const float sum = less<most_lanes>(k, fluxes, psfs_[k]);
      const int key = M::magnitude_key(pixels_[k].factor * M::strength_of(j_, sum));
      if (key > peak.key) peak = {k, key, sum};
    }
    return peak;
  }

  const Joining j_;
  const Search s_;
  const Index width_;
  const float* table_;
  std::vector<float> values_;
  std::vector<Pixel> pixels_;
  std::vector<const float*> rows_;  // Of the patch.
  std::vector<const float*> psfs_;  // At each pixel, for the last source.
  std::vector<float> nothing_;
};

inline void find_joined(const FindJoined::Args& a, const In<float>& table, const Many<In<float>>& patch,
                        const Many<In<Spot>>& lists, const Many<In<float>>& parts, const Out<Spot>& result) {
  const Joining& j = a.joining;
  const std::vector<Spot> spots = spots_in(lists);
  JoinedList listed(a, table.data, patch, spots, parts);
  std::fill_n(result.data, result.size(), Spot());
  std::vector<int> numbers(spots.size(), -1);  // Among the sources.
  std::vector<float> fluxes(a.values());
  int sources = 0;
  float most = 1e38F;
  JoinedList::Peak peak;
  for (int step = 0;; ++step) {
    peak = listed.subtract(peak.pixel, fluxes.data());
    const auto strength = std::bit_cast<float>(peak.key);
    if (const int ending = M::ending_of(a.search, step, sources, strength, peak.sum, most); ending >= 0) {
      result(0) = {step, static_cast<float>(ending)};
      result(1).pixel = sources;
      return;
    }
    most = M::runaway_peak(most, strength);
    if (numbers[peak.pixel] < 0) numbers[peak.pixel] = sources++;
    std::ranges::fill(fluxes, 0);
    for (Index plane = 0; plane < M::planes_of(j); ++plane) {
      const Index first = listed.first_value_of(plane);
      const float* part = listed.part_for(plane);
      const float* row = part + M::terms_by_groups(j) + plane % j.terms * j.groups;
      const float term =
          a.search.gain * std::inner_product(row, row + j.groups, listed.values_of(peak.pixel) + first, 0.0F);
      for (Index d = 0; d < j.groups; ++d)
        fluxes[first + d] += part[M::groups_by_terms(j) + d * j.terms + plane % j.terms] * term;
      Spot& record = result(RESULT_HEADER + Index{numbers[peak.pixel]} * M::planes_of(j) + plane);
      record = {spots[peak.pixel].pixel, record.value + term};
    }
  }
}

}  // namespace startile::radio::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::radio::detail {

void FindJoined::run(Cpu, const Args& a, In<float> table, const Many<In<float>>& patch, const Many<In<Spot>>& lists,
                     const Many<In<float>>& sums, Out<Spot> result, Scratch<float>) {
  ST_DISPATCH(find_joined, a, table, patch, lists, sums, result);
}

}  // namespace startile::radio::detail
#endif

#include <algorithm>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/codelets/radio/clean/maths.hpp>
#include <startile/codelets/radio/clean/points.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/radio/clean/points_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::radio::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using startile::detail::Aligned;
using M = CleanMaths;
using D = hn::ScalableTag<float>;
constexpr int lanes = hn::MaxLanes(D());
constexpr int block = 16;  // Candidates are skipped this many at a time.

HWY_INLINE bool is_clear(const float* pixels) {
  const D d;
  auto any = hn::Zero(d);
  for (int k = 0; k < block; k += lanes) any = hn::Or(any, hn::LoadU(d, pixels + k));
  return hn::AllTrue(d, hn::Eq(any, hn::Zero(d)));
}

/// Calls `visit(begin, end)` for runs that hold every candidate, and are at most `longest`.
template <class Visit>
HWY_INLINE void for_each_run(const float* pixels, int count, int longest, Visit visit) {
  const auto is_skipped = [&](int at) HWY_ATTR { return at + block <= count && is_clear(pixels + at); };
  for (int begin = 0, end = 0; begin < count; begin = end) {
    end = begin + block;
    if (is_skipped(begin)) continue;
    while (end < count && end - begin < longest && !is_skipped(end)) end += block;
    visit(begin, std::min(end, count));
  }
}

inline void count_levels(const CountLevels::Args& a, const In<float>& candidates, const Out<int>& counts) {
  constexpr int longest = 256;
  const Binning b = a.binning;
  std::array<unsigned, longest> levels{};
  std::array<int, LEVELS + block> own{};  // The rest are spread over the last few, so that they do not wait in line.
  int peak = 0;
  for_each_run(candidates.data, a.pixels, longest, [&](int begin, int end) HWY_ATTR {
    const float* HWY_RESTRICT pixels = candidates.data + begin;
    int most = peak;
    for (int k = 0; k < end - begin; ++k) {
      const unsigned level = M::level_of(b, M::key_of(b, pixels[k]));
      levels[k] = pixels[k] != 0 && level < LEVELS ? level : LEVELS + k % block;
      most = std::max(most, M::magnitude_key(pixels[k]));
    }
    peak = most;
    for (int k = 0; k < end - begin; ++k) ++own[levels[k]];
  });
  own[LEVELS] = peak;
  std::copy_n(own.begin(), CountLevels::results, counts.data);
}

inline void shortlist(const Shortlist::Args& args, const InOut<float>& candidates, const Out<Spot>& list) {
  const Shortlist::Args a = args;
  Spot* next = list.data;
  *next++ = {};
  for_each_run(candidates.data, a.pixels, 4 * block, [&](int begin, int end) HWY_ATTR {
    float* HWY_RESTRICT pixels = candidates.data;
    int peak = 0;
    for (int k = begin; k < end; ++k) peak = std::max(peak, M::magnitude_key(pixels[k]));
    for (int k = begin; k < end && peak >= a.listed_key && next < list.data + list.size(); ++k) {
      if (pixels[k] != 0 && M::magnitude_key(pixels[k]) >= a.listed_key) *next++ = {a.first_pixel + k, pixels[k]};
    }
    for (int k = begin; k < end; ++k) pixels[k] = M::magnitude_key(pixels[k]) < a.kept_key ? 0 : pixels[k];
  });
}

/// The listed pixels. A source is mostly taken many times, so the PSF's values around it are kept while there is room.
class Listed {
 public:
  Listed(const std::vector<Spot>& spots, const In<float>& psf, const Part<float>& room)
      : psf_(psf),
        count_(narrow(std::ssize(spots))),
        padded_(narrow(round_up(count_, FindComponents::lanes))),
        values_(padded_),
        xs_(padded_),
        ys_(padded_),
        room_(room.data),
        last_room_(room.data + (room.size() / padded_ - 1) * padded_),
        responses_(count_) {
    for (int k = 0; k < padded_; ++k) {
      values_.data[k] = k < count_ ? spots[k].value : 0;
      xs_.data[k] = k < count_ ? spots[k].pixel % narrow(psf.shape.nx) : -narrow(psf.shape.nx);
      ys_.data[k] = k < count_ ? spots[k].pixel / narrow(psf.shape.nx) : 0;
    }
  }

  [[nodiscard]] float value(int k) const { return values_.data[k]; }

  /// Returns the strongest that is left.
  HWY_NOINLINE int subtract(int source, float flux) {
    const D d;
    const float* response = response_to(source);
    constexpr int chains = 4;
    std::array<hn::Vec<D>, chains> peaks;
    peaks.fill(hn::Zero(d));
    for (int k = 0; k < padded_; k += chains * lanes) {
      for (Index c = 0; c < chains; ++c) {
        float* at = values_.data + k + c * lanes;
        const auto left = hn::NegMulAdd(hn::Set(d, flux), hn::LoadU(d, response + k + c * lanes), hn::Load(d, at));
        hn::Store(left, d, at);
        peaks[c] = hn::Max(peaks[c], hn::Abs(left));
      }
    }
    const auto peak = hn::MaxOfLanes(d, hn::Max(hn::Max(peaks[0], peaks[1]), hn::Max(peaks[2], peaks[3])));
    for (int k = 0; k < count_; k += lanes) {
      const auto is_peak = hn::Eq(hn::Abs(hn::Load(d, values_.data + k)), peak);
      if (!hn::AllFalse(d, is_peak)) return k + static_cast<int>(hn::FindFirstTrue(d, is_peak));
    }
    return 0;
  }

 private:
  HWY_INLINE const float* response_to(int source) {
    if (responses_[source] != nullptr) return responses_[source];
    float* response = room_;
    if (room_ < last_room_) responses_[source] = std::exchange(room_, room_ + padded_);
    const D d;
    const hn::RebindToSigned<D> di;
    const auto nx = hn::Set(di, narrow(psf_.shape.nx));
    const auto ny = hn::Set(di, narrow(psf_.shape.ny));
    const auto across = hn::Set(di, M::in_psf(0, xs_.data[source], narrow(psf_.shape.nx)));
    const auto up = hn::Set(di, M::in_psf(0, ys_.data[source], narrow(psf_.shape.ny)));
    for (int k = 0; k < padded_; k += lanes) {
      const auto x = hn::Load(di, xs_.data + k) + across;
      const auto y = hn::Load(di, ys_.data + k) + up;
      const auto is_inside = hn::And(hn::And(hn::Lt(x, nx), hn::Lt(y, ny)), hn::Gt(hn::Or(x, y), hn::Set(di, -1)));
      const auto taken = hn::GatherIndex(d, psf_.data, hn::IfThenElseZero(is_inside, y * nx + x));
      hn::StoreU(hn::IfThenElseZero(hn::RebindMask(d, is_inside), taken), d, response + k);
    }
    return response;
  }

  In<float> psf_;
  int count_;
  int padded_;  // With pixels that no PSF reaches.
  Aligned<float> values_;
  Aligned<int> xs_;
  Aligned<int> ys_;
  float* room_;
  float* last_room_;
  std::vector<const float*> responses_;
};

inline void find_components(const FindComponents::Args& a, const In<float>& psf, const Many<In<Spot>>& lists,
                            const Part<float>& room, const Out<Spot>& result) {
  std::vector<Spot> spots = spots_in(lists);
  std::sort(spots.begin(), spots.end(), [](const Spot& p, const Spot& q) { return p.pixel < q.pixel; });
  Listed listed(spots, psf, room);
  std::vector<double> fluxes(spots.size());
  int steps = 0;
  float most = HUGE_VALF;
  bool runs_away = false;
  for (int peak = listed.subtract(0, 0); steps < a.most_steps; ++steps) {
    const float value = listed.value(peak);
    runs_away = !(std::abs(value) <= most);
    if (runs_away || std::abs(value) < a.least) break;
    most = M::runaway_peak(most, std::abs(value));
    fluxes[peak] += a.gain * value;
    peak = listed.subtract(peak, a.gain * value);
  }
  result(0) = {steps, runs_away ? 1.0F : 0};
  for (int k = 0; k < a.listed; ++k) result(k + 1) = {spots[k].pixel, static_cast<float>(fluxes[k])};
}

inline void subtract_sources(const SubtractSources::Args& a, const In<float>& psf, const In<Spot>& sources,
                             const InOut<float>& candidates) {
  constexpr int longest = 1024;
  const int nx = narrow(psf.shape.nx);
  const int ny = narrow(psf.shape.ny);
  std::vector<std::pair<int, int>> places(a.sources);  // Of pixel (0, 0) in each source's PSF.
  for (int k = 0; k < a.sources; ++k)
    places[k] = {M::in_psf(0, sources(k).pixel % nx, nx), M::in_psf(0, sources(k).pixel / nx, ny)};
  alignas(64) std::array<float, longest> sums{};
  for (int y = 0; y < a.rows.ny; ++y) {
    float* row = candidates.data + Index{y} * nx;
    for_each_run(row, nx, longest, [&](int begin, int end) HWY_ATTR {
      const D d;
      for (int k = 0; k < a.sources; ++k) {
        const auto [across, up] = places[k];
        const Index line = a.rows.y + y + up;
        if (line < 0 || line >= ny) continue;
        const float* response = psf.row(line) + across;
        const float flux = sources(k).value;
        const int stop = std::min(end, nx - across);
        int x = std::max(begin, -across);
        for (; x + lanes <= stop; x += lanes) {
          hn::StoreU(hn::MulAdd(hn::Set(d, flux), hn::LoadU(d, response + x), hn::LoadU(d, &sums[x - begin])), d,
                     &sums[x - begin]);
        }
        for (; x < stop; ++x) sums[x - begin] += flux * response[x];
      }
      for (int x = begin; x < end; ++x) row[x] = row[x] != 0 ? row[x] - sums[x - begin] : 0;
      std::fill_n(sums.begin(), end - begin, 0);
    });
  }
}

}  // namespace startile::radio::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::radio::detail {

void CountLevels::run(Cpu, const Args& a, In<float> candidates, Out<int> counts) {
  ST_DISPATCH(count_levels, a, candidates, counts);
}

void Shortlist::run(Cpu, const Args& a, InOut<float> candidates, Out<Spot> list) {
  ST_DISPATCH(shortlist, a, candidates, list);
}

void FindComponents::run(Cpu, const Args& a, In<float> psf, const Many<In<Spot>>& lists, Part<float> room,
                         Out<Spot> result) {
  ST_DISPATCH(find_components, a, psf, lists, room, result);
}

void SubtractSources::run(Cpu, const Args& a, In<float> psf, In<Spot> sources, InOut<float> candidates) {
  ST_DISPATCH(subtract_sources, a, psf, sources, candidates);
}

}  // namespace startile::radio::detail
#endif

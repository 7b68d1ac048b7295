// On a core, a fit's team is one thread with images in the lanes of its vectors. It takes one model through a codelet's
// whole sequence, so that the model's workspace stays in the cache.
#include <startile/codelets/lens/fit/codelets.hpp>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/codelets/prelude/plain.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/lens/fit/fit_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

#include <startile/codelets/prelude/dispatch.hpp>

#define ST_NOT_INLINED static HWY_ATTR HWY_NOINLINE
#define ST_KERNEL ST_NOT_INLINED void
#define ST_SHARED

HWY_BEFORE_NAMESPACE();
namespace startile::lens::detail::HWY_NAMESPACE {

#include <startile/codelets/prelude/cpu.inl>

struct FitCode {
  // The last trials of a descent have few images, and more vectors side by side would be mostly idle there.
  static constexpr int LANES = lane_width<double>;
  static constexpr int THREADS = 1;
  using scalar = double;
  using real = Pack<double, 1>;
  using Halo = Entry<double>;

  ST_FN int team_thread() { return 0; }
  ST_FN int team_x() { return 0; }
  ST_FN int team_y() { return 0; }
  ST_FN void team_sync() {}
  ST_FN real load_lanes(const double* first) {
    real values;
    values.lane[0] = hn::LoadU(hn::ScalableTag<double>(), first);
    return values;
  }
  ST_FN real load_own_lanes(const double* first) { return load_lanes(first); }
  ST_FN void store_lanes(real values, double* first) { hn::StoreU(values.lane[0], hn::ScalableTag<double>(), first); }
  ST_FN double sum_of_lanes(real values) {
    return hn::GetLane(hn::SumOfLanes(hn::ScalableTag<double>(), values.lane[0]));
  }

#include <startile/codelets/lens/fit/kernels.inl>
};

class OneTeam {
 public:
  explicit OneTeam(const FitShape& shape) : work_(FitCode::layout_of(&shape).size) {}

  double* work() { return work_.data; }
  /// The team takes all batches of its model at once.
  template <class Name, class... Arguments>
  void launch(Name, Index, Index, const Arguments&... arguments) const {
    Name::template call<FitCode>(arguments...);
  }
  static bool has_found_peak(const FitShape& shape, double* work) {
    const FitCode::Fit f = FitCode::fit_of(&shape, nullptr, work);
    return FitCode::sampler_row(&f, FitCode::NOTES)[FitCode::SEARCH_IS_DONE] != 0;
  }

 private:
  startile::detail::Aligned<double> work_;
};

/// Returns a model's row of a tile, which may be empty.
template <class T>
T* row_for(const View<T>& tile, int model) {
  return tile.size() == 0 ? nullptr : tile.row(model);
}

template <class Args>
Args for_one(Args a) {
  a.models = 1;
  return a;
}

void score_models(const ScoreModels::Args& a, const In<char>& tables, const In<double>& values,
                  const Out<double>& scores, const Out<ImageScore>& images) {
  OneTeam team(a.shape);
  for (int n = 0; n < a.models; ++n)
    ScoreModels::launch(team, for_one(a), tables.data, row_for(values, n), team.work(), scores.row(n),
                        row_for(images, n));
}

void find_peaks(const FindPeaks::Args& a, const In<char>& tables, const In<double>& starts, const Out<double>& peaks,
                const Out<double>& curvatures) {
  OneTeam team(a.shape);
  for (int n = 0; n < a.models; ++n)
    FindPeaks::launch(team, for_one(a), tables.data, starts.row(n), team.work(), peaks.row(n), row_for(curvatures, n));
}

void advance_chains(const AdvanceChains::Args& a, const In<char>& tables, const In<double>& metric,
                    const In<double>& chains, const In<double>& chances, const Out<double>& draws) {
  OneTeam team(a.shape);
  for (int n = 0; n < a.models; ++n) {
    AdvanceChains::launch(team, for_one(a), tables.data, metric.data, chains.row(n), row_for(chances, n), team.work(),
                          row_for(draws, n));
  }
}

}  // namespace startile::lens::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace startile::lens::detail {

void ScoreModels::run(Cpu, const Args& a, In<char> tables, In<double> values, Scratch<double>, Out<double> scores,
                      Out<ImageScore> images) {
  ST_DISPATCH(score_models, a, tables, values, scores, images);
}

void FindPeaks::run(Cpu, const Args& a, In<char> tables, In<double> starts, Scratch<double>, Out<double> peaks,
                    Out<double> curvatures) {
  ST_DISPATCH(find_peaks, a, tables, starts, peaks, curvatures);
}

void AdvanceChains::run(Cpu, const Args& a, In<char> tables, In<double> metric, In<double> chains, In<double> chances,
                        Scratch<double>, Out<double> draws) {
  ST_DISPATCH(advance_chains, a, tables, metric, chains, chances, draws);
}

}  // namespace startile::lens::detail
#endif

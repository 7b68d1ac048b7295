// CLEAN's steps on the image, on rank 0. As in Clark's method, each round lists the strongest few thousand pixels and
// cleans those alone, until they are no stronger than the rest. It then subtracts what it found from the rest.
#pragma once

#include <startile/tasks/radio/clean.hpp>
#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

inline constexpr Index longest_list = 1 << 17;

/// The floats in which a round keeps the PSF's values.
inline Index room_for_responses(const Field& field) {
  return std::min<Index>(Index{1} << 22, 16 * field.nx * field.ny);
}

/// Adds CLEAN's major cycles and memory to the survey of an imaging job.
void add_cleaning(Survey& survey, const Cleaning& cleaning, const Field& field);

/// V is the precision of the residual.
template <class V>
class MinorCycle {
 public:
  struct Band {
    Box box;
    Tile<const V> tile;
  };

  /// The images stay with `site`.
  MinorCycle(Graph& graph, const Field& field, const Cleaning& cleaning, const Site& site);

  void add_psf(const Band& band);
  void add_residual(const Band& band) { residual_.push_back(band); }

  /// Adds components to the model, and drops the residual, which a major cycle must then replace. If the cleaning is
  /// over it leaves a model and its residual, and returns false.
  bool improve(Cleaned& cleaned);
  std::vector<Band> take_residual() { return std::exchange(residual_, {}); }

 private:
  /// Some rows of the candidates, with their last histogram.
  struct Area {
    Box box;
    Tile<float> tile;
    std::vector<int> counts = {};
    [[nodiscard]] Index down_to(int level) const;
  };

  /// The state with the lowest peak so far.
  struct Best {
    double peak = HUGE_VAL;
    std::vector<Band> residual = {};
    SkyModel model = {};
    Index components = 0;
  };

  void copy_residual(bool is_masked);
  std::vector<Index> count(const Binning& binning);
  float median(float centre, bool is_signed);
  double robust_sigma();
  void find_peak();
  [[nodiscard]] int level_of(float magnitude) const;
  void keep_to(const SkyModel& model);
  double prepare();
  void retreat(Cleaned& cleaned);
  std::vector<Spot> search(int last_level, float least, Cleaned& cleaned);
  bool clean_down_to(float least, Cleaned& cleaned);

  Graph& graph_;
  Field field_;
  Cleaning cleaning_;
  Site site_;
  Tile<float> psf_;
  Tile<float> responses_;
  std::vector<Band> residual_;
  std::vector<Area> areas_;
  std::vector<Tile<const char>> masks_;  // For each band, once they are needed.
  Binning binning_;                      // Of the last `find_peak`.
  std::vector<Index> counts_;
  float peak_ = 0;
  Best best_;
  double rounding_ = 0;
  double last_depth_ = 0;  // The part of its peak that the last minor cycle was to take.
  bool is_finding_mask_;
  double reached_limit_ = HUGE_VAL;  // If the last minor cycle went down to its limit.
};

}  // namespace startile::radio::detail

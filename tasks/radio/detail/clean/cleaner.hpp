// The rules by which CLEAN goes on or stops, on the rank that cleans: its thresholds, its automatic mask, and the
// undoing of cycles that diverge.
#pragma once

#include <startile/tasks/radio/detail/clean/scale_rounds.hpp>

namespace startile::radio::detail {

/// How far CLEAN has come.
struct CleanState {
  Found found = {};
  Cleaned counts = {};  ///< Its model is empty.

  template <class Visit>
  void fields(Visit&& visit) {
    visit(found, counts);
  }
};

class Cleaner {
 public:
  /// `psfs` has an image for each group of channels. An automatic mask also allows the points of `earlier`. `epsilon`
  /// is that of the residuals' type.
  Cleaner(const Areas& areas, const ScaleJob& job, std::vector<Image> psfs, SkyModel earlier, Index spare_bytes,
          double epsilon);
  /// Returns the most memory that a Cleaner holds, with the images that it is given.
  static Index bytes(const ScaleJob& job, const startile::detail::Site& site);
  /// Returns whether the job is one image with point components, which has a faster minor cycle.
  static bool is_plain(const ScaleJob& job);

  /// Changes the model, or else sets the state's ending.
  void improve(std::vector<Image> residuals, CleanState& state);

 private:
  /// What a major cycle left.
  struct Measures {
    double peak = 0;
    double plain_peak = 0;  ///< Without the bias towards large scales.
    /// The peak by which divergence is judged. It lacks the factors of local rms, which change from cycle to cycle.
    double level = 0;
    double limit = 0;  ///< The peak at which the cleaning, or its search for the mask, is over.
  };

  Measures measure(std::vector<Image> residuals, const CleanState& state);
  /// Undoes the last cycle, sets the ending, or runs a minor cycle.
  void act_on(const Measures& now, CleanState& state);
  /// Returns whether the last minor cycle reached its limit, and the limit has then fallen by less than a tenth.
  [[nodiscard]] bool has_settled(double limit) const { return limit >= 0.9 * reached_limit_; }
  [[nodiscard]] bool has_diverged(double level) const;
  [[nodiscard]] Cleaned::Ending ending_at(const Measures& measures, const CleanState& state) const;
  void retreat(CleanState& state);

  const Areas& areas_;
  ScaleJob job_;
  const Cleaning& cleaning_;
  std::unique_ptr<Rounds> rounds_;
  SkyModel earlier_;
  double epsilon_;
  double mgain_;
  Mask mask_;
  Mask sky_;
  bool is_finding_mask_;
  Index masked_cycles_ = -1;  // Since the automatic mask was fixed, or −1 before that.
  double best_level_ = HUGE_VAL;
  Found best_;
  bool has_retreated_ = false;  // The residuals are those of the best model again.
  double rounding_ = 0;
  double last_depth_ = 0;            // The part of its peak that the last minor cycle was to take.
  double reached_limit_ = HUGE_VAL;  // If the last minor cycle went down to its limit.
  bool has_met_negative_ = false;
};

}  // namespace startile::radio::detail

#include <startile/tasks/radio/detail/clean/cleaner.hpp>
#include <startile/tasks/radio/detail/clean/masks.hpp>
#include <startile/tasks/radio/detail/clean/noise.hpp>
#include <startile/tasks/radio/detail/clean/point_rounds.hpp>

namespace startile::radio::detail {

using Ending = Cleaned::Ending;

constexpr int most_retreats = 6;

Cleaner::Cleaner(const Areas& areas, const ScaleJob& job, std::vector<Image> psfs, SkyModel earlier, Index spare_bytes,
                 double epsilon)
    : areas_(areas),
      job_(job),
      cleaning_(job.cleaning),
      rounds_(is_plain(job) ? point_rounds(areas, cleaning_, psfs[0])
                            : scale_rounds(areas, job, std::move(psfs), spare_bytes)),
      earlier_(std::move(earlier)),
      epsilon_(epsilon),
      mgain_(cleaning_.mgain),
      mask_(given_mask(areas, job.images.field, cleaning_)),
      sky_(cleaning_.local_rms ? sky_mask(areas, job.images.field) : Mask()),
      is_finding_mask_(cleaning_.auto_mask > 0) {}

bool Cleaner::is_plain(const ScaleJob& job) {
  const Cleaning& c = job.cleaning;
  return job.basis.groups() * job.basis.joining.polarisations == 1 && !c.multiscale && !c.local_rms && !c.no_negative &&
         !c.stop_negative;
}

Index Cleaner::bytes(const ScaleJob& job, const startile::detail::Site& site) {
  const Cleaning& c = job.cleaning;
  const Shape image{job.images.field.nx, job.images.field.ny};
  const bool has_rim = reaches_horizon(job.images.field);
  const Index masks =
      (c.mask || c.auto_mask > 0 || c.clean_border > 0 || has_rim ? 1 : 0) + (c.local_rms && has_rim ? 1 : 0);
  if (is_plain(job)) return 4 * image.size() * (2 + masks) + point_rounds_bytes(image);
  // The other images of local rms are gone before the residuals' spectra are made.
  return 4 * image.size() * (masks + (c.local_rms ? 2 : 0)) + scale_rounds_bytes(job, site);
}

auto Cleaner::measure(std::vector<Image> residuals, const CleanState& state) -> Measures {
  const bool is_local = cleaning_.local_rms && masked_cycles_ < 0;
  const LocalNoise noise =
      is_local ? local_noise(areas_, job_.basis, residuals, *cleaning_.local_rms, job_.images.fringe, sky_)
               : LocalNoise();
  const bool needs_sigma = cleaning_.auto_threshold > 0 || (is_finding_mask_ && !is_local);
  const double robust =
      needs_sigma && (!is_local || is_finding_mask_) ? robust_sigma(areas_, job_.basis, residuals) : 0;
  const auto limit_at = [&](double sigmas) { return std::max(cleaning_.threshold, sigmas); };
  const double sigma = is_local ? noise.least : robust;
  rounds_->take(std::move(residuals));
  const auto [peak, plain] = rounds_->find_peak(mask_, noise.factors);
  const Measures found{peak, plain, is_local ? noise.peak : peak,
                       limit_at(sigma * (is_finding_mask_ ? cleaning_.auto_mask : cleaning_.auto_threshold))};
  // Sigma falls as the sidelobes go, and that brings more sources over the line. The mask is done when it has settled.
  const bool is_complete = peak <= found.limit || has_settled(found.limit);
  if (!is_finding_mask_ || !is_complete || has_diverged(found.level)) return found;

  SkyModel allowed = state.found.planes[0];
  if (allowed.layers[0].scale == 0 && !earlier_.layers.empty() && earlier_.layers[0].scale == 0)
    add_to(allowed, {{earlier_.layers[0]}});
  mask_ = automatic_mask(areas_, job_.images.field, cleaning_, allowed);
  is_finding_mask_ = false;
  masked_cycles_ = 0;
  best_level_ = reached_limit_ = HUGE_VAL;
  const Rounds::Peak masked = rounds_->find_peak(mask_, {});
  return {masked.biased, masked.plain, masked.biased, limit_at(robust * cleaning_.auto_threshold)};
}

bool Cleaner::has_diverged(double level) const {
  return !has_retreated_ && level > std::max(1.25 * best_level_, rounding_);
}

/// The PSF ends at the image's edge. If its sidelobes are strong, a deep cycle can leave a worse residual than it
/// found.
void Cleaner::retreat(CleanState& state) {
  state.found.planes = best_.planes;
  state.found.components = best_.components;
  ++state.counts.retreats;
  mgain_ = 0.6 * last_depth_;
  reached_limit_ = HUGE_VAL;
  has_met_negative_ = false;
  has_retreated_ = true;
}

Ending Cleaner::ending_at(const Measures& measures, const CleanState& state) const {
  const auto has_used = [](Index most, Index cycles) { return most > 0 && cycles >= most; };
  if (measures.peak <= measures.limit) return Ending::threshold;
  // A large scale counts many times over, so the least error of a minor cycle lifts it above the limit again.
  if (measures.plain_peak <= measures.limit && has_settled(measures.limit)) return Ending::threshold;
  if (has_met_negative_) return Ending::negative;
  if (state.found.components == cleaning_.niter) return Ending::components;
  if (state.counts.retreats == most_retreats) return Ending::divergence;
  return has_used(cleaning_.nmiter, state.counts.major_cycles) || has_used(cleaning_.auto_mask_nmiter, masked_cycles_)
             ? Ending::cycles
             : Ending::none;
}

void Cleaner::improve(std::vector<Image> residuals, CleanState& state) {
  act_on(measure(std::move(residuals), state), state);
  rounds_->release();  // The next major cycle needs the memory.
}

void Cleaner::act_on(const Measures& now, CleanState& state) {
  // Down here the peak wanders with the rounding of the model and the samples.
  if (state.counts.major_cycles == 0) rounding_ = 16 * epsilon_ * now.level;
  state.counts.peak = now.peak;
  if (has_diverged(now.level)) return retreat(state);
  if (std::exchange(has_retreated_, false) || now.level < best_level_) best_level_ = now.level, best_ = state.found;
  state.counts.ending = ending_at(now, state);
  if (state.counts.ending != Ending::none) return;

  const double floor = std::max(now.limit, (1 - mgain_) * now.peak);
  last_depth_ = 1 - floor / now.peak;
  const Index before = state.found.components;
  const Rounds::Stop stop = rounds_->clean_down_to(floor, state.found);
  reached_limit_ = stop == Rounds::Stop::at_floor && floor == now.limit ? now.limit : HUGE_VAL;
  has_met_negative_ = stop == Rounds::Stop::at_negative;
  if (state.found.components == before && (!is_finding_mask_ || reached_limit_ == HUGE_VAL)) {
    state.counts.ending = has_met_negative_ ? Ending::negative : Ending::threshold;
    return;
  }
  ++state.counts.major_cycles;
  if (masked_cycles_ >= 0) ++masked_cycles_;
}

}  // namespace startile::radio::detail

// The shift between two small images, from the correlation of their amplitudes.
#pragma once

#include <startile/tasks/sar/detail/stack.hpp>

namespace startile::sar::detail {

/// The lines and the samples of a chip, which is a square part of a resampled image.
inline constexpr Index chip_side = 64;

/// Writes a chip's amplitudes at twice its sampling, after taking its phase off. The first is NaN if the chip has fill.
void oversample_amplitudes(In<Word> chip, const LocalPhase& phase, Out<float> amplitudes);

/// Returns where the second chip shows what the first does, within 8 pixels. Returns NaN unless the normalised
/// correlation has a peak of at least 0.15 there.
Shift lag_between(In<float> first, In<float> second);

}  // namespace startile::sar::detail

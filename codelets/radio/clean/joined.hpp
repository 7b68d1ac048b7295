// The search for components among listed pixels that have a value in each group of channels and each polarisation.
#pragma once

#include <algorithm>
#include <startile/codelets/radio/clean/types.hpp>

namespace startile::radio::detail {

/// Högbom's loop on the listed pixels alone. Each step takes the pixel of the largest strength, fits its values, and
/// subtracts the gain times that fit, times each group's PSF. A pixel's strength has the factor that makes it start at
/// its value in the list.
///
/// Tiles: the Joining's table; the PSFs' patch as [y][x][stride], in bands of rows; Shortlist's lists; SampleSpectra's
/// sums for every plane, in parts that are added; the result; and a device's workspace. A device takes one band, one
/// list and one part. The result starts with the number of steps and the reason for stopping, and then the number of
/// sources. Each source follows, with a Spot for each plane.
struct FindJoined {
  static constexpr auto name = "radio_clean_find_joined";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    Joining joining = {};
    Search search = {};

    [[nodiscard]] Index values() const { return Index{joining.polarisations} * joining.stride; }
  };
  using Signature = void(Args, In<float>, Many<In<float>>, Many<In<Spot>>, Many<In<float>>, Out<Spot>, Scratch<float>);
  /// Returns the floats of workspace for this many pixels with this many values each.
  static constexpr Index workspace(Index listed, Index values) { return listed * (values + 3); }
  /// The steps are not known beforehand. They are mostly about as many as the pixels, unless those form a few blobs.
  static Work work(const Args& a) {
    const double steps = std::min({a.search.listed, a.search.most_steps, 2048});
    return {steps * a.search.listed * double(a.values()), steps};
  }
  static Work operations(const Args&) { return {3, 1000}; }

  static void run(Cpu, const Args&, In<float>, const Many<In<float>>&, const Many<In<Spot>>&, const Many<In<float>>&,
                  Out<Spot>, Scratch<float>);
  static void launch(const auto& device, const Args& a, auto table, const auto& patch, const auto& lists,
                     const auto& sums, auto result, auto workspace);
};

}  // namespace startile::radio::detail

// The minor cycle's steps on candidates, and its search for the point components of one image. Candidates are an image
// of floats, in which a pixel that is out of the running is 0. All tiles are dense.
#pragma once

#include <startile/codelets/radio/types.hpp>

namespace startile::radio::detail {

/// Counts the candidates on each level. After the counts, writes the largest `magnitude_key`.
struct CountLevels {
  static constexpr auto name = "radio_clean_count";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  static constexpr int results = LEVELS + 1;
  struct Args {
    int pixels = 0;
    Binning binning = {};
  };
  using Signature = void(Args, In<float>, Out<int>);
  static Work work(const Args& a) { return {double(a.pixels)}; }
  static Work operations(const Args&) { return {15}; }

  static void run(Cpu, const Args&, In<float>, Out<int>);
  static void launch(const auto& device, const Args& a, auto candidates, auto counts);
};

/// Lists the strongest candidates, in any order, and drops the weakest. There must be enough to fill the list, whose
/// first element is workspace. Any more are left out.
struct Shortlist {
  static constexpr auto name = "radio_clean_list";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    int pixels = 0;
    int first_pixel = 0;
    int listed_key = 0;  ///< The least `magnitude_key` of a listed pixel.
    int kept_key = 0;    ///< The least `magnitude_key` of a pixel that stays a candidate.
  };
  using Signature = void(Args, InOut<float>, Out<Spot>);
  static Work work(const Args& a) { return {double(a.pixels)}; }
  static Work operations(const Args&) { return {10}; }

  static void run(Cpu, const Args&, InOut<float>, Out<Spot>);
  static void launch(const auto& device, const Args& a, auto candidates, auto list);
};

/// Högbom's loop on the listed pixels alone. Ties go to the first pixel.
///
/// Tiles: the PSF; Shortlist's lists, of which a device takes one; at least `least_room`, where a core keeps the PSF's
/// values around its sources; and the result. That starts with the number of steps and 1 if it ran away, and goes on
/// with each listed pixel's flux.
struct FindComponents {
  static constexpr auto name = "radio_clean_find";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  static constexpr Index lanes = 64;  ///< A source's values take a multiple of this.
  static constexpr Index least_room(Index listed) { return 2 * round_up(listed, lanes); }
  struct Args {
    int listed = 0;
    int most_steps = 0;
    float gain = 0;
    float least = 0;  ///< The loop stops when the peak falls below this value.
  };
  using Signature = void(Args, In<float>, Many<In<Spot>>, Part<float>, Out<Spot>);
  /// The steps are not known beforehand. They are mostly about as many as the pixels.
  static Work work(const Args& a) { return {double(a.listed) * std::min(a.listed, a.most_steps), double(a.listed)}; }
  static Work operations(const Args&) { return {6, 500}; }

  static void run(Cpu, const Args&, In<float>, const Many<In<Spot>>&, Part<float>, Out<Spot>);
  static void launch(const auto& device, const Args& a, auto psf, const auto& lists, auto room, auto result);
};

/// Subtracts each source's flux times the PSF from the candidates of some rows. Tiles: the PSF, the sources, the rows.
struct SubtractSources {
  static constexpr auto name = "radio_clean_subtract";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    Box rows;
    int sources = 0;
    Index candidates = 0;  ///< An estimate, for the performance model.
  };
  using Signature = void(Args, In<float>, In<Spot>, InOut<float>);
  static Work work(const Args& a) { return {double(a.candidates) * a.sources, double(a.rows.size())}; }
  static Work operations(const Args&) { return {8, 4}; }

  static void run(Cpu, const Args&, In<float>, In<Spot>, InOut<float>);
  static void launch(const auto& device, const Args& a, auto psf, auto sources, auto candidates);
};

}  // namespace startile::radio::detail

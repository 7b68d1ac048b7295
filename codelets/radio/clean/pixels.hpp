// The minor cycle's steps on whole images: sums, sliding windows and the drawing of components. All tiles are dense.
#pragma once

#include <startile/codelets/radio/clean/types.hpp>

namespace startile::radio::detail {

struct AddArgs {
  Addition addition = {};
  bool clears = false;  ///< The whole target is set to 0 first.

  /// Returns whether a target of this many floats needs no clearing, because the task writes all of it.
  [[nodiscard]] bool overwrites(Index floats) const { return clears && addition.pixels == floats; }
};

/// Adds a multiple of a power of some pixels to others. A complex tile counts as floats. Tiles: the source; a mask of
/// the added pixels, which may be empty and leaves out those where it is 0; and the target.
template <class From, class To>
struct AddPixels {
  static constexpr auto name = "radio_clean_copy";
  static constexpr int version = 2;
  static constexpr bool needs_double = true;
  using Args = AddArgs;
  using Signature = void(Args, In<From>, In<unsigned>, Part<To>);
  static Work work(const Args& a) { return {double(a.addition.pixels)}; }
  static Work operations(const Args&) { return {8}; }

  static void run(Cpu, const Args&, In<From>, In<unsigned>, Part<To>);
  static void launch(const auto& device, const Args& a, auto from, auto mask, auto to);
};

/// Slides a window over some rows of an image. Tiles: the window's taps; the image in bands, of which a device takes
/// one, or only these rows if the window is horizontal; and the result.
struct SlideWindow {
  static constexpr auto name = "radio_clean_slide";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    Sliding sliding = {};
    Box rows;
  };
  using Signature = void(Args, In<float>, Many<In<float>>, Out<float>);
  static Work work(const Args& a) { return {double(a.rows.size()) * a.sliding.count, double(a.rows.size())}; }
  static Work operations(const Args&) { return {2, 8}; }

  static void run(Cpu, const Args&, In<float>, const Many<In<float>>&, Out<float>);
  static void launch(const auto& device, const Args& a, auto taps, const auto& bands, auto result);
};

/// Adds components of one scale to some rows. Tiles: the components, a quadrant of the scale's kernel, and the rows.
struct DrawComponents {
  static constexpr auto name = "radio_clean_draw";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  struct Args {
    Box rows;
    int components = 0;
    int reach = 0;  ///< The quadrant has one more pixel than this on a side.
    bool clears = false;
  };
  using Signature = void(Args, In<Drawn>, In<float>, Part<double>);
  static Work work(const Args& a) {
    const Index side = 2 * Index{a.reach} + 1;
    return {a.clears ? double(a.rows.size()) : 0, double(a.components) * double(side * std::min(side, a.rows.ny))};
  }
  static Work operations(const Args&) { return {4, 6}; }

  static void run(Cpu, const Args&, In<Drawn>, In<float>, Part<double>);
  static void launch(const auto& device, const Args& a, auto components, auto quadrant, auto rows);
};

}  // namespace startile::radio::detail

// The minor cycle's steps on the spectra of padded images, in which a convolution is a product.
//
// A spectrum is the transform along x with the sign minus, of which columns 0 to width/2 are kept, and then along y
// with the sign plus. It is cut into bands of columns. A band's tile is [plane][column][row]. The spectrum of a scale's
// kernel is real, has only the columns of its passband, and is an empty tile for scale 0. A device needs workspace for
// `fft.capacity` lines, which must be at least MAX_TERMS.
#pragma once

#include <startile/codelets/radio/clean/types.hpp>
#include <startile/codelets/radio/planes.hpp>

namespace startile::radio::detail {

/// Makes spectra, in one step along each axis.
struct CleanTransform : TransformRows<float> {
  static constexpr auto name = "radio_clean_forward";
  static std::string variant(const Args& a) { return a.fft.sign == fft::Sign::minus ? "rows" : "columns"; }
};

/// Some columns of the spectra.
struct ColumnBand {
  int first = 0;
  int count = 0;

  /// Returns how many of the columns lie in a passband.
  [[nodiscard]] int within(const Passband& passband) const { return std::clamp(passband.columns - first, 0, count); }
};

/// The images that are taken from spectra. Each is one plane, or else the sum of `summed` planes by their
/// polarisation's shares in the Joining's table. It is convolved `convolutions` times with a scale's kernel.
struct Blend {
  std::vector<int> first_planes = {};
  int summed = 1;
  int convolutions = 1;
  int part = 0;  ///< The Joining's.

  [[nodiscard]] int shares_of(int first_plane) const { return first_plane / summed * part; }
  [[nodiscard]] Index images() const { return std::ssize(first_planes); }
};

/// The first half of the way from spectra to images, for several scales. Tiles: the table, the spectra, each scale's
/// kernel, the result as [scale][image][row][column], and workspace.
struct InvertColumns {
  static constexpr auto name = "radio_clean_columns";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Complex = std::complex<float>;
  struct Args {
    Padding padding = {};
    fft::Lines fft;
    ColumnBand band;
    Blend blend;
    std::vector<Passband> passbands;
    int first_row = 0;  ///< The rows of the image that are kept.
    int rows = 0;

    [[nodiscard]] Index lines() const {
      Index columns = 0;
      for (const Passband& passband : passbands) columns += band.within(passband);
      return columns * blend.images();
    }
  };
  using Signature = void(Args, In<float>, In<Complex>, Many<In<float>>, Out<Complex>, Scratch<Complex>);
  static Work work(const Args& a) {
    return transform_work(a.fft.length, a.lines(), a.lines() * (a.blend.summed * a.fft.length + a.rows));
  }
  static Work operations(const Args&) { return transform_operations<float>; }

  static void run(Cpu, const Args&, In<float>, In<Complex>, const Many<In<float>>&, Out<Complex>, Scratch<Complex>);
  static void launch(const auto& device, const Args& a, auto table, auto spectra, const auto& kernels, auto halves,
                     auto workspace);
};

/// Completes InvertColumns' images within a box, and makes each scale's candidates from them: a pixel's strength times
/// its factor where it is allowed, and else 0. If `is_plain`, the one image of each scale is written as it is.
///
/// Tiles: InvertColumns' results; the box's factors and mask, which may be empty; each scale's candidates; each scale's
/// largest `magnitude_key`; and workspace.
struct InvertRows {
  static constexpr auto name = "radio_clean_rows";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Complex = std::complex<float>;
  struct Args {
    Padding padding = {};
    fft::Lines fft;
    Joining joining = {};
    std::vector<ColumnBand> bands;
    std::vector<Passband> passbands;
    std::vector<Allowed> allowed;
    int images = 1;
    int first_row = 0;  ///< The rows that InvertColumns kept.
    int rows = 0;
    Box box;
    bool is_plain = false;

    /// Returns where a row of one scale's image begins in the result for a band.
    [[nodiscard]] Index start_of(const ColumnBand& band, std::size_t scale, int image, Index y) const {
      Index before = 0;
      for (std::size_t s = 0; s < scale; ++s) before += band.within(passbands[s]);
      return before * images * rows + (Index{image} * rows + y - first_row) * band.within(passbands[scale]);
    }
  };
  using Signature = void(Args, Many<In<Complex>>, In<float>, In<unsigned>, Many<Out<float>>, Out<int>,
                         Scratch<Complex>);
  static Work work(const Args& a) {
    const Index lines = ceil_div(a.box.ny, 2) * a.images * std::ssize(a.passbands);
    return transform_work(a.fft.length, lines, lines * (a.fft.length + a.box.nx));
  }
  static Work operations(const Args&) { return transform_operations<float>; }

  static void run(Cpu, const Args&, const Many<In<Complex>>&, In<float>, In<unsigned>, const Many<Out<float>>&,
                  Out<int>, Scratch<Complex>);
  static void launch(const auto& device, const Args& a, const auto& halves, auto factors, auto mask,
                     const auto& candidates, auto peaks, auto workspace);
};

/// Adds what one band of columns gives to the listed pixels of some images. Tiles: the table; the spectra; the kernel;
/// Shortlist's lists, of which a device takes one; the sums as [image][listed pixel]; and workspace.
struct SampleSpectra {
  static constexpr auto name = "radio_clean_sample";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Complex = std::complex<float>;
  struct Args {
    Padding padding = {};
    fft::Lines fft;
    ColumnBand band;
    Blend blend;
    Passband passband = {};
    int listed = 0;
    bool clears = false;  ///< The sums start at 0.
  };
  using Signature = void(Args, In<float>, In<Complex>, In<float>, Many<In<Spot>>, Part<float>, Scratch<Complex>);
  static Work work(const Args& a) {
    const Index lines = a.band.within(a.passband) * a.blend.images();
    return transform_work(a.fft.length, lines, lines * a.listed);
  }
  static Work operations(const Args&) { return {2, 8, 2}; }

  static void run(Cpu, const Args&, In<float>, In<Complex>, In<float>, const Many<In<Spot>>&, Part<float>,
                  Scratch<Complex>);
  static void launch(const auto& device, const Args& a, auto table, auto spectra, auto kernel, const auto& lists,
                     auto sums, auto workspace);
};

/// Subtracts components of one scale, convolved with its kernel and each group's PSF, from the residuals' spectra.
/// Tiles: the table, FindJoined's result, the kernel, the PSFs' spectra, the residuals' spectra, and workspace.
struct SubtractComponents {
  static constexpr auto name = "radio_clean_update";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Complex = std::complex<float>;
  struct Args {
    Padding padding = {};
    fft::Lines fft;
    ColumnBand band;
    Joining joining = {};
    Passband passband = {};
    int sources = 0;
  };
  using Signature = void(Args, In<float>, In<Spot>, In<float>, In<Complex>, InOut<Complex>, Scratch<Complex>);
  static Work work(const Args& a) {
    const Joining& j = a.joining;
    const Index lines = Index{a.band.within(a.passband)} * j.polarisations * j.blocks * j.terms;
    return transform_work(a.fft.length, lines, lines * (2 * Index{a.passband.rows} * (1 + j.groups / 2) + a.sources));
  }
  static Work operations(const Args&) { return transform_operations<float>; }

  static void run(Cpu, const Args&, In<float>, In<Spot>, In<float>, In<Complex>, InOut<Complex>, Scratch<Complex>);
  static void launch(const auto& device, const Args& a, auto table, auto sources, auto kernel, auto psfs,
                     auto residuals, auto workspace);
};

}  // namespace startile::radio::detail

/// \file
/// Sky models as lists of components, which are points or the round shapes of multiscale CLEAN.
#pragma once

#include <startile/tasks/radio/images.hpp>

namespace startile::radio {

/// The profile of a component whose scale is a pixels, at r pixels from its centre.
enum class ScaleShape {
  tapered_quadratic,  ///< (1 − r²/a²)·(1 + cos(πr/(h + 1))) for r under a and h + 1, where h = ⌈a/2⌉.
  gaussian,           ///< exp(−r²/2s²) with s = 3a/16, out to 6s along each axis or as far as the image allows.
};

/// Returns the standard deviation of the Gaussian shape of this scale. Both are in pixels.
constexpr double gaussian_sigma(double scale) { return scale * 3 / 16; }

/// A Gaussian's full width at half maximum, in standard deviations: √(8 ln 2).
inline constexpr double full_width_in_sigmas = 2.3548200450309493;

/// A source that is centred on a pixel.
struct Component {
  Index pixel = 0;  ///< y · nx + x.
  double flux = 0;  ///< In Jy.
};

/// The components of one scale.
struct ScaleLayer {
  double scale = 0;                        ///< In pixels. A component of scale 0 fills one pixel.
  std::vector<Component> components = {};  ///< In ascending order of their pixels, with at most one in each pixel.

  template <class Visit>
  void fields(Visit&& visit) {
    visit(scale, components);
  }
};

/// The model of one image.
struct SkyModel {
  /// In ascending order of scale. CLEAN gives a layer for each of its scales, even one that has no component.
  std::vector<ScaleLayer> layers = {};
  ScaleShape shape = ScaleShape::tapered_quadratic;

  /// Returns the number of components.
  [[nodiscard]] Index size() const;
  /// Returns the sum of the components' fluxes, in Jy.
  [[nodiscard]] double flux() const;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(layers, shape);
  }
};

/// A model that changes with frequency: at f Hz it is Σ terms[i]·(f/reference_hz − 1)^i. All terms have components of
/// the same scales in the same pixels.
struct SpectralModel {
  double reference_hz = 0;
  std::vector<SkyModel> terms = {};

  template <class Visit>
  void fields(Visit&& visit) {
    visit(reference_hz, terms);
  }
};

/// Returns g, from the centre outwards, such that a Gaussian component of 1 Jy has the pixels g[|x|]·g[|y|]. `image` is
/// the shape of the image that the component lies in.
std::vector<double> gaussian_profile(double scale, const Shape& image);

/// The pixels of a component of 1 Jy. They sum to 1, and are symmetric about both axes.
struct ScaleKernel {
  /// `image` is the shape of the image that the component lies in.
  ScaleKernel(ScaleShape shape, double scale, const Shape& image);

  Index reach;                  ///< The kernel is 0 beyond this many pixels from its centre, along either axis.
  std::vector<float> quadrant;  ///< [|y|][|x|], with `reach` + 1 pixels on a side.
};

/// Returns the components whose centres lie in these rows, which must span the image's width.
std::span<const Component> components_in(const ScaleLayer& layer, const Box& rows);
/// Adds `factor` times the components of `more` to `model`, which takes the shape of `more` if that has layers.
void add_to(SkyModel& model, const SkyModel& more, double factor = 1);
/// Returns a store that reads as the model's image of this shape, in Jy per pixel. A component that crosses the image's
/// edge is cut off there. The model must outlive the store.
ImageStore image_of(const SkyModel& model, const Shape& shape);

}  // namespace startile::radio

// The benchmarks' observation: a spiral of 64 antennas at latitude −30° watches a field at declination −45° for four
// hours. This header keeps to C++17, because the writer of Measurement Sets includes it beside casacore.
#pragma once

#include <array>
#include <complex>
#include <startile/runtime/view.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace startile::bench {

/// The size of an observation and of its image. The sky always has two point sources.
struct Spiral {
  const char* name;
  double radius_metres;
  Index times;
  Index channels;  ///< They are evenly spaced, over a quarter of `lowest_hz`.
  double lowest_hz;
  Index side;
  double pixel_arcsec;
  /// If true, the sky also has a Gaussian at its centre and a spectral index, and the samples have noise.
  bool is_wideband = false;
  Index faint_sources = 0;  ///< Further point sources, at random places.

  /// Returns a spiral with `scale` times the samples. A smaller one has fewer pixels too, down to `least_side` a side.
  [[nodiscard]] Spiral scaled(double scale, Index least_side) const;
};

/// Returns the names of all spirals, with commas between them.
std::string spiral_names();
/// Throws std::invalid_argument, with the known names, if there is no such spiral.
const Spiral& spiral_named(std::string_view name);

struct Source {
  Index x;  ///< `x` and `y` are the source's pixel.
  Index y;
  double flux;       ///< In Jy, at the lowest frequency.
  double width = 0;  ///< A round Gaussian's full width at half maximum, in pixels, or 0 for a point.
};

class SpiralObservation {
 public:
  static constexpr int antennas = 64;
  static constexpr Index pairs = antennas * (antennas - 1) / 2;  ///< The rows of one time step.
  static constexpr double seconds = 4 * 3600;

  explicit SpiralObservation(const Spiral& spiral);

  [[nodiscard]] const Spiral& spiral() const { return spiral_; }
  [[nodiscard]] Index rows() const { return spiral_.times * pairs; }
  /// Returns a pixel's side in radians.
  [[nodiscard]] double pixel() const;
  [[nodiscard]] const std::vector<double>& frequencies_hz() const { return frequencies_hz_; }
  [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }
  /// Returns the factor of every source's flux at this frequency.
  [[nodiscard]] double spectrum(double hz) const;
  /// Returns the standard deviation of the real or the imaginary part of a sample, in Jy.
  [[nodiscard]] double noise() const { return spiral_.is_wideband ? 1 : 0; }

  [[nodiscard]] std::array<int, 2> antennas_of(Index row) const { return pairs_[row % pairs]; }
  [[nodiscard]] std::array<double, 3> uvw_metres(Index row) const;
  /// Adds the source's visibility at these coordinates to the value of each channel, without the `spectrum`.
  void add_source(const Source& source, const std::array<double, 3>& uvw, std::complex<double>* values) const;
  /// Returns a row's visibility in each channel. A row always has the same noise.
  [[nodiscard]] std::vector<std::complex<double>> visibilities(Index row) const;

 private:
  Spiral spiral_;
  std::vector<double> frequencies_hz_;
  std::vector<double> factors_;  // The spectrum, by channel.
  std::vector<Source> sources_;
  std::vector<std::array<int, 2>> pairs_;
  std::vector<std::complex<double>> spans_;  // East and north, in metres, by pair.
};

}  // namespace startile::bench

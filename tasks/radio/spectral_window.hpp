/// \file
/// What a file format gives the radio jobs. This header keeps to C++17, because readers include it beside casacore.
#pragma once

#include <array>
#include <complex>
#include <startile/runtime/view.hpp>
#include <stdexcept>

namespace startile::radio {

/// Room for some rows as they are stored. Data and weights are floats, or doubles if the window `is_double`.
struct RawRows {
  double* uvw;    ///< [row][3], in metres.
  bool* unused;   ///< [row]: true for a flagged row or an autocorrelation.
  void* data;     ///< [row][channel][correlation], complex.
  void* weights;  ///< [row][channel][correlation] if the window `weighs_each_channel`, else [row][correlation].
  bool* flags;    ///< [row][channel][correlation].
};

/// Visibilities of Stokes I, Q, U and V, in Jy. Each is [row][channel] with no gap between its rows, or is empty and
/// stands for zeros.
using StokesRows = std::array<In<std::complex<float>>, 4>;

struct WindowHeader {
  int number = 0;  ///< The window's number in its file.
  Index rows = 0;
  std::vector<double> frequencies_hz;  ///< [channel], each above 0.
  std::vector<double> widths_hz;       ///< [channel].
  std::vector<int> correlations;       ///< 1 to 4: I Q U V. 5 to 8: RR RL LR LL. 9 to 12: XX XY YX YY.
  bool is_double = false;
  bool weighs_each_channel = true;
  bool is_thread_safe = true;  ///< If false, a job's workers call the window one at a time.
};

/// The chosen rows of one spectral window of one input. In a Box, x counts channels and y counts rows.
class SpectralWindow : public WindowHeader {
 public:
  SpectralWindow() = default;
  SpectralWindow(const SpectralWindow&) = delete;
  SpectralWindow& operator=(const SpectralWindow&) = delete;
  virtual ~SpectralWindow() = default;

  /// Fills `uvw`, which is [count][3], with the coordinates of these rows in metres.
  virtual void read_uvw(Index first_row, Index count, double* uvw) = 0;
  /// Fills `raw` with the rows and channels of `box`.
  virtual void read(const Box& box, const RawRows& raw) = 0;
  /// Stores a model in every correlation of the rows and channels of a box: XX, YY = I ± Q and XY, YX = U ± iV, or
  /// RR, LL = I ± V and RL, LR = Q ± iU.
  virtual void write(const Box&, const StokesRows&) { throw std::logic_error("this format is only read"); }

  [[nodiscard]] Index channel_count() const { return static_cast<Index>(frequencies_hz.size()); }
  [[nodiscard]] Index correlation_count() const { return static_cast<Index>(correlations.size()); }
};

}  // namespace startile::radio

// What a file format gives the radio jobs. It keeps to C++17, as casacore must.
#pragma once

#include <complex>
#include <startile/runtime/view.hpp>
#include <stdexcept>

namespace startile::radio::detail {

/// Room for some rows as they are stored. Numbers are floats, or doubles if the window says so.
struct RawRows {
  double* uvw;    ///< [row][3], in metres.
  bool* unused;   ///< [row]: flagged, or an autocorrelation.
  void* data;     ///< [row][channel][correlation], complex.
  void* weights;  ///< Likewise but real, or [row][correlation].
  bool* flags;    ///< [row][channel][correlation].
};

struct WindowHeader {
  int number = 0;
  Index rows = 0;
  std::vector<double> frequencies_hz;
  std::vector<double> widths_hz;
  std::vector<int> correlations;  ///< 1 to 4: I Q U V. 5 to 8: RR RL LR LL. 9 to 12: XX XY YX YY.
  bool is_double = false;
  bool weighs_each_channel = true;
  bool is_thread_safe = true;
};

/// The chosen rows of one spectral window of one input. A Box is of channels and rows.
class SpectralWindow : public WindowHeader {
 public:
  SpectralWindow() = default;
  SpectralWindow(const SpectralWindow&) = delete;
  SpectralWindow& operator=(const SpectralWindow&) = delete;
  virtual ~SpectralWindow() = default;

  virtual void read_uvw(Index first_row, Index count, double* uvw) = 0;
  virtual void read(const Box& box, const RawRows& raw) = 0;
  /// Writes Stokes I, [row][channel].
  virtual void write(const Box&, In<std::complex<float>>) { throw std::logic_error("this format is only read"); }

  [[nodiscard]] Index channel_count() const { return static_cast<Index>(frequencies_hz.size()); }
  [[nodiscard]] Index correlation_count() const { return static_cast<Index>(correlations.size()); }
};

}  // namespace startile::radio::detail

/// \file
/// Recorded data, with correlations, flags and weights as files hold them, and its grouping by frequency.
#pragma once

#include <startile/tasks/radio.hpp>
#include <startile/tasks/radio/spectral_window.hpp>

namespace startile::radio {

/// How a Stokes parameter is made from two correlations, which may be the same one.
struct StokesRecipe {
  enum class Mix { sum, difference, difference_over_i };  ///< The result of each is then halved.
  int first = 0;  ///< `first` and `second` are places in the window's `correlations`.
  int second = 0;
  Mix mix = Mix::sum;
};

/// Returns the recipe for `stokes`, which is 1 to 4 for I, Q, U and V, or nothing if the correlations do not give it.
std::optional<StokesRecipe> stokes_recipe(const std::vector<int>& correlations, int stokes);

/// One or more neighbouring channels of a window.
struct Band {
  std::shared_ptr<SpectralWindow> window;
  Index first_channel = 0;
  Index channels = 0;
  StokesRecipe recipe = {};
};
/// Bands that share a phase centre.
using Observation = std::vector<Band>;

/// Returns a band that reads the caller's arrays, which must be in the host's memory and outlive the band.
/// `visibilities` is [row][channel]. Throws InputError if the shapes do not agree, or a frequency is not positive.
template <class V>
Band band_of(const Baselines<V>& baselines, In<std::complex<V>> visibilities);

/// The caller's arrays for one or more Stokes parameters of the same rows.
template <class V>
struct StokesArrays {
  /// Each array is [row][channel]. A band that is imaged needs `visibilities`, and one that is predicted `predicted`.
  struct Polarisation {
    int stokes = 1;  ///< 1 to 4 for I, Q, U and V.
    In<std::complex<V>> visibilities = {};
    In<V> weights = {};                    ///< An empty view stands for weights of 1.
    View<std::complex<V>> predicted = {};  ///< Takes a model's visibilities, which have the precision of floats.
  };

  In<double> uvw_metres;      ///< [row][3].
  In<double> frequencies_hz;  ///< [channel], each above 0.
  In<double> widths_hz = {};  ///< [channel]. An empty view stands for widths of 0.
  std::vector<Polarisation> polarisations = {};
};

/// Returns a band that reads or writes these arrays, which must be in the host's memory and outlive the band. Its
/// recipe gives the first polarisation. Throws InputError if the shapes do not agree, a frequency is not positive, or
/// the Stokes parameters are not one to four distinct ones.
template <class V>
Band band_of(const StokesArrays<V>& arrays);

/// Reads a band's Stokes parameter, for as many rows from `first_row` as the arrays have. `uvw_metres` is [row][3], and
/// the others are [row][channel]. A sample's weight is the smaller of its two correlations' weights. A sample that is
/// flagged, not finite or in an autocorrelation gets a visibility and a weight of 0.
template <class V>
void read_stokes(const Band& band, Index first_row, View<double> uvw_metres, View<std::complex<V>> visibilities,
                 View<V> weights);

/// The channels that make one image.
struct ChannelGroup {
  Observation observation;
  double low_hz = HUGE_VAL;  ///< The lower edge of the lowest channel.
  double high_hz = 0;        ///< The upper edge of the highest channel.

  /// Returns the image's frequency, which is midway between the edges, or 0 if the group has no channel.
  [[nodiscard]] double centre_hz() const { return low_hz <= high_hz ? (low_hz + high_hz) / 2 : 0; }
};

/// Returns the channels' distinct frequencies in Hz, in ascending order. Throws InputError if there are none.
std::vector<double> distinct_frequencies(const Observation& observation);
/// Returns `count` groups, of which some may be empty. `group_of` gives a frequency's group, from 0 to `count` − 1.
/// Throws InputError if there is no channel.
std::vector<ChannelGroup> group_channels(const Observation& observation, Index count,
                                         const std::function<Index(double hz)>& group_of);
/// Returns `channels_out` groups in ascending order, which share the distinct frequencies equally. Throws InputError
/// unless `channels_out` is from 1 to the number of those.
std::vector<ChannelGroup> group_channels(const Observation& observation, Index channels_out);

}  // namespace startile::radio

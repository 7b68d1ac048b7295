// How joined channels become the planes that the minor cycle works on, and how its planes become the channels' models.
//
// With a spectral fit, the planes are the coefficients of polynomials that are orthonormal under the groups' weights.
// The first of those is 1, so plane 0 is the mean in which peaks are sought. A component's fit depends on nothing but
// these coefficients, so the minor cycle keeps only as many residuals as the fit has terms. Without a fit, or with as
// many terms as groups, each group of channels is a plane.
#pragma once

#include <startile/codelets/radio/clean/types.hpp>
#include <startile/tasks/radio/detail/clean/deconvolver.hpp>

namespace startile::radio::detail {

struct Basis {
  using Matrix = std::vector<std::vector<double>>;

  struct Polarisation {
    Matrix to_planes;      ///< [channel][plane]: a residual's factors in the planes.
    Matrix to_models;      ///< [channel][plane]: the planes' factors in a model.
    Matrix to_polynomial;  ///< [term][plane]: the planes' factors in a SpectralModel.
  };

  Basis(const JoinedImages& images, const Cleaning& cleaning);

  [[nodiscard]] int groups() const { return joining.blocks * joining.groups; }
  /// Returns the planes of one polarisation.
  [[nodiscard]] int planes() const { return joining.blocks * joining.terms; }
  /// Returns the linked polarisations.
  [[nodiscard]] std::vector<int> linked() const;

  Joining joining = {};
  std::vector<float> table;      ///< The Joining's.
  std::vector<int> group_of;     ///< For each channel. Groups of no weight are left out.
  std::vector<double> in_group;  ///< Each channel's share of its group's weight.
  std::vector<Polarisation> polarisations;
  double reference_hz = 0;
};

}  // namespace startile::radio::detail

// How the values of lensing pass to and from Python.
#pragma once

#include <nanobind/stl/array.h>

#include <startile/apps/lens/formats/arcs.hpp>
#include <startile/apps/python/core/core.hpp>

namespace startile::python::lens_values {

using CosmologyValues = std::array<double, 5>;
using Doubles = nb::ndarray<nb::numpy, double, nb::ndim<1>>;

inline Doubles to_numpy(std::vector<double> values) {
  auto* own = new std::vector<double>(std::move(values));
  const nb::capsule owner(own, [](void* held) noexcept { delete static_cast<std::vector<double>*>(held); });
  return {own->data(), {own->size()}, owner};
}

/// Text from a file, or a file's name, need not be UTF-8.
inline nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }
inline std::string to_text(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

inline nb::list to_list(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_bytes(text));
  return list;
}

inline nb::dict to_dict(const formats::Redshifts& redshifts) {
  nb::dict dict;
  for (const auto& [system, z] : redshifts) dict[to_bytes(system)] = z;
  return dict;
}

/// Returns the values of all halos, one halo after another, and those of the cosmology.
inline nb::tuple values_of(const lens::Model& model) {
  std::vector<double> halos;
  for (const lens::Halo& h : model.halos) {
    halos.insert(halos.end(), {static_cast<double>(h.profile), h.z, h.x_arcsec, h.y_arcsec, h.ellipticity, h.angle_deg,
                               h.v_disp_km_s, h.core_arcsec, h.cut_arcsec, h.kappa, h.gamma, h.mass_solar});
  }
  const lens::Cosmology& c = model.cosmology;
  return nb::make_tuple(to_numpy(std::move(halos)), CosmologyValues{c.h0, c.omega_m, c.omega_x, c.w0, c.wa});
}

void bind_lens_fit(nb::module_& module);

}  // namespace startile::python::lens_values

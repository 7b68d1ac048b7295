#include <nanobind/stl/array.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <startile/apps/python/core/core.hpp>
#include <startile/tasks/sar.hpp>

namespace startile::python {

namespace {

using namespace sar;

using Image = nb::ndarray<nb::ro, nb::ndim<2>>;
using Pixels = Array<std::complex<float>, 2>;
// These cross in the order of their members.
using PolynomialValues = std::tuple<std::vector<std::vector<double>>, double, double, double, double>;
using FlatteningValues = std::array<double, 6>;

/// Rows that are not dense are gathered tile by tile, on the host.
Raster raster_of(const std::string& name, const Image& image) {
  const PixelType type = image.dtype() == nb::dtype<float>()    ? PixelType::float32
                         : image.dtype() == nb::dtype<double>() ? PixelType::float64
                                                                : PixelType::complex64;
  Raster raster{name, static_cast<Index>(image.shape(0)), static_cast<Index>(image.shape(1)), type};
  if (image.device_type() != nb::device::cpu::value || (image.stride(1) == 1 && image.stride(0) >= raster.samples)) {
    raster.data = image.data();
    raster.line_stride = raster.lines > 1 ? image.stride(0) : 0;
    return raster;
  }
  raster.read = [first = static_cast<const char*>(image.data()), down = image.stride(0), across = image.stride(1),
                 bytes = bytes_in(type)](const Box& box, void* to) {
    auto* next = static_cast<char*>(to);
    for (Index y = box.y; y < box.y + box.ny; ++y) {
      for (Index x = box.x; x < box.x + box.nx; ++x, next += bytes) {
        const char* pixel = first + (y * down + x * across) * bytes;
        bytes == 4 ? std::memcpy(next, pixel, 4) : std::memcpy(next, pixel, 8);
      }
    }
  };
  return raster;
}

Polynomial polynomial_of(const PolynomialValues& values) {
  const auto& [coeffs, azimuth_mean, azimuth_norm, range_mean, range_norm] = values;
  return {coeffs, azimuth_mean, azimuth_norm, range_mean, range_norm};
}

void resample_into(Job& job, const Image& secondary, const std::optional<Image>& azimuth,
                   const std::optional<Image>& range, const std::array<PolynomialValues, 5>& p,
                   const std::optional<FlatteningValues>& f, bool fills_with_nan, const Pixels& out) {
  const View<std::complex<float>> result = view_of(out);
  Resampling resampling{raster_of("slc", secondary), result.shape.ny, result.shape.nx};
  if (azimuth) resampling.azimuth_offsets = raster_of("az_offsets", *azimuth);
  if (range) resampling.range_offsets = raster_of("rg_offsets", *range);
  resampling.parameters = {polynomial_of(p[0]), polynomial_of(p[1]), polynomial_of(p[2]), {},
                           polynomial_of(p[3]), polynomial_of(p[4])};
  if (f) resampling.parameters.flattening = {{(*f)[0], (*f)[1], (*f)[2]}, {(*f)[3], (*f)[4], (*f)[5]}};
  resampling.fill_with_nan = fills_with_nan;
  run(job, [&](Graph& graph) { resample(graph, resampling, {result}); });
}

void interfere(Job& job, const Image& reference, const Image& secondary, Index lines, Index samples,
               const Pixels& fringes, const Array<float, 2>& coherence) {
  const Pair pair{raster_of("reference", reference), raster_of("secondary", secondary), {lines, samples}};
  run(job, [&](Graph& graph) { interferogram(graph, pair, {{view_of(fringes)}, {view_of(coherence)}}); });
}

}  // namespace

void bind_sar(nb::module_& module) {
  module.def("resample", resample_into, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
             nb::arg().none(), nb::arg(), nb::arg());
  module.def("interferogram", interfere);
}

}  // namespace startile::python

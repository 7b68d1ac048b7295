#include <nanobind/stl/array.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <startile/apps/sar/formats/resampling.hpp>
#include <startile/apps/sar/python.hpp>

namespace startile::python {

namespace {

using namespace sar;

using Image = nb::ndarray<nb::ro, nb::ndim<2>>;
using Pixels = Array<std::complex<float>, 2>;
// These structs pass to and from Python as tuples, in the order of their members.
using PolynomialValues = std::tuple<std::vector<std::vector<double>>, double, double, double, double>;
using FlatteningValues = std::array<double, 6>;
using TableValues = std::tuple<Index, Index, std::vector<double>, double, double, double, double>;

/// Returns a raster over the array's own memory. Rows that are not dense are gathered tile by tile, on the host.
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

template <class Struct, class Tuple>
Struct from_tuple(const Tuple& values) {
  return std::apply([](const auto&... members) { return Struct{members...}; }, values);
}

void resample_into(Job& job, const Image& secondary, const std::optional<Image>& azimuth,
                   const std::optional<Image>& range, const std::array<PolynomialValues, 5>& p,
                   const std::optional<TableValues>& table, const std::optional<FlatteningValues>& f,
                   bool fills_with_nan, const Pixels& out) {
  const View<std::complex<float>> result = view_of(out);
  Resampling resampling{raster_of("slc", secondary), result.shape.ny, result.shape.nx};
  if (azimuth) resampling.azimuth_offsets = raster_of("az_offsets", *azimuth);
  if (range) resampling.range_offsets = raster_of("rg_offsets", *range);
  resampling.parameters = {from_tuple<Polynomial>(p[0]), from_tuple<Polynomial>(p[1]), from_tuple<Polynomial>(p[2]), {},
                           from_tuple<Polynomial>(p[3]), from_tuple<Polynomial>(p[4])};
  if (table) resampling.parameters.doppler_table = from_tuple<DopplerTable>(*table);
  if (f) resampling.parameters.flattening = {{(*f)[0], (*f)[1], (*f)[2]}, {(*f)[3], (*f)[4], (*f)[5]}};
  resampling.fill_with_nan = fills_with_nan;
  run(job, [&](Graph& graph) { resample(graph, resampling, {result}); });
}

void interfere(Job& job, const Image& reference, const Image& secondary, Index lines, Index samples,
               const Pixels& fringes, const Array<float, 2>& coherence) {
  const Pair pair{raster_of("reference", reference), raster_of("secondary", secondary), {lines, samples}};
  run(job, [&](Graph& graph) { interferogram(graph, pair, {{view_of(fringes)}, {view_of(coherence)}}); });
}

/// An image in a file, which is read a window at a time.
class StoredImage {
 public:
  using Path = formats::ResamplingFiles::Path;

  StoredImage(const std::filesystem::path& path, const std::string& frequency, const std::string& polarisation)
      : inputs_{{frequency, polarisation}}, file_(inputs_.open(path)) {
    constexpr Index cache_bytes = 256 << 20;
    inputs_.check_choice_was_used();
    if (file_.limit_memory) file_.limit_memory(cache_bytes);
  }

  /// Returns the lines, the samples, the `PixelType` and any map grid.
  [[nodiscard]] nb::tuple layout() const {
    const Raster& raster = file_.raster;
    nb::object grid = nb::none();
    if (const auto& g = file_.grid) grid = nb::make_tuple(g->x, g->y, g->x_step, g->y_step, g->epsg);
    return nb::make_tuple(raster.lines, raster.samples, static_cast<int>(raster.type), grid);
  }

  /// Fills `bytes`, which has a row for each line, with the stored pixels from this line and sample on.
  void read(Index line, Index sample, const nb::ndarray<std::uint8_t, nb::ndim<2>, nb::c_contig>& bytes) const {
    const Box box{sample, line, static_cast<Index>(bytes.shape(1)) / bytes_in(file_.raster.type),
                  static_cast<Index>(bytes.shape(0))};
    const WithoutGil unlocked;
    file_.raster.read(box, bytes.data());
  }

  /// Returns the reference's shape, the five polynomials, the Doppler table and the flattening. Any that the files do
  /// not give is None, apart from the polynomials.
  [[nodiscard]] nb::tuple parameters(const Path& params, const Path& meta, Index burst, const Path& reference,
                                     const Path& ref_meta, Index ref_burst, bool flatten) const {
    formats::SarInputFiles inputs = inputs_;
    const formats::StoredResampling stored =
        formats::read_resampling(file_, {params, meta, burst, reference, ref_meta, ref_burst, flatten}, inputs);
    const Parameters& all = stored.request.parameters;
    std::vector<PolynomialValues> polynomials;
    for (const Polynomial& p :
         {all.azimuth_offset, all.range_offset, all.doppler, all.azimuth_carrier, all.range_carrier}) {
      polynomials.emplace_back(p.coeffs, p.azimuth_mean, p.azimuth_norm, p.range_mean, p.range_norm);
    }
    std::optional<std::array<Index, 2>> shape;
    if (stored.is_size_stated) shape = {stored.request.lines, stored.request.samples};
    std::optional<TableValues> table;
    if (const auto& t = all.doppler_table)
      table = {t->rows, t->columns, t->radians_per_line, t->first_line, t->first_sample, t->line_step, t->sample_step};
    std::optional<FlatteningValues> flattening;
    if (all.flattening) {
      const auto& [s, r] = *all.flattening;
      flattening = {s.wavelength_m, s.starting_range_m, s.range_spacing_m,
                    r.wavelength_m, r.starting_range_m, r.range_spacing_m};
    }
    return nb::make_tuple(shape, polynomials, table, flattening);
  }

 private:
  formats::SarInputFiles inputs_;
  formats::RasterFile file_;
};

}  // namespace

void bind_sar(nb::module_& module) {
  module.def("resample", resample_into, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
             nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("interferogram", interfere);
  bind_sar_stacks(module);
  nb::class_<StoredImage>(module, "SarImage")
      .def(nb::init<const std::filesystem::path&, const std::string&, const std::string&>())
      .def("layout", &StoredImage::layout)
      .def("read", &StoredImage::read, nb::arg(), nb::arg(), nb::arg().noconvert())
      .def("parameters", &StoredImage::parameters, nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg().none(),
           nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace startile::python

// The data of `startile.radio`: files that are read, and arrays that the jobs take as bands.
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/radio/formats/bands.hpp>
#include <startile/apps/radio/python.hpp>

namespace startile::python {

namespace {

using namespace radio;
using Doubles = Array<const double, 2>;
using Span = std::pair<Index, Index>;

formats::RowSelection selection_of(const nb::dict& settings) {
  formats::RowSelection selection;
  take(settings, "fields", selection.fields);
  take(settings, "takes_all_fields", selection.takes_all_fields);
  take(settings, "spw", selection.windows);
  take(settings, "minuvw_m", selection.minuvw_m);
  take(settings, "maxuvw_m", selection.maxuvw_m);
  take(settings, "column", selection.column);
  take(settings, "stokes", selection.stokes);
  selection.parity = static_cast<formats::RowSelection::Parity>(nb::cast<int>(settings["timesteps"]));
  if (const auto interval = nb::cast<std::optional<Span>>(settings["interval"]))
    selection.time_steps = {interval->first, interval->second};
  return selection;
}

/// Returns the bands of each Stokes parameter, and the phase centre.
std::pair<std::vector<Observation>, std::optional<Triple>> open_bands(const nb::bytes& name, const nb::dict& settings) {
  const std::string path(name.c_str(), name.size());
  const formats::RowSelection selection = selection_of(settings);
  const auto channels = nb::cast<Span>(settings["channels"]);
  const WithoutGil released;
  const formats::Recording recording = formats::open_recording(path, selection);
  std::vector<Observation> bands;
  bands.reserve(selection.stokes.size());
  for (const int stokes : selection.stokes)
    bands.push_back(formats::bands_of(path, recording, {channels.first, channels.second}, stokes));
  std::optional<Triple> centre;
  if (const auto& own = recording.centre) centre = {own->ra_deg, own->dec_deg, own->up_deg};
  return {bands, centre};
}

nb::dict header_of(const Band& band) {
  const auto part = [&](const std::vector<double>& all) {
    return std::vector(all.begin() + band.first_channel, all.begin() + band.first_channel + band.channels);
  };
  nb::dict header;
  header["number"] = band.window->number;
  header["rows"] = band.window->rows;
  header["freq"] = part(band.window->frequencies_hz);
  header["widths"] = part(band.window->widths_hz);
  header["is_double"] = band.window->is_double;
  return header;
}

/// The lists have an entry for each of `stokes`.
template <class V>
Band band_to_read(const Doubles& uvw, const Doubles& frequencies, const Doubles& widths, const std::vector<int>& stokes,
                  const std::vector<Array<const std::complex<V>, 2>>& visibilities,
                  const std::vector<Array<const V, 2>>& weights) {
  StokesArrays<V> arrays{view_of(uvw), view_of(frequencies), view_of(widths)};
  for (std::size_t p = 0; p < stokes.size(); ++p)
    arrays.polarisations.push_back({stokes[p], view_of(visibilities.at(p)), view_of(weights.at(p))});
  return band_of(arrays);
}

Band band_to_write(const Doubles& uvw, const Doubles& frequencies, const std::vector<int>& stokes,
                   const std::vector<Array<std::complex<float>, 2>>& results) {
  StokesArrays<float> arrays{view_of(uvw), view_of(frequencies)};
  for (std::size_t p = 0; p < stokes.size(); ++p)
    arrays.polarisations.push_back({.stokes = stokes[p], .predicted = view_of(results.at(p))});
  return band_of(arrays);
}

template <class V>
void read(const Band& band, Index first_row, const Array<double, 2>& uvw, const Array<std::complex<V>, 2>& visibilities,
          const Array<V, 2>& weights) {
  const WithoutGil released;
  read_stokes<V>(band, first_row, view_of(uvw), view_of(visibilities), view_of(weights));
}

}  // namespace

void bind_radio_observations(nb::module_& module) {
  nb::class_<Band>(module, "RadioBand").def("header", header_of);
  module.def("radio_open", open_bands);
  // An array's type picks the overload.
  module.def("radio_read", read<float>).def("radio_read", read<double>);
  module.def("radio_band", band_to_read<float>).def("radio_band", band_to_read<double>);
  module.def("radio_band_to_write", band_to_write);
  module.def("radio_check_centre", [](const std::string& first_name, const Triple& first, const std::string& name,
                                      const Triple& centre, const nb::dict& grid) {
    formats::check_same_centre(first_name, direction_of(first), name, direction_of(centre), field_of(grid));
  });
}

}  // namespace startile::python

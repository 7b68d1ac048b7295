// The compiled half of `startile.radio`.
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/radio/formats/bands.hpp>
#include <startile/apps/radio/python.hpp>
#include <startile/tasks/radio/imaging.hpp>
#include <startile/tasks/radio/restore.hpp>

namespace startile::python {

namespace {

using namespace radio;
using Doubles = Array<const double, 2>;
using Span = std::pair<Index, Index>;
using Triple = std::tuple<double, double, double>;  // A Beam's members, or a Direction's first three.

Field square(Index size, double scale) { return {size, size, -scale, scale}; }
Triple values_of(const Beam& beam) { return {beam.major, beam.minor, beam.angle_deg}; }

std::pair<Observation, std::optional<Triple>> open_bands(const nb::bytes& name, int stokes, std::optional<int> field,
                                                         const std::string& column, const std::vector<int>& windows,
                                                         const Span& channels, std::optional<Span> interval) {
  const std::string path(name.c_str(), name.size());
  const WithoutGil released;
  formats::RowSelection selection{.windows = windows, .column = column, .stokes = {stokes}};
  if (field) selection.fields = {*field};
  if (interval) selection.time_steps = {interval->first, interval->second};
  const formats::Recording recording = formats::open_recording(path, selection);
  std::optional<Triple> centre;
  if (const auto& own = recording.centre) centre = {own->ra_deg, own->dec_deg, own->up_deg};
  return {formats::bands_of(path, recording, {channels.first, channels.second}, stokes), centre};
}

template <class V>
struct Bindings {
  using Real = Array<V, 2>;

  static Band band(const Doubles& uvw, const Doubles& frequencies, const Array<const std::complex<V>, 2>& visibilities,
                   const Array<const V, 2>& weights) {
    return band_of<V>({view_of(uvw), view_of(frequencies), view_of(weights)}, view_of(visibilities));
  }

  static void read(const Band& band, Index first_row, const Array<double, 2>& uvw,
                   const Array<std::complex<V>, 2>& visibilities, const Real& weights) {
    const WithoutGil released;
    read_stokes<V>(band, first_row, view_of(uvw), view_of(visibilities), view_of(weights));
  }

  static Index weigh(Job& job, const Observation& bands, Index size, double scale, int scheme,
                     const std::vector<double>& numbers, const std::vector<Real>& weights) {
    std::vector<View<V>> views(weights.size());
    std::ranges::transform(weights, views.begin(), view_of<V>);
    const Weighting weighting{static_cast<Weighting::Scheme>(scheme),
                              numbers.at(0),
                              numbers.at(1),
                              numbers.at(2),
                              numbers.at(3),
                              numbers.at(4)};
    Index dropped = 0;
    run(job, [&](Graph& graph) { dropped = imaging_weights<V>(graph, square(size, scale), weighting, bands, views); });
    return dropped;
  }

  /// `arrays` has the members of an ImageSet for each group, and for the mean if there are several groups. Returns the
  /// beam and the outcome of each of those.
  static auto image(Job& job, const Observation& bands, Index size, double scale, double epsilon, Index channels_out,
                    const std::tuple<Index, double, double, Index, double, double, double>& limits,
                    const nb::bytes& mask, bool circular_beam, const std::vector<std::vector<Real>>& arrays) {
    const auto [niter, gain, mgain, nmiter, threshold, auto_threshold, auto_mask] = limits;
    Cleaning cleaning{niter, gain, mgain, nmiter, threshold, auto_threshold, auto_mask};
    if (mask.size() > 0) cleaning.mask = std::make_shared<std::vector<char>>(mask.c_str(), mask.c_str() + mask.size());
    std::vector<ImageSet> sets;
    for (const std::vector<Real>& own : arrays) {
      const auto store = [&](std::size_t k) { return k < own.size() ? store_in(view_of(own[k])) : ImageStore(); };
      sets.push_back({store(0), store(1), store(2), store(3), store(4)});
    }
    std::vector<std::tuple<Triple, Index, Index, Index, Index, int, int>> results;
    run(job, [&](Graph& graph) {
      const Request request{square(size, scale), epsilon};
      const Imaging imaging{.cleaning = cleaning, .open_images = [&] { return sets; }};
      std::vector<Outcome> outcomes =
          ObservationImageJob(request, group_channels(bands, channels_out), imaging).run(graph).outcomes;
      const std::vector<Beam> beams =
          complete_images(graph, request.field, outcomes, sets, {.circular_beam = circular_beam});
      outcomes.push_back(combined(outcomes));
      for (std::size_t k = 0; k < beams.size(); ++k) {
        const auto& [summary, longest, cleaned] = outcomes[k];
        results.emplace_back(values_of(beams[k]), summary.samples, summary.dropped_samples, cleaned.components,
                             cleaned.major_cycles, cleaned.retreats, static_cast<int>(cleaned.ending));
      }
    });
    return results;
  }

  static void restore_model(Job& job, const Doubles& model, const Triple& beam, const Array<const V, 2>& residual,
                            const Real& restored) {
    run(job, [&](Graph& graph) {
      const In<double> pixels = view_of(model);
      std::vector<Component> components;
      for (Index y = 0; y < pixels.shape.ny; ++y) {
        for (Index x = 0; x < pixels.shape.nx; ++x) {
          if (pixels(x, y) != 0) components.push_back({y * pixels.shape.nx + x, pixels(x, y)});
        }
      }
      const auto [major, minor, angle] = beam;
      restore(graph, pixels.shape, SkyModel{{{0, components}}}, {major, minor, angle}, store_in(view_of(residual)),
              store_in(view_of(restored)));
    });
  }

  // An array's type picks the overload, so each function takes one of V.
  static void add_to(nb::module_& module) {
    module.def("radio_band", band);
    module.def("radio_read", read);
    module.def("radio_weigh", weigh);
    module.def("radio_image", image);
    module.def("radio_restore", restore_model);
  }
};

}  // namespace

void bind_radio_observations(nb::module_& module) {
  nb::class_<Band>(module, "RadioBand").def("header", [](const Band& band) {
    const auto first = band.window->frequencies_hz.begin() + band.first_channel;
    return std::tuple(band.window->number, band.window->rows, std::vector(first, first + band.channels),
                      band.window->is_double);
  });
  module.def("radio_open", open_bands, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("radio_check_centre", [](const Triple& first, const Triple& other, Index size, double scale) {
    const auto direction = [](const Triple& own) { return formats::Direction{get<0>(own), get<1>(own), get<2>(own)}; };
    formats::check_same_centre("one window", direction(first), "another", direction(other), square(size, scale));
  });
  module.def("radio_fit_beam", [](const Doubles& psf, bool is_circular) {
    const std::optional<Beam> beam = fit_beam(store_in(view_of(psf)), view_of(psf).shape, is_circular);
    return beam ? std::optional(values_of(*beam)) : std::nullopt;
  });
  Bindings<float>::add_to(module);
  Bindings<double>::add_to(module);
}

}  // namespace startile::python

// The jobs of `startile.radio`. Settings and results cross as dictionaries.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/radio/formats/source_list.hpp>
#include <startile/apps/radio/python.hpp>
#include <startile/tasks/radio/imaging.hpp>
#include <startile/tasks/radio/restore.hpp>

namespace startile::python {

namespace {

using namespace radio;
using Stores = std::vector<ImageStore>;
using Mask = std::shared_ptr<const std::vector<char>>;

Triple values_of(const Beam& beam) { return {beam.major, beam.minor, beam.angle_deg}; }
Beam beam_of(const Triple& values) { return {get<0>(values), get<1>(values), get<2>(values)}; }

Weighting weighting_of(const nb::dict& settings) {
  Weighting weighting{static_cast<Weighting::Scheme>(nb::cast<int>(settings["weight"]))};
  take(settings, "robust", weighting.robust);
  take(settings, "rank_filter", weighting.rank_filter);
  take(settings, "taper_gaussian", weighting.taper_gaussian);
  take(settings, "minuv_l", weighting.minuv_l);
  take(settings, "maxuv_l", weighting.maxuv_l);
  take(settings, "taper_tukey", weighting.taper_tukey);
  take(settings, "taper_inner_tukey", weighting.taper_inner_tukey);
  take(settings, "padding", weighting.padding);
  take(settings, "mf_weighting", weighting.mf_weighting);
  return weighting;
}

Multiscale multiscale_of(const nb::dict& settings) {
  Multiscale multiscale{.shape = static_cast<ScaleShape>(nb::cast<int>(settings["shape"]))};
  take(settings, "scales", multiscale.scales);
  take(settings, "max_scales", multiscale.max_scales);
  take(settings, "scale_bias", multiscale.scale_bias);
  take(settings, "gain", multiscale.gain);
  return multiscale;
}

LocalRms local_rms_of(const nb::dict& settings) {
  LocalRms local;
  take(settings, "window", local.window);
  take(settings, "with_min", local.with_min);
  take(settings, "strength", local.strength);
  return local;
}

Cleaning cleaning_of(const nb::dict& settings) {
  Cleaning cleaning;
  take(settings, "niter", cleaning.niter);
  take(settings, "gain", cleaning.gain);
  take(settings, "mgain", cleaning.mgain);
  take(settings, "nmiter", cleaning.nmiter);
  take(settings, "threshold", cleaning.threshold);
  take(settings, "auto_threshold", cleaning.auto_threshold);
  take(settings, "auto_mask", cleaning.auto_mask);
  take(settings, "auto_mask_nmiter", cleaning.auto_mask_nmiter);
  take(settings, "clean_border", cleaning.clean_border);
  take(settings, "no_negative", cleaning.no_negative);
  take(settings, "stop_negative", cleaning.stop_negative);
  take(settings, "join_channels", cleaning.join_channels);
  take(settings, "deconvolution_channels", cleaning.deconvolution_channels);
  take(settings, "fit_spectral_pol", cleaning.fit_spectral_pol);
  take(settings, "join_polarizations", cleaning.join_polarizations);
  take(settings, "link_polarizations", cleaning.link_polarizations);
  if (settings.contains("multiscale")) cleaning.multiscale = multiscale_of(settings["multiscale"]);
  if (settings.contains("local_rms")) cleaning.local_rms = local_rms_of(settings["local_rms"]);
  return cleaning;
}

Request named_request(const nb::dict& settings) {
  return {field_of(settings["grid"]), nb::cast<double>(settings["epsilon"])};
}

/// Sets the mask of all channels, or a mask for each.
void set_masks(Imaging& imaging, const std::vector<nb::bytes>& planes) {
  std::vector<Mask> masks;
  masks.reserve(planes.size());
  for (const nb::bytes& plane : planes)
    masks.push_back(std::make_shared<std::vector<char>>(plane.c_str(), plane.c_str() + plane.size()));
  if (masks.size() == 1) imaging.cleaning.mask = masks[0];
  if (masks.size() > 1) imaging.mask_for = [masks](std::size_t channel) { return masks.at(channel); };
}

ImageSet set_of(const nb::dict& stores) {
  const auto store = [&](const char* name) {
    return stores.contains(name) ? nb::cast<ImageStore>(stores[name]) : ImageStore();
  };
  return {store("dirty"), store("psf"), store("residual"), store("model"), store("image")};
}

nb::dict values_of(const Outcome& outcome) {
  nb::dict values;
  values["samples"] = outcome.summary.samples;
  values["dropped_samples"] = outcome.summary.dropped_samples;
  values["weight"] = outcome.summary.weight_sum;
  values["components"] = outcome.cleaned.components;
  values["major_cycles"] = outcome.cleaned.major_cycles;
  values["rounds"] = outcome.cleaned.rounds;
  values["retreats"] = outcome.cleaned.retreats;
  values["ending"] = static_cast<int>(outcome.cleaned.ending);
  values["peak"] = outcome.cleaned.peak;
  return values;
}

nb::dict values_of(const ChannelGroup& group) {
  nb::dict values;
  values["band"] = std::pair(group.low_hz, group.high_hz);
  values["freq"] = distinct_frequencies(group.observation);
  return values;
}

/// Returns the list of what `values_of` gives for each item.
template <class T>
nb::list listed(const std::vector<T>& items) {
  nb::list all;
  for (const T& item : items) all.append(values_of(item));
  return all;
}

/// `stores` has the stores of each ImageSet, by name, in the order that `complete_images` takes.
nb::dict make_images(Job& job, const Observation& bands, const nb::dict& settings,
                     const std::vector<nb::dict>& stores) {
  std::vector<ImageSet> sets(stores.size());
  std::ranges::transform(stores, sets.begin(), set_of);
  const Request request = named_request(settings);
  const std::vector<ChannelGroup> groups = group_channels(bands, nb::cast<Index>(settings["channels_out"]));
  Imaging imaging{weighting_of(settings["weighting"])};
  take(settings, "stokes", imaging.stokes);
  const std::size_t polarisations = imaging.stokes.size();
  imaging.open_images = [&] {
    return std::vector(sets.begin(), sets.begin() + static_cast<Index>(groups.size() * polarisations));
  };
  Restoring restoring{.polarizations = std::ssize(imaging.stokes), .taper_gaussian = imaging.weighting.taper_gaussian};
  take(settings, "circular_beam", restoring.circular_beam);
  if (settings.contains("beam")) check(restoring.beam.emplace(beam_of(nb::cast<Triple>(settings["beam"]))));
  if (settings.contains("cleaning")) imaging.cleaning = cleaning_of(settings["cleaning"]);
  if (settings.contains("masks")) set_masks(imaging, nb::cast<std::vector<nb::bytes>>(settings["masks"]));
  if (settings.contains("earlier_models")) {
    take(settings, "earlier_models", restoring.earlier_models);
    imaging.earlier_model_for = [&](std::size_t k, std::size_t p) {
      return restoring.earlier_models.at(k * polarisations + p);
    };
  }
  if (settings.contains("on_cycle")) {
    // The dictionary keeps the function alive, so that no count of references changes without the GIL.
    imaging.on_cycle = [function = nb::handle(settings["on_cycle"])](const CycleReport& report) {
      const nb::gil_scoped_acquire acquire;
      function(report.channel, report.polarisation, report.cycle, report.peak, report.flux, report.components);
    };
  }

  ImagingResult result;
  std::vector<Beam> beams;
  run(job, [&](Graph& graph) {
    result = ObservationImageJob(request, groups, imaging).run(graph);
    beams = complete_images(graph, request.field, result.outcomes, sets, restoring);
  });
  nb::dict found;
  found["channels"] = listed(groups);
  found["outcomes"] = listed(result.outcomes);
  nb::list beam_values;
  for (const Beam& beam : beams) beam_values.append(values_of(beam));
  found["beams"] = beam_values;
  found["components"] = result.components;
  found["major_cycles"] = result.major_cycles;
  found["rounds"] = result.rounds;
  if (!result.spectrum.terms.empty()) found["spectrum"] = std::move(result.spectrum);
  return found;
}

/// `models` has the entry k·P + p for output channel k, which serves the frequencies above `cuts[k − 1]`.
void predict_models(Job& job, const Observation& bands, const nb::dict& settings, const Stores& models) {
  const Request request = named_request(settings);
  const auto cuts = nb::cast<std::vector<double>>(settings["cuts"]);
  const auto stokes = nb::cast<std::vector<int>>(settings["stokes"]);
  const auto model_for = [&](std::size_t k, std::size_t p) { return ImageModel{models.at(k * stokes.size() + p)}; };
  const auto channel_of = [&](double hz) { return std::ranges::lower_bound(cuts, hz) - cuts.begin(); };
  run(job, [&](Graph& graph) {
    ObservationPredictJob(request, group_channels(bands, std::ssize(cuts) + 1, channel_of), {model_for, stokes})
        .run(graph);
  });
}

template <class V>
Index weigh(Job& job, const Observation& bands, const nb::dict& grid, const nb::dict& settings,
            const std::vector<Array<V, 2>>& weights) {
  std::vector<View<V>> views(weights.size());
  std::ranges::transform(weights, views.begin(), view_of<V>);
  const Field field = field_of(grid);
  const Weighting weighting = weighting_of(settings);
  Index dropped = 0;
  run(job, [&](Graph& graph) { dropped = imaging_weights<V>(graph, field, weighting, bands, views); });
  return dropped;
}

template <class V>
ImageStore store_of(const Array<V, 2>& pixels) {
  return store_in(view_of(pixels));
}

/// Fills a row of `table` for each component: its pixel, its scale and its terms.
void tabulate(const SpectralModel& model, const Array<double, 2>& table) {
  const View<double> rows = view_of(table);
  for (Index term = 0; term < std::ssize(model.terms); ++term) {
    Index row = 0;
    for (const ScaleLayer& layer : model.terms[term].layers) {
      for (const Component& component : layer.components) {
        rows(0, row) = static_cast<double>(component.pixel);
        rows(1, row) = layer.scale;
        rows(2 + term, row++) = component.flux;
      }
    }
  }
}

std::string source_list_of(const SpectralModel& model, const nb::dict& grid, const Triple& centre) {
  std::string text;
  formats::write_source_list(model, field_of(grid), direction_of(centre), [&](std::string_view more) { text += more; });
  return text;
}

}  // namespace

void bind_radio_imaging(nb::module_& module) {
  const nb::class_<ImageStore> store(module, "RadioStore");
  nb::class_<SpectralModel>(module, "RadioSpectrum")
      .def_ro("reference_hz", &SpectralModel::reference_hz)
      .def("shape", [](const SpectralModel& model) { return std::pair(model.terms.at(0).size(), model.terms.size()); })
      .def("tabulate", tabulate)
      .def("source_list", source_list_of);
  // An array's type picks the overload.
  module.def("radio_store_to_write", store_of<float>).def("radio_store_to_write", store_of<double>);
  module.def("radio_store_to_read", store_of<const float>).def("radio_store_to_read", store_of<const double>);
  module.def("radio_weigh", weigh<float>).def("radio_weigh", weigh<double>);
  module.def("radio_image", make_images);
  module.def("radio_predict", predict_models);
  module.def("radio_fit_beam", [](const Array<const double, 2>& psf, bool is_circular) {
    const std::optional<Beam> beam = fit_beam(store_of(psf), view_of(psf).shape, is_circular);
    return beam ? std::optional(values_of(*beam)) : std::nullopt;
  });
  module.def("radio_restore", [](Job& job, Index nx, Index ny, const ImageStore& model, const Triple& beam,
                                 const ImageStore& residual, const ImageStore& restored) {
    check(beam_of(beam));
    run(job, [&](Graph& graph) { restore(graph, {nx, ny}, model, beam_of(beam), residual, restored); });
  });
}

}  // namespace startile::python

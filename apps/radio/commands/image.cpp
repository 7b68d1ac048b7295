#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/radio/commands/image_files.hpp>
#include <startile/runtime/error.hpp>

namespace startile::cli {

using formats::RadioImage;
using radio::detail::Outcome;

namespace {

template <class V>
Outcome image_run(Graph& graph, const ImageJob& job, const radio::detail::Cleaning& cleaning, const ChannelRun& run,
                  const ImageFiles& files) {
  const auto writer = [&graph](const RadioImage& file) {
    return [&graph, &file](const Box& box, const Tile<const V>& band) {
      graph.write(radio::detail::fits_writing_name, band, [file, box](In<V> pixels) { file.write(box, pixels); });
    };
  };
  if (files.cleaned) {
    return radio::detail::clean_observation<V>(
        graph, job.request, run.survey, run.observation, job.weighting, cleaning,
        {writer(files.dirty), writer(files.psf), writer(files.cleaned->residual)});
  }
  const auto sink = [&](const RadioImage& file) {
    return radio::detail::PixelSink<V>{
        [&graph, write = writer(file)](const Box& box, const std::function<void(const Tile<V>&)>& make) {
          const Tile<V> band = graph.tile_on<V>(0, {box.nx, box.ny});
          make(band);
          write(box, band);
        }};
  };
  return radio::detail::image_observation<V>(graph, job.request, run.survey, run.observation, job.weighting,
                                             {{false, sink(files.dirty)}, {true, sink(files.psf)}});
}

template <class V>
void predict_run(Graph& graph, const radio::Request& request, const ChannelRun& run,
                 const radio::detail::SkyModel& model) {
  const radio::detail::PixelSource<V> source = [&](const Box& rows) {
    Tile<V> band = graph.tile_on<V>(0, {rows.nx, rows.ny});
    graph.read("radio_model_rows", band, [&model, rows](Out<V> pixels) {
      std::fill_n(pixels.data, pixels.size(), 0);
      for (const auto& [pixel, flux] : radio::detail::components_in(model, rows))
        pixels.data[pixel - rows.y * rows.nx] = static_cast<V>(flux);
    });
    return band;
  };
  graph.run([&] { radio::detail::predict_observation<V>(graph, request, run.survey, run.observation, source); });
}

void update_models(Graph& graph, ImageJob& job, const std::vector<Outcome>& outcomes) {
  job.runs.clear();  // casacore locks a set for writing only once nothing has it open for reading.
  graph.ranks().barrier();
  for (std::size_t k = 0; k < outcomes.size(); ++k) {
    const ChannelRun& run = job.columns.runs[k];
    (run.survey.is_double ? predict_run<double> : predict_run<float>)(graph, job.request, run,
                                                                      outcomes[k].cleaned.model);
  }
  graph.ranks().together([&] {
    if (job.columns.commit) job.columns.commit();
  });
}

/// The PSF depends on the weights alone, which tells the two causes apart.
void check_finite(const ImageFiles& files) {
  const bool is_residual_finite = !files.cleaned || files.cleaned->residual.is_finite();
  if (files.psf.is_finite() && files.dirty.is_finite() && is_residual_finite) return;
  throw InputError(
      fmt::format("the image is not finite, because {} is so large that the sums overflow: flag that sample",
                  files.psf.is_finite() ? "a visibility times its weight" : "a weight"));
}

void tell_of(Invocation& invocation, const radio::detail::Cleaned& cleaned, const std::string& which) {
  constexpr std::array endings{"", "the threshold", "`--niter`", "`--nmiter`", "its best model"};
  invocation.log(fmt::format(
      "CLEAN{} stopped at {}: {} components, {} major cycles of which {} were undone, and a residual peak of {:.3g} Jy",
      which, endings.at(static_cast<std::size_t>(cleaned.ending)), cleaned.components, cleaned.major_cycles,
      cleaned.retreats, cleaned.peak));
  using Ending = radio::detail::Cleaned::Ending;
  if (cleaned.ending == Ending::divergence || (cleaned.ending == Ending::cycles && cleaned.retreats > 0)) {
    invocation.warn(
        {fmt::format("CLEAN{} diverged, and stopped with a residual peak of {:.3g} Jy: try a lower `--mgain` and a "
                     "higher `--nmiter`, or a mask",
                     which, cleaned.peak)});
  }
}

/// Refuses a job that had nothing to image.
Outcome sum_up(Invocation& invocation, const std::vector<Outcome>& outcomes) {
  Outcome all;
  for (const Outcome& each : outcomes) {
    all.summary.samples += each.summary.samples;
    all.summary.dropped_samples += each.summary.dropped_samples;
    all.summary.weight_sum += each.summary.weight_sum;
    if (each.summary.weight_sum > 0) continue;
    invocation.warn(
        {fmt::format("output channel {} has no usable samples: its images are 0", &each - outcomes.data())});
  }
  const Index dropped = all.summary.dropped_samples;
  if (dropped > 0) {
    invocation.warn({fmt::format(
        "dropped {} samples of {}, whose baselines are too long for these pixels: a smaller `--scale` keeps them",
        dropped, dropped + all.summary.samples)});
  }
  invocation.ranks().together([&] {
    if (all.summary.weight_sum > 0) return;
    throw InputError(
        all.summary.samples > 0 ? "there are no usable samples: the uv range or the taper leaves them no weight"
        : dropped > 0
            ? "there are no usable samples: every baseline is too long for this `--scale`"
            : "there are no usable samples: in all that were chosen, a correlation that is needed is flagged");
  });
  return all;
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  ImageJob job = read_image_job(invocation);
  const std::vector<std::string>& given = arguments.values.at("INPUT...");
  std::vector<std::filesystem::path> inputs(given.begin(), given.end());
  if (arguments.has("--mask")) inputs.emplace_back(arguments.text("--mask"));
  const std::string prefix = arguments.text("--output");
  Outputs& outputs = invocation.open_outputs(inputs);
  const PictureFiles pictures(invocation, prefix);
  if (!job.columns.runs.empty()) {
    for (const std::string& set : given) outputs.will_change(set);
    for (const std::string& part : invocation.parts()) outputs.will_change(part);
  }
  const Outline outline = outline_of(job.request, job.runs, job.columns.runs);
  if (invocation.is_dry()) {
    create_image_files(outputs, prefix, job);
    return invocation.foresee(outline);
  }
  invocation.start(outline);
  Graph& graph = invocation.new_graph();
  check_plans(graph, job.request, job.runs);
  check_plans(graph, job.request, job.columns.runs);
  const std::vector<ImageFiles> files = create_image_files(outputs, prefix, job);

  std::vector<Outcome> outcomes;
  for (const ChannelRun& each : job.runs) {
    radio::detail::Cleaning cleaning = job.cleaning;
    if (job.mask) cleaning.mask = job.mask->pixels_for(outcomes.size());
    outcomes.push_back((each.survey.is_double ? image_run<double> : image_run<float>)(graph, job, cleaning, each,
                                                                                      files[outcomes.size()]));
    graph.wait();
  }
  invocation.end_reading();
  invocation.ranks().together([&] { std::ranges::for_each(files, check_finite); });
  const Outcome all = sum_up(invocation, outcomes);
  invocation.log(fmt::format("imaged {} samples, with {} weights", all.summary.samples,
                             arguments.text("--weight", arguments.has("--robust") ? "briggs" : "natural")));
  for (std::size_t k = 0; k < outcomes.size() && job.cleans(); ++k)
    tell_of(invocation, outcomes[k].cleaned, outcomes.size() > 1 ? fmt::format(" of output channel {}", k) : "");

  invocation.ranks().barrier();
  outputs.synchronize();
  invocation.ranks().together([&] {
    if (!invocation.ranks().is_root()) return;
    const radio::detail::Beam beam =
        complete_image_files(graph, files, job.request.field, outcomes, arguments.has("--circular-beam"));
    pictures.write([&] { return figure_of(files.back(), beam); });
  });
  if (!job.columns.runs.empty()) {
    update_models(graph, job, outcomes);
    invocation.log("wrote MODEL_DATA");
  }
  invocation.finish(graph.finish(), radio_keys(job.request, outcomes));
}

}  // namespace

Command image_command() {
  const std::vector<Option> own{
      {"INPUT...", "", "Measurement Sets, UVFITS files or RICK directories, with one phase centre", true},
      {"-o,--output", "PREFIX", "Writes PREFIX-dirty.fits and -psf, and after CLEAN -model, -residual and -image",
       true},
      {"--size", "N", "Pixels on a side: even, and at least 16", true},
      {"--scale", "ANGLE", "A pixel's size, such as 2.5asec: in mas, asec, amin, deg or rad", true},
      {"--pol", "I|Q|U|V", "The Stokes parameter (default I)"},
      {"--weight", "NAME", "natural (the default), uniform or briggs"},
      {"--robust", "R", "Briggs's robustness (default 0). It implies --weight briggs"},
      {"--minuv-l", "WAVELENGTHS", "Leaves out shorter baselines"},
      {"--maxuv-l", "WAVELENGTHS", "Leaves out longer baselines"},
      {"--taper-gaussian", "ANGLE", "Tapers the weights towards a beam of this width"},
      {"--rank-filter", "L", "For uniform and briggs: caps a weight cell at L times the mean around it (default: off)"},
      {"--column", "NAME", "Default: CORRECTED_DATA if it is there, else DATA"},
      {"--spw", "LIST", "Spectral windows, such as 0,2 (default: all)"},
      {"--channels", "A:B", "Channels A to B - 1 of each window"},
      {"--channels-out", "K", "Cuts the sorted channels into K equal runs, with an image for each"},
      {"--interval", "A:B", "Time steps A to B - 1 of each input"},
      {"--centre", "RA,DEC", "In degrees, for a RICK directory, which has none"},
      {"--niter", "N", "Cleans, with at most this many components (default 0: no CLEAN)"},
      {"--gain", "G", "The part of the peak that a component takes (default 0.1)"},
      {"--mgain", "G", "The part of the peak that a major cycle takes (default 0.8)"},
      {"--nmiter", "N", "At most this many major cycles; 0 for any number (default 20)"},
      {"--threshold", "FLUX", "Stops at this peak, in Jy unless it says mJy or uJy"},
      {"--auto-threshold", "SIGMAS", "Stops at this multiple of the residual's noise"},
      {"--auto-mask", "SIGMAS", "Cleans to this multiple, and then only where there are components"},
      {"--mask", "FITS", "Cleans only where this image or cube, placed by its coordinates, is not 0"},
      {"--circular-beam", "", "Fits a circle to the PSF"},
      {"--update-model", "", "Writes the cleaned model's visibilities to the inputs' MODEL_DATA"}};
  return {{"image"},
          "Images radio visibilities, and cleans the image, as FITS",
          own + picture_options("the images", "PREFIX") + radio_options() + computing_options(),
          run,
          true};
}

}  // namespace startile::cli

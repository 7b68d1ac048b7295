#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numbers>
#include <startile/apps/cli/radio.hpp>
#include <startile/apps/formats/radio/images.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::cli {

using formats::in_quotes;
using formats::RadioImage;
using radio::detail::Outcome;
using radio::detail::Weighting;

namespace {

double angle_radians(const Arguments& arguments, const std::string& flag) {
  constexpr double degree = std::numbers::pi / 180;
  const std::string text = formats::lower_case(arguments.text(flag));
  const std::map<std::string, double> units{
      {"mas", degree / 3.6e6}, {"masec", degree / 3.6e6}, {"asec", degree / 3600}, {"arcsec", degree / 3600},
      {"amin", degree / 60},   {"arcmin", degree / 60},   {"deg", degree},         {"rad", 1}};
  for (const auto& [unit, radians] : units) {
    if (!text.ends_with(unit)) continue;
    const formats::Words words = formats::split_words(std::string_view(text).substr(0, text.size() - unit.size()));
    const double value = words.size() == 1 ? formats::to_number(words[0]).value_or(0) * radians : 0;
    if (value >= 1e-15 && value <= 1) return value;
  }
  throw InputError(fmt::format(
      "`{}` is {}, and must be an angle above 0 and up to 1 rad, with its unit: mas, asec, amin, deg or rad", flag,
      in_quotes(arguments.text(flag))));
}

std::optional<formats::Range> range_from(const Arguments& arguments, const std::string& flag) {
  if (!arguments.has(flag)) return {};
  const std::string text = arguments.text(flag);
  const formats::Words ends = formats::split_fields(text, ':');
  formats::Range range;
  if (ends.size() == 2 && !ends[0].empty()) range.begin = parse_count(flag, ends[0], 0, 1 << 30);
  if (ends.size() == 2 && !ends[1].empty()) range.end = parse_count(flag, ends[1], 0, 1 << 30);
  if (ends.size() == 2 && range.begin < range.end) return range;
  throw InputError(fmt::format("`{}` is {}, and must be A:B with A below B, for A up to B - 1", flag, in_quotes(text)));
}

radio::Field field_from(const Arguments& arguments) {
  const Index side = arguments.count("--size", 0, 16, radio::max_side);
  if (side % 2 != 0) throw InputError(fmt::format("`--size` is {}, which is odd: it must be even", side));
  const double pixel = angle_radians(arguments, "--scale");
  return {side, side, -pixel, pixel};
}

Weighting weighting_from(const Arguments& arguments) {
  const Weighting weighting{
      .scheme = static_cast<Weighting::Scheme>(arguments.choice("--weight", {"natural", "uniform", "briggs"})),
      .robust = arguments.number("--robust", 0, -10, 10),
      .rank_filter = arguments.number("--rank-filter", 0, 0, 1e9),
      .taper_radians = arguments.has("--taper-gaussian") ? angle_radians(arguments, "--taper-gaussian") : 0,
      .least_uv = arguments.number("--minuv-l", 0, 0, 1e18),
      .most_uv = arguments.number("--maxuv-l", HUGE_VAL, 0, 1e18)};
  if (weighting.most_uv <= weighting.least_uv) throw InputError("`--maxuv-l` must be above `--minuv-l`, and above 0");
  return weighting;
}

formats::RowSelection selection_from(const Arguments& arguments) {
  formats::RowSelection selection{
      field_number(arguments), {}, range_from(arguments, "--interval"), arguments.text("--column")};
  if (!arguments.has("--spw")) return selection;
  const std::string list = arguments.text("--spw");
  for (const std::string_view word : formats::split_fields(list, ',')) {
    selection.windows.push_back(static_cast<int>(parse_count("--spw", word, 0, 1 << 30)));
  }
  return selection;
}

std::optional<formats::Direction> centre_from(const Arguments& arguments) {
  if (!arguments.has("--centre")) return {};
  const std::string text = arguments.text("--centre");
  const formats::Words parts = formats::split_fields(text, ',');
  const auto degrees = [&](std::size_t k) {
    return parts.size() == 2 ? formats::to_number(parts[k]).value_or(NAN) : NAN;
  };
  if (std::abs(degrees(0)) <= 360 && std::abs(degrees(1)) <= 90) return formats::Direction{degrees(0), degrees(1)};
  throw InputError("`--centre` is " + in_quotes(text) + ", and must be RA,DEC in degrees");
}

[[noreturn]] void refuse_correlations(const std::string& input, const formats::SpectralWindow& window, int stokes) {
  constexpr std::array names{"I", "Q", "U", "V", "RR", "RL", "LR", "LL", "XX", "XY", "YX", "YY"};
  std::vector<std::string> has;
  has.reserve(window.correlations.size());
  for (const int type : window.correlations) has.emplace_back(type >= 1 && type <= 12 ? names.at(type - 1) : "another");
  throw InputError(fmt::format("{}: window {} has the correlations {}, which do not give Stokes {}", input,
                               window.number, fmt::join(has, " "), names.at(stokes - 1)));
}

struct Job {
  radio::Request request;
  Weighting weighting;
  formats::ImageLabels labels;
  std::vector<ChannelRun> runs;
};

/// Opens the inputs, and takes the labels from the first.
radio::detail::Observation open_inputs(Invocation& invocation, formats::ImageLabels& labels) {
  const Arguments& arguments = invocation.arguments();
  formats::RowSelection selection = selection_from(arguments);
  selection.stokes = labels.stokes;
  const formats::Range channels = range_from(arguments, "--channels").value_or(formats::Range());
  const std::optional<formats::Direction> given = centre_from(arguments);
  const std::vector<std::string>& inputs = arguments.values.at("INPUT...");
  std::set<std::filesystem::path> seen;
  std::vector<int> missing = selection.windows;
  radio::detail::Observation all;
  for (const std::string& input : inputs) {
    const formats::Recording recording = open_input(invocation, input, selection);
    if (!seen.insert(std::filesystem::canonical(input)).second)
      invocation.warn({input + " is given twice, and counts twice"});
    const formats::Direction centre = recording.centre.value_or(given.value_or(formats::Direction()));
    const auto is_off = [&](const formats::Direction& other) {
      return formats::separation(centre, other) * std::numbers::pi / 180 > 1e-3 * labels.field.dm;
    };
    if (given && is_off(*given))
      throw InputError(input + " has a phase centre of its own: `--centre` only labels a RICK directory");
    if (&input == inputs.data()) {
      labels.centre = centre;
      labels.telescope = recording.telescope;
      labels.object = recording.object;
    }
    if (is_off(labels.centre) || centre.is_b1950 != labels.centre.is_b1950) {
      throw InputError(
          fmt::format("{} and {} do not share a phase centre: they are at {:.9g},{:.9g} and {:.9g},{:.9g}{}", inputs[0],
                      input, labels.centre.ra_deg, labels.centre.dec_deg, centre.ra_deg, centre.dec_deg,
                      recording.centre ? "" : "; see `--centre`"));
    }
    if (recording.start_mjd) labels.start_mjd = std::min(*recording.start_mjd, labels.start_mjd.value_or(HUGE_VAL));
    for (const auto& window : recording.windows) {
      std::erase(missing, window->number);
      const Index count = std::min(channels.end, std::ssize(window->frequencies_hz)) - channels.begin;
      if (count <= 0) continue;
      const auto recipe = radio::detail::stokes_recipe(window->correlations, labels.stokes);
      if (!recipe) refuse_correlations(input, *window, labels.stokes);
      all.push_back({window, channels.begin, count, *recipe});
    }
  }
  if (!missing.empty())
    throw InputError(
        fmt::format("`--spw` names window {}, which has no usable samples among the chosen rows", missing[0]));
  return all;
}

Job job_from(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  Job job{radio_request(invocation), weighting_from(arguments), {}, {}};
  job.labels.field = job.request.field = field_from(arguments);
  if (arguments.has("--robust") && job.weighting.scheme != Weighting::Scheme::briggs) {
    invocation.warn({"`--robust` does nothing without `--weight briggs`"});
  }
  job.labels.stokes = 1 + arguments.choice("--pol", {"I", "Q", "U", "V"});
  if (const std::string prefix = arguments.text("--output"); prefix.ends_with('/')) {
    throw InputError("`-o` is the start of the files' names, not a folder: try -o " + prefix + "sky");
  }
  job.runs = channel_runs(arguments, open_inputs(invocation, job.labels));
  for (ChannelRun& run : job.runs) {
    run.survey = radio::detail::survey_of(run.observation, job.request, job.weighting, radio::detail::Direction::image);
  }
  return job;
}

struct ImagePair {
  RadioImage dirty;
  RadioImage psf;
};

template <class V>
Outcome image_run(Graph& graph, const Job& job, const ChannelRun& run, const ImagePair& files) {
  const auto sink = [&graph](const RadioImage& file) {
    return radio::detail::PixelSink<V>{
        [&graph, &file](const Box& box, const std::function<void(const Tile<V>&)>& make) {
          const Tile<V> band = graph.tile_on<V>(0, {box.nx, box.ny});
          make(band);
          graph.write("fits_write", band, [file, box](In<V> pixels) { file.write(box, pixels); });
        }};
  };
  return radio::detail::image_observation<V>(graph, job.request, run.survey, run.observation, job.weighting,
                                             {{false, sink(files.dirty)}, {true, sink(files.psf)}});
}

/// The mean of the runs' images, by their weights, into the last pair.
void write_mean(const std::vector<ImagePair>& files, const std::vector<Outcome>& outcomes, const Outcome& all,
                const radio::Field& field) {
  for (const auto which : {&ImagePair::dirty, &ImagePair::psf}) {
    for (Index y = 0; y < field.ny; ++y) {
      std::vector<double> mean(field.nx);
      for (std::size_t k = 0; k < outcomes.size(); ++k) {
        const std::vector<double> row = (files[k].*which).read_row(y);
        for (Index x = 0; x < field.nx; ++x)
          mean[x] += row[x] * outcomes[k].summary.weight_sum / all.summary.weight_sum;
      }
      (files.back().*which).write<double>({0, y, field.nx, 1}, {mean.data(), {field.nx}});
    }
  }
}

/// One for each run, and after several, one for their mean.
std::vector<ImagePair> create_files(Outputs& outputs, const std::string& prefix, const Job& job) {
  std::vector<ImagePair> files;
  const auto add = [&](const std::string& start, double low_hz, double high_hz) {
    formats::ImageLabels labels = job.labels;
    labels.low_hz = low_hz;
    labels.high_hz = high_hz;
    const bool is_double = job.request.epsilon < 1e-7;
    files.push_back(
        {{outputs, start + "-dirty.fits", labels, is_double}, {outputs, start + "-psf.fits", labels, is_double}});
  };
  for (const ChannelRun& run : job.runs) {
    add(job.runs.size() == 1 ? prefix : fmt::format("{}-{:04}", prefix, files.size()), run.low_hz, run.high_hz);
  }
  if (job.runs.size() > 1) add(prefix + "-MFS", job.runs.front().low_hz, job.runs.back().high_hz);
  return files;
}

/// Refuses a job that had nothing to image.
Outcome sum_up(Invocation& invocation, const std::vector<Outcome>& outcomes) {
  Outcome all;
  for (const Outcome& each : outcomes) {
    all.summary.samples += each.summary.samples;
    all.summary.dropped_samples += each.summary.dropped_samples;
    all.summary.weight_sum += each.summary.weight_sum;
    all.longest_baseline = std::max(all.longest_baseline, each.longest_baseline);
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
  Job job;
  invocation.read([&] { job = job_from(invocation); });
  std::vector<Index> sizes;
  sizes.reserve(job.runs.size());
  for (const ChannelRun& each : job.runs) sizes.push_back(each.survey.samples);
  invocation.check_same("the input", std::as_bytes(std::span(sizes)));
  // Ranks may differ in their flags, and must not in their headers.
  job.labels.command =
      invocation.ranks().from_root([&] { return fmt::format("startile {}", fmt::join(invocation.words(), " ")); });

  const std::vector<std::string>& inputs = arguments.values.at("INPUT...");
  const std::string prefix = arguments.text("--output");
  Outputs& outputs = invocation.open_outputs({inputs.begin(), inputs.end()});
  OutputFile* picture = arguments.has("--png") ? outputs.create(arguments.text("--png", prefix + ".png")) : nullptr;
  invocation.start(expected_loads(job.request, job.runs), Invocation::half_of_the_host);
  Graph& graph = invocation.new_graph();
  check_plans(graph, job.request, job.runs);
  const std::vector<ImagePair> files = create_files(outputs, prefix, job);

  std::vector<Outcome> outcomes;
  for (const ChannelRun& each : job.runs) {
    outcomes.push_back(
        (each.survey.is_double ? image_run<double> : image_run<float>)(graph, job, each, files[outcomes.size()]));
    graph.wait();
  }
  const Run done = graph.finish();
  const Outcome all = sum_up(invocation, outcomes);
  invocation.log(
      fmt::format("imaged {} samples, with {} weights", all.summary.samples, arguments.text("--weight", "natural")));

  outputs.synchronize();
  invocation.ranks().together([&] {
    if (!invocation.ranks().is_root()) return;
    if (outcomes.size() > 1) write_mean(files, outcomes, all, job.request.field);
    for (std::size_t k = 0; k < files.size(); ++k) {
      files[k].psf.set_beam(files[k].dirty, (k < outcomes.size() ? outcomes[k] : all).longest_baseline);
    }
    if (picture != nullptr)
      picture->append(formats::png_of({files.back().dirty.panel("dirty"), files.back().psf.panel("psf")}));
  });
  invocation.finish(done, radio_keys(job.request, outcomes));
}

}  // namespace

Command image_command() {
  const std::vector<Option> own{
      {"INPUT...", "", "Measurement Sets, UVFITS files or RICK directories, with one phase centre", true},
      {"-o,--output", "PREFIX", "Writes PREFIX-dirty.fits and PREFIX-psf.fits", true},
      {"--size", "N", "Pixels on a side: even, and at least 16", true},
      {"--scale", "ANGLE", "A pixel's size, such as 2.5asec: in mas, asec, amin, deg or rad", true},
      {"--pol", "I|Q|U|V", "The Stokes parameter (default I)"},
      {"--weight", "NAME", "natural (the default), uniform or briggs"},
      {"--robust", "R", "For briggs (default 0)"},
      {"--minuv-l", "WAVELENGTHS", "Leaves out shorter baselines"},
      {"--maxuv-l", "WAVELENGTHS", "Leaves out longer baselines"},
      {"--taper-gaussian", "ANGLE", "Tapers the weights towards a beam of this width"},
      {"--rank-filter", "L", "Caps a weight cell at L times the mean around it (default: off)"},
      {"--column", "NAME", "Default: CORRECTED_DATA if it is there, else DATA"},
      {"--spw", "LIST", "Spectral windows, such as 0,2 (default: all)"},
      {"--channels", "A:B", "Channels A to B - 1 of each window"},
      {"--interval", "A:B", "Time steps A to B - 1 of each input"},
      {"--centre", "RA,DEC", "In degrees, for a RICK directory, which has none"},
      {"--png", "[FILE.png]", "Also draws the images (default: PREFIX.png)"}};
  return {{"image"},
          "The dirty image and PSF of radio visibilities, as FITS",
          own + radio_options() + computing_options(),
          run};
}

}  // namespace startile::cli

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/formats/text.hpp>
#include <startile/apps/radio/commands/image_job.hpp>
#include <startile/apps/radio/formats/placement.hpp>
#include <startile/runtime/detail/system/units.hpp>

namespace startile::cli {

using formats::in_quotes;
using radio::detail::Band;
using radio::detail::Cleaning;
using radio::detail::Weighting;

namespace {

/// A number with one of these units after it, in any case. NaN if it is not that.
double with_unit(const std::string& given, const std::map<std::string, double>& units) {
  const std::string text = formats::lower_case(given);
  for (const auto& [unit, size] : units) {
    if (!text.ends_with(unit)) continue;
    const formats::Words words = formats::split_words(std::string_view(text).substr(0, text.size() - unit.size()));
    if (const auto number = words.size() == 1 ? formats::to_number(words[0]) : std::nullopt) return *number * size;
  }
  return NAN;
}

double angle_radians(const Arguments& arguments, const std::string& flag) {
  constexpr double degree = startile::detail::rad_per_deg;
  const std::map<std::string, double> units{
      {"mas", degree / 3.6e6}, {"masec", degree / 3.6e6}, {"asec", degree / 3600}, {"arcsec", degree / 3600},
      {"amin", degree / 60},   {"arcmin", degree / 60},   {"deg", degree},         {"rad", 1}};
  if (const double value = with_unit(arguments.text(flag), units); value >= 1e-15 && value <= 1) return value;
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
  using Scheme = Weighting::Scheme;
  const Weighting weighting{
      .scheme = arguments.has("--robust") && !arguments.has("--weight")
                    ? Scheme::briggs
                    : static_cast<Scheme>(arguments.choice("--weight", {"natural", "uniform", "briggs"})),
      .robust = arguments.number("--robust", 0, -10, 10),
      .rank_filter = arguments.number("--rank-filter", 0, 0, 1e9),
      .taper_radians = arguments.has("--taper-gaussian") ? angle_radians(arguments, "--taper-gaussian") : 0,
      .least_uv = arguments.number("--minuv-l", 0, 0, 1e18),
      .most_uv = arguments.number("--maxuv-l", HUGE_VAL, 0, 1e18)};
  if (weighting.most_uv <= weighting.least_uv) throw InputError("`--maxuv-l` must be above `--minuv-l`, and above 0");
  if (arguments.has("--robust") && weighting.scheme != Scheme::briggs)
    throw InputError("`--robust` is for `--weight briggs`, and cannot go with this `--weight`");
  if (weighting.rank_filter > 0 && weighting.scheme == Scheme::natural)
    throw InputError("`--rank-filter` needs `--weight uniform` or `briggs`: natural weights have nothing to filter");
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

/// The part of a window that `--channels` selects, which may be empty.
Band chosen_band(const Arguments& arguments, const std::shared_ptr<formats::SpectralWindow>& window) {
  const formats::Range channels = range_from(arguments, "--channels").value_or(formats::Range());
  return {window, channels.begin, std::min(channels.end, window->channel_count()) - channels.begin};
}

/// Refuses an input whose samples would not land where those of the first input do.
void check_centre(const std::vector<std::string>& inputs, const std::string& input, const formats::Direction& centre,
                  bool has_own_centre, const formats::ImageLabels& labels) {
  const double tolerance = formats::centre_tolerance_pixels * labels.field.dm;
  if (!(formats::separation(centre, labels.centre) <= tolerance)) {
    throw InputError(fmt::format("{} and {} do not share a phase centre: they are at {:.9g},{:.9g} and {:.9g},{:.9g}{}",
                                 inputs[0], input, labels.centre.ra_deg, labels.centre.dec_deg, centre.ra_deg,
                                 centre.dec_deg, has_own_centre ? "" : "; see `--centre`"));
  }
  const double turn = formats::angle_between(formats::axes_at(centre)[1], formats::axes_at(labels.centre)[1]);
  if (turn * static_cast<double>(labels.field.nx) / 2 <= 0.1) return;  // In pixels, at the image's edge.
  throw InputError(
      fmt::format("{} and {} share a phase centre, but their v axes are {:.3g} degrees apart: bring their "
                  "UVW into one frame",
                  inputs[0], input, turn / startile::detail::rad_per_deg));
}

/// Opens the inputs, and takes the labels from the first. `spectral_frames` gets those of all their windows.
radio::detail::Observation open_inputs(Invocation& invocation, formats::ImageLabels& labels,
                                       std::set<std::string>& spectral_frames) {
  const Arguments& arguments = invocation.arguments();
  formats::RowSelection selection = selection_from(arguments);
  selection.stokes = labels.stokes;
  const std::optional<formats::Direction> given = centre_from(arguments);
  const std::vector<std::string>& inputs = arguments.values.at("INPUT...");
  std::set<std::filesystem::path> seen;
  std::vector<int> missing = selection.windows;
  radio::detail::Observation all;
  for (const std::string& input : inputs) {
    const formats::Recording recording = formats::open_recording(input, selection);
    note_input(invocation, input, recording);
    if (!seen.insert(std::filesystem::canonical(input)).second)
      throw InputError(input + " is given twice, and would count twice: name each input once");
    const formats::PhaseCentre centre =
        recording.centre.value_or(formats::PhaseCentre{given.value_or(formats::Direction())});
    if (given && formats::separation(centre, *given) > formats::centre_tolerance_pixels * labels.field.dm)
      throw InputError(input + " has a phase centre of its own: `--centre` only labels a RICK directory");
    if (&input == inputs.data()) {
      labels.centre = centre;
      labels.telescope = recording.telescope;
      labels.object = recording.object;
    }
    check_centre(inputs, input, centre, recording.centre.has_value(), labels);
    if (!recording.windows.empty())
      spectral_frames.insert(recording.spectral_frames.begin(), recording.spectral_frames.end());
    if (recording.start_mjd) labels.start_mjd = std::min(*recording.start_mjd, labels.start_mjd.value_or(HUGE_VAL));
    for (const auto& window : recording.windows) {
      std::erase(missing, window->number);
      Band band = chosen_band(arguments, window);
      if (band.channels <= 0) continue;
      const auto recipe = radio::detail::stokes_recipe(window->correlations, labels.stokes);
      if (!recipe) refuse_correlations(input, *window, labels.stokes);
      band.recipe = *recipe;
      all.push_back(band);
    }
  }
  if (!missing.empty())
    throw InputError(
        fmt::format("`--spw` names window {}, which has no usable samples among the chosen rows", missing[0]));
  return all;
}

double gain_from(const Arguments& arguments, const std::string& flag, double absent) {
  const double gain = arguments.has(flag) ? formats::to_number(arguments.text(flag)).value_or(NAN) : absent;
  if (gain >= 1e-6 && gain <= 1) return gain;
  throw InputError(
      fmt::format("`{}` is {}, and must be a number above 0 and up to 1", flag, in_quotes(arguments.text(flag))));
}

Cleaning cleaning_from(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  Cleaning cleaning;
  cleaning.most_components = arguments.count("--niter", 0, 0, Index{1} << 40);
  cleaning.gain = gain_from(arguments, "--gain", cleaning.gain);
  cleaning.major_gain = gain_from(arguments, "--mgain", cleaning.major_gain);
  cleaning.most_cycles = arguments.count("--nmiter", cleaning.most_cycles, 0, 1 << 30);
  cleaning.auto_threshold = arguments.number("--auto-threshold", 0, 0, 1e9);
  cleaning.auto_mask = arguments.number("--auto-mask", 0, 0, 1e9);
  cleaning.threshold =
      with_unit(arguments.text("--threshold", "0"), {{"", 1}, {"jy", 1}, {"mjy", 1e-3}, {"ujy", 1e-6}});
  if (!(cleaning.threshold >= 0 && cleaning.threshold < 1e30)) {
    throw InputError("`--threshold` is " + in_quotes(arguments.text("--threshold")) +
                     ", and must be 0 or more, in Jy, mJy or uJy");
  }
  if (cleaning.most_components == 0) {
    if (arguments.has("--update-model")) throw InputError("`--update-model` has no model to write without `--niter`");
    for (const std::string flag :
         {"--gain", "--mgain", "--nmiter", "--threshold", "--auto-threshold", "--auto-mask", "--mask"}) {
      if (!arguments.has(flag)) continue;
      if (!arguments.has("--niter")) throw InputError("`" + flag + "` is for CLEAN, which needs `--niter`");
      invocation.warn({"`" + flag + "` does nothing with `--niter 0`"});
    }
  } else if (cleaning.auto_mask > 0 && cleaning.auto_mask <= cleaning.auto_threshold) {
    throw InputError("`--auto-mask` must be above `--auto-threshold`, or CLEAN stops before the mask is used");
  }
  return cleaning;
}

/// Opens MODEL_DATA for the rows and channels that are imaged. No set is changed yet.
ModelColumns open_model_columns(const Arguments& arguments) {
  formats::RowSelection selection = selection_from(arguments);
  if (std::exchange(selection.column, "") == "MODEL_DATA")
    throw InputError("`--update-model` would overwrite the column that is imaged");
  selection.writes_all_channels = !arguments.has("--channels");
  const std::vector<std::string>& inputs = arguments.values.at("INPUT...");
  const formats::MeasurementSets opened = formats::open_for_writing({inputs.begin(), inputs.end()}, selection);
  radio::detail::Observation all;
  for (const formats::Recording& set : opened.sets) {
    for (const auto& window : set.windows) {
      if (const Band band = chosen_band(arguments, window); band.channels > 0) all.push_back(band);
    }
  }
  return {opened.commit, channel_runs(arguments, all)};
}

/// What the arguments alone give.
ImageJob job_from(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const radio::Field field = field_from(arguments);
  ImageJob job{radio_request(invocation), weighting_from(arguments), cleaning_from(invocation)};
  job.labels.field = job.request.field = field;
  radio::detail::check(job.request);
  job.labels.stokes = 1 + arguments.choice("--pol", {"I", "Q", "U", "V"});
  if (const std::string prefix = arguments.text("--output"); prefix.ends_with('/')) {
    throw InputError("`-o` is the start of the files' names, not a folder: try -o " + prefix + "sky");
  }
  if (arguments.has("--update-model") && job.labels.stokes != 1)
    throw InputError("`--update-model` writes Stokes I only, so it cannot go with this `--pol`");
  return job;
}

void read_inputs(Invocation& invocation, ImageJob& job) {
  const Arguments& arguments = invocation.arguments();
  std::set<std::string> frames;
  job.runs = channel_runs(arguments, open_inputs(invocation, job.labels, frames));
  std::vector<formats::FrequencyBand> bands;
  for (ChannelRun& run : job.runs) {
    run.survey = radio::detail::survey_of(run.observation, job.request, job.weighting, radio::detail::Direction::image);
    if (job.cleans()) run.survey = radio::detail::with_cleaning(run.survey, job.cleaning, job.request.field);
    bands.push_back(run.band());
  }
  if (frames.size() == 1) job.labels.spectral_frame = *frames.begin();
  frames.erase("");
  if (frames.size() > 1 && bands.size() > 1 && std::ranges::any_of(bands, formats::resolves_doppler_shifts)) {
    throw InputError(
        fmt::format("the inputs' frequencies are in the frames {}, which differ by too much for output "
                    "channels this narrow: regrid them to one frame",
                    fmt::join(frames, " and ")));
  }
  if (!job.cleans() || !arguments.has("--mask") || !invocation.ranks().is_root()) return;
  invocation.watch(arguments.text("--mask"));
  job.mask.emplace(arguments.text("--mask"), job.labels, bands);
}

}  // namespace

ImageJob read_image_job(Invocation& invocation) {
  ImageJob job;
  const bool updates_model = invocation.arguments().has("--update-model");
  // The sets are checked for other programs' locks before the ranks take their own.
  invocation.ranks().together([&] {
    job = job_from(invocation);
    if (updates_model && invocation.ranks().is_root()) job.columns = open_model_columns(invocation.arguments());
  });
  invocation.read([&] { read_inputs(invocation, job); });
  if (updates_model) job.columns.runs.resize(job.runs.size());
  std::vector<Index> sizes;
  sizes.reserve(job.runs.size());
  for (const ChannelRun& each : job.runs) sizes.push_back(each.survey.samples);
  invocation.check_same("the input", std::as_bytes(std::span(sizes)));
  // Ranks may differ in their flags, and must not in their headers.
  job.labels.command =
      invocation.ranks().from_root([&] { return fmt::format("startile {}", fmt::join(invocation.words(), " ")); });
  survey_for_predict(invocation.ranks(), job.request, job.columns.runs);
  return job;
}

}  // namespace startile::cli

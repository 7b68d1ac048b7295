#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/formats/text.hpp>
#include <startile/apps/radio/commands/image_input.hpp>
#include <startile/apps/radio/formats/placement.hpp>
#include <startile/runtime/detail/system/units.hpp>

namespace startile::cli {

using formats::in_quotes;
using radio::Cleaning;
using radio::Weighting;

namespace {

/// Returns the value of a number that is followed by one of these units, in any case. Other text gives NaN.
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
      .weight = arguments.has("--robust") && !arguments.has("--weight")
                    ? Scheme::briggs
                    : static_cast<Scheme>(arguments.choice("--weight", {"natural", "uniform", "briggs"})),
      .robust = arguments.number("--robust", 0, -10, 10),
      .rank_filter = arguments.number("--rank-filter", 0, 0, 1e9),
      .taper_gaussian = arguments.has("--taper-gaussian") ? angle_radians(arguments, "--taper-gaussian") : 0,
      .minuv_l = arguments.number("--minuv-l", 0, 0, 1e18),
      .maxuv_l = arguments.number("--maxuv-l", HUGE_VAL, 0, 1e18)};
  radio::check(weighting);
  if (arguments.has("--robust") && weighting.weight != Scheme::briggs)
    throw InputError("`--robust` is for `--weight briggs`, and cannot go with this `--weight`");
  return weighting;
}

formats::RowSelection selection_from(const Arguments& arguments) {
  formats::RowSelection selection{.fields = field_number(arguments),
                                  .time_steps = range_from(arguments, "--interval"),
                                  .column = arguments.text("--column")};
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

double gain_from(const Arguments& arguments, const std::string& flag, double absent) {
  const double gain = arguments.has(flag) ? formats::to_number(arguments.text(flag)).value_or(NAN) : absent;
  if (gain >= 1e-6 && gain <= 1) return gain;
  throw InputError(
      fmt::format("`{}` is {}, and must be a number above 0 and up to 1", flag, in_quotes(arguments.text(flag))));
}

Cleaning cleaning_from(const Inputs& inputs) {
  const Arguments& arguments = inputs.arguments();
  Cleaning cleaning;
  cleaning.niter = arguments.count("--niter", 0, 0, Index{1} << 40);
  cleaning.gain = gain_from(arguments, "--gain", cleaning.gain);
  cleaning.mgain = gain_from(arguments, "--mgain", cleaning.mgain);
  cleaning.nmiter = arguments.count("--nmiter", cleaning.nmiter, 0, 1 << 30);
  cleaning.auto_threshold = arguments.number("--auto-threshold", 0, 0, 1e9);
  cleaning.auto_mask = arguments.number("--auto-mask", 0, 0, 1e9);
  cleaning.threshold =
      with_unit(arguments.text("--threshold", "0"), {{"", 1}, {"jy", 1}, {"mjy", 1e-3}, {"ujy", 1e-6}});
  if (!(cleaning.threshold >= 0 && cleaning.threshold < 1e30)) {
    throw InputError("`--threshold` is " + in_quotes(arguments.text("--threshold")) +
                     ", and must be 0 or more, in Jy, mJy or uJy");
  }
  if (cleaning.niter == 0) {
    if (arguments.has("--update-model")) throw InputError("`--update-model` has no model to write without `--niter`");
    for (const std::string flag :
         {"--gain", "--mgain", "--nmiter", "--threshold", "--auto-threshold", "--auto-mask", "--mask"}) {
      if (!arguments.has(flag)) continue;
      if (!arguments.has("--niter")) throw InputError("`" + flag + "` is for CLEAN, which needs `--niter`");
      inputs.console().warn({"`" + flag + "` does nothing with `--niter 0`"});
    }
  }
  return cleaning;
}

formats::Range channels_from(const Arguments& arguments) {
  return range_from(arguments, "--channels").value_or(formats::Range());
}

/// Opens the inputs, and takes the labels from the first. `spectral_frames` gets the frames of all their windows.
radio::Observation open_recordings(Inputs& inputs, formats::ImageLabels& labels,
                                   std::set<std::string>& spectral_frames) {
  const Arguments& arguments = inputs.arguments();
  formats::RowSelection selection = selection_from(arguments);
  selection.stokes = {labels.stokes};
  const std::optional<formats::Direction> given = centre_from(arguments);
  const std::vector<std::string>& paths = arguments.values.at("INPUT...");
  std::set<std::filesystem::path> seen;
  std::vector<int> missing = selection.windows;
  radio::Observation all;
  for (const std::string& path : paths) {
    const formats::Recording recording = formats::open_recording(path, selection);
    add_recording(inputs, path, recording, as_data);
    if (!seen.insert(std::filesystem::canonical(path)).second)
      throw InputError(path + " is given twice, and would count twice: name each input once");
    const formats::PhaseCentre centre =
        recording.centre.value_or(formats::PhaseCentre{given.value_or(formats::Direction())});
    if (given && formats::separation(centre, *given) > formats::centre_tolerance_pixels * labels.field.dm)
      throw InputError(path + " has a phase centre of its own: `--centre` only labels a RICK directory");
    if (&path == paths.data()) {
      labels.centre = centre;
      labels.telescope = recording.telescope;
      labels.object = recording.object;
    }
    formats::check_same_centre(paths[0], labels.centre, path, centre, labels.field,
                               recording.centre ? "" : "; see `--centre`");
    if (!recording.windows.empty())
      spectral_frames.insert(recording.spectral_frames.begin(), recording.spectral_frames.end());
    if (!recording.start_mjd.empty())
      labels.start_mjd = std::min(recording.start_mjd.at(0), labels.start_mjd.value_or(HUGE_VAL));
    for (const auto& window : recording.windows) std::erase(missing, window->number);
    std::ranges::move(formats::bands_of(path, recording, channels_from(arguments), labels.stokes),
                      std::back_inserter(all));
  }
  if (!missing.empty())
    throw InputError(
        fmt::format("`--spw` names window {}, which has no usable samples among the chosen rows", missing[0]));
  return all;
}

}  // namespace

ImageSettings image_settings(const Inputs& inputs) {
  const Arguments& arguments = inputs.arguments();
  const radio::Field field = field_from(arguments);
  ImageSettings settings{radio_request(inputs), weighting_from(arguments), cleaning_from(inputs)};
  settings.labels.field = settings.request.field = field;
  if (settings.cleans()) radio::check(settings.cleaning, field);
  radio::check(settings.request);
  settings.labels.stokes = 1 + arguments.choice("--pol", {"I", "Q", "U", "V"});
  if (const std::string prefix = arguments.text("--output"); prefix.ends_with('/')) {
    throw InputError("`-o` is the start of the files' names, not a folder: try -o " + prefix + "sky");
  }
  if (arguments.has("--update-model") && settings.labels.stokes != 1)
    throw InputError("`--update-model` writes Stokes I only, so it cannot go with this `--pol`");
  return settings;
}

std::vector<radio::ChannelGroup> open_channels(Inputs& inputs, formats::ImageLabels& labels) {
  std::set<std::string> frames;
  std::vector<radio::ChannelGroup> groups = channel_groups(inputs.arguments(), open_recordings(inputs, labels, frames));
  if (frames.size() == 1) labels.spectral_frame = *frames.begin();
  frames.erase("");
  if (frames.size() > 1 && groups.size() > 1 &&
      std::ranges::any_of(frequency_bands(groups), formats::resolves_doppler_shifts)) {
    throw InputError(
        fmt::format("the inputs' frequencies are in the frames {}, which differ by too much for output "
                    "channels this narrow: regrid them to one frame",
                    fmt::join(frames, " and ")));
  }
  return groups;
}

std::vector<formats::FrequencyBand> frequency_bands(const std::vector<radio::ChannelGroup>& groups) {
  std::vector<formats::FrequencyBand> bands;
  bands.reserve(groups.size());
  for (const radio::ChannelGroup& group : groups)
    bands.push_back({(group.low_hz + group.high_hz) / 2, group.high_hz - group.low_hz});
  return bands;
}

ModelColumns open_model_columns(const Arguments& arguments) {
  formats::RowSelection selection = selection_from(arguments);
  if (std::exchange(selection.column, "") == "MODEL_DATA")
    throw InputError("`--update-model` would overwrite the column that is imaged");
  selection.writes_all_channels = !arguments.has("--channels");
  const std::vector<std::string>& paths = arguments.values.at("INPUT...");
  return {formats::open_for_writing({paths.begin(), paths.end()}, selection), paths};
}

std::vector<radio::ChannelGroup> model_channels(const Arguments& arguments, const ModelColumns& columns) {
  radio::Observation all;
  for (const formats::Recording& set : columns.opened.sets)
    std::ranges::move(formats::bands_of("", set, channels_from(arguments), {}), std::back_inserter(all));
  return channel_groups(arguments, all);
}

}  // namespace startile::cli

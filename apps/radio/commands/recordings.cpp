#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/radio/commands/recordings.hpp>
#include <startile/apps/radio/formats/bands.hpp>
#include <startile/apps/radio/formats/placement.hpp>

namespace startile::cli {

using formats::Recording;
using radio::Observation;

namespace {

Index count_time_steps(const RadioSettings& settings) {
  formats::RowSelection first_step = settings.selection;
  first_step.time_steps = {0, 1};
  if (settings.predicts) first_step.column = settings.model_column;
  Index most = 0;
  for (const std::string& path : settings.paths) {
    const Recording recording = settings.predicts ? formats::open_for_writing({path}, first_step).sets[0]
                                                  : formats::open_recording(path, first_step);
    most = std::max(most, recording.time_steps);
  }
  return most;
}

/// Takes the labels from the first input, and refuses an input that does not share its centre.
void add_labels(const RadioSettings& settings, const std::string& path, const Recording& recording,
                ImageLayout& layout) {
  formats::ImageLabels& labels = layout.labels;
  const formats::PhaseCentre centre =
      recording.centre.value_or(formats::PhaseCentre{settings.centre.value_or(formats::Direction())});
  if (settings.centre && formats::separation(centre, *settings.centre) > settings.selection.centre_tolerance) {
    throw InputError(
        fmt::format("{} has a phase centre of its own: {} only labels a RICK directory", path, parameter("centre")));
  }
  if (&path == settings.paths.data()) {
    labels.centre = centre;
    labels.telescope = recording.telescope;
    labels.observer = recording.observer;
    labels.object = recording.object;
    layout.column = recording.column;
  }
  formats::check_same_centre(settings.paths[0], labels.centre, path, centre, labels.field,
                             recording.centre ? "" : "; see " + parameter("centre"));
  for (const auto& [interval, mjd] : recording.start_mjd) {
    double& start = layout.start_mjd.try_emplace(interval, mjd).first->second;
    start = std::min(start, mjd);
  }
}

void label_spectral_frame(std::set<std::string> frames, ImageLayout& layout) {
  if (frames.size() == 1) layout.labels.spectral_frame = *frames.begin();
  frames.erase("");
  const std::vector<formats::FrequencyBand>& bands = layout.cut.bands();
  if (frames.size() < 2 || bands.size() < 2 || std::ranges::none_of(bands, formats::resolves_doppler_shifts)) return;
  throw InputError(
      fmt::format("the inputs' frequencies are in the frames {}, which differ by too much for output "
                  "channels this narrow: regrid them to one frame",
                  fmt::join(frames, " and ")));
}

}  // namespace

std::vector<Index> interval_starts(const RadioSettings& settings) {
  if (settings.intervals_out == 1) return {};
  formats::Range steps = settings.selection.time_steps.value_or(formats::Range());
  if (steps.end == formats::Range().end) steps.end = count_time_steps(settings);
  const Index count = std::max<Index>(0, steps.end - steps.begin);
  if (count < settings.intervals_out) {
    throw InputError(fmt::format("{} is {}, and there are only {} time steps", parameter("intervals_out"),
                                 settings.intervals_out, count));
  }
  std::vector<Index> starts;
  for (Index t = 1; t < settings.intervals_out; ++t) starts.push_back(steps.begin + count * t / settings.intervals_out);
  return starts;
}

void ChosenBands::add(const std::string& path, const Recording& recording) {
  for (std::size_t k = 0; k < recording.windows.size(); ++k) {
    interval_of_[recording.windows[k].get()] = recording.intervals[k];
    windows_.insert(recording.windows[k]->number);
  }
  fields_.insert(recording.fields.begin(), recording.fields.end());
  std::ranges::move(formats::bands_of(path, recording, settings_->window_channels.value_or(formats::Range()), {}),
                    std::back_inserter(all_));
}

void ChosenBands::finish() {
  for (const int field : settings_->selection.fields) {
    if (!fields_.contains(field))
      throw InputError(fmt::format("{} names field {}, of which no input has rows", parameter("field"), field));
  }
  for (const int window : settings_->selection.windows) {
    if (windows_.contains(window)) continue;
    throw InputError(
        fmt::format("{} names window {}, which has no usable samples among the chosen rows", parameter("spw"), window));
  }
  const std::vector<double> sorted = radio::distinct_frequencies(all_);
  if (!settings_->sorted_channels) return;
  const formats::Range range = *settings_->sorted_channels;
  if (range.end > std::ssize(sorted)) {
    throw InputError(fmt::format("{} ends at {}, and the sets have {} distinct frequencies", parameter("channel_range"),
                                 range.end, sorted.size()));
  }
  const auto side_of = [&](double hz) { return hz >= sorted[range.begin] && hz <= sorted[range.end - 1] ? 0 : 1; };
  all_ = radio::group_channels(all_, 2, side_of)[0].observation;
}

std::vector<Observation> ChosenBands::by_interval() const {
  std::vector<Observation> intervals(settings_->intervals_out);
  for (const radio::Band& band : all_) intervals[interval_of_.at(band.window.get())].push_back(band);
  return intervals;
}

ChannelCut::ChannelCut(const Observation& all, Index channels_out) : edges_(radio::group_channels(all, channels_out)) {
  for (radio::ChannelGroup& group : edges_) {
    for (const double hz : radio::distinct_frequencies(group.observation)) channel_of_[hz] = std::ssize(bands_);
    bands_.push_back({group.centre_hz(), group.high_hz - group.low_hz});
    group.observation.clear();
  }
}

std::vector<radio::ChannelGroup> ChannelCut::groups_of(const Observation& bands) const {
  std::vector<radio::ChannelGroup> groups = edges_;
  const auto channel_of = [&](double hz) { return channel_of_.contains(hz) ? channel_of_.at(hz) : std::ssize(groups); };
  if (bands.empty()) return groups;
  std::vector<radio::ChannelGroup> found = radio::group_channels(bands, std::ssize(groups) + 1, channel_of);
  for (std::size_t k = 0; k < groups.size(); ++k) groups[k].observation = std::move(found[k].observation);
  return groups;
}

std::vector<Observation> open_for_imaging(Inputs& inputs, const RadioSettings& settings, ImageLayout& layout) {
  layout.labels.field = settings.request.field;
  std::set<std::filesystem::path> seen;
  std::set<std::string> frames;
  ChosenBands bands(settings);
  for (const std::string& path : settings.paths) {
    const Recording recording = formats::open_recording(path, settings.selection);
    add_recording(inputs, path, recording, as_data);
    if (!seen.insert(std::filesystem::canonical(path)).second)
      throw InputError(path + " is given twice, and would count twice: name each input once");
    if (settings.updates_model && recording.column == settings.model_column) {
      throw InputError(fmt::format("{}: the model would overwrite {}, the column that is imaged: {}", path,
                                   recording.column,
                                   settings.is_wsclean ? "give `-no-update-model-required` or another `-model-column`"
                                                       : "drop `--update-model`, or give another `--model-column`"));
    }
    add_labels(settings, path, recording, layout);
    if (!recording.windows.empty()) frames.insert(recording.spectral_frames.begin(), recording.spectral_frames.end());
    for (const int stokes : settings.selection.stokes)  // This refuses a window that lacks the correlations.
      formats::bands_of(path, recording, settings.window_channels.value_or(formats::Range()), stokes);
    bands.add(path, recording);
  }
  bands.finish();
  layout.cut = ChannelCut(bands.all(), settings.channels_out);
  label_spectral_frame(frames, layout);
  return bands.by_interval();
}

ModelColumns::ModelColumns(const RadioSettings& settings, std::vector<std::string> sets) : paths(std::move(sets)) {
  formats::RowSelection selection = settings.selection;
  selection.column = settings.model_column;
  selection.writes_all_channels = !settings.window_channels && !settings.sorted_channels;
  opened = formats::open_for_writing({paths.begin(), paths.end()}, selection);
}

ChosenBands ModelColumns::bands(const RadioSettings& settings) const {
  ChosenBands chosen(settings);
  for (std::size_t k = 0; k < paths.size(); ++k) chosen.add(paths[k], opened.sets[k]);
  return chosen;
}

void ModelColumns::claim(Outputs& outputs) const {
  if (opened.commit) outputs.commit_within(opened.commit);
  for (const std::string& path : paths) outputs.will_change(path);
  for (const Recording& set : opened.sets) {
    for (const std::string& part : set.parts) outputs.will_change(part);
  }
}

void add_recording(Inputs& inputs, const std::string& path, const Recording& recording, Use use) {
  inputs.add(path, use);
  for (const std::string& part : recording.parts) inputs.add(part, use);
  inputs.console().log(fmt::format("opened {}{}{}", path, recording.chosen.empty() ? "" : ": ", recording.chosen));
}

}  // namespace startile::cli

#include <fmt/format.h>

#include <startile/apps/formats/paths.hpp>
#include <startile/apps/radio/commands/file_names.hpp>
#include <startile/apps/radio/commands/model_runs.hpp>
#include <startile/apps/radio/commands/recordings.hpp>

namespace startile::cli {

namespace {

/// What a model's header says of the run that wrote it. A count is 0 unless the header gives one above 1.
struct RunRecord {
  Index channels_out = 0;
  Index intervals_out = 0;
  std::optional<formats::FrequencyBand> band;
  std::optional<formats::Range> time_steps;
  std::optional<Index> first_time_step;
};

/// Returns the last value of an option in a command line of either program.
Index count_in(std::string line, std::string_view option) {
  std::ranges::replace(line, '=', ' ');
  const formats::Words words = formats::split_words(line);
  double count = 0;
  for (std::size_t k = 0; k + 1 < words.size(); ++k) {
    if (words[k] == option || (words[k].starts_with('-') && words[k].substr(1) == option))
      count = formats::to_number(words[k + 1]).value_or(0);
  }
  return count > 1 && count <= most_parts ? static_cast<Index>(count) : 0;
}

RunRecord record_of(const std::filesystem::path& path) {
  const std::shared_ptr<formats::SkyImage> image = formats::open_sky_image(path, "model");
  return {count_in(image->history, "-channels-out"), count_in(image->history, "-intervals-out"),
          image->bands.size() == 1 ? std::optional(image->bands[0]) : std::nullopt, image->time_steps,
          image->first_time_step};
}

/// Returns whether `next` can be the output channel after those of `run`.
bool belongs_to(const std::vector<RunRecord>& run, const RunRecord& next) {
  const RunRecord& last = run.back();
  // The command lines decide if there are any, since one run's bands overlap where its windows do.
  if (last.channels_out > 0 && next.channels_out > 0)
    return last.channels_out == next.channels_out && last.intervals_out == next.intervals_out;
  if (!run[0].band || !last.band || !next.band) return true;
  const double step = next.band->middle_hz - last.band->middle_hz;
  const double so_far = last.band->middle_hz - run[0].band->middle_hz;
  if (step == 0 && so_far == 0) return true;  // Models that all have one frequency go by their order.
  return step * so_far >= 0 && std::abs(step) > 0.51 * std::max(last.band->width_hz, next.band->width_hz);
}

void check_interval_count(const RadioSettings& settings, const std::string& path, const RunRecord& record, int stokes) {
  if (record.intervals_out == settings.intervals_out) return;
  if (record.intervals_out > 0) {
    throw InputError(fmt::format("{} is from a run with {}, and here it is {}: the models would go to other times",
                                 path, parameter("intervals_out", std::to_string(record.intervals_out)),
                                 settings.intervals_out));
  }
  if (!has_models(settings, settings.intervals_out, stokes)) return;
  throw InputError(fmt::format("{} is {}, and there are models of {} too: count them, or remove an earlier run's",
                               parameter("intervals_out"), settings.intervals_out,
                               interval_name(settings, settings.intervals_out)));
}

}  // namespace

void check_one_run(const std::function<std::string(Index)>& member, Index count) {
  std::vector<RunRecord> run;
  while (std::ssize(run) <= most_parts && formats::is_present(member(std::ssize(run)))) {
    const RunRecord next = record_of(member(std::ssize(run)));
    if (!run.empty() && !belongs_to(run, next)) break;
    run.push_back(next);
  }
  const Index length = std::ssize(run);
  const std::string advice = parameter("channels_out", std::to_string(length));
  if (length > count) {
    throw InputError(
        fmt::format("the models run up to {}, and {} is {}: give {}, or remove the models of an earlier run",
                    member(length - 1), parameter("channels_out"), count, advice));
  }
  if (length == count || !formats::is_present(member(length))) return;
  throw InputError(
      fmt::format("{} is not from the same run as {}, by the bands or the command lines in their headers: give {} for "
                  "the models before it",
                  member(length), member(length - 1), advice));
}

void check_model_intervals(const RadioSettings& settings) {
  if (settings.intervals_out == 1) return;
  std::map<std::pair<Index, Index>, std::vector<Index>> cuts;
  const auto start_within = [&](const formats::Range& steps, Index interval) {
    std::vector<Index>& starts = cuts[{steps.begin, steps.end}];
    if (starts.empty()) {
      RadioSettings earlier = settings;
      earlier.selection.time_steps = steps;
      earlier.selection.interval_starts.clear();
      starts = interval_starts(earlier);
    }
    return starts[interval - 1];
  };
  for (Index t = 0; t < settings.intervals_out; ++t) {
    for (const int stokes : settings.selection.stokes) {
      const std::string path = model_names(settings, t, stokes).paths[0];
      if (!formats::is_present(path)) continue;
      const RunRecord record = record_of(path);
      check_interval_count(settings, path, record, stokes);
      if (t == 0 || record.intervals_out == 0) continue;
      const Index theirs = record.first_time_step ? *record.first_time_step
                                                  : start_within(record.time_steps.value_or(formats::Range()), t);
      const Index ours = settings.selection.interval_starts[t - 1];
      if (theirs == ours) continue;
      throw InputError(
          fmt::format("{} was made from time step {} on, and here its interval starts at step {}: give the sets and "
                      "the {} of that run",
                      path, theirs, ours, parameter("interval")));
    }
  }
}

}  // namespace startile::cli

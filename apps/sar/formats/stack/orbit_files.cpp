#include <fmt/format.h>

#include <cmath>
#include <map>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/stack/sentinel.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// The times of a date's first and last line.
struct SceneTimes {
  Utc first;
  Utc last;
};

SceneTimes times_of(const std::vector<SentinelSwath>& swaths, Index day) {
  SceneTimes times{{day, HUGE_VAL}, {day, -HUGE_VAL}};
  for (const SentinelSwath& swath : swaths) {
    const double duration = swath.grid.line_spacing_s * static_cast<double>(swath.burst_shape.ny);
    for (const SentinelSwath::Burst& burst : swath.bursts) {
      times.first.seconds = std::min(times.first.seconds, burst.start.since(day));
      times.last.seconds = std::max(times.last.seconds, burst.start.since(day) + duration);
    }
  }
  return times;
}

/// Joins the slices' state vectors. Their times are whole seconds apart, but are printed with a jitter of a
/// microsecond.
std::vector<sar::StateVector> annotated_states(const std::vector<SentinelSwath>& swaths, Index day) {
  std::vector<sar::StateVector> states;
  for (const SentinelSwath& swath : swaths) {
    for (const DatedState& one : swath.states)
      states.emplace_back(one.state).time_s = Utc{one.day, one.state.time_s}.since(day);
  }
  std::ranges::stable_sort(states, {}, &sar::StateVector::time_s);
  const auto is_repeated = [](const sar::StateVector& a, const sar::StateVector& b) {
    return b.time_s - a.time_s < 0.9;
  };
  states.erase(std::unique(states.begin(), states.end(), is_repeated), states.end());
  const auto jitter = [&](const sar::StateVector& state) { return std::remainder(state.time_s - states[0].time_s, 1); };
  if (std::ranges::all_of(states, [&](const sar::StateVector& state) { return std::abs(jitter(state)) <= 2.01e-6; })) {
    for (sar::StateVector& state : states) state.time_s -= jitter(state);
  }
  return states;
}

/// A file's name is such as S1A_OPER_AUX_POEORB_OPOD_20190829T164218_V20190809T163948_20190809T164218.EOF, with the
/// time at which it was made and the times that it spans.
fs::path chosen_orbit_file(const SceneChoice& choice, const std::string& mission, const SceneTimes& times,
                           const std::string& name) {
  const fs::path folder = choice.orbits;
  const auto compact = [](const Utc& time) {
    std::string text = lower_case(iso_time(time).substr(0, 19));
    std::erase_if(text, [](char c) { return c == '-' || c == ':'; });
    return text;
  };
  std::map<std::tuple<bool, bool, std::string>, std::string> spanning;
  for (const std::string& file : names_in(folder)) {
    const std::string lower = lower_case(file);
    const Words parts = split_fields(lower, '_');
    if (parts.size() != 8 || !lower.ends_with(".eof") || parts[0] != lower_case(mission) ||
        (parts[3] != "poeorb" && parts[3] != "resorb") || !parts[6].starts_with('v'))
      continue;
    if (parts[6].substr(1) <= compact(times.first) && parts[7].substr(0, 15) > compact(times.last))
      spanning[{choice.earlier_orbits.contains(file), parts[3] == "poeorb", std::string(parts[5])}] = file;
  }
  if (spanning.empty()) {
    Place{folder}.refuse(
        fmt::format("it has no {0}_OPER_AUX_POEORB_*.EOF or {0}_OPER_AUX_RESORB_*.EOF that spans {1}, the time of {2}",
                    on_one_line(mission), iso_time(times.first).substr(0, 19), name));
  }
  return folder / spanning.rbegin()->second;
}

std::vector<sar::StateVector> states_in_file(const fs::path& path, const SceneTimes& times) {
  constexpr double margin_s = 600;
  const XmlFile file(path);
  std::vector<sar::StateVector> states;
  for (const XmlNode& state : file.root().at("Data_Block/List_of_OSVs").children("OSV")) {
    const std::string text = state.at("UTC").text();
    const double time = to_utc(text.substr(text.find('=') + 1), "a `UTC`", state.place()).since(times.first.day);
    if (time < times.first.seconds - margin_s || time > times.last.seconds + margin_s) continue;
    states.push_back({time,
                      {state.number("X"), state.number("Y"), state.number("Z")},
                      {state.number("VX"), state.number("VY"), state.number("VZ")}});
  }
  return states;
}

}  // namespace

sar::Orbit sentinel_orbit(const SceneChoice& choice, const std::vector<SentinelSwath>& swaths, const std::string& name,
                          Index day, std::string& source, SarInputFiles& inputs) {
  const std::string& orbits = choice.orbits;
  if (orbits.empty()) {
    throw InputError(fmt::format("{} is a Sentinel-1 product, which needs {}: a folder of .EOF files, or `annotation`",
                                 name, parameter("orbits")));
  }
  const std::vector<sar::StateVector> annotated = annotated_states(swaths, day);
  source = "annotation";
  if (lower_case(orbits) == source) return {"the annotation's orbit of " + name, annotated};

  const SceneTimes times = times_of(swaths, day);
  const fs::path file =
      is_folder(orbits) ? chosen_orbit_file(choice, swaths[0].mission, times, name) : fs::path(orbits);
  source = file.filename();
  const std::vector<sar::StateVector> states = states_in_file(inputs.settings.emplace_back(file), times);
  if (states.empty()) throw InputError(fmt::format("{} does not span the time of {}", file.string(), name));
  sar::Orbit orbit(file, states);
  for (const sar::StateVector& state : annotated) {
    constexpr double most_miss_m = 2000;  // An annotation may hold a predicted orbit.
    const double miss = sar::length(orbit.at(state.time_s).position - state.position);
    if (orbit.spans(state.time_s, state.time_s) && miss > most_miss_m)
      Place{file}.refuse(
          fmt::format("it is not the orbit of {}, whose annotation lies {:.0f} km away", name, miss / 1000));
  }
  return orbit;
}

}  // namespace startile::formats

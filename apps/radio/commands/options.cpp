#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <startile/apps/radio/commands/options.hpp>
#include <startile/runtime/error.hpp>

namespace startile::cli {

using radio::detail::Band;

namespace {

std::vector<std::string> kernel_names() { return {"es", "kaiser-bessel", "gauss"}; }
std::vector<std::string> method_names() { return {"wstack", "wproj"}; }
std::vector<std::string> split_names() { return {"auto", "planes", "strips", "rows"}; }

[[noreturn]] void refuse_no_channels() {
  throw InputError("there are no usable samples: the selection leaves no row or no channel");
}

}  // namespace

std::vector<Option> radio_options() {
  return {{"--field", "ID", "Default: the lowest that has rows"},
          {"--epsilon", "E", "For wstack: bounds the relative error, from 1e-12 to 0.1 (default 1e-5)"},
          {"--method", "NAME", "wstack (the default), or wproj, which is good to a few percent or better"},
          {"--w-planes", "P", "For wproj: its kernels (default: from the field and the largest w)"},
          {"--oversample", "O", "For wproj: the steps in a cell (default 16)"},
          {"--kernel", "NAME", "For wstack: es (the default), kaiser-bessel or gauss"},
          {"--split", "HOW", "How ranks share the job: auto (the default), planes, strips or rows"}};
}

radio::Request radio_request(const Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  radio::Request request{.field = {},
                         .epsilon = arguments.number("--epsilon", 1e-5, 1e-12, 0.1),
                         .kernel = static_cast<radio::Kernel>(arguments.choice("--kernel", kernel_names())),
                         .tile = invocation.tile(),
                         .split = static_cast<radio::Split>(arguments.choice("--split", split_names())),
                         .method = static_cast<radio::Method>(arguments.choice("--method", method_names())),
                         .w_planes = arguments.count("--w-planes", 0, 1, radio::max_w_planes),
                         .oversample = static_cast<int>(arguments.count("--oversample", 16, 1, radio::max_oversample))};
  for (const std::string flag : {"--w-planes", "--oversample"}) {
    if (arguments.has(flag) && request.method != radio::Method::wproj)
      throw InputError("`" + flag + "` needs `--method wproj`");
  }
  if (request.method == radio::Method::wstack) return request;
  for (const std::string flag : {"--epsilon", "--kernel"}) {
    if (!arguments.has(flag)) continue;
    throw InputError("`" + flag + "` needs `--method wstack`: wproj has a kernel of its own, with errors of about 1%");
  }
  request.kernel = radio::Kernel::kaiser_bessel;  // The report names w-projection's own taper.
  return request;
}

std::optional<int> field_number(const Arguments& arguments) {
  if (!arguments.has("--field")) return {};
  return static_cast<int>(arguments.count("--field", 0, 0, 1 << 30));
}

void note_input(Invocation& invocation, const std::string& path, const formats::Recording& recording) {
  invocation.add_parts(recording.parts);
  invocation.watch(path);
  for (const std::string& part : recording.parts) invocation.watch(part);
  invocation.log(fmt::format("opened {}{}{}", path, recording.chosen.empty() ? "" : ": ", recording.chosen));
}

std::vector<ChannelRun> runs_by(const radio::detail::Observation& all, Index count,
                                const std::function<Index(double hz)>& run_of) {
  std::vector<ChannelRun> runs(count);
  for (const Band& band : all) {
    ChannelRun* last = nullptr;
    for (Index c = band.first_channel; c < band.first_channel + band.channels; ++c) {
      const double hz = band.window->frequencies_hz[c];
      ChannelRun& run = runs[run_of(hz)];
      if (std::exchange(last, &run) != &run) run.observation.push_back({band.window, c, 0, band.recipe});
      ++run.observation.back().channels;
      const double width = std::abs(band.window->widths_hz[c]);
      run.low_hz = std::min(run.low_hz, hz - (std::isfinite(width) ? width / 2 : 0));
      run.high_hz = std::max(run.high_hz, hz + (std::isfinite(width) ? width / 2 : 0));
    }
  }
  if (std::ranges::all_of(runs, [](const ChannelRun& run) { return run.observation.empty(); })) refuse_no_channels();
  return runs;
}

std::vector<ChannelRun> channel_runs(const Arguments& arguments, const radio::detail::Observation& all) {
  std::vector<double> sorted;
  for (const Band& band : all) {
    std::copy_n(band.window->frequencies_hz.begin() + band.first_channel, band.channels, std::back_inserter(sorted));
  }
  std::sort(sorted.begin(), sorted.end());
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  const Index total = std::ssize(sorted);
  if (total == 0) refuse_no_channels();
  const Index count = arguments.count("--channels-out", 1, 1, std::min(total, most_channels_out));
  return runs_by(all, count, [&](double hz) {
    const Index place = std::lower_bound(sorted.begin(), sorted.end(), hz) - sorted.begin();
    return ((place + 1) * count - 1) / total;  // Run k starts at place k · total / count.
  });
}

void survey_for_predict(const Ranks& ranks, const radio::Request& request, std::vector<ChannelRun>& runs) {
  for (ChannelRun& run : runs) {
    run.survey = ranks.from_root(
        [&] { return radio::detail::survey_of(run.observation, request, {}, radio::detail::Direction::predict); });
  }
}

Outline outline_of(const radio::Request& request, const std::vector<ChannelRun>& runs,
                   const std::vector<ChannelRun>& later) {
  std::vector<Load> loads = radio::detail::expected_loads(request, runs.back().survey);
  for (Load& load : loads) load = load.times(static_cast<double>(runs.size()));
  const auto forecast = [&](const Machine& machine) {
    Forecast all;
    for (const std::vector<ChannelRun>* list : {&runs, &later}) {
      for (const ChannelRun& run : *list) all.add(radio::detail::forecast(machine, request, run.survey));
    }
    return all;
  };
  return {loads, forecast, Outline::half_of_the_host};
}

void check_plans(const Graph& graph, const radio::Request& request, const std::vector<ChannelRun>& runs) {
  graph.plan([&](const Machine& machine) {
    for (auto run = runs.rbegin(); run != runs.rend(); ++run) radio::detail::plan_job(machine, request, run->survey);
    return true;
  });
}

nlohmann::ordered_json radio_keys(const radio::Request& request, const std::vector<radio::detail::Outcome>& outcomes) {
  radio::Summary all = outcomes.back().summary;  // The highest frequencies have the most planes.
  for (std::size_t k = 0; k + 1 < outcomes.size(); ++k) {
    all.samples += outcomes[k].summary.samples;
    all.dropped_samples += outcomes[k].summary.dropped_samples;
    all.planes = std::max(all.planes, outcomes[k].summary.planes);
  }
  Index components = 0;
  Index major_cycles = 0;
  for (const radio::detail::Outcome& each : outcomes) {
    components += each.cleaned.components;
    major_cycles += each.cleaned.major_cycles;
  }
  return {{"method", method_names()[static_cast<std::size_t>(request.method)]},
          {"kernel", kernel_names()[static_cast<std::size_t>(request.kernel)]},
          {"w_planes", all.planes},
          {"support", all.support},
          {"oversampling", all.oversampling},
          {"grid_size", all.grid_nx},
          {"precision", all.is_double ? "double" : "single"},
          {"split", split_names()[static_cast<std::size_t>(all.split)]},
          {"passes", all.passes},
          {"samples", all.samples},
          {"dropped_samples", all.dropped_samples},
          {"components", components},
          {"major_cycles", major_cycles}};
}

}  // namespace startile::cli

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <startile/apps/cli/formats/model_page.hpp>
#include <startile/apps/cli/models.hpp>
#include <startile/apps/cli/workloads/exercise.hpp>
#include <startile/runtime/detail/models/calibration.hpp>
#include <startile/runtime/detail/models/model_store.hpp>
#include <startile/runtime/detail/models/statistics.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::cli {

using calibration::Domain;
using detail::now;

namespace {

constexpr std::array domain_names{"lens", "image", "resample", "reduce"};
/// The rest of the time goes to jobs on files.
constexpr double kernels_share = 0.75;

std::set<Domain> domains_from(const Arguments& arguments) {
  const std::string list = formats::lower_case(arguments.text("--only", "lens,image,resample,reduce"));
  std::set<Domain> domains;
  for (const std::string_view name : formats::split_fields(list, ',')) {
    const auto* at = std::ranges::find(domain_names, name);
    if (at == domain_names.end())
      throw InputError("`--only` has " + formats::in_quotes(name) + ": choose from lens, image, resample and reduce");
    domains.insert(static_cast<Domain>(at - domain_names.begin()));
  }
  return domains;
}

struct Clock {
  double start = now();
  double seconds = 0;
  [[nodiscard]] double fraction() const { return (now() - start) / seconds; }
};

/// One exercise on one group of workers. Its size doubles until a run is long enough, and is then drawn at random.
struct Ladder {
  const calibration::Exercise* exercise;
  Rank view;
  double weight;
  double top = exercise->least;
  bool climbs = true;
  double spent = 0;
  int runs = 0;
};

std::vector<Ladder> ladders_for(const std::vector<calibration::Exercise>& exercises, const std::vector<Rank>& views,
                                const std::set<Domain>& domains) {
  std::vector<Ladder> ladders;
  for (const calibration::Exercise& exercise : exercises) {
    for (const Rank& view : views) {
      // Only `reduce` runs differently on cores that have no accelerator beside them.
      const bool repeats_another = view.groups.size() < views[0].groups.size() && exercise.domain != Domain::reduce;
      if (domains.contains(exercise.domain) && !repeats_another)
        ladders.push_back({&exercise, view, exercise.domain == Domain::image ? 3.0 : 1.0});
    }
  }
  return ladders;
}

/// Returns how many never got their turn.
Index time_kernels(Invocation& invocation, detail::Calibration& calibration, std::vector<Ladder> ladders,
                   const Clock& clock) {
  calibration::Random random(1);
  std::ranges::shuffle(ladders, random);
  double weights = 0;
  for (const Ladder& ladder : ladders) weights += ladder.weight;
  while (clock.fraction() < kernels_share) {
    Ladder& ladder = *std::ranges::min_element(
        ladders, {}, [](const Ladder& each) { return std::pair(std::min(each.runs, 2), each.spent / each.weight); });
    const calibration::Exercise& exercise = *ladder.exercise;
    const double drawn = ladder.top * std::exp2(std::uniform_real_distribution(-2.5, 0.0)(random));
    const double size = std::min(exercise.most, ladder.climbs ? ladder.top : std::max(exercise.least, drawn));
    const double start = now();
    calibration.measure(ladder.view, [&](Graph& graph) { exercise.run(graph, size, random); });
    const double seconds = now() - start;
    ladder.spent += seconds;
    invocation.show_progress(clock.fraction());
    // The first run also loads the kernels.
    if (++ladder.runs == 1 || !ladder.climbs) continue;
    const double longest = kernels_share * clock.seconds * ladder.weight / weights / 5;
    ladder.climbs = seconds < longest / 2 && ladder.top < exercise.most;
    if (ladder.climbs) ladder.top = std::min(exercise.most, ladder.top * std::clamp(longest / seconds / 4, 2.0, 5.0));
  }
  return std::ranges::count_if(ladders, [](const Ladder& ladder) { return ladder.runs < 2; });
}

void run_on_files(Invocation& invocation, Session& session, const calibration::NoiseArrays& stock,
                  const std::set<Domain>& domains, const Clock& clock) {
  if (clock.fraction() >= 1) return;
  const ScratchFolder folder(calibration::folder_for_files());
  std::vector<calibration::FileJob> jobs;
  for (const Domain domain : domains) {
    for (calibration::FileJob& job : calibration::file_jobs(domain, stock, folder.path()))
      jobs.push_back(std::move(job));
  }
  const double longest = (1 - clock.fraction()) * clock.seconds / 3 / static_cast<double>(jobs.size());
  std::vector<double> shares(jobs.size(), 1.0 / 16);
  for (std::size_t turn = 0; clock.fraction() < 1 && turn < 12 * jobs.size(); ++turn) {
    double& share = shares[turn % jobs.size()];
    Part part{.session = &session, .options = {.alone = true}};
    const double start = now();
    invocation.run_part(jobs[turn % jobs.size()].words(share), part);
    share = std::clamp(share * longest / (now() - start), 1.0 / 16, 1.0);
    invocation.show_progress(clock.fraction());
  }
}

void keep_samples(Invocation& invocation, const std::vector<detail::Calibrated>& fits) {
  const std::filesystem::path store = detail::store_folder(invocation.arguments().text("--models"));
  try {
    if (!store.empty()) formats::save_samples(detail::samples_file(store), fits);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Only `models --plot` needs them.
  }
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  Clock clock;
  std::set<Domain> domains;
  invocation.read([&] {
    domains = domains_from(arguments);
    clock.seconds = arguments.number("--seconds", 60, 0.1, 86400);
  });
  Session& session = invocation.start({{}, {}, Outline::half_of_the_host});
  detail::Calibration calibration(session);
  const std::vector<Rank> views = calibration.views();
  const Index wanted_bytes = std::llround(clock.seconds * 5) << 20;
  const calibration::NoiseArrays stock(
      session, std::max<Index>(8 << 20, std::min({wanted_bytes, Index{512} << 20, views[0].memory_bytes / 16})));
  const std::vector<calibration::Exercise> exercises = calibration::exercises(stock);

  calibration.measure_links();
  Index missed = 0;
  invocation.ranks().together(
      [&] { missed = time_kernels(invocation, calibration, ladders_for(exercises, views, domains), clock); });
  const std::vector<detail::Calibrated> fits = calibration.fit();
  invocation.log("timed the kernels and the links");
  invocation.warn(session.take_warnings());
  invocation.ranks().together([&] {
    session.save_models();
    if (const std::vector<std::string> unsaved = session.take_warnings(); !unsaved.empty())
      throw MachineError(unsaved[0]);
  });
  invocation.ranks().together([&] {
    try {
      run_on_files(invocation, session, stock, domains, clock);
    } catch (const std::exception& error) {
      invocation.warn({fmt::format("jobs on files in TMPDIR were not timed: {}", error.what())});
    }
  });
  invocation.log("timed jobs on files");
  if (missed > 0) invocation.warn({fmt::format("{} kinds of job were not reached: raise `--seconds`", missed)});
  if (!invocation.ranks().is_root()) return;

  keep_samples(invocation, fits);
  detail::Models models;
  std::vector<double> errors;
  for (const detail::Calibrated& fit : fits) {
    models.set({fit.key, fit.model});
    errors.push_back(fit.model.error);
  }
  if (arguments.has("--json")) return invocation.print(models_as_json(models));
  invocation.print(models_as_text(models));
  if (errors.empty()) return;
  invocation.print(fmt::format("{} models, whose median error on sizes that they were not fitted to is {:.1f}%\n",
                               errors.size(), 100 * detail::median(errors)));
}

}  // namespace

Command calibrate_command() {
  const std::vector<Option> own{{"--only", "LIST", "Of lens, image, resample and reduce (default: all)"},
                                {"--seconds", "S", "About how long it takes (default 60)"},
                                json_option(),
                                {"--quiet", "", "No progress bar"},
                                {"--log", "", "Prints a timed line for each phase"}};
  return {{"calibrate"},
          "Times every codelet on every device, and the links, and fits their models",
          own + worker_options(),
          run};
}

}  // namespace startile::cli

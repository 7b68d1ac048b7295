#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <startile/apps/cli/formats/model_page.hpp>
#include <startile/apps/cli/models.hpp>
#include <startile/apps/cli/workloads/exercise.hpp>
#include <startile/runtime/detail/models/calibration.hpp>
#include <startile/runtime/detail/models/model_store.hpp>
#include <startile/runtime/detail/models/statistics.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::cli {

using detail::now;

namespace {

/// The rest of the time goes to jobs on files.
constexpr double kernels_share = 0.75;

std::vector<Domain> chosen_domains(const std::vector<Domain>& all, const Arguments& arguments) {
  if (!arguments.has("--only")) return all;
  std::vector<std::string> names;
  std::ranges::transform(all, std::back_inserter(names), &Domain::calibration_name);
  const std::string list = formats::lower_case(arguments.text("--only"));
  const formats::Words wanted = formats::split_fields(list, ',');
  for (const std::string_view name : wanted) {
    if (std::ranges::count(names, name) > 0) continue;
    throw InputError(fmt::format("`--only` has {}: choose from {} and {}", formats::in_quotes(name),
                                 fmt::join(names.begin(), names.end() - 1, ", "), names.back()));
  }
  std::vector<Domain> chosen = all;
  std::erase_if(chosen, [&](const Domain& domain) { return std::ranges::count(wanted, domain.calibration_name) == 0; });
  return chosen;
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

std::vector<Ladder> ladders_for(const std::vector<calibration::Exercise>& exercises, const std::vector<Rank>& views) {
  std::vector<Ladder> ladders;
  for (const calibration::Exercise& exercise : exercises) {
    for (const Rank& view : views) {
      if (view.groups.size() == views[0].groups.size() || exercise.differs_without_accelerator)
        ladders.push_back({&exercise, view, exercise.weight});
    }
  }
  return ladders;
}

/// Returns how many ladders never got their turn.
Index time_kernels(Driver& driver, detail::Calibration& calibration, std::vector<Ladder> ladders, const Clock& clock) {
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
    driver.console().show_progress(clock.fraction());
    // The first run also loads the kernels.
    if (++ladder.runs == 1 || !ladder.climbs) continue;
    const double longest = kernels_share * clock.seconds * ladder.weight / weights / 5;
    ladder.climbs = seconds < longest / 2 && ladder.top < exercise.most;
    if (ladder.climbs) ladder.top = std::min(exercise.most, ladder.top * std::clamp(longest / seconds / 4, 2.0, 5.0));
  }
  return std::ranges::count_if(ladders, [](const Ladder& ladder) { return ladder.runs < 2; });
}

void run_on_files(Driver& driver, Session& session, const calibration::NoiseArrays& noise,
                  const std::vector<Domain>& domains, const Clock& clock) {
  if (clock.fraction() >= 1) return;
  const ScratchFolder folder(calibration::folder_for_files());
  std::vector<calibration::FileJob> jobs;
  for (const Domain& domain : domains) {
    for (calibration::FileJob& job : domain.file_jobs(noise, folder.path())) jobs.push_back(std::move(job));
  }
  const double longest = (1 - clock.fraction()) * clock.seconds / 3 / static_cast<double>(jobs.size());
  std::vector<double> shares(jobs.size(), 1.0 / 16);
  for (std::size_t turn = 0; clock.fraction() < 1 && turn < 12 * jobs.size(); ++turn) {
    double& share = shares[turn % jobs.size()];
    const double start = now();
    const Transcript said =
        driver.run_inner(jobs[turn % jobs.size()](share), {.session = &session, .options = {.alone = true}}).transcript;
    if (said.exit_code != 0) throw Error(said.verdict, said.exit_code);
    share = std::clamp(share * longest / (now() - start), 1.0 / 16, 1.0);
    driver.console().show_progress(clock.fraction());
  }
}

void keep_samples(Driver& driver, const std::vector<detail::Calibrated>& fits) {
  const std::filesystem::path store = detail::store_folder(driver.arguments().text("--models"));
  try {
    if (!store.empty()) formats::save_samples(detail::samples_file(store), fits);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Only `models --plot` needs them.
  }
}

void run_calibrate(Driver& driver) {
  const Arguments& arguments = driver.arguments();
  Clock clock;
  std::vector<Domain> domains;
  driver.ranks().together([&] {
    domains = chosen_domains(driver.program().domains, arguments);
    clock.seconds = arguments.number("--seconds", 60, 0.1, 86400);
  });
  Session& session = driver.start();
  detail::Calibration calibration(session);
  const std::vector<Rank> views = calibration.views();
  const Index wanted_bytes = std::llround(clock.seconds * 5) << 20;
  const calibration::NoiseArrays noise(
      session, std::max<Index>(8 << 20, std::min({wanted_bytes, Index{512} << 20, views[0].memory_bytes / 16})));
  std::vector<calibration::Exercise> exercises;
  for (const Domain& domain : domains) std::ranges::move(domain.exercises(noise), std::back_inserter(exercises));

  calibration.measure_links();
  Index missed = 0;
  driver.ranks().together([&] { missed = time_kernels(driver, calibration, ladders_for(exercises, views), clock); });
  const std::vector<detail::Calibrated> fits = calibration.fit();
  driver.console().log("timed the kernels and the links");
  driver.console().warn(session.take_warnings());
  driver.ranks().together([&] {
    session.save_models();
    if (const std::vector<std::string> unsaved = session.take_warnings(); !unsaved.empty())
      throw MachineError(unsaved[0]);
  });
  driver.ranks().together([&] {
    try {
      run_on_files(driver, session, noise, domains, clock);
    } catch (const std::exception& error) {
      driver.console().warn({fmt::format("jobs on files in TMPDIR were not timed: {}", error.what())});
    }
  });
  driver.console().log("timed jobs on files");
  if (missed > 0) driver.console().warn({fmt::format("{} kinds of job were not reached: raise `--seconds`", missed)});
  if (!driver.ranks().is_root()) return;

  keep_samples(driver, fits);
  detail::Models models;
  std::vector<double> errors;
  for (const detail::Calibrated& fit : fits) {
    models.set({fit.key, fit.model});
    errors.push_back(fit.model.error);
  }
  if (arguments.has("--json")) return driver.console().print(models_as_json(models));
  driver.console().print(models_as_text(models));
  if (errors.empty()) return;
  driver.console().print(fmt::format("{} models, whose median error on sizes that they were not fitted to is {:.1f}%\n",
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
          run_calibrate,
          half_of_the_host};
}

}  // namespace startile::cli

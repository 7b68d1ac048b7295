#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/detail/scheduling/portion.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/fit/priors.hpp>
#include <startile/tasks/lens/fit/workers.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto score_job_name = "lens_scores";

/// Returns the cells of a job that scores this many models.
TilingRequest score_cells(const FitTables& tables, Index models, bool with_gradient) {
  return {.nx = models, .compute = load_of<ScoreModels>(score_args(tables, 1, with_gradient, false))};
}

bool lenses_all(const Model& model, const Observations& observed) {
  const double nearest = nearest_redshift(model);
  return std::ranges::all_of(observed.systems, [&](const System& system) { return system.z_source > nearest; });
}

/// Returns the score of a model that has no likelihood at all.
Score impossible(std::size_t parameters, std::size_t images) {
  return {NAN, -HUGE_VAL, std::vector<double>(parameters, NAN),
          std::vector(images, ImageFit{NAN, {NAN, NAN}, {NAN, NAN}, true})};
}

std::size_t images_in(const Observations& observed) {
  std::size_t count = 0;
  for (const System& system : observed.systems) count += system.images.size();
  return count;
}

}  // namespace

bool is_known_forme(int forme) { return std::ranges::count(std::array{-10, -2, -1, 0, 4, 7}, forme) > 0; }

ModelFamily FitProblem::family() const {
  std::vector<Variable> variables(parameters.size());
  std::ranges::transform(parameters, variables.begin(), &Parameter::variable);
  ModelFamily family(lens, variables);
  for (const auto& [halo, size] : family.base().nfw) {
    const auto is_of_size = [&, owner = halo](const Variable& variable) {
      return variable.owner == owner && variable.quantity >= Quantity::core && is_of_halo(variable.quantity);
    };
    if (std::ranges::count_if(variables, is_of_size) > 2)
      throw InputError(
          fmt::format("O{} has more than two priors on its size and mass, and two values set an NFW halo", halo + 1));
  }
  return family;
}

struct LikelihoodJob::Plan {
  FitTables tables;
  Index tile;
  Order order = {Order::Kind::scores};
  std::vector<bool> is_physical = {};
};

LikelihoodJob::LikelihoodJob(const FitProblem& problem, In<double> values, ScoreRequest request) {
  Plan plan{FitTables(problem), request.tile};
  const Index count = std::ssize(problem.parameters);
  const Index rows = values.shape.ny;
  if (values.shape.nx != count)
    throw InputError(fmt::format("each row has {} values, and there are {} parameters", values.shape.nx, count));
  if (constexpr Index most = 10'000'000; rows > most)
    throw InputError(fmt::format("at most {} sets of parameters fit in one job", most));
  plan.order.scores = score_args(plan.tables, rows, request.with_gradient, request.with_images);
  plan.order.rows.resize(rows * count);
  plan.is_physical.resize(rows, true);
  for (Index p = 0; p < count; ++p) {
    const Bounds physical = physical_bounds(problem, p);
    const int below = plan.tables.parameters[p].below;
    for (Index n = 0; n < rows; ++n) {
      const double value = values(p, n);
      const bool is_within = value >= physical.least && value <= physical.most;
      if (!is_within || (below >= 0 && value >= values(below, n))) plan.is_physical[n] = false;
      plan.order.rows[n * count + p] = is_within ? value : plan.tables.bounds[p].most;
    }
  }
  add_stage(score_job_name, score_cells(plan.tables, rows, request.with_gradient));
  plan_ = std::make_shared<const Plan>(std::move(plan));
}

std::vector<Score> LikelihoodJob::run(Graph& graph) const {
  graph.expect(graph.plan([&](const Machine& machine) { return forecast(machine); }));
  FitWorkers workers(graph, plan_->tables, plan_->tile);
  std::vector<Score> scores;
  workers.follow([&] { scores = scores_from(plan_->order.scores, workers.carry_out(plan_->order)); });
  for (std::size_t n = 0; n < scores.size(); ++n) {
    if (!plan_->is_physical[n]) scores[n] = impossible(scores[n].gradient.size(), scores[n].images.size());
  }
  return graph.ranks().from_root([&] { return std::move(scores); });
}

ScoreJob::ScoreJob(std::span<const Model> models, std::span<const Observations> observed, bool with_images)
    : models_(models), observed_(observed), with_images_(with_images) {
  if (models.size() != observed.size()) throw InputError("each model needs observations of its own");
  cells_.compute = load_of<ScoreModels>({});
  cells_.nx = std::ssize(models);
  bool has_cost = false;
  for (std::size_t n = 0; n < models.size(); ++n) {
    check_observations(observed[n]);
    if (has_cost || !lenses_all(models[n], observed[n])) continue;
    cells_ = score_cells(FitTables({{models[n]}, observed[n]}), cells_.nx, false);
    has_cost = true;
  }
  add_stage(score_job_name, cells_);
}

std::vector<Score> ScoreJob::run(Graph& graph) const {
  const auto [begin, end] = startile::detail::own_portion(graph, score_job_name, cells_);
  std::vector<ScoreModels::Args> args(end - begin);
  std::vector<Delivery> deliveries(args.size());
  graph.run([&, first = begin] {
    for (std::size_t n = 0; n < args.size(); ++n) {
      if (!lenses_all(models_[first + n], observed_[first + n])) continue;
      const FitTables tables({{models_[first + n]}, observed_[first + n]});
      args[n] = score_args(tables, 1, false, with_images_);
      Delivery& own = deliveries[n];
      own.rows.resize(SCORE_DOUBLES);
      own.images.resize(with_images_ ? tables.shape.images : 0);
      graph.submit<ScoreModels>(args[n], graph.copy_of<char>(tables.bytes), graph.copy_of<double>({}),
                                graph.device_scratch<double>({work_doubles(tables.shape)}),
                                graph.overwrite(View<double>{own.rows.data(), {SCORE_DOUBLES}}),
                                graph.overwrite(View<ImageScore>{own.images.data(), {std::ssize(own.images)}}));
    }
  });
  std::vector<Score> scores;
  scores.reserve(args.size());
  for (std::size_t n = 0; n < args.size(); ++n) {
    scores.push_back(args[n].models == 0 ? impossible(0, with_images_ ? images_in(observed_[begin + n]) : 0)
                                         : scores_from(args[n], deliveries[n])[0]);
  }
  return startile::detail::joined(graph, scores);
}

}  // namespace startile::lens

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <Eigen/Cholesky>
#include <numeric>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/fit/peaks.hpp>

namespace startile::lens::detail {

namespace {

/// One run of the Levenberg-Marquardt method. SearchStep and FitMethod describe the members.
struct Stage {
  bool is_rough = false;  ///< Minimises plain distances in the source plane, which have few false minima.
  bool is_polish = false;
  int iterations = 0;
  double damping = 10;
  double tolerance = 0.01;
  double lost_penalty = 0;
  double pull_from = 0.05;
  double pull = 10;
  double split = 30;  ///< Only for distinct images.
};

constexpr Stage rough_stage{.is_rough = true, .iterations = 60, .damping = 1000, .tolerance = 0.5};
constexpr Stage peak_stage{.iterations = 150, .split = 0};
/// Where a model predicts one image for two observed ones, these stages push it to predict two, each more strongly.
constexpr std::array splitting_stages{Stage{.iterations = 80, .split = 0.3}, Stage{.iterations = 80, .split = 3},
                                      Stage{.iterations = 80}};
/// Moves a peak that just loses an image to where it does not.
constexpr Stage settling_stage{.iterations = 30, .damping = 1, .lost_penalty = 20, .pull_from = 0.08, .pull = 100};
constexpr Stage climbing_stage{.is_polish = true, .iterations = 200, .tolerance = 1e-4};
/// The last stage keeps the best model well away from losing an image, so that its rounded values lose none either.
constexpr Stage polishing_stage{.is_polish = true,
                                .iterations = 100,
                                .damping = 1,
                                .tolerance = 1e-6,
                                .lost_penalty = 1e3,
                                .pull_from = 0.09,
                                .pull = 300};

/// Peaks are kept if their Gaussian approximations have at least e to the minus this of the heaviest one's mass.
constexpr double least_log_mass = 15;
constexpr Index most_peaks = 16;

FindPeaks::Args stage_args(const FitTables& tables, Index models, const Stage& stage) {
  FitMethod method = stage.is_rough ? FitMethod{} : tables.method;
  method.softening = 0.1;
  method.pull_from = stage.pull_from;
  method.pull = stage.pull;
  method.split = method.is_distinct != 0 ? stage.split : 0;
  FindPeaks::Args args = peak_args(tables, models, method);
  args.step = {0, stage.is_polish ? 1 : 0, stage.damping, stage.tolerance, stage.lost_penalty};
  args.most_iterations = stage.iterations;
  return args;
}

Probed searched(Fitting& fit, const FindPeaks::Args& args, const Records& from) {
  const Delivery delivery = fit.workers.carry_out({.kind = Order::Kind::peaks, .peaks = args, .rows = to_list(from)});
  Probed found{fit.records(delivery.rows), as_matrix(delivery.curvatures, fit.count())};
  fit.state.evaluations += std::llround(found.records.row(fit.count() + RECORD_EFFORT).sum());
  return found;
}

Records after_stage(Fitting& fit, const Records& from, const Stage& stage) {
  return searched(fit, stage_args(fit.tables, from.cols(), stage), from).records;
}

Records draws_of_prior(const Fitting& fit) {
  Records starts = Records::Zero(fit.count() + RECORD_EXTRAS, fit.request.starts);
  for (Index n = 0; n < starts.cols(); ++n) {
    Random random = random_for(fit.request.seed, Purpose::start, n);
    for (Index p = 0; p < fit.count(); ++p)
      starts(p, n) = draw_from_prior(fit.tables.parameters[p], fit.tables.bounds[p], random);
  }
  return starts;
}

/// Returns the indices of at most `most` records: first those that lose the fewest images, and then by energy.
std::vector<Index> best_first(const Fitting& fit, const Records& records, Index most, bool counts_lost) {
  const VectorXd energies = fit.energies(records);
  std::vector<Index> order(records.cols());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index n) {
    return std::pair(counts_lost ? records(fit.count() + RECORD_LOST, n) : 0,
                     std::isfinite(energies[n]) ? energies[n] : HUGE_VAL);
  });
  order.resize(std::min(most, records.cols()));
  return order;
}

std::vector<Score> scores_of(Fitting& fit, const Records& records, const FitMethod& method) {
  Order order{Order::Kind::scores, score_args(fit.tables, records.cols(), false, true)};
  order.scores.method = method;
  for (const auto& record : records.colwise())
    std::ranges::copy(values_in(fit, record), std::back_inserter(order.rows));
  fit.state.evaluations += records.cols();
  return scores_from(order.scores, fit.workers.carry_out(order));
}

[[noreturn]] void refuse_as_unmatched(Fitting& fit, const VectorXd& nearest) {
  const std::vector<std::string>& names = fit.problem.observed.names;
  const std::vector<ImageFit> images = scores_of(fit, nearest, fit.tables.method)[0].images;
  std::vector<std::string> lost;
  for (std::size_t i = 0; i < images.size() && lost.size() < 5; ++i) {
    if (images[i].is_lost) lost.push_back(i < names.size() ? names[i] : std::to_string(i + 1));
  }
  if (lost.empty())
    throw InputError("no start led to a model whose fitted cores are all below their cuts: check those priors");
  throw InputError(fmt::format(
      "none of the {} starts led to a model that predicts every image, and the nearest loses {}: check those images, "
      "widen the priors, or raise {}",
      fit.request.starts, fmt::join(lost, ", "), parameter("starts")));
}

}  // namespace

Gaussian::Gaussian(const Fitting& fit, const VectorXd& record, const MatrixXd& curvature)
    : centre(record.head(fit.count())), precision(curvature) {
  for (Index p = 0; p < fit.count(); ++p) {
    const FitParameter& parameter = fit.tables.parameters[p];
    // The curvature has a Gaussian prior's own, which a bound may cut short.
    const double known = std::pow(parameter.inverse_sigma * value_slope(&parameter, centre[p]), 2);
    precision(p, p) += std::max(std::pow(parameter.width, -2) - known, 0.0) + 1e-12 * precision(p, p);
  }
  root = precision.llt().matrixU();
  log_volume = -root.diagonal().array().log().sum();
  log_mass = log_volume - fit.energies(record)[0];
}

Probed probe(Fitting& fit, const Records& models, bool with_curvatures) {
  FindPeaks::Args args = peak_args(fit.tables, models.cols(), chain_args(fit.tables, 0).method);
  args.step.damping = 1;
  args.with_curvatures = with_curvatures ? 1 : 0;
  return searched(fit, args, models);
}

void find_peaks(Fitting& fit) {
  Records found = after_stage(fit, after_stage(fit, draws_of_prior(fit), rough_stage), peak_stage);
  found = found(Eigen::all, best_first(fit, found, 8 * most_peaks, false)).eval();
  for (const Stage& stage : splitting_stages) {
    if (fit.problem.observed.is_distinct) found = after_stage(fit, found, stage);
  }
  found = after_stage(fit, found, settling_stage);
  const Probed probed = probe(fit, found(Eigen::all, best_first(fit, found, found.cols(), true)), true);

  std::vector<std::pair<Gaussian, Index>> distinct;
  for (Index n = 0; n < probed.records.cols() && probed.records(fit.count() + RECORD_LOST, n) == 0; ++n) {
    Gaussian peak = probed.gaussian(fit, n);
    const auto holds_it = [&](const auto& known) {
      return (known.first.root * fit.way(known.first.centre, peak.centre)).squaredNorm() < 16 + 2.0 * fit.count();
    };
    if (std::isfinite(peak.log_mass) && std::ranges::none_of(distinct, holds_it))
      distinct.emplace_back(std::move(peak), n);
  }
  if (distinct.empty()) refuse_as_unmatched(fit, probed.records.col(0));
  std::ranges::stable_sort(distinct, std::greater(), [](const auto& peak) { return peak.first.log_mass; });
  for (const auto& [peak, n] : std::span(distinct).first(std::min(most_peaks, std::ssize(distinct)))) {
    if (peak.log_mass < distinct[0].first.log_mass - least_log_mass) break;
    std::ranges::copy(probed.records.col(n), std::back_inserter(fit.state.peaks));
    std::ranges::copy(to_list(probed.curvatures.middleCols(n * fit.count(), fit.count())),
                      std::back_inserter(fit.state.curvatures));
  }
}

std::vector<Gaussian> peaks_of(const Fitting& fit) {
  const Probed kept{fit.records(fit.state.peaks), as_matrix(fit.state.curvatures, fit.count())};
  std::vector<Gaussian> peaks;
  peaks.reserve(kept.records.cols());
  for (Index n = 0; n < kept.records.cols(); ++n) peaks.push_back(kept.gaussian(fit, n));
  return peaks;
}

std::vector<double> values_in(const Fitting& fit, const VectorXd& record) {
  std::vector<double> values(fit.count());
  for (Index p = 0; p < fit.count(); ++p) {
    const Bounds& bounds = fit.tables.bounds[p];
    const double middle = (bounds.least + bounds.most) / 2;
    const double value = value_at(&fit.tables.parameters[p], record[p]);
    values[p] = bounds.wraps ? middle + std::remainder(value - middle, half_turn_deg)
                             : std::clamp(value, bounds.least, bounds.most);
  }
  return values;
}

std::pair<std::vector<double>, Score> best_model(Fitting& fit, const Records& candidates) {
  Records starts = candidates;
  for (Index p = 0; p < fit.count(); ++p)
    starts.row(p) =
        starts.row(p).cwiseMax(fit.tables.parameters[p].near_least).cwiseMin(fit.tables.parameters[p].near_most);
  Records both(starts.rows(), 2 * starts.cols());
  both << starts, after_stage(fit, starts, climbing_stage);
  // A polish keeps clear of lost images, so it may end lower than it began.
  Records all(starts.rows(), 2 * both.cols());
  all << after_stage(fit, both, polishing_stage), both;
  Records polished = probe(fit, all).records;
  // If the near bounds hold no model that predicts every image, the heaviest peak must do.
  if (polished.row(fit.count() + RECORD_LOST).minCoeff() > 0) polished = fit.records(fit.state.peaks).col(0);
  const std::vector<Score> scores = scores_of(fit, polished, fit.tables.method);
  const auto likelihood = [&](const Score& score) {
    return polished(fit.count() + RECORD_LOST, &score - scores.data()) > 0 ? -HUGE_VAL : score.ln_likelihood;
  };
  const Index best = std::ranges::max_element(scores, {}, likelihood) - scores.begin();
  // A likelihood in the source plane predicts no images, but their misses still tell how good the model is.
  FitMethod predicting = method_for(-1);
  predicting.weights = fit.tables.method.weights;
  const std::vector<ImageFit> predicted = scores_of(fit, polished.col(best), predicting)[0].images;
  Score score = scores[best];
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    score.images[i].miss = predicted[i].miss;
    score.images[i].shares_with = predicted[i].shares_with;
    score.images[i].is_exact = predicted[i].is_exact;
  }
  return {values_in(fit, polished.col(best)), std::move(score)};
}

Load peak_load(const FitTables& tables, Index starts) {
  Load load = load_of<FindPeaks>(stage_args(tables, starts, peak_stage));
  load.add(load_of<FindPeaks>(stage_args(tables, starts, rough_stage)));
  load.most_workers = narrow(starts);
  return load;
}

}  // namespace startile::lens::detail

#include <Eigen/Cholesky>
#include <startile/tasks/lens/fit/rounds.hpp>
#include <startile/tasks/lens/fit/warm_up.hpp>

namespace startile::lens::detail {

namespace {

/// The pairs of a ray and a halo that a round aims for: a second or two of a core, and a hundredth of that on a GPU.
constexpr double pairs_per_round = 1e9;

AdvanceChains::Args round_args(const Fitting& fit) {
  const FitState& state = fit.state;
  AdvanceChains::Args args = chain_args(fit.tables, fit.request.chains);
  args.first_trajectory = state.trajectories;
  // The first metrics are poor, and long trajectories would be wasted on them.
  const double most_steps = 24 * std::exp2(std::min(static_cast<double>(state.windows) / 2, 5.0));
  args.most_steps = static_cast<int>(std::clamp(std::round(state.length / state.step), 1.0, most_steps));
  args.jumps = args.shape.redshifts > 0 ? std::min(1 + args.most_steps / 32, 8) : 0;

  const Index done = state.trajectories - state.window_start;
  const double pairs = args.work(args.most_steps + args.jumps + 1)[0];
  Index count = std::min<Index>(static_cast<Index>(pairs_per_round / pairs), 32);
  count = std::min(
      count, state.window_length > 0 ? std::min(state.window_length / 6, state.window_length - done) : 4 + done / 16);
  if (fit.records(state.peaks).cols() > 1) count = std::min<Index>(count, 2);
  args.trajectories = narrow(std::max<Index>(count, 1));
  return args;
}

/// Returns a column of random numbers for each chain and trajectory, and sets the jitter of each one's step.
MatrixXd chances_for(const Fitting& fit, const AdvanceChains::Args& args, VectorXd& jitters) {
  Random random = random_for(fit.request.seed, Purpose::trajectories, args.first_trajectory);
  std::normal_distribution normal;
  std::exponential_distribution rise;
  MatrixXd chances(chance_doubles(&args.shape, args.jumps), Index{args.models} * args.trajectories);
  jitters.resize(chances.cols());
  auto momenta = chances.middleRows(CHANCE_MOMENTUM, fit.count());
  for (Index n = 0; n < chances.cols(); ++n) {
    jitters[n] = normal(random);
    for (double& momentum : momenta.col(n)) momentum = normal(random);
    chances(CHANCE_STEP, n) = fit.state.step * std::exp(step_jitter * jitters[n]);
    chances(CHANCE_KINETIC, n) = momenta.col(n).squaredNorm() / 2;
    chances(CHANCE_RISE, n) = rise(random);
    Index row = CHANCE_MOMENTUM + fit.count();
    for (Index p = 0; p < fit.count(); ++p) {
      for (int jump = 0; fit.tables.parameters[p].redshift >= 0 && jump < args.jumps; ++jump) {
        chances(row++, n) = draw_from_prior(fit.tables.parameters[p], fit.tables.bounds[p], random);
        chances(row++, n) = rise(random);
      }
    }
  }
  momenta = as_matrix(fit.state.metric, fit.count()).llt().matrixU().solve(MatrixXd(momenta));
  return chances;
}

/// Returns the peak whose Gaussian approximation is densest at a model.
std::size_t nearest_peak(const Fitting& fit, std::span<const Gaussian> peaks, const VectorXd& model) {
  const auto energy = [&](const Gaussian& peak) {
    return (peak.root * fit.way(peak.centre, model)).squaredNorm() / 2 + peak.log_volume;
  };
  return std::ranges::min_element(peaks, {}, energy) - peaks.begin();
}

/// Offers each chain the like place about another peak, which a trajectory may never reach.
void jump_between_peaks(Fitting& fit) {
  const std::vector<Gaussian> peaks = peaks_of(fit);
  Random random = random_for(fit.request.seed, Purpose::peak_jumps, fit.state.trajectories);
  Records chains = fit.records(fit.state.chains);
  Records offers = chains;
  const VectorXd energies = fit.energies(chains);
  std::vector<Index> offered;
  std::vector<double> most_energy;
  for (Index c = 0; c < chains.cols(); ++c) {
    const std::size_t from = nearest_peak(fit, peaks, chains.col(c));
    const std::size_t to = (from + 1 + random() % (peaks.size() - 1)) % peaks.size();
    const double rise = std::exponential_distribution()(random);
    const VectorXd way = peaks[to].root.triangularView<Eigen::Upper>().solve(
        peaks[from].root * fit.way(peaks[from].centre, chains.col(c)));
    offers.col(c).head(fit.count()) = peaks[to].centre + way;
    // The jump back must lead to the same place.
    bool is_open = nearest_peak(fit, peaks, offers.col(c)) == to;
    for (Index p = 0; p < fit.count(); ++p) {
      const FitParameter& parameter = fit.tables.parameters[p];
      is_open = is_open && offers(p, c) >= parameter.least && offers(p, c) <= parameter.most &&
                !(fit.tables.bounds[p].wraps && std::abs(way[p]) >= half_turn_deg / 2);
    }
    if (!is_open) continue;
    offered.push_back(c);
    most_energy.push_back(energies[c] + peaks[to].log_volume - peaks[from].log_volume + rise);
  }
  if (offered.empty()) return;
  const Records judged = probe(fit, offers(Eigen::all, offered)).records;
  const VectorXd new_energies = fit.energies(judged);
  for (Index n = 0; n < judged.cols(); ++n) {
    if (judged(fit.count() + RECORD_LOST, n) == 0 && new_energies[n] < most_energy[n])
      chains.col(offered[n]) = judged.col(n);
  }
  fit.state.chains = to_list(chains);
}

}  // namespace

void run_round(Fitting& fit) {
  FitState& state = fit.state;
  if (fit.records(state.peaks).cols() > 1) jump_between_peaks(fit);
  const AdvanceChains::Args args = round_args(fit);
  VectorXd jitters;
  const MatrixXd chances = chances_for(fit, args, jitters);
  const Delivery delivery = fit.workers.carry_out({.kind = Order::Kind::chains,
                                                   .chains = args,
                                                   .rows = state.chains,
                                                   .metric = state.metric,
                                                   .chances = to_list(chances)});
  const auto draws = fit.records(delivery.rows);
  state.evaluations += args.evaluations() * args.models;
  if (state.window_length > 0) adapt_step(state, jitters, draws.row(fit.count() + RECORD_EFFORT));

  // A redshift also moves by its own jumps, so another parameter tells whether a trajectory was accepted.
  const auto telling =
      std::ranges::min_element(fit.tables.parameters, {}, &FitParameter::redshift) - fit.tables.parameters.begin();
  for (int n = 0; n < args.trajectories; ++n) {
    const Records next = draws(Eigen::all, Eigen::seqN(n, args.models, args.trajectories));
    state.accepted +=
        static_cast<double>((next.row(telling).array() != fit.records(state.chains).row(telling).array()).count());
    state.chains = to_list(next);
    if ((state.trajectories++ - state.window_start) % state.thinning == 0)
      std::ranges::copy(state.chains, std::back_inserter(state.draws));
  }
  if (state.draws.size() >= state.earlier_draws.size()) state.earlier_draws = {};
}

void thin_draws(Fitting& fit) {
  const auto draws = as_matrix(fit.state.draws, std::ssize(fit.state.chains));
  fit.state.draws = to_list(draws(Eigen::all, Eigen::seq(0, Eigen::last, 2)));
  fit.state.thinning *= 2;
}

}  // namespace startile::lens::detail

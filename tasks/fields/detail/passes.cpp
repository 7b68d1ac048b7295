#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <numeric>
#include <startile/runtime/detail/system/host.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/formulas.hpp>
#include <startile/tasks/fields/detail/passes.hpp>

namespace startile::fields::detail {

namespace {

Cuboid checked_box(const Request& request, const Grid& grid) {
  const Triple& size = grid.size;
  if (std::ranges::min(size) < 1 || std::ranges::max(size) > max_side || size[0] * size[1] > max_cells / size[2]) {
    throw InputError(fmt::format("{} has {} cells; each side must be from 1 to 2^30, and all at most 2^44", grid.name,
                                 fmt::join(size, " x ")));
  }
  const Triple& first = request.box_first;
  const Triple end =
      on_each_axis([&](int a) { return request.box_end[a] == Request::edge ? size[a] : request.box_end[a]; });
  for (int a = 0; a < 3; ++a) {
    if (first[a] >= 0 && first[a] < end[a] && end[a] <= size[a]) continue;
    throw InputError(fmt::format("{} is {}:{} along {}, and must be a part of 0:{} that is not empty, for {}",
                                 parameter("box"), first[a], end[a], "xyz"[a], size[a], grid.name));
  }
  const Cuboid box{first, on_each_axis([&](int a) { return end[a] - first[a]; })};
  if (request.profile && (*request.profile < 0 || *request.profile > 2))
    throw InputError("the profile's axis must be 0, 1 or 2");
  if (request.profile && box.size[*request.profile] > max_profile_planes) {
    throw InputError(fmt::format("{} would have {} planes, and the limit is {}: narrow it with {}",
                                 parameter("profile"), box.size[*request.profile], max_profile_planes,
                                 parameter("box")));
  }
  return box;
}

Histogram checked_histogram(const Binning& binning) {
  if (binning.bins < 0 || binning.bins > max_bins)
    throw InputError(fmt::format("{} is {}, and must be from 1 to {}", parameter("histogram"), binning.bins, max_bins));
  if (binning.bins == 0 && (binning.range || binning.is_logarithmic))
    throw InputError(
        fmt::format("{} needs {}", parameter(binning.range ? "range" : "log_bins"), parameter("histogram")));
  if (binning.bins == 0) return {};
  const auto [lo, hi] = binning.range.value_or(std::array{1.0, 2.0});
  if (!(lo < hi) || !std::isfinite(lo) || !std::isfinite(hi))
    throw InputError(fmt::format("{} is {}:{}, and LO must be under HI, and both finite", parameter("range"), lo, hi));
  if (binning.is_logarithmic && lo <= 0)
    throw InputError(
        fmt::format("{} is {}:{}, and with {} it must be above 0", parameter("range"), lo, hi, parameter("log_bins")));
  return {.lo = lo, .hi = hi, .counts = std::vector<Index>(binning.bins), .is_logarithmic = binning.is_logarithmic};
}

/// Sets which sums are taken, and the factors of volumes if any of them needs those.
void choose_sums(Recipe& recipe, const Request& request, Weights weights, Metric& metric, Table& table) {
  int averaged = 0;
  for (const Op op : request.ops) {
    if (op == Op::sum) recipe.sums |= 1 << SUM_V;
    if (op == Op::integral) recipe.weighted_sums |= 1 << SUM_V;
    if (op == Op::mean || op == Op::std) averaged |= 1 << SUM_V;
    if (op == Op::rms || op == Op::std) averaged |= 1 << SUM_P;
    if (op == Op::std) averaged |= 1 << SUM_L;
    if (op == Op::rms_exp) averaged |= 1 << SUM_E;
  }
  const std::string user = recipe.weighted_sums != 0 ? "`integral`"
                           : request.weights         ? parameter("weights", "volume")
                                             : "averaging over volume, unlike " + parameter("weights", "cells") + ',';
  recipe.sums_weights = weights == Weights::volume && averaged != 0;
  (recipe.sums_weights ? recipe.weighted_sums : recipe.sums) |= averaged;
  if (recipe.weighted_sums == 0) return;
  const std::array<AxisValues, 3> volumes = metric.volumes(user);
  for (int a = 0; a < 3; ++a) recipe.volumes[a] = table.add(volumes[a]);
  recipe.one = table.add(AxisValues{1});
}

/// The slots that the measures use, with their halos, and in sets that share no field.
class Usage {
 public:
  Usage(const Formulas& formulas, int fields) : halos(fields + formulas.steps.size()), sets_(halos.size()) {
    std::iota(sets_.begin(), sets_.end(), 0);
    for (const Recipe::Measure& measure : formulas.measures) {
      for (const int slot : measure.of) use(slot, {}, measure.of[0]);
    }
    for (auto slot = static_cast<int>(halos.size()) - 1; slot >= fields; --slot) {
      const Recipe::Step& step = formulas.steps[slot - fields];
      const std::optional<Triple> own = halos[slot];
      for (int n = 0; n < 6 && own; ++n)
        use(step.of[n], on_each_axis([&](int a) { return (*own)[a] + step.reach[n][a]; }), slot);
    }
  }

  int set_of(int slot) {
    while (sets_[slot] != slot) slot = sets_[slot] = sets_[sets_[slot]];
    return slot;
  }

  std::vector<std::optional<Triple>> halos;  ///< Nothing for a slot that is not used.

 private:
  void use(int slot, const Triple& halo, int beside) {
    const Triple before = halos[slot].value_or(Triple{});
    halos[slot] = on_each_axis([&](int a) { return std::max(before[a], halo[a]); });
    const int set = set_of(beside);
    sets_[set_of(slot)] = set;
  }

  std::vector<int> sets_;
};

void check_recipe(const Recipe& recipe, const Grid& grid) {
  if (std::max(recipe.halos.size(), recipe.measures.size()) > max_slots) {
    throw InputError(fmt::format("the derived quantities tie more than {} fields and components of {} together",
                                 max_slots, grid.name));
  }
  for (std::size_t n = 0; n < recipe.steps.size(); ++n) {
    if (!recipe.steps[n].varies || recipe.halos[recipe.inputs + n] == Triple{}) continue;
    throw InputError(
        fmt::format("{} is stretched or curved, so a {} may take fields and their curls, but nothing "
                    "that is made from a curl",
                    grid.name, parameter("curl")));
  }
  const Triple halo = recipe.widest_halo();
  for (int a = 0; a < 3; ++a) {
    if (halo[a] == 0 || halo[a] <= grid.ghosts[a]) continue;
    throw InputError(fmt::format("a {} of what is made from a curl needs {} ghost layers, and {} has {} along {}",
                                 parameter("curl"), halo[a], grid.name, grid.ghosts[a], "xyz"[a]));
  }
}

}  // namespace

void check_result_bytes(Index bytes) {
  static const Index most = startile::detail::usable_memory_bytes() / 16;
  if (bytes <= most) return;
  throw InputError(
      fmt::format("the profiles and histograms would take over {} MiB, a sixteenth of this machine's memory: "
                  "ask for fewer bins, planes, fields or snapshots",
                  most >> 20));
}

Passes passes_for(const Request& request, const Grid& grid, bool keeps_partials) {
  Passes all{{checked_box(request, grid), {}}, {}};
  const Histogram histogram = checked_histogram(request.histogram);
  Metric metric(request, grid);
  Table table;
  const Formulas formulas = formulas_for(request, grid, metric, table);
  all.blank.weights = request.weights.value_or(metric.default_weights());
  if (const std::span x = metric.coordinates(request.profile.value_or(0)); request.profile && !x.empty()) {
    const auto first = x.begin() + all.blank.box.first[*request.profile];
    all.blank.coordinates.assign(first, first + all.blank.box.size[*request.profile]);
  }
  const Index planes = request.profile ? all.blank.box.size[*request.profile] : 0;
  const Index plane_bytes = Index{sizeof(Statistics)} + (keeps_partials ? Index{sizeof(Partial)} : 0);
  all.result_bytes = std::ssize(formulas.measures) * (8 * request.histogram.bins + planes * plane_bytes);
  check_result_bytes(all.result_bytes);
  const bool has_range = request.histogram.range.has_value();
  Recipe common;
  common.grid = grid.size;
  common.spacing = metric.spacing();
  choose_sums(common, request, all.blank.weights, metric, table);
  metric.check_spacing_is_used();
  common.table = std::make_shared<const std::vector<double>>(std::move(table.numbers));
  common.profile = request.profile.value_or(-1);
  common.bins = has_range ? narrow(request.histogram.bins) : 0;
  common.locates = request.where;
  common.finds_least_positive = histogram.is_logarithmic && !has_range;

  const int fields = narrow(std::ssize(grid.fields));
  Usage usage(formulas, fields);
  std::map<int, std::pair<Recipe, Pass>> by_set;
  std::vector<int> own_slots(usage.halos.size());
  const auto renumbered = [&](auto formula) {
    for (int& slot : formula.of) slot = own_slots[slot];
    return formula;
  };
  for (int slot = 0; slot < std::ssize(own_slots); ++slot) {
    const std::optional<Triple>& halo = usage.halos[slot];
    if (!halo) continue;
    auto& [recipe, pass] = by_set.try_emplace(usage.set_of(slot), common, Pass{}).first->second;
    own_slots[slot] = narrow(std::ssize(recipe.halos));
    recipe.halos.push_back(*halo);
    if (slot < fields) pass.fields.push_back(slot);
    if (slot >= fields) recipe.steps.push_back(renumbered(formulas.steps[slot - fields]));
  }
  for (int n = 0; n < std::ssize(formulas.measures); ++n) {
    const Recipe::Measure& measure = formulas.measures[n];
    auto& [recipe, pass] = by_set.at(usage.set_of(measure.of[0]));
    recipe.measures.push_back(renumbered(measure));
    pass.quantities.push_back(n);
    all.blank.quantities.push_back(
        {.name = formulas.names[n], .has_rms_exp = !formulas.are_speeds[n], .histogram = histogram});
  }
  for (auto& entry : by_set) {
    auto& [recipe, pass] = entry.second;
    recipe.inputs = narrow(std::ssize(pass.fields));
    check_recipe(recipe, grid);
    pass.recipe = std::make_shared<const Recipe>(std::move(recipe));
    all.passes.push_back(std::move(pass));
  }
  return all;
}

Pass counting(const Pass& pass, Index bins) {
  Recipe recipe = *pass.recipe;
  recipe.sums = recipe.weighted_sums = 0;
  recipe.sums_weights = false;
  recipe.profile = -1;
  recipe.bins = narrow(bins);
  recipe.locates = recipe.finds_least_positive = false;
  recipe.only_counts = true;
  return {std::make_shared<const Recipe>(std::move(recipe)), pass.fields, pass.quantities};
}

void require_range(const Request& request) {
  if (request.histogram.bins > 0 && !request.histogram.range)
    throw InputError("a histogram of a running simulation needs its range, since the cells are read once");
}

std::vector<double> table_for(const Pass& pass, const Result& result) {
  std::vector<double> edges = *pass.recipe->table;
  for (const int quantity : pass.quantities) {
    for (Index n = 0; n <= pass.recipe->bins && pass.recipe->bins > 0; ++n)
      edges.push_back(result.quantities[quantity].histogram.edge(n));
  }
  return edges;
}

void check_block(const Cuboid& block, const Grid& grid) {
  for (int a = 0; a < 3; ++a) {
    if (block.first[a] >= 0 && block.size[a] >= 0 && block.size[a] <= grid.size[a] - block.first[a]) continue;
    throw InputError(fmt::format("a block of {} cells at ({}) is not a part of {}, which has {}",
                                 fmt::join(block.size, " x "), fmt::join(block.first, ", "), grid.name,
                                 fmt::join(grid.size, " x ")));
  }
}

}  // namespace startile::fields::detail

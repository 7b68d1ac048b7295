// The reduction on a core: a chunk of cells is gathered, and each statistic is a short loop over it.
#include <cstring>
#include <numbers>
#include <startile/codelets/fields/partials.hpp>
#include <startile/codelets/fields/reduce.hpp>
#include <startile/codelets/prelude/dispatch.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/fields/reduce_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::fields::detail::HWY_NAMESPACE {

// clang-format off
#include <startile/codelets/prelude/cpu.inl>
#include <startile/codelets/fields/vectors.inl>
#include <startile/codelets/fields/sums.inl>
#include <startile/codelets/fields/weighted.inl>
#include <startile/codelets/fields/derive.inl>
// clang-format on

/// One quantity's cells, a run at a time.
class Measurer {
 public:
  Measurer(const ReduceArgs& args, const Weighing& weighing, const Sources& of, const double* table, Index* result)
      : args_(args), weighing_(weighing), of_(of), table_(table), edges_(table + args.edges_at), result_(result) {}

  /// `next` is only fetched, and may be empty.
  void add(const Run& run, const Run& next) {
    ahead_ = {};
    for (int n = 0; n < operands_of(args_.kind); ++n) {
      gather(of_[n], args_.of[n], run, args_.kind == FIELD ? v_ : parts_[n]);
      if (next.count > 0) ahead_.aim(of_[n], args_.of[n], run, next);
    }
    take_values(run.count);
    if (args_.bins > 0) count_bins(run.count);
    if (args_.only_counts != 0) return;

    const Index plane = args_.per_plane != 0 ? Index{run.first[2]} * PARTIAL_WORDS : 0;
    Index* partial = result_ + args_.partial_at + plane;
    Extremes found = extremes_of(v_, run.count, ahead_);
    if (weighing_.sums != 0) add_weighted(partial, result_ + weighing_.partial_at + plane, run, found);
    if (weighing_.only_sums != 0) return;
    // A cell adds to a limb a few times at most.
    if ((partial[CELLS] + run.count) >> 24 != partial[CELLS] >> 24) carry_limbs(partial);
    partial[CELLS] += run.count;
    if (wants(SUM_E)) add_exp_terms(partial, run.count, found);
    int count = run.count;
    const bool has_oddities = !found.are_finite;
    if (has_oddities) {
      count = keep_finite(partial, run);
      found = extremes_of(e_, count, ahead_);
    }
    if (count == 0) return;
    note_extremes(partial, run, found);
    add_values(partial, has_oddities ? e_ : v_, count, found);
  }

 private:
  [[nodiscard]] ST_INLINE bool wants(int sum) const { return (args_.sums >> sum & 1) != 0; }

  HWY_NOINLINE void take_values(int count) {
    for (int at = 0; at < count && args_.kind != FIELD; at += width) {
      const real a = load(parts_[0] + at);
      const real b = load(parts_[1] + at);
      const real c = load(parts_[2] + at);
      store(args_.kind == VECTOR ? length_of(a, b, c) : alfven_speed(a, b, c, load(parts_[3] + at)), v_ + at);
      ahead_.step();
    }
  }

  HWY_NOINLINE void count_bins(int count) {
    const int bins = args_.bins;
    const double* HWY_RESTRICT edges = edges_;
    Index* HWY_RESTRICT counts = result_ + args_.counts_at;
    const double bins_per_unit = bins / (edges[bins] - edges[0]);
    for (int n = 0; n < count; ++n) {
      if (!std::isnan(v_.cells[n])) ++counts[count_of(v_.cells[n], edges, bins, bins_per_unit)];
    }
  }

  template <bool is_moderate, bool adds>
  HWY_NOINLINE void take_exp_terms(Chunk& of, int count) {
    for (int at = 0; at < count; at += width) {
      const real term = square_of_exp(load(of + at), is_moderate);
      store(adds ? load(e_ + at) + term : term, e_ + at);
      ahead_.step();
    }
  }

  /// Leaves the terms in `e_`, with 0 for a cell that is NaN. Returns whether all values are moderate.
  ST_INLINE bool take_exp_terms(int count, const Extremes& found) {
    const bool is_moderate = found.are_finite && found.top() < MODERATE;
    Chunk& first = args_.kind == FIELD ? v_ : parts_[0];
    is_moderate ? take_exp_terms<true, false>(first, count) : take_exp_terms<false, false>(first, count);
    for (int n = 1; n < operands_of(args_.kind); ++n)
      is_moderate ? take_exp_terms<true, true>(parts_[n], count) : take_exp_terms<false, true>(parts_[n], count);
    end_with_zeros(e_, count);
    for (int n = 0; n < count && !found.are_finite; ++n) e_.cells[n] = std::isnan(v_.cells[n]) ? 0 : e_.cells[n];
    return is_moderate;
  }

  HWY_NOINLINE void add_weighted(Index* partial, Index* weighted, const Run& run, const Extremes& found) {
    const int count = run.count;
    const auto is_wanted = [&](int sum) { return (weighing_.sums >> sum & 1) != 0; };
    if ((weighted[CELLS] + count) >> 24 != weighted[CELLS] >> 24) carry_limbs(partial), carry_limbs(weighted);
    weighted[CELLS] += count;
    gather_product(table_, weighing_.weights, run, weigher_.weights);
    for (int n = 0; n < count && !found.are_finite; ++n) {
      if (std::isnan(v_.cells[n])) weigher_.weights.cells[n] = 0;
    }
    if (weighing_.sums_weights != 0) weigher_.add_weights(partial, count, ahead_);
    if (is_wanted(SUM_E) && args_.kind != ALFVEN) {
      take_exp_terms(count, found);
      weigher_.add_products<Term::itself>(weighted, SUM_E, e_, count, ahead_);
    }
    for (int n = 0; n < round_up(count, width) && !found.are_finite; ++n)
      e_.cells[n] = is_finite(v_.cells[n]) ? v_.cells[n] : 0;
    Chunk& finite = found.are_finite ? v_ : e_;
    if (is_wanted(SUM_V)) weigher_.add_products<Term::itself>(weighted, SUM_V, finite, count, ahead_);
    if (is_wanted(SUM_P)) weigher_.add_products<Term::square>(weighted, SUM_P, finite, count, ahead_);
    if (is_wanted(SUM_L)) weigher_.add_products<Term::remainder>(weighted, SUM_L, finite, count, ahead_);
  }

  ST_INLINE void add_exp_terms(Index* partial, int count, const Extremes& found) {
    const bool is_moderate = take_exp_terms(count, found);
    if (!is_moderate || args_.kind != FIELD) return add_any(partial, SUM_E, e_, count, e_, ahead_);
    // The conversions round towards 0, and the margins allow for that and for the exponential's error.
    const auto binade = [](double a) { return static_cast<int>(2 * std::numbers::log2e * a); };
    add_terms<Term::itself>(partial, SUM_E, e_, count, {binade(found.most) + 2, binade(found.least) - 2 - 52}, e_,
                            ahead_);
  }

  [[nodiscard]] ST_INLINE Index place_of(const Run& run, int n) const {
    return args_.locates != 0 ? ~run.offset(args_.index, n) : 0;
  }

  /// Counts the others, and leaves these in `e_`.
  HWY_NOINLINE int keep_finite(Index* partial, const Run& run) {
    int kept = 0;
    for (int n = 0; n < run.count; ++n) {
      const double v = v_.cells[n];
      if (is_finite(v)) {
        e_.cells[kept++] = v;
        continue;
      }
      ++partial[oddity_of(v)];
      partial[place_of_oddity(v)] = greater_word(partial[place_of_oddity(v)], place_of(run, n));
    }
    std::fill(e_ + kept, e_ + narrow(round_up(kept, width)), e_.cells[0]);
    return kept;
  }

  ST_INLINE void note_extremes(Index* partial, const Run& run, const Extremes& found) {
    for (const int word : {MIN_KEY, MAX_KEY}) {
      const double extreme = word == MIN_KEY ? found.least : found.most;
      const std::uint64_t key = key_of(word == MIN_KEY ? -extreme : extreme);
      Index at = 0;
      const bool may_win = args_.locates != 0 && key >= static_cast<std::uint64_t>(partial[word]);
      for (int n = 0; n < run.count && may_win; ++n) {
        if (v_.cells[n] != extreme) continue;
        at = greater_word(at, place_of(run, n));
        n += run.size[0] - 1 - run.cell(n)[0];  // Indices rise along a row.
      }
      offer_extreme(partial + MIN_KEY, word, key, at);
    }
    if (args_.finds_least_positive == 0 || found.most <= 0) return;
    real least = found.most;
    for (int at = 0; at < run.count; at += width) {
      const real v = load(v_ + at);
      least = lesser(least, if_less(0.0, v, v, found.most));
    }
    partial[LEAST_POSITIVE_KEY] = greater_word(partial[LEAST_POSITIVE_KEY], key_of(-least_of(least)));
  }

  ST_INLINE void add_values(Index* partial, Chunk& v, int count, const Extremes& found) {
    if (found.top() == 0) return;
    end_with_zeros(v, count);
    const bool is_single = args_.kind == FIELD && args_.of[0].is_single != 0;
    const Reach reach = reach_of(found.top(), found.finest, is_single ? 24 : 53);
    const Reach squares = reach_of(found.top() * found.top(), found.finest * found.finest, is_single ? 48 : 53);
    Chunk& rest = parts_[0];
    if (wants(SUM_V)) add_terms<Term::itself>(partial, SUM_V, v, count, reach, rest, ahead_);
    if (wants(SUM_P)) add_terms<Term::square>(partial, SUM_P, v, count, squares, rest, ahead_);
    if (!wants(SUM_L) || is_single) return;
    const int top = squares.top > GREATEST_E ? squares.top : squares.top - 53;
    add_terms<Term::remainder>(partial, SUM_L, v, count, {top, 2 * reach.unit}, rest, ahead_);
  }

  Chunk v_;
  Chunk e_;
  std::array<Chunk, 4> parts_;
  Weigher weigher_;
  const ReduceArgs& args_;
  const Weighing& weighing_;
  const Sources& of_;
  const double* table_;
  const double* edges_;
  Index* result_;
  Lookahead ahead_;
};

void measure(const ReduceArgs& args, const Weighing& weighing, const Sources& of, const double* const& table,
             Index* const& result) {
  Measurer measurer(args, weighing, of, table, result);
  const std::array size{args.size[0], args.size[1], args.size[2]};
  const Index planes = args.per_plane != 0 ? size[2] : 1;
  const Index cells = Index{size[0]} * size[1] * (size[2] / planes);
  // Planes that interleave in memory are taken side by side, a few lines of the cache at a time.
  const bool interleave = planes > 1 && std::abs(args.of[0].step[2]) < std::abs(args.of[0].step[0]);
  const Index length = interleave ? chunk_cells / 2 : chunk_cells;
  const Index runs = ceil_div(cells, length);
  const auto run_at = [&](Index n) {
    if (n == planes * runs) return Run{size, {}, 0};
    const Index first = (interleave ? n / planes : n % runs) * length;
    const Index row = first / size[0];
    const Index z = row / size[1] + (interleave ? n % planes : n / runs);
    return Run{
        size, {narrow(first % size[0]), narrow(row % size[1]), narrow(z)}, narrow(std::min(length, cells - first))};
  };
  for (Index n = 0; n < planes * runs; ++n) measurer.add(run_at(n), run_at(n + 1));
}

}  // namespace startile::fields::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace startile::fields::detail {

/// Cells in a brick whose fields are used more than once, which should stay in the second cache.
static Index cached_cells(const Recipe& recipe) {
  const Index deepest = Cuboid{{}, {1, 1, 1}}.grown(recipe.widest_halo(recipe.inputs)).cells();
  return std::max<Index>((recipe.profile >= 0 ? 1 << 18 : 1 << 16) / std::ssize(recipe.halos), 16 * deepest);
}

void Workbench::prepare(const Recipe& recipe) {
  doubles.resize(std::max(doubles.size(), recipe.steps.size() * cached_cells(recipe)));
}

void accumulate(const Recipe& recipe, const Cuboid& cells, const Operands<const void*>& inputs, const double* edges,
                const PartialsLayout& partials, Index* result, Workbench& workbench) {
  const DefaultArithmetic arithmetic;
  workbench.prepare(recipe);
  const Layout& first = inputs.layouts[0];
  const Index most = recipe.steps.empty() && recipe.measures.size() == 1 ? cells.cells() : cached_cells(recipe);
  const AxisOrder order = order_of(cells.size, {first.step[0], first.step[1], first.step[2]});
  Bricks(cells, most, order, recipe.widest_halo(recipe.inputs)).for_each([&](const Cuboid& brick) {
    Operands<const void*> slots = inputs.at(brick.from(cells.first).first, recipe.inputs);
    follow<const void*>(
        recipe, brick, slots, workbench.doubles.data(), partials,
        [&](const Deriving& args, auto... of) { ST_DISPATCH(derive, args, Sources{of...}, workbench.doubles.data()); },
        [&](const Combining& args, auto... of) {
          ST_DISPATCH(combine, args, Sources{of...}, edges, workbench.doubles.data());
        },
        [&](const ReduceArgs& args, const Weighing& weighing, auto... of) {
          ST_DISPATCH(measure, args, weighing, Sources{of...}, edges, result);
        });
  });
  // `carry_partials` knows only the partials of planes.
  for (int n = 0; n < std::ssize(recipe.measures) && recipe.weighs_whole_apart(); ++n) {
    carry_limbs(result + recipe.whole_at(n, partials));
    carry_limbs(result + recipe.whole_at(n, partials) + PARTIAL_WORDS);
  }
}

void Reduce::run(Cpu cpu, const Args& a, const Many<In<float>>& singles, const Many<In<double>>& doubles,
                 In<double> edges, Scratch<double>, Out<Index> out) {
  const PartialsLayout partials = a.recipe->layout(a.cells);
  std::fill_n(out.data, out.size(), 0);
  accumulate(*a.recipe, a.cells,
             operands(a, singles, doubles, [](const auto& tile) -> const void* { return tile.data; }), edges.data,
             partials, out.data, cpu.cached<Workbench>("", [] { return std::make_unique<Workbench>(); }));
  carry_partials(partials, out.data);
}

}  // namespace startile::fields::detail
#endif

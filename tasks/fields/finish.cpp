#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <startile/codelets/fields/partials.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/finish.hpp>
#include <startile/tasks/fields/detail/formulas.hpp>
#include <startile/tasks/fields/detail/rounding.hpp>
#include <utility>

namespace startile::fields {

using namespace detail;

struct detail::PartialAccess {
  static Partial made(const Index* words, const Triple& grid, int sums) {
    Partial partial;
    static_assert(partial.words_.size() == PARTIAL_WORDS);
    std::copy_n(words, PARTIAL_WORDS, partial.words_.begin());
    carry_limbs(partial.words_.data());
    partial.grid_ = grid;
    partial.sums_ = sums;
    return partial;
  }

  /// The finite extremes, widened if they are equal.
  static void set_range(const Partial& partial, Histogram& histogram) {
    const bool is_logarithmic = histogram.is_logarithmic;
    const Index least = partial.words_[is_logarithmic ? LEAST_POSITIVE_KEY : MIN_KEY];
    double& lo = histogram.lo = least != 0 ? 0 - value_of_key(least) : is_logarithmic ? 1 : 0;
    double& hi = histogram.hi = least != 0 ? value_of_key(partial.words_[MAX_KEY]) : is_logarithmic ? 10 : 1;
    if (lo != hi) return;
    using Limits = std::numeric_limits<double>;
    lo = is_logarithmic ? std::max(lo / 2, Limits::denorm_min()) : lo - 0.5;
    hi = is_logarithmic ? std::min(hi * 2, Limits::max()) : hi + 0.5;
  }
};

void Partial::merge(const Partial& other) {
  constexpr Sheet one{1, 0, 1, 0};
  merge_sheet(one, words_.data(), one, other.words_.data());
  carry_limbs(words_.data());
  if (grid_[0] == 0) grid_ = other.grid_;
  sums_ &= other.sums_;
}

Statistics Partial::statistics(bool skip_nan) const {
  const DefaultArithmetic arithmetic;
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const Index plus = words_[PLUS_INFINITIES];
  const Index minus = words_[MINUS_INFINITIES];
  Statistics s{
      words_[CELLS] - (skip_nan ? words_[NANS] : 0), words_[NANS], plus + minus, nan, nan, nan, nan, nan, nan, nan};
  const auto place = [&](int word) -> std::optional<Triple> {
    if (words_[word] == 0) return {};
    const Index index = ~words_[word];
    return Triple{index % grid_[0], index / grid_[0] % grid_[1], index / grid_[0] / grid_[1]};
  };
  const bool has_finite = words_[MAX_KEY] != 0;
  s.min_at = place(minus > 0 ? MINUS_INFINITY_AT : has_finite ? MIN_AT : PLUS_INFINITY_AT);
  s.max_at = place(plus > 0 ? PLUS_INFINITY_AT : has_finite ? MAX_AT : MINUS_INFINITY_AT);
  s.nan_at = place(NAN_AT);
  if (s.count == 0) s.sum = 0;
  if (s.count == 0 || (s.nan > 0 && !skip_nan)) return s;

  const auto has = [&](int sum) { return (sums_ >> sum & 1) != 0; };
  const auto limbs = [&](int sum) { return words_.data() + Index{sum} * LIMBS; };
  const auto count = static_cast<double>(s.count);
  s.min = minus > 0 ? -HUGE_VAL : has_finite ? 0 - value_of_key(words_[MIN_KEY]) : HUGE_VAL;
  s.max = plus > 0 ? HUGE_VAL : has_finite ? value_of_key(words_[MAX_KEY]) : -HUGE_VAL;
  if (has(SUM_V) && (plus == 0 || minus == 0)) {
    s.sum = plus > 0 ? HUGE_VAL : minus > 0 ? -HUGE_VAL : rounded(limbs(SUM_V));
    s.mean = s.sum / count + 0;
  }
  const bool squares_overflow = s.inf > 0 || words_[INFINITE_P] > 0;
  if (has(SUM_P)) s.rms = squares_overflow ? HUGE_VAL : std::sqrt(rounded(limbs(SUM_P)) / count);
  if (has(SUM_E)) s.rms_exp = words_[INFINITE_E] > 0 ? HUGE_VAL : std::sqrt(rounded(limbs(SUM_E)) / count);
  // Squares that underflow would give a constant a deviation.
  if (has(SUM_L) && !squares_overflow)
    s.std = s.min == s.max ? 0 : deviation(s.count, limbs(SUM_V), limbs(SUM_P), limbs(SUM_L));
  return s;
}

const Quantity& Result::operator[](const std::string& name) const {
  const auto at = std::ranges::find(quantities, name, &Quantity::name);
  if (at == quantities.end()) throw InputError("the result has no quantity " + quoted(name));
  return *at;
}

void detail::finish(const Pass& pass, const Index* words, bool skip_nan, bool keeps_partials, Result& result) {
  const Recipe& recipe = *pass.recipe;
  const Sheet sheet = recipe.sheet(result.box);
  for (const int n : pass.quantities) {
    Quantity& quantity = result.quantities[n];
    Histogram& histogram = quantity.histogram;
    const Index* partials = std::exchange(words, words + words_of_quantity(sheet));
    if (const Index* counts = words - sheet.counts; recipe.bins > 0) {
      histogram.below = counts[0];
      std::copy_n(counts + 1, recipe.bins, histogram.counts.begin());
      histogram.above = counts[recipe.bins + 1];
    }
    if (recipe.only_counts) continue;
    quantity.profile.resize(recipe.profile >= 0 ? sheet.planes : 0);
    quantity.partials.resize(keeps_partials ? sheet.planes : 0);
    const int sums = quantity.has_rms_exp ? recipe.sums : recipe.sums & ~(1 << SUM_E);
    Partial total;
    for (Index plane = 0; plane < sheet.planes; ++plane) {
      const Partial partial = PartialAccess::made(partials + plane * PARTIAL_WORDS, recipe.grid, sums);
      if (recipe.profile >= 0) quantity.profile[plane] = partial.statistics(skip_nan);
      if (keeps_partials) quantity.partials[plane] = partial;
      total.merge(partial);
    }
    quantity.total = total.statistics(skip_nan);
    if (recipe.bins == 0 && !histogram.counts.empty()) PartialAccess::set_range(total, histogram);
  }
}

void detail::check_covered(const Result& result, bool skip_nan) {
  const Statistics& first = result.quantities[0].total;
  const Index cells = first.count + (skip_nan ? first.nan : 0);
  if (cells == result.box.cells()) return;
  throw InputError(fmt::format("the blocks hold {} cells of the box, which has {}: check their sizes and origins",
                               cells, result.box.cells()));
}

}  // namespace startile::fields

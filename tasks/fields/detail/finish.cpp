#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <startile/codelets/fields/partials.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/finish.hpp>

namespace startile::fields {

using namespace detail;

struct detail::PartialAccess {
  /// `weighted` is read only if the recipe has weighted sums.
  static Partial made(const Index* words, const Index* weighted, const Recipe& recipe, bool has_rms_exp) {
    Partial partial;
    static_assert(partial.words_.size() == PARTIAL_WORDS && partial.weighted_words_.size() == PARTIAL_WORDS);
    std::copy_n(words, PARTIAL_WORDS, partial.words_.begin());
    carry_limbs(partial.words_.data());
    if (recipe.weighted_sums != 0) set_weighted(partial, words, weighted, false);
    const int possible_sums = has_rms_exp ? ~0 : ~(1 << SUM_E);
    partial.grid_ = recipe.grid;
    partial.sums_ = recipe.sums & possible_sums;
    partial.weighted_sums_ = static_cast<short>(recipe.weighted_sums & possible_sums);
    partial.is_over_volume_ = recipe.sums_weights;
    return partial;
  }

  /// Replaces the sums of products, and with `takes_weights` the sum of the weights.
  static void set_weighted(Partial& partial, const Index* words, const Index* weighted, bool takes_weights) {
    std::copy_n(weighted, ADDED_WORDS, partial.weighted_words_.begin());
    partial.weighted_words_[CELLS] = 0;  // Kernels count there as suits them.
    carry_limbs(partial.weighted_words_.data());
    if (!takes_weights) return;
    constexpr Index first = Index{SUM_W} * LIMBS;
    std::copy_n(words + first, LIMBS, partial.words_.begin() + first);
    carry_limbs(partial.words_.data());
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

void detail::finish(const Pass& pass, const Index* words, bool skip_nan, bool keeps_partials, Result& result) {
  const Recipe& recipe = *pass.recipe;
  const PartialsLayout layout = recipe.layout(result.box);
  const Index measures = std::ssize(pass.quantities);
  for (int n = 0; n < measures; ++n) {
    Quantity& quantity = result.quantities[pass.quantities[n]];
    Histogram& histogram = quantity.histogram;
    const Index* partials = words + n * words_of_quantity(layout);
    const Index* weighted = recipe.weighted_sums != 0 ? partials + measures * words_of_quantity(layout) : partials;
    if (const Index* counts = partials + Index{layout.planes} * PARTIAL_WORDS; recipe.bins > 0) {
      histogram.below = counts[0];
      std::copy_n(counts + 1, recipe.bins, histogram.counts.begin());
      histogram.above = counts[recipe.bins + 1];
    }
    if (recipe.only_counts) continue;
    quantity.profile.resize(recipe.profile >= 0 ? layout.planes : 0);
    quantity.partials.resize(keeps_partials ? layout.planes : 0);
    Partial total;
    for (Index plane = 0; plane < layout.planes; ++plane) {
      const Partial partial = PartialAccess::made(partials + plane * PARTIAL_WORDS, weighted + plane * PARTIAL_WORDS,
                                                  recipe, quantity.has_rms_exp);
      if (recipe.profile >= 0) quantity.profile[plane] = partial.statistics(skip_nan);
      if (keeps_partials) quantity.partials[plane] = partial;
      total.merge(partial);
    }
    if (recipe.weighs_whole_apart()) {
      const Index* whole = words + recipe.whole_at(n, layout);
      PartialAccess::set_weighted(total, whole, whole + PARTIAL_WORDS, recipe.sums_weights);
    }
    quantity.total = total.statistics(skip_nan);
    if (recipe.bins == 0 && !histogram.counts.empty()) PartialAccess::set_range(total, histogram);
  }
}

std::uint64_t detail::checksum_of(const Cuboid& cells) {
  const auto scrambled = [](Index place, int axis) {
    const std::uint64_t bits = static_cast<std::uint64_t>(3 * place + axis + 1) * 0x9E3779B97F4A7C15;
    return (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9;
  };
  std::uint64_t product = 1;
  for (int a = 0; a < 3; ++a) product *= scrambled(cells.end(a), a) - scrambled(cells.first[a], a);
  return product;
}

void detail::check_covered(const Result& result, bool skip_nan, std::uint64_t checksum) {
  const Statistics& first = result.quantities[0].total;
  const Index cells = first.count + (skip_nan ? first.nan : 0);
  if (cells == result.box.cells()) {
    if (checksum == checksum_of(result.box)) return;
    throw InputError("the blocks hold some cells of the box twice, and others not at all: check their origins");
  }
  throw InputError(fmt::format("the blocks hold {} cells of the box, which has {}: check their sizes and origins",
                               cells, result.box.cells()));
}

}  // namespace startile::fields

#include <cmath>
#include <limits>
#include <startile/codelets/fields/partials.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/formulas.hpp>
#include <startile/tasks/fields/detail/rounding.hpp>
#include <startile/tasks/fields/result.hpp>

namespace startile::fields {

using namespace detail;

void Partial::merge(const Partial& other) {
  constexpr PartialsLayout one{1, 0, 1, 0};
  merge_partials(one, words_.data(), one, other.words_.data());
  carry_limbs(words_.data());
  if (other.weighted_sums_ != 0) {
    merge_partials(one, weighted_words_.data(), one, other.weighted_words_.data());
    carry_limbs(weighted_words_.data());
  }
  if (grid_[0] == 0) grid_ = other.grid_;
  sums_ &= other.sums_;
  weighted_sums_ = static_cast<short>(weighted_sums_ & other.weighted_sums_);
  is_over_volume_ = is_over_volume_ && other.is_over_volume_;
}

Statistics Partial::statistics(bool skip_nan) const {
  const DefaultArithmetic arithmetic;
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const Index plus = words_[PLUS_INFINITIES];
  const Index minus = words_[MINUS_INFINITIES];
  Statistics s{words_[CELLS] - (skip_nan ? words_[NANS] : 0),
               words_[NANS],
               plus + minus,
               nan,
               nan,
               nan,
               nan,
               nan,
               nan,
               nan,
               nan};
  const auto place = [&](int word) -> std::optional<Triple> {
    if (words_[word] == 0) return {};
    const Index index = ~words_[word];
    return Triple{index % grid_[0], index / grid_[0] % grid_[1], index / grid_[0] / grid_[1]};
  };
  const bool has_finite = words_[MAX_KEY] != 0;
  s.min_at = place(minus > 0 ? MINUS_INFINITY_AT : has_finite ? MIN_AT : PLUS_INFINITY_AT);
  s.max_at = place(plus > 0 ? PLUS_INFINITY_AT : has_finite ? MAX_AT : MINUS_INFINITY_AT);
  s.nan_at = place(NAN_AT);
  if (s.count == 0) s.sum = s.integral = 0;
  if (s.count == 0 || (s.nan > 0 && !skip_nan)) return s;

  s.min = minus > 0 ? -HUGE_VAL : has_finite ? 0 - value_of_key(words_[MIN_KEY]) : HUGE_VAL;
  s.max = plus > 0 ? HUGE_VAL : has_finite ? value_of_key(words_[MAX_KEY]) : -HUGE_VAL;
  const auto limbs = [](const auto& words, int sum) { return words.data() + Index{sum} * LIMBS; };
  // A product of a value and a volume may be infinite too.
  const auto signed_sum = [&](const auto& words) {
    const bool has_plus = plus + words[PLUS_INFINITIES] > 0;
    const bool has_minus = minus + words[MINUS_INFINITIES] > 0;
    return has_plus && has_minus ? nan : has_plus ? HUGE_VAL : has_minus ? -HUGE_VAL : rounded(limbs(words, SUM_V));
  };
  if ((sums_ >> SUM_V & 1) != 0) s.sum = signed_sum(words_);
  if ((weighted_sums_ >> SUM_V & 1) != 0) s.integral = signed_sum(weighted_words_);

  const auto& words = is_over_volume_ ? weighted_words_ : words_;
  const auto has = [&](int sum) { return ((is_over_volume_ ? weighted_sums_ : sums_) >> sum & 1) != 0; };
  const double weight = is_over_volume_ ? rounded(limbs(words_, SUM_W)) : static_cast<double>(s.count);
  if (weight == 0) return s;
  if (has(SUM_V)) s.mean = (is_over_volume_ ? s.integral : s.sum) / weight + 0;
  const bool squares_overflow = s.inf > 0 || words[INFINITE_P] > 0;
  if (has(SUM_P)) s.rms = squares_overflow ? HUGE_VAL : std::sqrt(rounded(limbs(words, SUM_P)) / weight);
  if (has(SUM_E)) s.rms_exp = words[INFINITE_E] > 0 ? HUGE_VAL : std::sqrt(rounded(limbs(words, SUM_E)) / weight);
  if (!has(SUM_L) || squares_overflow) return s;
  std::array<Index, LIMBS> count{};
  add_scaled(count.data(), {s.count, 1074});
  // Squares that underflow would give a constant a deviation.
  s.std = s.min == s.max ? 0
                         : deviation(is_over_volume_ ? limbs(words_, SUM_W) : count.data(), limbs(words, SUM_V),
                                     limbs(words, SUM_P), limbs(words, SUM_L));
  return s;
}

const Quantity& Result::operator[](const std::string& name) const {
  const auto at = std::ranges::find(quantities, name, &Quantity::name);
  if (at == quantities.end()) throw InputError("the result has no quantity " + quoted(name));
  return *at;
}

}  // namespace startile::fields

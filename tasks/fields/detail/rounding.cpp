#include <cmath>
#include <startile/codelets/fields/recipe.hpp>
#include <startile/tasks/fields/detail/rounding.hpp>

namespace startile::fields::detail {

namespace {

constexpr int unit = -1074;

/// An integer in two's complement, in digits of 32 bits from the least on. It holds the square of any accumulator.
class Wide {
 public:
  /// Adds x times 2^(32 at).
  void add(__int128 x, int at) {
    for (; at < size && x != 0; ++at, x >>= 32) {
      x += digits_[at];
      digits_[at] = static_cast<std::uint32_t>(x);
    }
  }

  /// Adds an accumulator times this factor, which is under 2^63, and times 2^bits.
  void add(const Index* limbs, Index factor, int bits) {
    __int128 carry = 0;
    for (int j = 0; j < LIMBS; ++j) {
      carry += static_cast<__int128>(limbs[j]) * factor * (Index{1} << bits % 32) + digits_[j + bits / 32];
      digits_[j + bits / 32] = static_cast<std::uint32_t>(carry);
      carry >>= 32;
    }
    add(carry, LIMBS + bits / 32);
  }

  [[nodiscard]] bool is_negative() const { return digits_.back() >> 31 != 0; }
  [[nodiscard]] Index digit(int n) const { return digits_[n]; }

  /// One that is not negative, as mantissa * 2^shift.
  struct Rounded {
    double mantissa = 0;
    int shift = 0;
  };
  [[nodiscard]] Rounded rounded() const {
    int top = size - 1;
    while (top > 2 && digits_[top] == 0) --top;
    const auto wide = [&](int n) { return static_cast<unsigned __int128>(digits_[n]); };
    unsigned __int128 head = wide(top) << 64 | wide(top - 1) << 32 | wide(top - 2);
    // With digits below it the head has over 64 bits, so its last can stand for them. The conversion then rounds.
    if (std::any_of(digits_.begin(), digits_.begin() + top - 2, [](std::uint32_t digit) { return digit != 0; }))
      head |= 1;
    return {static_cast<double>(head), 32 * (top - 2)};
  }

 private:
  static constexpr int size = 2 * LIMBS + 2;
  std::array<std::uint32_t, size> digits_{};
};

Wide magnitude_of(const Index* sum) {
  Wide magnitude;
  magnitude.add(sum, sum[LIMBS - 1] < 0 ? -1 : 1, 0);
  return magnitude;
}

}  // namespace

double rounded(const Index* sum) {
  // A subnormal has fewer than 53 bits, so the scaling never rounds again.
  const auto [mantissa, shift] = magnitude_of(sum).rounded();
  return std::ldexp(sum[LIMBS - 1] < 0 ? -mantissa : mantissa, shift + unit);
}

double deviation(const Index* weight, const Index* v, const Index* p, const Index* l) {
  Wide bracket;  // In units of 2^(2 unit).
  const Wide sum = magnitude_of(v);
  std::array<Index, LIMBS> digits{};
  for (int j = 0; j < LIMBS; ++j) digits[j] = sum.digit(j);
  for (int j = 0; j < LIMBS; ++j) {
    if (weight[j] != 0) bracket.add(p, weight[j], 32 * j);
    if (weight[j] != 0) bracket.add(l, weight[j], 32 * j);
    if (digits[j] != 0) bracket.add(digits.data(), -digits[j], 32 * j);
  }
  if (bracket.is_negative()) return 0;
  const auto [mantissa, shift] = bracket.rounded();
  const auto [divisor, divisor_shift] = magnitude_of(weight).rounded();
  return std::ldexp(std::sqrt(mantissa) / divisor, shift / 2 - divisor_shift);
}

}  // namespace startile::fields::detail

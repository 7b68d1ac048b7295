// What a .math.h file in plain scalars needs on the host. Its functions inline into loops that the compiler vectorises.
#pragma once

#include <bit>
#include <cmath>

#define ST_FN [[gnu::always_inline]] static inline
#define ST_UNROLL _Pragma("GCC unroll 32")
#define ST_CONSTANT(value) static_cast<scalar>(value)
#define ST_CONSTEXPR static constexpr
#define ST_ZEROS \
  {}
#define ST_UNROLL_IN_HARDWARE
#define ST_GLOBAL
#define ST_LOCAL
// The compiler fuses it where the instruction set can. std::fma would call the library elsewhere.
#define ST_FUSED(a, b, c) ((a) * (b) + (c))

namespace startile {
ST_FN int bits_of(float value) { return std::bit_cast<int>(value); }
ST_FN long long_of(double value) { return std::bit_cast<long>(value); }
ST_FN double double_of(long bits) { return std::bit_cast<double>(bits); }
ST_FN int high_bits_of(double value) { return static_cast<int>(long_of(value) >> 32); }
}  // namespace startile

// Functions of the host that give the same bits on every machine, which a library's do not.
#pragma once

namespace startile::fields::detail {

// IEEE's 128 bits.
#if __LDBL_MANT_DIG__ == 113
using Quad = long double;
#else
using Quad = __float128;
#endif

inline constexpr Quad ln2 = Quad{0x1.62e42fefa39efp-1} + Quad{0x1.abc9e3b39803fp-56};

/// Returns the base-2 logarithm of a finite number above 0.
Quad log2_of(double x);

struct SineAndCosine {
  double sine;
  double cosine;
};
/// Returns the sine and cosine of an angle from −2π to 2π.
SineAndCosine sine_and_cosine(double angle);

}  // namespace startile::fields::detail

#pragma once

#include <startile/runtime/view.hpp>

namespace startile::formats {

/// How a file stores each value of an array. A complex one is a real part and then an imaginary part.
enum class Element { float32, float64, complex64, complex128, complex_int16, complex_float16 };

constexpr bool is_complex(Element element) { return element >= Element::complex64; }

constexpr Index bytes_in(Element element) {
  return element == Element::complex128 ? 16 : element == Element::float64 || element == Element::complex64 ? 8 : 4;
}

}  // namespace startile::formats

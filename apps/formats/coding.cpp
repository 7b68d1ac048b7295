#include <array>
#include <cstdint>
#include <cstring>
#include <startile/apps/formats/coding.hpp>

namespace startile::formats {

namespace {

/// Works from the last value to the first, so that wider results overwrite only values that have been read.
template <class From, class To, class Convert>
void convert_in_place(void* values, Index count, Convert convert) {
  auto* bytes = static_cast<std::byte*>(values);
  for (Index n = count - 1; n >= 0; --n) {
    From stored;
    std::memcpy(&stored, bytes + n * sizeof(From), sizeof(From));
    const auto value = static_cast<To>(convert(stored));
    std::memcpy(bytes + n * sizeof(To), &value, sizeof(To));
  }
}

template <class Real>
void decode_reals(const Coding& coding, void* values, Index count) {
  if (coding.is_scaled() || coding.least != -Coding::unbounded || coding.most != Coding::unbounded) {
    const auto value_of = [&](Real stored) { return coding.value_of(stored); };
    return (coding.is_scaled() ? convert_in_place<Real, double, decltype(value_of)>
                               : convert_in_place<Real, Real, decltype(value_of)>)(values, count, value_of);
  }
  // Most files have only a mark, and a plain search for it is several times as fast.
  auto* reals = static_cast<Real*>(values);
  for (const double mark : coding.marks) std::replace(reals, reals + count, static_cast<Real>(mark), Real{NAN});
}

template <class From, class To>
void decode_pairs(const Coding& coding, void* values, Index count) {
  using Result = std::array<To, 2>;
  convert_in_place<std::array<From, 2>, Result>(values, count, [&](const std::array<From, 2>& stored) {
    const auto [real, imaginary] = stored;
    if ((imaginary == 0 || imaginary == real) && coding.has_mark(real)) return Result{};
    return Result{static_cast<To>(real * coding.scale), static_cast<To>(imaginary * coding.scale)};
  });
}

}  // namespace

Coding rounded_for(Element stored, Coding coding) {
  if (stored != Element::float32 && stored != Element::complex64) return coding;
  for (double& mark : coding.marks) mark = static_cast<float>(mark);
  return coding;
}

bool needs_decoding(const Coding& coding, Element stored) {
  if (!is_complex(stored)) return coding != Coding{};
  return coding.is_scaled() || std::ranges::any_of(coding.marks, [](double mark) { return mark != 0; });
}

Element decoded_element(const Coding& coding, Element stored) {
  if (!coding.is_scaled()) return stored;
  return is_complex(stored) ? Element::complex64 : Element::float64;
}

void decode(const Coding& coding, Element stored, void* values, Index count) {
  const Coding rounded = rounded_for(stored, coding);
  if (stored == Element::float32) {
    decode_reals<float>(rounded, values, count);
  } else if (stored == Element::float64) {
    decode_reals<double>(rounded, values, count);
  } else if (stored == Element::complex_int16) {
    using Short = std::int16_t;
    (coding.is_scaled() ? decode_pairs<Short, float> : decode_pairs<Short, Short>)(rounded, values, count);
  } else {
    decode_pairs<float, float>(rounded, values, count);
  }
}

}  // namespace startile::formats

// What a file declares about its stored numbers: which of them mark missing values, and how the rest are scaled.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <startile/apps/formats/element.hpp>
#include <vector>

namespace startile::formats {

/// The marks and the valid range apply to the stored number. Any other number stands for stored * scale + offset.
struct Coding {
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  std::vector<double> marks = {};
  double least = -unbounded;
  double most = unbounded;
  double scale = 1;
  double offset = 0;

  bool operator==(const Coding&) const = default;
  [[nodiscard]] bool is_scaled() const { return scale != 1 || offset != 0; }
  [[nodiscard]] bool has_mark(double mark) const { return std::find(marks.begin(), marks.end(), mark) != marks.end(); }

  /// A NaN is missing whether or not it is declared, and so needs no mark.
  void add_mark(double mark) {
    if (!std::isnan(mark) && !has_mark(mark)) marks.push_back(mark);
  }

  /// Adds what a second description of the same numbers declares. Its scaling counts only if this one has none.
  void add(const Coding& other) {
    for (const double mark : other.marks) add_mark(mark);
    least = std::max(least, other.least);
    most = std::min(most, other.most);
    if (is_scaled()) return;
    scale = other.scale;
    offset = other.offset;
  }

  /// Returns the real value that a stored number stands for, which is NaN if it is missing.
  [[nodiscard]] double value_of(double stored) const {
    if (stored < least || stored > most || has_mark(stored)) return std::numeric_limits<double>::quiet_NaN();
    return is_scaled() ? stored * scale + offset : stored;
  }
};

/// Returns the coding with its marks rounded as this type would store them. Headers often give them more digits.
Coding rounded_for(Element stored, Coding coding);
/// Whether `decode` could change any value of this type.
bool needs_decoding(const Coding& coding, Element stored);
/// Returns the type that `decode` gives: scaled reals become float64, and scaled pairs complex64.
Element decoded_element(const Coding& coding, Element stored);

/// Decodes `count` values of float32, float64, complex64 or complex_int16 in place, in memory that has room for the
/// decoded type. A missing real value becomes NaN. A complex value is missing if its real part is a mark and its
/// imaginary part is that mark or 0. It then becomes 0, as a radar image's empty pixels are.
void decode(const Coding& coding, Element stored, void* values, Index count);

}  // namespace startile::formats

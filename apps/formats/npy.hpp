// NumPy's .npy files.
#pragma once

#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/element.hpp>

namespace startile::formats {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyHeader {
  std::vector<Index> shape;
  Element element = Element::float32;
  std::endian order = std::endian::little;
  Index offset = 0;  ///< Of the values.
  bool is_fortran_order = false;
};

/// Refuses anything but floats and, if it `takes_complex`, their pairs.
NpyHeader read_npy_header(const BinaryFile& file, bool takes_complex);
/// Refuses a file that is too short for its array, or that holds further values, as one does after several calls of
/// numpy.save. The shape must have been checked against limits.
void check_npy_length(const BinaryFile& file, const NpyHeader& header);

}  // namespace startile::formats

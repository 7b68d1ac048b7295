// NumPy's .npy files.
#pragma once

#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/element.hpp>

namespace startile::formats {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyHeader {
  std::vector<Index> shape;  ///< In C order.
  Element element = Element::float32;
  std::endian order = std::endian::little;
  Index offset = 0;  ///< Of the values.
};

/// Refuses Fortran order, and anything but floats and their complex pairs.
NpyHeader read_npy_header(const BinaryFile& file);

}  // namespace startile::formats

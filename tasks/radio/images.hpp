/// \file
/// Where the radio jobs keep their images: in arrays or in files.
#pragma once

#include <startile/runtime/error.hpp>
#include <startile/tasks/radio.hpp>
#include <variant>

namespace startile::radio {

/// An image that is read and written in bands of whole rows, so that it need not fit the memory. Workers call `read`
/// and `write` for different rows at once. The job chooses the precision. A job skips an image whose `write` is empty.
struct ImageStore {
  /// Fills every pixel of a view that has the shape of `rows`.
  std::function<void(const Box& rows, std::variant<View<float>, View<double>> pixels)> read = {};
  /// Stores a view that has the shape of `rows`.
  std::function<void(const Box& rows, std::variant<In<float>, In<double>> pixels)> write = {};
  /// True if every rank may write its own rows, as to a shared file. Otherwise all rows are written on rank 0.
  bool is_file = false;
};

/// Returns a store in the caller's array, which is [ny][nx] in the host's memory. V is float or double. An array of
/// const V is only read, and an empty array gives a store that takes no pixels.
template <class V>
ImageStore store_in(View<V> array) {
  const auto copy = [](const auto& from, const auto& to) {
    for (Index y = 0; y < from.shape.ny; ++y) std::copy_n(from.row(y), from.shape.nx, to.row(y));
  };
  const auto part = [array](const Box& rows) {
    if (rows.nx != array.shape.nx || rows.y + rows.ny > array.shape.ny)
      throw InputError("an array does not have the shape of the image");
    return array.part(rows);
  };
  ImageStore store;
  if (array.size() == 0) return store;
  store.read = [=](const Box& rows, auto pixels) { std::visit([&](auto to) { copy(part(rows), to); }, pixels); };
  if constexpr (!std::is_const_v<V>) {
    store.write = [=](const Box& rows, auto pixels) { std::visit([&](auto from) { copy(from, part(rows)); }, pixels); };
  }
  return store;
}

/// The images of one group of channels. Only CLEAN uses the last three.
struct ImageSet {
  ImageStore dirty = {};  ///< In Jy per beam, as are `residual` and `restored`.
  ImageStore psf = {};    ///< The point spread function, with a peak of 1.
  ImageStore residual = {};
  ImageStore model = {};  ///< In Jy per pixel.
  ImageStore restored = {};
};

}  // namespace startile::radio

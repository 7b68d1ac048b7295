// Numbers that a file holds in either byte order, at any alignment.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <startile/runtime/view.hpp>
#include <tuple>

namespace startile::formats {

template <class Word>
Word swapped(Word word) {
  if constexpr (sizeof(Word) == 2) return __builtin_bswap16(word);
  if constexpr (sizeof(Word) == 4) return __builtin_bswap32(word);
  if constexpr (sizeof(Word) == 8) return __builtin_bswap64(word);
  return word;
}

/// Copies every `stride`th number of `width` bytes, and reverses its bytes if it `swaps`. `to` may be `from`.
template <std::size_t width>
void copy_numbers(const void* from, Index count, bool swaps, void* to, Index stride = 1) {
  using Words = std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>;
  if (stride == 1 && !swaps) {
    if (from != to) std::memcpy(to, from, count * width);
    return;
  }
  Index n = 0;
  if constexpr (width == 4) {
    // Shifting four words at once compiles to vector instructions on every processor, unlike swapping single words.
    using Four = std::uint32_t __attribute__((vector_size(16)));
    for (Four words{}; stride == 1 && n + 4 <= count; n += 4) {
      std::memcpy(&words, static_cast<const std::byte*>(from) + 4 * n, sizeof words);
      words = words << 16 | words >> 16;
      words = (words & 0x00ff00ffU) << 8 | (words >> 8 & 0x00ff00ffU);
      std::memcpy(static_cast<std::byte*>(to) + 4 * n, &words, sizeof words);
    }
  }
  for (; n < count; ++n) {
    std::tuple_element_t<std::countr_zero(width), Words> word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(from) + n * stride * Index{width}, width);
    word = swaps ? swapped(word) : word;
    std::memcpy(static_cast<std::byte*>(to) + n * width, &word, width);
  }
}

template <class T>
T from_bytes(const void* bytes, std::endian order) {
  T number = 0;
  copy_numbers<sizeof(T)>(bytes, 1, order != std::endian::native, &number);
  return number;
}

}  // namespace startile::formats

// Values as bytes, for messages between ranks. A struct takes part by being trivially copyable or by having `fields`.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace startile::detail {

template <class Archive, class T>
void transfer(Archive& archive, T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    archive.bytes(&value, sizeof value);
  } else if constexpr (requires { value.resize(0); }) {
    std::size_t size = value.size();
    archive.bytes(&size, sizeof size);
    value.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      if (size > 0) archive.bytes(value.data(), size * sizeof(typename T::value_type));
    } else {
      for (auto& element : value) transfer(archive, element);
    }
  } else {
    value.fields([&](auto&... members) { (transfer(archive, members), ...); });
  }
}

template <class T>
std::string pack(T value) {
  struct {
    std::string text;
    void bytes(const void* data, std::size_t size) { text.append(static_cast<const char*>(data), size); }
  } writer;
  transfer(writer, value);
  return std::move(writer.text);
}

template <class T>
T unpack(std::string_view text) {
  struct {
    std::string_view rest;
    void bytes(void* data, std::size_t size) {
      if (size > rest.size()) throw std::runtime_error("the ranks run different versions of startile");
      std::memcpy(data, rest.data(), size);
      rest.remove_prefix(size);
    }
  } reader{text};
  T value{};
  transfer(reader, value);
  return value;
}

}  // namespace startile::detail

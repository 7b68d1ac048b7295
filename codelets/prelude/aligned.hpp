#pragma once

#include <memory>
#include <startile/runtime/view.hpp>
#include <vector>

namespace startile::detail {

/// A CPU kernel's own array of zeros, aligned for any vector.
template <class T>
class Aligned {
 public:
  explicit Aligned(Index count) : memory_(count + 64 / sizeof(T)) {
    void* start = memory_.data();
    std::size_t room = memory_.size() * sizeof(T);
    data = static_cast<T*>(std::align(64, count * sizeof(T), start, room));
  }
  Aligned(const Aligned&) = delete;
  Aligned& operator=(const Aligned&) = delete;
  T* data = nullptr;

 private:
  std::vector<T> memory_;
};

}  // namespace startile::detail

#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <startile/runtime/view.hpp>

namespace startile::formats {

/// The chunks that were used last. Threads that want the same one wait while the first of them unpacks it.
class ChunkCache {
 public:
  struct Chunk {
    std::mutex unpacking;
    std::vector<std::byte> bytes;
  };

  explicit ChunkCache(Index capacity) : capacity_(capacity) {}

  template <class Unpack>
  std::shared_ptr<const Chunk> get(Index key, Unpack unpack) {
    const std::shared_ptr<Chunk> chunk = entry(key);
    const std::scoped_lock lock(chunk->unpacking);
    if (chunk->bytes.empty()) chunk->bytes = unpack();
    return chunk;
  }

 private:
  using Order = std::list<std::pair<Index, std::shared_ptr<Chunk>>>;

  std::shared_ptr<Chunk> entry(Index key) {
    const std::scoped_lock lock(mutex_);
    const auto [place, is_new] = places_.try_emplace(key);
    if (is_new) place->second = order_.emplace(order_.end(), key, std::make_shared<Chunk>());
    order_.splice(order_.begin(), order_, place->second);
    std::shared_ptr<Chunk> chunk = place->second->second;
    for (; std::ssize(order_) > capacity_; order_.pop_back()) places_.erase(order_.back().first);
    return chunk;
  }

  Index capacity_;
  std::mutex mutex_;
  Order order_;
  std::map<Index, Order::iterator> places_;
};

}  // namespace startile::formats

#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <startile/runtime/view.hpp>

namespace startile::formats {

/// The chunks that were used last. Threads that want the same one wait while the first of them unpacks it.
class ChunkCache {
 public:
  /// It keeps `capacity` chunks, and serves `readers` threads at a time.
  ChunkCache(Index capacity, Index readers) : capacity_(capacity), turns_(readers) {}

  template <class Unpack, class Use>
  void visit(Index key, Unpack unpack, Use use) {
    const std::shared_ptr<void> turn = take_turn();
    const std::shared_ptr<Chunk> chunk = entry(key);
    std::unique_lock lock(chunk->unpacking);
    if (chunk->bytes.empty()) chunk->bytes = unpack();
    lock.unlock();
    use(chunk->bytes);
  }

 private:
  struct Chunk {
    std::mutex unpacking;
    std::vector<std::byte> bytes;
  };
  using Order = std::list<std::pair<Index, std::shared_ptr<Chunk>>>;

  std::shared_ptr<void> take_turn() {
    std::unique_lock lock(mutex_);
    turn_ended_.wait(lock, [&] { return turns_ > 0; });
    --turns_;
    return {nullptr, [this](void*) {
              const std::scoped_lock again(mutex_);
              ++turns_;
              turn_ended_.notify_one();
            }};
  }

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
  Index turns_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  Order order_;
  std::map<Index, Order::iterator> places_;
};

}  // namespace startile::formats

#pragma once

#include <memory>
#include <startile/runtime/view.hpp>

namespace startile {

namespace detail {
struct TileState;
template <class Parameter>
struct Binder;
}  // namespace detail

/// A block of data that tasks read and write, and that the runtime moves to where they run. Copies refer to the same
/// tile, which lives until the last of them and the last task on it are gone. It must not outlive its session.
template <class T>
class Tile {
 public:
  Tile() = default;
  /// Any tile can stand for a read-only one.
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  Tile(const Tile<U>& other) : state_(other.state_), shape_(other.shape_) {}

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] Index size() const { return shape_.size(); }
  /// False for a tile that is not on this rank.
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend class Graph;
  friend class Tile<const T>;
  template <class Parameter>
  friend struct detail::Binder;
  Tile(std::shared_ptr<detail::TileState> state, const Shape& shape) : state_(std::move(state)), shape_(shape) {}

  std::shared_ptr<detail::TileState> state_;
  Shape shape_;
};

}  // namespace startile

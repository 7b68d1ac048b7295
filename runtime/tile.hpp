/// @file
/// The handle of a block of data in a Graph.
#pragma once

#include <memory>
#include <startile/runtime/view.hpp>

namespace startile {

namespace detail {
struct TileState;
template <class Parameter>
struct Binder;
}  // namespace detail

/// A block of data that tasks read and write, and that the runtime moves to where they run. A Graph makes tiles.
///
/// Copies of a Tile refer to the same data, which lives until the last copy and the last task on it are gone. A tile
/// must not outlive its session.
template <class T>
class Tile {
 public:
  /// Makes a handle that refers to no data.
  Tile() = default;
  /// Converts a tile to a read-only handle of the same data.
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  Tile(const Tile<U>& other) : state_(other.state_), shape_(other.shape_) {}

  /// Returns the tile's extents, in elements.
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// Returns the number of elements.
  [[nodiscard]] Index size() const { return shape_.size(); }
  /// Returns whether the handle refers to data on this rank. A default-constructed handle does not.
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

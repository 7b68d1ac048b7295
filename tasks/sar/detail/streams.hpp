// How images reach tasks and leave them, whether they lie in memory or in files.
#pragma once

#include <startile/tasks/sar/detail/frame.hpp>

namespace startile::sar::detail {

using Complex = std::complex<float>;

inline Box shifted(const Box& box, Index x, Index y) { return {box.x + x, box.y + y, box.nx, box.ny}; }

class Input {
 public:
  explicit Input(const std::optional<Raster>& raster);

  /// Returns a tile with this box of the raster, or an empty tile if there is no raster.
  [[nodiscard]] Tile<const Word> tile(Graph& graph, const Box& box, Priority priority = {}) const;
  /// Returns this box of a raster that lies in memory, or an empty view if there is no raster.
  [[nodiscard]] In<Word> view(const Box& box) const;
  [[nodiscard]] Index samples() const { return raster_->samples; }
  [[nodiscard]] Index pixel_bytes() const { return words_ * Index{sizeof(Word)}; }
  [[nodiscard]] bool is_streamed() const { return raster_ && raster_->data == nullptr; }
  [[nodiscard]] Index band_lines() const { return is_streamed() ? raster_->band_lines : 0; }
  [[nodiscard]] const char* task_name() const { return band_lines() > 0 ? "read_packed_raster" : "read_raster"; }

 private:
  std::shared_ptr<const Raster> raster_;
  Index words_;
};

class Output {
 public:
  /// `name` is for the refusal of an array that is not of this shape.
  template <class T>
  Output(const Sink<T>& sink, const Shape& shape, const char* name);

  /// Returns a tile for this box of the result, or an empty tile if there is no sink.
  [[nodiscard]] Tile<Word> tile(Graph& graph, const Box& box) const;
  /// Hands the tile to the sink. Call it after submitting the tile's last task.
  void deliver(Graph& graph, const Box& box, const Tile<Word>& tile) const;
  [[nodiscard]] Index pixel_bytes() const { return words_ * Index{sizeof(Word)}; }
  [[nodiscard]] bool is_streamed() const { return write_ != nullptr; }
  static constexpr auto task_name = "write_raster";

 private:
  View<Word> array_;
  std::shared_ptr<const std::function<void(const Box&, In<Word>)>> write_;
  Index words_;
};

/// Returns the window, or else the whole grid. Refuses a window that is empty, or that leaves the grid.
Box window_within(const std::optional<Box>& window, const Shape& grid);
void check_raster(const Raster& raster, bool is_complex);
void check_same_size(const Raster& raster, Index lines, Index samples, const std::string& other);

}  // namespace startile::sar::detail

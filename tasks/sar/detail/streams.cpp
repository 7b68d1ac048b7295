#include <fmt/format.h>

#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/streams.hpp>

namespace startile::sar::detail {

Box window_within(const std::optional<Box>& window, const Shape& grid) {
  const Box box = window.value_or(Box{0, 0, grid.nx, grid.ny});
  if (std::min(box.x, box.y) < 0 || std::min(box.nx, box.ny) < 1 || box.nx > grid.nx - box.x ||
      box.ny > grid.ny - box.y) {
    throw InputError(fmt::format("{} is {}:{},{}:{}, and must be a part of 0:{},0:{} that is not empty",
                                 parameter("window"), box.y, box.y + box.ny, box.x, box.x + box.nx, grid.ny, grid.nx));
  }
  return box;
}

void check_raster(const Raster& raster, bool is_complex) {
  if (std::min(raster.lines, raster.samples) < 1 || std::max(raster.lines, raster.samples) > max_side) {
    throw InputError(fmt::format("{} is {} lines x {} samples, and each must be from 1 to {}", raster.name,
                                 raster.lines, raster.samples, max_side));
  }
  if ((raster.type >= PixelType::complex64) != is_complex) {
    throw InputError(raster.name +
                     (is_complex ? " is real, and an SLC must be complex" : " is complex, and offsets must be real"));
  }
  if (raster.data == nullptr && !raster.read) throw InputError(raster.name + " has neither `data` nor `read`");
  if (raster.line_stride != 0 && raster.line_stride < raster.samples)
    throw InputError(raster.name + " has a `line_stride` under its width");
}

void check_same_size(const Raster& raster, Index lines, Index samples, const std::string& other) {
  if (raster.lines == lines && raster.samples == samples) return;
  throw InputError(fmt::format("{} is {} lines x {} samples, but {} is {} x {}", raster.name, raster.lines,
                               raster.samples, other, lines, samples));
}

Input::Input(const std::optional<Raster>& raster)
    : raster_(raster ? std::make_shared<const Raster>(*raster) : nullptr), words_(words_in(type_code(raster))) {}

In<Word> Input::view(const Box& box) const {
  if (!raster_) return {};
  const Index stride = std::max(raster_->line_stride, raster_->samples) * words_;
  return {static_cast<const Word*>(raster_->data) + box.y * stride + box.x * words_, {box.nx * words_, box.ny}, stride};
}

Tile<const Word> Input::tile(Graph& graph, const Box& box, Priority priority) const {
  if (!raster_ || box.size() == 0) return graph.tile<Word>({0, 0});
  if (!is_streamed()) return graph.borrow(view(box));
  const Tile<Word> buffer = graph.buffer<Word>({box.nx * words_, box.ny});
  graph.io<Out<Word>>(
      task_name(), priority, [raster = raster_, box](Out<Word> to) { raster->read(box, to.data); }, buffer);
  return buffer;
}

template <class T>
Output::Output(const Sink<T>& sink, const Shape& shape, const char* name)
    : words_(sink ? sizeof(T) / sizeof(Word) : 0) {
  constexpr Index words = sizeof(T) / sizeof(Word);
  if (sink.array.data != nullptr) {
    if (sink.array.shape != shape)
      throw InputError(fmt::format("the array for the {} must be {} lines x {} samples", name, shape.ny, shape.nx));
    array_ = {reinterpret_cast<Word*>(sink.array.data), {shape.nx * words, shape.ny}, sink.array.row_stride * words};
  } else if (sink.write) {
    write_ = std::make_shared<const std::function<void(const Box&, In<Word>)>>(
        [write = sink.write](const Box& box, In<Word> tile) {
          write(box, {reinterpret_cast<const T*>(tile.data), {box.nx, box.ny}});
        });
  }
}
template Output::Output(const Sink<float>&, const Shape&, const char*);
template Output::Output(const Sink<double>&, const Shape&, const char*);
template Output::Output(const Sink<Complex>&, const Shape&, const char*);

Tile<Word> Output::tile(Graph& graph, const Box& box) const {
  if (words_ == 0) return graph.tile<Word>({0, 0});
  if (is_streamed()) return graph.buffer<Word>({box.nx * words_, box.ny});
  return graph.overwrite(array_.part({box.x * words_, box.y, box.nx * words_, box.ny}));
}

void Output::deliver(Graph& graph, const Box& box, const Tile<Word>& tile) const {
  if (!is_streamed()) return graph.done_with(tile);
  graph.write(task_name, tile, [write = write_, box](In<Word> pixels) { (*write)(box, pixels); });
}

}  // namespace startile::sar::detail

#include <map>
#include <startile/codelets/filters/filters.hpp>
#include <startile/tasks/radio/detail/restore/beam_filter.hpp>
#include <startile/tasks/radio/detail/restore/sweep.hpp>

namespace startile::radio::detail {

namespace {

template <class T>
In<T> as_input(const View<T>& view) {
  return {view.data, view.shape};
}

template <class T>
class ImageSweep {
 public:
  ImageSweep(const Shape& shape, const std::vector<ImageStack>& stacks) : shape_(shape), stacks_(stacks) {
    const auto add_filter = [&](const SweptImage& image) {
      if (!image.restored.write || !image.model.read || !(image.beam.minor > 0)) return;
      reach_ = std::max(reach_, filters_.try_emplace(&image, image.beam, shape, Cpu(plans_)).first->second.reach());
    };
    for (const ImageStack& stack : stacks) {
      std::ranges::for_each(stack.images, add_filter);
      add_filter(stack.mean);
    }
  }

  void run(Graph& graph) {
    Index lanes = std::max(1, graph.own_rank().groups[0].count);
    cut(lanes, graph.own_rank().memory_bytes / 2);
    const std::shared_ptr<void> reserved = graph.reserve(lanes * filter_bytes());
    std::vector<Tile<T>> rooms;  // The tasks that share a room take turns, and its pages stay mapped.
    while (std::ssize(rooms) < lanes) rooms.push_back(graph.tile_on<T>(0, {shape_.nx, 2 * rows_ + model_rows_}));
    graph.run([&] {
      Index turn = 0;
      for (const ImageStack& stack : stacks_) {
        for (Index y = 0; y < shape_.ny; y += rows_) {
          const Box rows{0, y, shape_.nx, std::min(rows_, shape_.ny - y)};
          const bool has_models = stack.images.at(0).model_copy.write || stack.images[0].restored.write;
          graph.read(has_models ? "radio_restore" : "radio_mean", rooms[turn++ % lanes],
                     [this, &stack, rows](Out<T> room) { write_band(stack, rows, room); });
        }
      }
    });
  }

 private:
  [[nodiscard]] Index filter_bytes() const {
    Index bytes = 0;
    for (const auto& [image, filter] : filters_) bytes = std::max(bytes, filter.bytes_for(model_rows_, rows_));
    return bytes;
  }

  /// Chooses the rows of a band, and lowers `lanes`, the number of bands that are worked on at once, until they fit.
  void cut(Index& lanes, Index memory_bytes) {
    constexpr Index most_pixels = Index{1} << 25;
    // The rows within the beam's reach of a band are drawn for its neighbours too, so a band should be much taller.
    const Index wanted = std::max({Index{1}, (Index{1} << 17) / shape_.nx, 8 * reach_});
    const Index bands = round_up(ceil_div(shape_.ny, wanted), lanes);
    rows_ = std::max(ceil_div(shape_.ny, bands), std::min<Index>(shape_.ny, 16));
    lanes = std::min(lanes, ceil_div(shape_.ny, rows_) * std::ssize(stacks_));
    for (;; rows_ > 8 || lanes == 1 ? rows_ = ceil_div(rows_, 2) : --lanes) {
      model_rows_ = std::min({rows_ + 2 * reach_, 3 * rows_, shape_.ny});
      const Index bytes = (2 * rows_ + model_rows_) * shape_.nx * Index{sizeof(T)} + filter_bytes();
      if ((lanes * bytes <= memory_bytes && rows_ * shape_.nx <= most_pixels) || (rows_ == 1 && lanes == 1)) return;
    }
  }

  void write_band(const ImageStack& stack, const Box& rows, const View<T>& room) const {
    const View<T> pixels = room.part({0, 0, rows.nx, rows.ny});
    const View<T> mean = room.part({0, rows_, rows.nx, rows.ny});
    const View<T> model = room.part({0, 2 * rows_, rows.nx, model_rows_});
    const bool has_mean = stack.mean.residual.write || stack.mean.restored.write;
    if (has_mean) std::fill_n(mean.data, mean.size(), T{0});
    for (const SweptImage& image : stack.images) {
      const bool is_in_mean = has_mean && image.share != 0;
      if (is_in_mean || image.restored.write) image.residual.read(rows, pixels);
      if (is_in_mean) startile::detail::filters::add_scaled(mean, as_input(pixels), image.share);
      complete(image, rows, pixels, model);
    }
    if (stack.mean.residual.write) stack.mean.residual.write(rows, as_input(mean));
    complete(stack.mean, rows, mean, model);
  }

  /// Writes a band of an image's model and of its restored image. `pixels` holds the residual.
  void complete(const SweptImage& image, const Box& rows, const View<T>& pixels, const View<T>& room) const {
    const auto found = filters_.find(&image);
    const BeamFilter* filter = found != filters_.end() ? &found->second : nullptr;
    const Index reach = filter != nullptr ? filter->reach() : 0;
    const Index end = filter != nullptr || image.model_copy.write ? std::min(shape_.ny, rows.y + rows.ny + reach) : 0;
    for (Index y = std::max<Index>(0, rows.y - reach); y < end; y += model_rows_) {
      const Box part{0, y, rows.nx, std::min(model_rows_, end - y)};
      const View<T> model = room.part({0, 0, part.nx, part.ny});
      if (image.model.read) {
        image.model.read(part, model);
      } else {
        std::fill_n(model.data, model.size(), T{0});
      }
      const Index first = std::max(y, rows.y);
      const Index count = std::min(y + part.ny, rows.y + rows.ny) - first;
      if (image.model_copy.write && count > 0)
        image.model_copy.write({0, first, rows.nx, count}, as_input(model.part({0, first - y, rows.nx, count})));
      if (filter != nullptr) filter->add(as_input(model), y, pixels, rows.y);
    }
    if (image.restored.write) image.restored.write(rows, as_input(pixels));
  }

  Shape shape_;
  const std::vector<ImageStack>& stacks_;
  startile::detail::WorkerCache plans_;
  std::map<const SweptImage*, BeamFilter> filters_;
  Index reach_ = 0;
  Index rows_ = 0;
  Index model_rows_ = 0;  ///< The rows of a model that are drawn at once.
};

}  // namespace

template <class T>
void sweep(Graph& graph, const Shape& shape, const std::vector<ImageStack>& stacks) {
  if (shape.size() > 0 && !stacks.empty()) ImageSweep<T>(shape, stacks).run(graph);
}

template void sweep<float>(Graph&, const Shape&, const std::vector<ImageStack>&);
template void sweep<double>(Graph&, const Shape&, const std::vector<ImageStack>&);

}  // namespace startile::radio::detail

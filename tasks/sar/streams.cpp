#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/streams.hpp>

namespace startile::sar::detail {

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

void Traffic::add(const Input& input) {
  const auto own = static_cast<double>(input.pixel_bytes());
  compute[0].bytes_up += own;
  bytes += own;
  if (!input.is_streamed()) return;
  io.push_back(io_load(input.task_name(), own));
  is_streamed = true;
  band_lines = std::max(band_lines, input.band_lines());
}

void Traffic::add(const Output& output, double share) {
  const double own = static_cast<double>(output.pixel_bytes()) * share;
  compute[0].bytes_down += own;
  bytes += own;
  if (!output.is_streamed()) return;
  io.push_back(io_load(Output::task_name, own));
  is_streamed = true;
}

std::vector<Load> Traffic::over(Index pixels) const {
  std::vector<Load> all = compute;
  all.insert(all.end(), io.begin(), io.end());
  for (Load& load : all) load = load.times(static_cast<double>(pixels));
  return all;
}

namespace {

/// The unit that tiles are made of. Files want long rows, and a window wants enough lines to repay its 7 of overlap.
Shape cell_for(const Machine& machine, const Banding& banding) {
  const auto& [job, shape, looks, tile, traffic] = banding;
  auto most_bytes = static_cast<double>(tile > 0 ? 1 << 29 : 6 << 20);
  for (const Rank& rank : machine.ranks) {
    const Index at_once = 8 * (rank.groups[0].count + std::ssize(rank.groups) - 1);
    if (traffic.is_streamed)
      most_bytes = std::min(most_bytes, static_cast<double>(rank.memory_bytes) / static_cast<double>(at_once));
  }
  const Index most = std::max<Index>(1, std::llround(most_bytes / traffic.bytes));
  const Index wanted_lines = tile > 0 ? tile : traffic.is_streamed ? std::max<Index>(32, traffic.band_lines) : 64;
  const Index narrowest = std::min(shape.nx, round_up(16, looks.samples));
  const Index lines = round_up(std::clamp<Index>(most / narrowest, 1, std::min(wanted_lines, shape.ny)), looks.lines);
  const Index widest = traffic.is_streamed || tile > 0 ? std::max(most / lines, narrowest) : narrowest;
  return {round_up(ceil_div(shape.nx, ceil_div(shape.nx, widest)), looks.samples), lines};
}

TilingRequest request_for(const Banding& banding, const Shape& cell, Index ranks) {
  const auto& [job, shape, looks, tile, traffic] = banding;
  TilingRequest request{.nx = ceil_div(shape.nx, cell.nx),
                        .ny = ceil_div(shape.ny, cell.ny),
                        .compute = {},
                        .bytes_per_cell = std::llround(std::ceil(traffic.bytes * static_cast<double>(cell.size()))),
                        .buffered = traffic.is_streamed,
                        .edge = tile > 0 ? 1 : 0};
  // Each tile costs a GPU its launches and its overlap, and six are enough to hide most of the copies back.
  request.least_for_accelerator = std::min<Index>(1 << 23, shape.size() / 6 / ranks) / cell.size();
  const double pixels_in_cell = static_cast<double>(shape.size()) / static_cast<double>(request.nx * request.ny);
  request.compute = traffic.compute[0].times(pixels_in_cell);
  for (const Load& load : traffic.io) request.io.push_back(load.times(pixels_in_cell));
  return request;
}

std::string name_of(const Banding& banding) { return banding.job + (banding.traffic.is_streamed ? "_streamed" : ""); }

/// The codelets that do not set the tiles' sizes.
Forecast later_steps(const Banding& banding, double own_fraction) {
  Forecast forecast{name_of(banding), {}, 0, own_fraction};
  for (std::size_t n = 1; n < banding.traffic.compute.size(); ++n)
    forecast.loads.push_back(banding.traffic.compute[n].times(static_cast<double>(banding.shape.size())));
  return forecast;
}

}  // namespace

Forecast Banding::forecast(const Machine& machine) const {
  Forecast all =
      forecast_of(name_of(*this), request_for(*this, cell_for(machine, *this), std::ssize(machine.ranks)), machine);
  all.add(later_steps(*this, all.own_fraction));
  return all;
}

Bands::Bands(Graph& graph, const Banding& banding)
    : shape_(banding.shape),
      cell_(graph.plan([&](const Machine& machine) { return cell_for(machine, banding); })),
      tiling_(graph.tiling(name_of(banding), request_for(banding, cell_, graph.ranks().size()))),
      rank_(graph.ranks().rank()) {
  if (banding.traffic.compute.size() == 1) return;
  graph.expect(later_steps(
      banding, static_cast<double>(tiling_.shares[rank_].cells) / static_cast<double>(tiling_.nx * tiling_.ny)));
}

}  // namespace startile::sar::detail

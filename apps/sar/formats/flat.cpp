#include <startile/apps/sar/formats/readers.hpp>

namespace startile::formats {

namespace {

class FlatImage {
 public:
  FlatImage(const std::filesystem::path& path, const FlatLayout& layout)
      : file_(path), layout_(layout), line_step_(layout.line_step.value_or(layout.samples * layout.pixel_step)) {
    double end = 0;
    for (Index first = 0; first < layout.lines; first += layout.strip_lines) {
      const auto start = static_cast<double>(layout.strips[first / layout.strip_lines]);
      const auto later_lines = static_cast<double>(std::min(layout.strip_lines, layout.lines - first) - 1);
      end = std::max(end, start + later_lines * static_cast<double>(line_step_));
    }
    file_.require(end + static_cast<double>(span(layout.samples)));
  }

  void read(const Box& box, std::byte* to) const {
    const Index width = bytes_in(layout_.element);
    const bool is_narrowed = layout_.element == Element::complex128;
    if (layout_.pixel_step == width && !is_narrowed) {
      const Index row = box.nx * width;
      for (Index y = 0, lines = 0; y < box.ny; y += lines) {
        const Index start = place_of(box.x, box.y + y);
        for (lines = 1; y + lines < box.ny && place_of(box.x, box.y + y + lines) == start + lines * row;) ++lines;
        file_.read(start, lines * row, to + y * row);
      }
      return put_in_order(to, box.ny * row);
    }
    std::vector<std::byte> line(span(box.nx));
    for (Index y = 0; y < box.ny; ++y) {
      file_.read(place_of(box.x, box.y + y), std::ssize(line), line.data());
      for (Index x = 1; x < box.nx && layout_.pixel_step > width; ++x)
        std::memmove(&line[x * width], &line[x * layout_.pixel_step], width);
      put_in_order(line.data(), box.nx * width);
      if (is_narrowed) {
        std::copy_n(reinterpret_cast<const double*>(line.data()), 2 * box.nx,
                    reinterpret_cast<float*>(to) + 2 * y * box.nx);
      } else {
        std::copy_n(line.data(), box.nx * width, to + y * box.nx * width);
      }
    }
  }

 private:
  [[nodiscard]] Index span(Index pixels) const { return (pixels - 1) * layout_.pixel_step + bytes_in(layout_.element); }
  [[nodiscard]] Index place_of(Index x, Index y) const {
    return layout_.strips[y / layout_.strip_lines] + y % layout_.strip_lines * line_step_ + x * layout_.pixel_step;
  }
  void put_in_order(std::byte* bytes, Index count) const {
    if (layout_.order == std::endian::native) return;
    const Index part = bytes_in(layout_.element) / (is_complex(layout_.element) ? 2 : 1);
    (part == 2 ? copy_numbers<2> : part == 4 ? copy_numbers<4> : copy_numbers<8>)(bytes, count / part, true, bytes, 1);
  }

  BinaryFile file_;
  FlatLayout layout_;
  Index line_step_;
};

}  // namespace

RasterFile open_flat(const std::filesystem::path& data, const FlatLayout& layout, const std::filesystem::path& header) {
  check_sides(layout.lines, layout.samples, {header});
  const auto image = std::make_shared<const FlatImage>(data, layout);
  const auto read = [image](const Box& box, void* to) { image->read(box, static_cast<std::byte*>(to)); };
  return {{data, layout.lines, layout.samples, pixel_type_of(layout.element), nullptr, 0, read}, {data, header}};
}

}  // namespace startile::formats

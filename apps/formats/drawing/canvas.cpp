#include <cairo-svg.h>
#include <fmt/format.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <pugixml.hpp>
#include <sstream>
#include <startile/apps/formats/drawing/canvas.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats::drawing {

namespace {

constexpr auto font_family = "DejaVu Sans";
/// From the middle of a digit down to the baseline, as a fraction of the font's size.
constexpr double baseline_drop = 0.36;

/// Returns text that both Cairo and XML accept: valid UTF-8 on one line, cut short if it is very long.
std::string printable(std::string_view text) {
  constexpr int most_characters = 120;
  const auto given = icu::UnicodeString::fromUTF8(std::string(text));
  icu::UnicodeString shown;
  for (int at = 0, count = 0; at < given.length() && count < most_characters; at = given.moveIndex32(at, 1)) {
    const UChar32 c = given.char32At(at);
    const bool is_cut = ++count == most_characters;
    shown.append(is_cut ? UChar32{u'…'} : c >= ' ' && U_IS_UNICODE_CHAR(c) ? c : UChar32{0xFFFD});
  }
  std::string bytes;
  return shown.toUTF8String(bytes);
}

cairo_status_t append_bytes(void* bytes, const unsigned char* data, unsigned length) noexcept {
  try {
    static_cast<std::string*>(bytes)->append(reinterpret_cast<const char*>(data), length);
    return CAIRO_STATUS_SUCCESS;
  } catch (const std::bad_alloc&) {
    return CAIRO_STATUS_NO_MEMORY;
  }
}

void check(cairo_status_t status) {
  if (status != CAIRO_STATUS_SUCCESS)
    throw MachineError(fmt::format("cannot draw the picture: {}", cairo_status_to_string(status)));
}

cairo_surface_t* new_surface(FileFormat format, double width, double height, double pixels_per_point,
                             std::string& bytes) {
  if (format == FileFormat::png) {
    return cairo_image_surface_create(CAIRO_FORMAT_RGB24, static_cast<int>(std::lround(width * pixels_per_point)),
                                      static_cast<int>(std::lround(height * pixels_per_point)));
  }
  cairo_surface_t* surface = cairo_svg_surface_create_for_stream(append_bytes, &bytes, width, height);
  cairo_svg_surface_set_document_unit(surface, CAIRO_SVG_UNIT_PT);
  return surface;
}

}  // namespace

Canvas::Canvas(FileFormat format, double width, double height, double pixels_per_point)
    : format_(format),
      surface_(new_surface(format, width, height, pixels_per_point, bytes_), cairo_surface_destroy),
      cairo_(cairo_create(surface_.get()), cairo_destroy) {
  check(cairo_status(cairo()));
  if (format == FileFormat::png) cairo_scale(cairo(), pixels_per_point, pixels_per_point);
  set_colour(white, 1);
  cairo_paint(cairo());
  cairo_set_line_join(cairo(), CAIRO_LINE_JOIN_ROUND);
  cairo_select_font_face(cairo(), font_family, CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
  // Without hinting, a text has the same width in points at every resolution.
  cairo_font_options_t* options = cairo_font_options_create();
  cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
  cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
  cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
  cairo_set_font_options(cairo(), options);
  cairo_font_options_destroy(options);
}

bool Canvas::has_characters(const std::string& characters) const {
  cairo_glyph_t* glyphs = nullptr;
  int count = 0;
  const cairo_status_t status = cairo_scaled_font_text_to_glyphs(
      cairo_get_scaled_font(cairo()), 0, 0, characters.c_str(), -1, &glyphs, &count, nullptr, nullptr, nullptr);
  const bool has_all = status == CAIRO_STATUS_SUCCESS &&
                       std::none_of(glyphs, glyphs + count, [](const cairo_glyph_t& one) { return one.index == 0; });
  cairo_glyph_free(glyphs);
  return has_all;
}

double Canvas::width_of(std::string_view text, double size_pt) const {
  cairo_text_extents_t extents{};
  cairo_set_font_size(cairo(), size_pt);
  cairo_text_extents(cairo(), printable(text).c_str(), &extents);
  return extents.x_advance;
}

double Canvas::size_to_fit(std::string_view text, double size_pt, double width) const {
  return size_pt * width / std::max(width, width_of(text, size_pt));
}

void Canvas::write(std::string_view text, const Point& at, const TextStyle& style) {
  if (text.empty()) return;
  if (format_ == FileFormat::svg) {
    svg_texts_.push_back({printable(text), at, style, group_});
    return;
  }
  const double before = width_of(text, style.size_pt) * static_cast<int>(style.align) / 2;
  cairo_save(cairo());
  cairo_translate(cairo(), at.x, at.y);
  if (style.reads_upwards) cairo_rotate(cairo(), -std::numbers::pi / 2);
  cairo_set_font_size(cairo(), style.size_pt);
  cairo_move_to(cairo(), -before, baseline_drop * style.size_pt);
  // As outlines, since Cairo would round each glyph's place to a whole pixel and so space the letters unevenly.
  cairo_text_path(cairo(), printable(text).c_str());
  fill(style.colour);
  cairo_restore(cairo());
}

void Canvas::set_colour(const Colour& colour, double opacity) const {
  cairo_set_source_rgba(cairo(), colour[0] / 255.0, colour[1] / 255.0, colour[2] / 255.0, opacity);
}

void Canvas::add_path(std::span<const Point> points) const {
  cairo_new_sub_path(cairo());
  for (const Point& at : points) cairo_line_to(cairo(), at.x, at.y);
}

void Canvas::add_rectangle(const Rectangle& area) const {
  cairo_rectangle(cairo(), area.left, area.top, area.width, area.height);
}

void Canvas::stroke(const Colour& colour, double width_pt, double opacity) const {
  set_colour(colour, opacity);
  cairo_set_line_width(cairo(), width_pt);
  cairo_stroke(cairo());
}

void Canvas::fill(const Colour& colour, double opacity) const {
  set_colour(colour, opacity);
  cairo_fill(cairo());
}

void Canvas::draw_tick(const Point& from, const Point& to) const {
  add_path(std::array{from, to});
  stroke(black, frame_width_pt);
}

void Canvas::draw_image(std::span<const std::uint32_t> pixels, Index nx, const Point& first, const Point& last) const {
  // Some viewers of SVG smooth every image, so a small one has its pixels repeated to keep their edges sharp.
  constexpr Index least_side = 512;
  const Index ny = std::ssize(pixels) / nx;
  const Index width = nx * std::max<Index>(1, least_side / nx);
  const Index height = ny * std::max<Index>(1, least_side / ny);
  const Surface image(
      cairo_image_surface_create(CAIRO_FORMAT_ARGB32, static_cast<int>(width), static_cast<int>(height)),
      cairo_surface_destroy);
  check(cairo_surface_status(image.get()));
  const Index stride = cairo_image_surface_get_stride(image.get());
  for (Index y = 0; y < height; ++y) {
    auto* row = reinterpret_cast<std::uint32_t*>(cairo_image_surface_get_data(image.get()) + y * stride);
    for (Index x = 0; x < nx; ++x) std::fill_n(row + x * (width / nx), width / nx, pixels[y / (height / ny) * nx + x]);
  }
  cairo_surface_mark_dirty(image.get());

  const Point cell{(last.x - first.x) / static_cast<double>(width), (last.y - first.y) / static_cast<double>(height)};
  cairo_save(cairo());
  cairo_translate(cairo(), first.x, first.y);
  cairo_scale(cairo(), cell.x, cell.y);
  cairo_set_source_surface(cairo(), image.get(), 0, 0);
  cairo_pattern_set_filter(cairo_get_source(cairo()), CAIRO_FILTER_NEAREST);
  cairo_paint(cairo());
  cairo_restore(cairo());
}

// Cairo would write text as outlines. Text elements can be searched, and edited in a drawing program.
std::string Canvas::svg_with_texts() const {
  pugi::xml_document document;
  if (const pugi::xml_parse_result parsed = document.load_buffer(bytes_.data(), bytes_.size()); !parsed)
    throw MachineError(fmt::format("cannot draw the picture: {}", parsed.description()));
  pugi::xml_node root = document.document_element();
  root.append_attribute("data-creator") = "StarTile";  // Lets a later run replace this file.
  root.append_attribute("font-family") = fmt::format("{}, Verdana, sans-serif", font_family).c_str();
  root.append_attribute("style") = "image-rendering: optimizeSpeed; image-rendering: pixelated";
  pugi::xml_node group;
  for (const auto& [text, at, style, group_id] : svg_texts_) {
    if (!group || group_id != group.attribute("id").value()) {
      group = root.append_child("g");
      group.append_attribute("id") = group_id.c_str();
    }
    pugi::xml_node element = group.append_child("text");
    const auto set = [&](const char* name, const std::string& value) {
      element.append_attribute(name) = value.c_str();
    };
    set("class", style.role);
    set("x", fmt::format("{:.3f}", at.x));
    set("y", fmt::format("{:.3f}", at.y));
    set("dy", fmt::format("{:.2f}", baseline_drop * style.size_pt));
    set("font-size", fmt::format("{:.2f}", style.size_pt));
    set("text-anchor", std::array{"start", "middle", "end"}.at(static_cast<std::size_t>(style.align)));
    set("fill", fmt::format("#{:02x}{:02x}{:02x}", style.colour[0], style.colour[1], style.colour[2]));
    if (style.reads_upwards) set("transform", fmt::format("rotate(-90 {:.3f} {:.3f})", at.x, at.y));
    element.text() = text.c_str();
  }
  std::ostringstream file;
  document.save(file, "");
  return file.str();
}

std::string Canvas::finish() {
  check(cairo_status(cairo()));
  if (format_ == FileFormat::png) {
    check(cairo_surface_write_to_png_stream(surface_.get(), append_bytes, &bytes_));
    return std::move(bytes_);
  }
  cairo_surface_finish(surface_.get());
  check(cairo_surface_status(surface_.get()));
  return svg_with_texts();
}

}  // namespace startile::formats::drawing

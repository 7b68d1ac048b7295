// A page that Cairo draws on. Lengths are in points (1/72 inch), from the top left corner.
#pragma once

#include <cairo.h>

#include <memory>
#include <span>
#include <startile/apps/formats/drawing/figure.hpp>
#include <string_view>

namespace startile::formats::drawing {

using Surface = std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)>;

struct Rectangle {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;

  [[nodiscard]] double right() const { return left + width; }
  [[nodiscard]] double bottom() const { return top + height; }
  [[nodiscard]] Point centre() const { return {left + width / 2, top + height / 2}; }
  [[nodiscard]] bool holds(const Point& at) const {
    return at.x >= left && at.x <= right() && at.y >= top && at.y <= bottom();
  }
};

inline constexpr double tick_font_pt = 9;
inline constexpr double label_font_pt = 10;
inline constexpr double frame_width_pt = 0.7;
inline constexpr double tick_length_pt = 3.5;

enum class Align { start, middle, end };

struct TextStyle {
  const char* role = "";  ///< The class of the text's element in an SVG file.
  double size_pt = label_font_pt;
  Align align = Align::middle;
  bool reads_upwards = false;
  Colour colour = black;
};

class Canvas {
 public:
  /// Makes a white page. `pixels_per_point` sets the size of a PNG.
  Canvas(FileFormat format, double width, double height, double pixels_per_point);
  Canvas(const Canvas&) = delete;
  Canvas& operator=(const Canvas&) = delete;

  [[nodiscard]] cairo_t* cairo() const { return cairo_.get(); }
  /// Returns whether the font has every one of these characters.
  [[nodiscard]] bool has_characters(const std::string& characters) const;
  [[nodiscard]] double width_of(std::string_view text, double size_pt) const;
  /// Returns the largest font size, up to `size_pt`, at which a text fits a width.
  [[nodiscard]] double size_to_fit(std::string_view text, double size_pt, double width) const;

  /// Writes one line, with the middle of its digits' height at `at`.
  void write(std::string_view text, const Point& at, const TextStyle& style);
  /// Puts the texts that follow in a group with this id, in an SVG file.
  void start_group(std::string id) { group_ = std::move(id); }

  // `add_path` and `add_rectangle` extend Cairo's current path.
  void add_path(std::span<const Point> points) const;
  void add_rectangle(const Rectangle& area) const;
  // `stroke` and `fill` paint the current path, and clear it.
  void stroke(const Colour& colour, double width_pt, double opacity = 1) const;
  void fill(const Colour& colour, double opacity = 1) const;

  void draw_tick(const Point& from, const Point& to) const;
  /// Paints ARGB pixels, so that the outer corners of the first and the last one lie at these places.
  void draw_image(std::span<const std::uint32_t> pixels, Index nx, const Point& first, const Point& last) const;

  /// Returns the file's bytes. Nothing can be drawn afterwards.
  std::string finish();

 private:
  struct Text {
    std::string text;
    Point at;
    TextStyle style;
    std::string group;
  };

  void set_colour(const Colour& colour, double opacity) const;
  [[nodiscard]] std::string svg_with_texts() const;

  FileFormat format_;
  std::string bytes_;  // The surface writes here until it is destroyed.
  Surface surface_;
  std::unique_ptr<cairo_t, decltype(&cairo_destroy)> cairo_;
  std::vector<Text> svg_texts_;
  std::string group_;
};

}  // namespace startile::formats::drawing

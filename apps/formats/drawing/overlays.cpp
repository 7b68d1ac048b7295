#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <startile/apps/formats/drawing/overlays.hpp>

namespace startile::formats::drawing {

namespace {

constexpr double marker_radius_pt = 3.6;
constexpr double ellipse_width_pt = 1;

Rectangle grown(const Rectangle& area, double margin) {
  return {area.left - margin, area.top - margin, area.width + 2 * margin, area.height + 2 * margin};
}

bool overlap(const Rectangle& a, const Rectangle& b) {
  return a.left < b.right() && b.left < a.right() && a.top < b.bottom() && b.top < a.bottom();
}

/// Returns the part of a segment that lies in an area, if any. Cairo's coordinates overflow far from the page.
std::optional<std::array<Point, 2>> clipped(const Point& from, const Point& to, const Rectangle& area) {
  const Point step{to.x - from.x, to.y - from.y};
  if (!std::isfinite(step.x) || !std::isfinite(step.y)) return {};
  double enters = 0;
  double leaves = 1;
  for (const auto& [outwards, room] :
       {std::pair(-step.x, from.x - area.left), std::pair(step.x, area.right() - from.x),
        std::pair(-step.y, from.y - area.top), std::pair(step.y, area.bottom() - from.y)}) {
    if (outwards == 0 && room < 0) return {};
    if (outwards < 0) enters = std::max(enters, room / outwards);
    if (outwards > 0) leaves = std::min(leaves, room / outwards);
  }
  if (enters > leaves) return {};
  const auto at = [&](double t) { return Point{std::lerp(from.x, to.x, t), std::lerp(from.y, to.y, t)}; };
  return std::array{at(enters), at(leaves)};
}

/// Draws a path, less its vertices that are too close together to be told apart.
void draw_path(const Canvas& canvas, std::span<const Point> path, const Colour& colour, double width_pt,
               const Axes& axes) {
  constexpr double finest_pt = 0.25;
  // Cairo's time grows faster than a path's length where the path crosses itself, so long ones go in pieces.
  constexpr std::size_t most_vertices = 1000;
  const Rectangle area = grown(axes.frame, width_pt);
  std::vector<Point> piece;
  const auto draw_piece = [&] {
    canvas.add_path(piece);
    canvas.stroke(colour, width_pt);
    piece.clear();
  };
  Point from{NAN, NAN};
  for (const Point& vertex : path) {
    const Point to = axes.on_page(vertex);
    if (std::hypot(to.x - from.x, to.y - from.y) < finest_pt && &vertex != &path.back()) continue;
    if (const auto seen = clipped(from, to, area)) {
      if (piece.empty()) piece.push_back(seen->front());
      piece.push_back(seen->back());
    }
    if (!piece.empty() && (!area.holds(to) || piece.size() >= most_vertices)) draw_piece();
    from = to;
  }
  if (!piece.empty()) draw_piece();
}

void draw_ellipse(const Canvas& canvas, const Ellipse& ellipse, const Axes& axes) {
  std::vector<Point> outline = outline_of(ellipse);
  if (!ellipse.is_filled) return draw_path(canvas, outline, ellipse.colour, ellipse_width_pt, axes);
  const Rectangle area = grown(axes.frame, 1e4);
  for (Point& vertex : outline) {
    const Point at = axes.on_page(vertex);
    if (std::isnan(at.x) || std::isnan(at.y)) return;
    vertex = {std::clamp(at.x, area.left, area.right()), std::clamp(at.y, area.top, area.bottom())};
  }
  draw_outline(canvas, ellipse, outline);
}

/// Draws the markers, only one of any that coincide, and adds the areas that they cover to `taken`.
void draw_markers(const Canvas& canvas, const Markers& markers, const Axes& axes, std::vector<Rectangle>& taken) {
  // Among very many markers, those within a radius of one another count as coinciding, which bounds their number.
  const double cell_pt = markers.points.size() > 10000 ? marker_radius_pt : 0.25;
  std::set<std::pair<long, long>> drawn;
  for (const Point& point : markers.points) {
    const Point at = axes.on_page(point);
    if (!axes.frame.holds(at) || !drawn.emplace(std::lround(at.x / cell_pt), std::lround(at.y / cell_pt)).second)
      continue;
    draw_marker(canvas, markers, at);
    taken.push_back(grown({at.x, at.y, 0, 0}, marker_radius_pt));
  }
}

/// Writes a label at the end of a short line that leaves its marker in the direction `side`, whose coordinates are 1, 0
/// or -1. Returns false, and draws nothing, if the label would leave the frame or cover something that is `taken`.
bool place_label(Canvas& canvas, const Label& label, const Axes& axes, double size_pt, const Point& side,
                 double reach_pt, std::vector<Rectangle>& taken) {
  const Point at = axes.on_page(label.at);
  const auto towards_side = [&](double distance) {
    const double steps = distance / std::hypot(side.x, side.y);
    return Point{at.x + steps * side.x, at.y + steps * side.y};
  };
  const Point end = towards_side(reach_pt);
  const double width = canvas.width_of(label.text, size_pt) + 2;
  const double height = size_pt + 1;
  const Rectangle box{end.x + (side.x - 1) * width / 2, end.y + (side.y - 1) * height / 2, width, height};
  if (!axes.frame.holds({box.left, box.top}) || !axes.frame.holds({box.right(), box.bottom()}) ||
      std::ranges::any_of(taken, [&](const Rectangle& other) { return overlap(box, other); }))
    return false;
  const bool is_light = label.colour[0] + label.colour[1] + label.colour[2] > 384;
  canvas.add_rectangle(box);
  canvas.fill(is_light ? black : white, 0.65);
  canvas.add_path(std::array{towards_side(marker_radius_pt), end});
  canvas.stroke(label.colour, 0.5);
  canvas.write(label.text, box.centre(), {"label", size_pt, Align::middle, false, label.colour});
  taken.push_back(box);
  return true;
}

void draw_labels(Canvas& canvas, const Panel& panel, const Axes& axes, std::vector<Rectangle> taken) {
  constexpr int most_tried = 1000;
  constexpr std::array<Point, 8> sides{{{1, -1}, {-1, -1}, {1, 1}, {-1, 1}, {1, 0}, {-1, 0}, {0, -1}, {0, 1}}};
  const double size_pt = panel.labels.size() > 30 ? 6.5 : 8.5;
  int tried = 0;
  for (const Label& label : panel.labels) {
    if (!axes.frame.holds(axes.on_page(label.at))) continue;
    if (++tried > most_tried) return;
    for (const double reach_pt : {7, 13}) {
      const auto place = [&](const Point& side) {
        return place_label(canvas, label, axes, size_pt, side, reach_pt, taken);
      };
      if (std::ranges::any_of(sides, place)) break;
    }
  }
}

}  // namespace

std::vector<Point> outline_of(const Ellipse& ellipse) {
  constexpr int sides = 120;
  const double angle = ellipse.angle_deg * std::numbers::pi / 180;
  std::vector<Point> outline;
  for (int n = 0; n <= sides; ++n) {
    const double along = ellipse.major / 2 * std::cos(2 * std::numbers::pi * n / sides);
    const double across = ellipse.minor / 2 * std::sin(2 * std::numbers::pi * n / sides);
    outline.push_back({ellipse.centre.x + along * std::cos(angle) - across * std::sin(angle),
                       ellipse.centre.y + along * std::sin(angle) + across * std::cos(angle)});
  }
  return outline;
}

void draw_outline(const Canvas& canvas, const Ellipse& style, std::span<const Point> outline) {
  canvas.add_path(outline);
  style.is_filled ? canvas.fill(style.colour) : canvas.stroke(style.colour, ellipse_width_pt);
}

void draw_marker(const Canvas& canvas, const Markers& style, const Point& at) {
  const auto add_shape = [&] {
    if (style.symbol == Symbol::circle) {
      cairo_new_sub_path(canvas.cairo());
      cairo_arc(canvas.cairo(), at.x, at.y, marker_radius_pt, 0, 2 * std::numbers::pi);
      return;
    }
    // A cross fits inside a circle at the same place.
    const Point arm = style.symbol == Symbol::cross ? Point{1.7, 1.7} : Point{marker_radius_pt, 0};
    canvas.add_path(std::array{Point{at.x - arm.x, at.y - arm.y}, Point{at.x + arm.x, at.y + arm.y}});
    canvas.add_path(std::array{Point{at.x + arm.y, at.y - arm.x}, Point{at.x - arm.y, at.y + arm.x}});
  };
  // A dark edge keeps a marker visible on any background.
  add_shape();
  canvas.stroke(black, 1.9, 0.75);
  add_shape();
  canvas.stroke(style.colour, 1);
}

void draw_hatching(const Canvas& canvas, const Rectangle& area) {
  constexpr double spacing_pt = 4;
  cairo_save(canvas.cairo());
  canvas.add_rectangle(area);
  cairo_clip(canvas.cairo());
  canvas.add_rectangle(area);
  canvas.fill({222, 222, 222});
  for (int n = 0; n * spacing_pt < area.width + area.height; ++n) {
    const double x = area.left + n * spacing_pt;
    canvas.add_path(std::array{Point{x, area.top}, Point{x - area.height, area.bottom()}});
  }
  canvas.stroke({150, 150, 150}, 0.5);
  cairo_restore(canvas.cairo());
}

void draw_overlays(Canvas& canvas, const Panel& panel, const Axes& axes) {
  cairo_save(canvas.cairo());
  cairo_set_line_cap(canvas.cairo(), CAIRO_LINE_CAP_ROUND);
  for (const Lines& lines : panel.lines) {
    for (const std::vector<Point>& path : lines.paths) draw_path(canvas, path, lines.colour, lines.width_pt, axes);
  }
  for (const Ellipse& ellipse : panel.ellipses) draw_ellipse(canvas, ellipse, axes);
  std::vector<Rectangle> taken;
  for (const Markers& markers : panel.markers) draw_markers(canvas, markers, axes, taken);
  draw_labels(canvas, panel, axes, std::move(taken));
  cairo_restore(canvas.cairo());
}

}  // namespace startile::formats::drawing

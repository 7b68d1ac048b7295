#include <set>
#include <startile/apps/formats/drawing/legend.hpp>
#include <startile/apps/formats/drawing/overlays.hpp>
#include <startile/apps/formats/drawing/panel.hpp>

namespace startile::formats::drawing {

namespace {

constexpr double row_height_pt = 16;
constexpr double sample_width_pt = 18;
constexpr double sample_height_pt = 12;
constexpr double name_start_pt = sample_width_pt + 4;
constexpr double entry_gap_pt = 12;

}  // namespace

std::vector<Legend::Entry> Legend::entries_of(const Panel& panel) {
  std::vector<Entry> entries;
  // What is drawn over a raster has light colours, so its sample needs a dark background.
  const auto add = [&](const std::string& name, auto draw_sample) {
    entries.push_back({name, [&panel, draw_sample](const Canvas& canvas, const Rectangle& area) {
                         canvas.add_rectangle(area);
                         canvas.fill(panel.raster ? Colour{40, 40, 40} : white);
                         draw_sample(canvas, area);
                       }});
  };
  for (const Lines& lines : panel.lines) {
    if (lines.paths.empty()) continue;
    add(lines.name, [&lines](const Canvas& canvas, const Rectangle& area) {
      canvas.add_path(std::array{Point{area.left + 2, area.centre().y}, Point{area.right() - 2, area.centre().y}});
      canvas.stroke(lines.colour, 1.5 * lines.width_pt);
    });
  }
  for (const Ellipse& ellipse : panel.ellipses) {
    add(ellipse.name, [&ellipse](const Canvas& canvas, const Rectangle& area) {
      const double minor = area.height - 5;
      const double major = ellipse.major == ellipse.minor ? minor : area.width - 7;
      draw_outline(canvas, ellipse, outline_of({{}, {}, area.centre(), major, minor}));
    });
  }
  for (const Markers& markers : panel.markers) {
    if (markers.points.empty()) continue;
    add(markers.name,
        [&markers](const Canvas& canvas, const Rectangle& area) { draw_marker(canvas, markers, area.centre()); });
  }
  if (has_blank_cells(panel)) entries.push_back({"No data", draw_hatching});
  return entries;
}

Legend::Legend(const Canvas& canvas, const Figure& figure, double width) {
  std::set<std::string> names{""};
  for (const Panel& panel : figure.panels) {
    for (Entry& entry : entries_of(panel)) {
      if (!names.insert(entry.name).second) continue;
      entry.width = name_start_pt + canvas.width_of(entry.name, tick_font_pt) + entry_gap_pt;
      if (rows_.empty() || rows_.back().width + entry.width - entry_gap_pt > width) rows_.emplace_back();
      rows_.back().width += entry.width;
      rows_.back().entries.push_back(std::move(entry));
    }
  }
}

double Legend::height() const { return row_height_pt * static_cast<double>(rows_.size()); }

void Legend::draw(Canvas& canvas, const Point& top) const {
  double y = top.y + row_height_pt / 2;
  for (const Row& row : rows_) {
    double x = top.x - (row.width - entry_gap_pt) / 2;
    for (const Entry& entry : row.entries) {
      entry.draw_sample(canvas, {x, y - sample_height_pt / 2, sample_width_pt, sample_height_pt});
      canvas.write(entry.name, {x + name_start_pt, y}, {"legend", tick_font_pt, Align::start});
      x += entry.width;
    }
    y += row_height_pt;
  }
}

}  // namespace startile::formats::drawing

// The legend under a figure's panels, where it hides no data.
#pragma once

#include <functional>
#include <startile/apps/formats/drawing/canvas.hpp>

namespace startile::formats::drawing {

class Legend {
 public:
  /// Collects the entries of all panels, and lays them out in rows of at most this width. The figure must outlive it.
  Legend(const Canvas& canvas, const Figure& figure, double width);

  [[nodiscard]] double height() const;
  /// Draws the rows, centred below a point.
  void draw(Canvas& canvas, const Point& top) const;

 private:
  struct Entry {
    std::string name;
    std::function<void(const Canvas&, const Rectangle&)> draw_sample;
    double width = 0;
  };
  struct Row {
    std::vector<Entry> entries;
    double width = 0;
  };

  static std::vector<Entry> entries_of(const Panel& panel);

  std::vector<Row> rows_;
};

}  // namespace startile::formats::drawing

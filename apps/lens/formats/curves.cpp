#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <startile/apps/lens/formats/curves.hpp>
#include <startile/apps/lens/formats/frame.hpp>
#include <startile/runtime/detail/system/json_writer.hpp>

namespace startile::formats {

namespace {

using Line = std::vector<lens::Offset>;

std::string regions_of(const Line& line, bool is_closed, std::string_view style, const lens::Model& model) {
  std::vector<std::string> vertices;
  for (const lens::Offset& at : line) {
    const lens::SkyPosition position = on_sky(model, at);
    vertices.push_back(fmt::format("{:.8f},{:.8f}", position.ra_deg, position.dec_deg));
  }
  if (is_closed) return fmt::format("polygon({}) # {}\n", fmt::join(vertices, ","), style);
  std::string text;
  for (std::size_t n = 1; n < vertices.size(); ++n)
    text += fmt::format("line({},{}) # {}\n", vertices[n - 1], vertices[n], style);
  return text;
}

}  // namespace

std::string curves_json(std::span<const lens::Curve> curves) {
  const auto pairs = std::views::transform([](const lens::Offset& at) { return std::array{at.x_arcsec, at.y_arcsec}; });
  detail::JsonWriter json;
  json.key("curves").open('[');
  for (const lens::Curve& curve : curves) {
    json.line().open('{').member("closed", curve.is_closed);
    json.member("critical", curve.critical | pairs).member("caustic", curve.caustic | pairs).close();
  }
  return json.line().finish();
}

std::string curves_table(std::span<const lens::Curve> curves) {
  std::string text = "# curve closed x y caustic_x caustic_y\n";
  for (std::size_t c = 0; c < curves.size(); ++c) {
    const auto& [is_closed, critical, caustic] = curves[c];
    if (c > 0) text += '\n';
    for (std::size_t n = 0; n < critical.size(); ++n) {
      text += fmt::format("{} {:d} {:.7f} {:.7f} {:.7f} {:.7f}\n", c, is_closed, critical[n].x_arcsec,
                          critical[n].y_arcsec, caustic[n].x_arcsec, caustic[n].y_arcsec);
    }
  }
  return text;
}

std::string curves_regions(std::span<const lens::Curve> curves, const lens::Model& model) {
  std::string text = "fk5\n";
  for (const lens::Curve& curve : curves) {
    text += regions_of(curve.critical, curve.is_closed, "color=red tag={critical}", model);
    text += regions_of(curve.caustic, curve.is_closed, "color=yellow tag={caustic}", model);
  }
  return text;
}

}  // namespace startile::formats

#include <fmt/core.h>

#include <atomic>
#include <cmath>
#include <startile/apps/formats/lens_maps.hpp>
#include <startile/apps/formats/picture.hpp>

namespace startile::formats {

using lens::Map;

namespace {

void add_axes(FitsHeader& header, const lens::Grid& grid, const std::optional<lens::SkyPosition>& reference) {
  header.text("CTYPE1", reference ? "RA---TAN" : "X");
  header.text("CTYPE2", reference ? "DEC--TAN" : "Y");
  header.number("CRVAL1", reference ? reference->ra_deg : 0);
  header.number("CRVAL2", reference ? reference->dec_deg : 0);
  header.number("CRPIX1", 1 - grid.field.x_min / grid.step_x());
  header.number("CRPIX2", 1 - grid.field.y_min / grid.step_y());
  header.number("CDELT1", reference ? -grid.step_x() / 3600 : grid.step_x());  // x runs to the West.
  header.number("CDELT2", reference ? grid.step_y() / 3600 : grid.step_y());
  header.text("CUNIT1", reference ? "deg" : "arcsec");
  header.text("CUNIT2", reference ? "deg" : "arcsec");
  if (!reference) return;
  header.text("RADESYS", "FK5");
  header.number("EQUINOX", 2000);
}

FitsHeader header_for(Map map, const lens::Model& model, const std::string& model_name,
                      const lens::MapRequest& request) {
  FitsHeader header;
  add_axes(header, request.grid, model.reference);
  header.text("BTYPE", lens::map_name(map));
  header.text("BUNIT", map == Map::potential ? "arcsec2" : map <= Map::alpha_y ? "arcsec" : "");
  if (request.z_source == lens::normalised) {
    header.number("ZSOURCE", -1, "none: every distance ratio is 1");  // WCS reserves the key for a number.
  } else {
    header.number("ZSOURCE", request.z_source, "redshift of the source");
  }
  const double z_lens = model.halos.front().z;
  header.number("ZLENS", z_lens, "redshift of the first halo");
  header.number("DLSDS", model.cosmology.distance_ratio(z_lens, request.z_source), "its D_LS/D_S");
  header.text("MODEL", model_name);
  header.text("CREATOR", fmt::format("StarTile {}", version()));
  return header;
}

Panel::Scale scale_for(Map map) {
  if (map == Map::kappa || map == Map::mu) return Panel::Scale::logarithmic;
  return map == Map::potential ? Panel::Scale::linear : Panel::Scale::around_zero;
}

}  // namespace

template <class T>
LensMapFiles<T>::LensMapFiles(Outputs& outputs, const std::string& prefix, const lens::Model& model,
                              const std::string& model_name, const lens::MapRequest& request)
    : request_(request) {
  for (const Map map : request.maps) {
    images_.emplace_back(outputs, fmt::format("{}-{}.fits", prefix, lens::map_name(map)), request.grid.nx,
                         request.grid.ny, header_for(map, model, model_name, request));
  }
}

template <class T>
void LensMapFiles<T>::write(const Box& box, In<T> planes) const {
  // A file takes one writer at a time, so each tile starts with another.
  static std::atomic<std::size_t> turn = 0;
  const std::size_t first = turn++;
  for (std::size_t i = 0; i < images_.size(); ++i) {
    const std::size_t plane = (first + i) % images_.size();
    images_[plane].write(box, planes.plane(static_cast<Index>(plane)));
  }
}

template <class T>
std::string LensMapFiles<T>::quick_look() const {
  const lens::Grid& grid = request_.grid;
  const double width = grid.field.x_max - grid.field.x_min;
  const double height = grid.field.y_max - grid.field.y_min;
  const double dots_per_arcsec = (images_.size() == 1 ? 1000 : 500) / std::max(width, height);
  const auto dots = [&](double arcsec) { return std::max<Index>(2, std::llround(arcsec * dots_per_arcsec)); };
  std::vector<Panel> panels;
  for (std::size_t i = 0; i < images_.size(); ++i) {
    Panel panel{lens::map_name(request_.maps[i]), scale_for(request_.maps[i]), dots(width), dots(height), {}};
    for (Index y = 0; y < panel.height; ++y) {
      const std::vector<T> row = images_[i].read_row((2 * y + 1) * grid.ny / (2 * panel.height));
      for (Index x = 0; x < panel.width; ++x) panel.values.push_back(row[(2 * x + 1) * grid.nx / (2 * panel.width)]);
    }
    panels.push_back(std::move(panel));
  }
  return png_of(panels);
}

template <class T>
bool LensMapFiles<T>::outgrows_precision() const {
  for (std::size_t i = 0; i < images_.size() && sizeof(T) == 4; ++i) {
    const Map map = request_.maps[i];
    const double most = map == Map::potential ? 3e4 : map <= Map::alpha_y ? 300 : HUGE_VAL;
    for (const Index y : {Index{0}, request_.grid.ny / 2, request_.grid.ny - 1}) {
      for (const T value : images_[i].read_row(y)) {
        if (std::abs(value) > most) return true;
      }
    }
  }
  return false;
}

template class LensMapFiles<float>;
template class LensMapFiles<double>;

}  // namespace startile::formats

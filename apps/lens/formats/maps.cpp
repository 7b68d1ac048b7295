#include <fmt/format.h>

#include <atomic>
#include <cmath>
#include <startile/apps/lens/formats/maps.hpp>
#include <startile/apps/lens/formats/picture.hpp>
#include <startile/tasks/lens/posterior.hpp>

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

FitsHeader header_for(Map map, const std::string& name, const lens::Model& model, const std::string& model_name,
                      const MapSet& set) {
  const lens::MapRequest& request = set.request;
  FitsHeader header;
  add_axes(header, request.grid, model.reference);
  header.text("BTYPE", name);
  header.text("BUNIT", set.is_mass             ? "solMass/arcsec2"
                       : map == Map::potential ? "arcsec2"
                       : map <= Map::alpha_y   ? "arcsec"
                                               : "");
  if (request.z_source == lens::normalised) {
    header.number("ZSOURCE", -1, "none: every distance ratio is 1");  // WCS reserves the key for a number.
  } else {
    header.number("ZSOURCE", request.z_source, "redshift of the source");
  }
  const double z_lens = model.halos.front().z;
  header.number("ZLENS", z_lens, "redshift of the first halo");
  header.number("DLSDS", model.cosmology.distance_ratio(z_lens, request.z_source), "its D_LS/D_S");
  header.text("PLANES", model.planes == lens::Planes::traced && !set.is_mass ? "traced" : "summed");
  header.number("TOLERANC", request.tolerance, "errors may reach this; 0 is the plain sum");
  if (set.samples > 0) header.integer("NSAMPLES", set.samples, "samples of the model");
  header.text("MODEL", model_name);
  header.text("CREATOR", fmt::format("StarTile {}", version()));
  return header;
}

}  // namespace

template <class T>
LensMapFiles<T>::LensMapFiles(Outputs& outputs, const std::string& prefix, const lens::Model& model,
                              const std::string& model_name, MapSet set)
    : set_(std::move(set)) {
  const lens::Grid& grid = set_.request.grid;
  for (const Map map : set_.request.maps) {
    for (const std::string& summary : set_.samples > 0 ? lens::summaries_of(map) : std::vector<std::string>(1)) {
      const std::string name =
          fmt::format("{}{}{}", set_.is_mass ? "mass" : lens::map_name(map), summary.empty() ? "" : "-", summary);
      planes_.push_back({map,
                         name,
                         {outputs, fmt::format("{}-{}.fits", prefix, name), grid.nx, grid.ny,
                          header_for(map, name, model, model_name, set_)}});
    }
  }
}

template <class T>
void LensMapFiles<T>::write(const Box& box, In<T> planes) const {
  // A file takes one writer at a time, so each tile starts with another.
  static std::atomic<Index> turn = 0;
  const Index first = turn++;
  for (Index i = 0; i < size(); ++i) {
    const Index plane = (first + i) % size();
    planes_[plane].image.write(box, planes.plane(plane));
  }
}

template <class T>
std::vector<drawing::Panel> LensMapFiles<T>::panels(const lens::Model& model, Index side) const {
  const lens::Grid& grid = set_.request.grid;
  const Shape samples{std::min(side, grid.nx), std::min(side, grid.ny)};
  std::vector<drawing::Panel> all;
  for (const auto& [map, name, image] : planes_) {
    std::vector<double> values;
    for (Index y = 0; y < samples.ny; ++y) {
      const std::vector<T> row = image.read_row((2 * y + 1) * grid.ny / (2 * samples.ny));
      for (Index x = 0; x < samples.nx; ++x) values.push_back(row[(2 * x + 1) * grid.nx / (2 * samples.nx)]);
    }
    all.push_back(map_panel(model, grid, map, name, samples, std::move(values)));
  }
  return all;
}

template class LensMapFiles<float>;
template class LensMapFiles<double>;

}  // namespace startile::formats

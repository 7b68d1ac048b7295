#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/lens/formats/frame.hpp>
#include <startile/apps/lens/formats/par.hpp>
#include <startile/apps/python/core/core.hpp>
#include <startile/tasks/lens/curves.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/rays.hpp>
#include <startile/tasks/lens/images.hpp>

namespace startile::python {

namespace {

using namespace lens;

// These cross as lists of numbers, in the order of their members.
using HaloValues = std::array<double, 12>;
using CosmologyValues = std::array<double, 5>;
using FieldValues = std::array<double, 4>;
using Doubles = nb::ndarray<nb::numpy, double, nb::ndim<1>>;

Field field_of(const FieldValues& f) { return {f[0], f[1], f[2], f[3]}; }

Doubles to_numpy(std::vector<double> values) {
  auto* own = new std::vector<double>(std::move(values));
  const nb::capsule owner(own, [](void* held) noexcept { delete static_cast<std::vector<double>*>(held); });
  return {own->data(), {own->size()}, owner};
}

Doubles to_numpy(const std::vector<Offset>& vertices) {
  std::vector<double> values;
  for (const Offset& vertex : vertices) values.insert(values.end(), {vertex.x_arcsec, vertex.y_arcsec});
  return to_numpy(std::move(values));
}

void make_model(Model* memory, const std::vector<HaloValues>& halos, const CosmologyValues& c, bool is_summed,
                bool has_seen_centres) {
  Model model{{}, {c[0], c[1], c[2], c[3], c[4]}};
  for (const HaloValues& h : halos)
    model.halos.push_back({static_cast<Profile>(static_cast<int>(h[0])), h[1], h[2], h[3], h[4], h[5], h[6], h[7], h[8],
                           h[9], h[10], h[11]});
  lens::detail::check_model(model, normalised, "the model");
  model.planes = is_summed ? Planes::summed : Planes::traced;
  new (memory) Model(has_seen_centres ? with_seen_centres(std::move(model)) : std::move(model));
}

nb::tuple read_par(const nb::bytes& path) {
  const formats::ParFile par = formats::read_par(std::string(path.c_str(), path.size()));
  const Model& model = par.model;
  nb::list halos;
  for (const Halo& h : model.halos) {
    halos.append(HaloValues{static_cast<double>(h.profile), h.z, h.x_arcsec, h.y_arcsec, h.ellipticity, h.angle_deg,
                            h.v_disp_km_s, h.core_arcsec, h.cut_arcsec, h.kappa, h.gamma, h.mass_solar});
  }
  nb::list warnings;
  for (const std::string& warning : par.warnings) warnings.append(nb::bytes(warning.data(), warning.size()));
  const Cosmology& c = model.cosmology;
  const auto& f = model.field;
  const auto& r = model.reference;
  return nb::make_tuple(halos, CosmologyValues{c.h0, c.omega_m, c.omega_x, c.w0, c.wa},
                        f ? nb::make_tuple(f->x_min, f->x_max, f->y_min, f->y_max) : nb::tuple(),
                        r ? nb::make_tuple(r->ra_deg, r->dec_deg) : nb::tuple(), warnings);
}

/// Each row of `rays` is a Point.
Doubles at_points(Job& job, const Model& model, const Array<const double, 2>& rays, bool with_potential) {
  static_assert(sizeof(Point) == 3 * sizeof(double));
  std::vector<double> values;
  run(job, [&](Graph& graph) {
    values = points(graph, model, {reinterpret_cast<const Point*>(rays.data()), rays.shape(0)}, 0, with_potential);
  });
  return to_numpy(std::move(values));
}

/// Both have a row for each plane of `trace_arrays`.
void at_rays(Job& job, const Model& model, double z_source, const Array<const double, 2>& rays,
             const Array<double, 2>& maps, bool with_potential) {
  const auto count = static_cast<Index>(rays.shape(1));
  run(job, [&](Graph& graph) {
    lens::detail::trace_arrays(graph, model, z_source, {rays.data(), {count, 1, 2}},
                               {maps.data(), {count, 1, static_cast<Index>(maps.shape(0))}}, with_potential);
  });
}

template <class T>
void fill_maps(Job& job, const Model& model, const FieldValues& field, double z_source, const std::vector<int>& which,
               double tolerance, const Array<T, 3>& planes) {
  const Shape shape{static_cast<Index>(planes.shape(2)), static_cast<Index>(planes.shape(1)), std::ssize(which)};
  MapRequest request{{field_of(field), shape.nx, shape.ny}, z_source, {}, 0, tolerance};
  for (const int map : which) request.maps.push_back(static_cast<Map>(map));
  const View<T> view{planes.data(), shape};
  run(job, [&](Graph& graph) { graph.gather(maps<T>(graph, model, request, view), view); });
}

nb::list find_images(Job& job, const Model& model, const FieldValues& field, double x, double y, double z_source,
                     bool is_seen) {
  std::vector<Image> found;
  run(job, [&](Graph& graph) { found = images(graph, model, {field_of(field), {{{x, y}, z_source, is_seen}}}); });
  nb::list rows;
  for (const Image& image : found)
    rows.append(nb::make_tuple(image.at.x_arcsec, image.at.y_arcsec, image.mu, static_cast<int>(image.kind),
                               image.delay_days, image.radius_arcsec));
  return rows;
}

nb::list find_curves(Job& job, const Model& model, const FieldValues& field, double z_source, double step_arcsec) {
  std::vector<Curve> found;
  run(job, [&](Graph& graph) { found = curves(graph, model, {field_of(field), z_source, step_arcsec}); });
  nb::list rows;
  for (const Curve& curve : found)
    rows.append(nb::make_tuple(to_numpy(curve.critical), to_numpy(curve.caustic), curve.is_closed));
  return rows;
}

}  // namespace

void bind_lens(nb::module_& module) {
  nb::class_<Model>(module, "LensModel").def("__init__", make_model);
  module.def("read_par", read_par);
  module.def("points", at_points);
  module.def("rays", at_rays);
  module.def("widest_angle", [] { return max_angle_arcsec; });
  module.def("is_ra_and_dec", [](double ra_deg, double dec_deg, double x, double y) {
    return formats::is_ra_and_dec({.halos = {}, .reference = SkyPosition{ra_deg, dec_deg}}, x, y);
  });
  module.def("maps", fill_maps<float>);
  module.def("maps", fill_maps<double>);
  module.def("images", find_images);
  module.def("curves", find_curves);
}

}  // namespace startile::python

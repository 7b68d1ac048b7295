#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/lens/formats/bayes.hpp>
#include <startile/apps/lens/formats/frame.hpp>
#include <startile/apps/lens/formats/systems.hpp>
#include <startile/apps/lens/python_values.hpp>
#include <startile/tasks/lens/curves.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/rays.hpp>
#include <startile/tasks/lens/mass.hpp>

namespace startile::python {

namespace {

using namespace lens;
using namespace lens_values;

// Lens structs pass to and from Python as lists of numbers, in the order of their members.
using HaloRows = nb::ndarray<const double, nb::shape<-1, 12>, nb::c_contig, nb::device::cpu>;
using Pair = std::array<double, 2>;
using FieldValues = std::array<double, 4>;

Field field_of(const FieldValues& f) { return {f[0], f[1], f[2], f[3]}; }

Doubles vertices_to_numpy(const std::vector<Offset>& vertices) {
  std::vector<double> values;
  for (const Offset& vertex : vertices) values.insert(values.end(), {vertex.x_arcsec, vertex.y_arcsec});
  return to_numpy(std::move(values));
}

void make_model(Model* memory, const HaloRows& halos, const CosmologyValues& c, bool is_summed, bool has_seen_centres) {
  Model model{{}, {c[0], c[1], c[2], c[3], c[4]}};
  for (std::size_t n = 0; n < halos.shape(0); ++n) {
    const double* h = &halos(n, 0);
    model.halos.push_back({static_cast<Profile>(static_cast<int>(h[0])), h[1], h[2], h[3], h[4], h[5], h[6], h[7], h[8],
                           h[9], h[10], h[11]});
  }
  lens::detail::check_model(model, normalised, "the model");
  model.planes = is_summed ? Planes::summed : Planes::traced;
  new (memory) Model(has_seen_centres ? with_seen_centres(std::move(model)) : std::move(model));
}

/// Returns the model's values, its field, its reference and the file's warnings.
nb::tuple contents_of(const formats::ParFile& par) {
  const auto& f = par.model.field;
  const auto& r = par.model.reference;
  return nb::make_tuple(values_of(par.model), f ? nb::make_tuple(f->x_min, f->x_max, f->y_min, f->y_max) : nb::tuple(),
                        r ? nb::make_tuple(r->ra_deg, r->dec_deg) : nb::tuple(), to_list(par.warnings));
}

/// Returns each sample's values and redshifts.
nb::list read_bayes(formats::ParFile& par, const nb::bytes& path, Index samples) {
  const formats::Chain chain = formats::read_bayes(to_text(path), par, samples);
  nb::list rows;
  for (std::size_t n = 0; n < chain.models.size(); ++n)
    rows.append(nb::make_tuple(values_of(chain.models[n]), to_dict(chain.redshifts[n])));
  return rows;
}

/// Returns the row, id, system, x, y and redshift of each image that can be checked, and the warnings.
nb::tuple read_systems(const nb::bytes& path, Model model, const std::optional<Pair>& reference,
                       const nb::dict& fitted) {
  if (reference) model.reference = SkyPosition{(*reference)[0], (*reference)[1]};
  formats::Redshifts redshifts;
  for (const auto& [system, z] : fitted) redshifts[to_text(nb::cast<nb::bytes>(system))] = nb::cast<double>(z);
  std::vector<std::string> warnings;
  const formats::Systems systems = formats::read_systems(to_text(path), model, redshifts, warnings);
  nb::list images;
  for (const std::size_t row : systems.rows) {
    const formats::Arc& arc = systems.arcs[row];
    images.append(nb::make_tuple(row, to_bytes(arc.id), to_bytes(arc.system), arc.at.x_arcsec, arc.at.y_arcsec, arc.z));
  }
  return nb::make_tuple(images, to_list(warnings));
}

/// Each row of `rays` is a Point.
std::span<const Point> points_in(const Array<const double, 2>& rays) {
  static_assert(sizeof(Point) == 3 * sizeof(double));
  return {reinterpret_cast<const Point*>(rays.data()), rays.shape(0)};
}

Doubles at_points(Job& job, const Model& model, const Array<const double, 2>& rays, bool with_potential) {
  std::vector<double> values;
  run(job, [&](Graph& graph) { values = points(graph, model, points_in(rays), 0, with_potential); });
  return to_numpy(std::move(values));
}

/// Returns points × maps × percentiles, on rank 0.
Doubles spreads_at_points(Job& job, const std::vector<Model>& samples, const Array<const double, 2>& rays) {
  std::vector<double> values;
  run(job, [&](Graph& graph) {
    for (const auto& of_point : posterior_points(graph, samples, points_in(rays))) {
      for (const Spread& spread : of_point) values.insert(values.end(), spread.begin(), spread.end());
    }
  });
  return to_numpy(std::move(values));
}

/// `rays` and `maps` have a row for each plane of `trace_arrays`.
void at_rays(Job& job, const Model& model, double z_source, const Array<const double, 2>& rays,
             const Array<double, 2>& maps, bool with_potential) {
  const auto count = static_cast<Index>(rays.shape(1));
  run(job, [&](Graph& graph) {
    lens::detail::trace_arrays(graph, model, z_source, {rays.data(), {count, 1, 2}},
                               {maps.data(), {count, 1, static_cast<Index>(maps.shape(0))}}, with_potential);
  });
}

template <class T>
View<T> planes_in(const Array<T, 3>& planes) {
  const auto side = [&](std::size_t axis) { return static_cast<Index>(planes.shape(axis)); };
  return {planes.data(), {side(2), side(1), side(0)}};
}

MapRequest request_of(const FieldValues& field, const Shape& shape, double z_source, const std::vector<int>& which,
                      double tolerance) {
  MapRequest request{{field_of(field), shape.nx, shape.ny}, z_source, {}, 0, tolerance};
  for (const int map : which) request.maps.push_back(static_cast<Map>(map));
  return request;
}

/// Returns a sink that copies each tile to its place in `whole`.
template <class T>
MapSink<T> copying_to(const View<T>& whole) {
  return [whole](const Box& box, In<T> tile) {
    const View<T> part = whole.part(box);
    for (Index z = 0; z < whole.shape.nz; ++z) {
      for (Index y = 0; y < box.ny; ++y) std::copy_n(tile.row(y, z), box.nx, part.row(y, z));
    }
  };
}

template <class T>
void fill_maps(Job& job, const Model& model, const FieldValues& field, double z_source, const std::vector<int>& which,
               double tolerance, const Array<T, 3>& planes) {
  const View<T> view = planes_in(planes);
  const MapRequest request = request_of(field, view.shape, z_source, which, tolerance);
  run(job, [&](Graph& graph) { graph.gather(maps<T>(graph, model, request, view), view); });
}

/// Each rank fills only its own tiles of `planes`.
template <class T>
void fill_posterior_maps(Job& job, const std::vector<Model>& samples, const FieldValues& field, double z_source,
                         const std::vector<int>& which, double tolerance, const Array<T, 3>& planes) {
  const View<T> view = planes_in(planes);
  const MapRequest request = request_of(field, view.shape, z_source, which, tolerance);
  run(job, [&](Graph& graph) { posterior_maps<T>(graph, samples, request, copying_to(view)); });
}

/// Each rank fills only its own tiles of `planes`.
template <class T>
void fill_mass_map(Job& job, const Model& model, const std::vector<Model>& samples, const FieldValues& field,
                   double tolerance, const Array<T, 3>& planes) {
  const View<T> view = planes_in(planes);
  const MassMapRequest request{{field_of(field), view.shape.nx, view.shape.ny}, 0, tolerance};
  run(job, [&](Graph& graph) { MassMapJob<T>(model, samples, request, copying_to(view)).run(graph); });
}

/// Returns the masses of each model and the spread of each circle, on rank 0.
nb::tuple find_masses(Job& job, const std::vector<Model>& models, const Pair& centre,
                      const std::vector<double>& radii) {
  std::vector<double> masses;
  run(job, [&](Graph& graph) { masses = enclosed_masses(graph, models, {{centre[0], centre[1]}, radii}); });
  return nb::make_tuple(masses, mass_spreads(masses, std::ssize(radii)));
}

nb::list rows_of(const std::vector<Image>& images) {
  nb::list rows;
  for (const Image& image : images)
    rows.append(nb::make_tuple(image.at.x_arcsec, image.at.y_arcsec, image.mu, static_cast<int>(image.kind),
                               image.delay_days, image.radius_arcsec));
  return rows;
}

nb::list find_images(Job& job, const Model& model, const FieldValues& field, double x, double y, double z_source,
                     bool is_seen) {
  std::vector<Image> found;
  run(job, [&](Graph& graph) { found = images(graph, model, {field_of(field), {{{x, y}, z_source, is_seen}}}); });
  return rows_of(found);
}

/// `redshifts` has the source's redshift in each sample. Returns the best model's images, and on rank 0 their spreads.
nb::tuple follow_images(Job& job, const Model& best, const std::vector<Model>& samples, const FieldValues& field,
                        double x, double y, double z_source, bool is_seen, const std::vector<double>& redshifts) {
  std::vector<std::vector<Source>> sources;
  sources.reserve(redshifts.size());
  for (const double z : redshifts) sources.push_back({{{x, y}, z, is_seen}});
  PosteriorImages found;
  run(job, [&](Graph& graph) {
    found = PosteriorImagesJob(best, {field_of(field), {{{x, y}, z_source, is_seen}}}, samples, sources).run(graph);
  });
  nb::list spreads;
  for (const ImageSpread& s : found.spreads)
    spreads.append(nb::make_tuple(s.found, s.x_arcsec, s.y_arcsec, s.mu, s.delay_days));
  return nb::make_tuple(rows_of(found.images), spreads);
}

/// Each system is its images and its redshift. Returns mu, the miss and the source for each image, and the summary.
nb::tuple check_systems(Job& job, const Model& model, const std::vector<std::pair<std::vector<Pair>, double>>& systems,
                        double mu_power) {
  CheckRequest request{{}, mu_power > 0, 0, mu_power};
  for (const auto& [positions, z] : systems) {
    System& system = request.systems.emplace_back(System{{}, z});
    for (const auto& [x, y] : positions) system.images.push_back({x, y});
  }
  std::vector<Residual> residuals;
  run(job, [&](Graph& graph) { residuals = check(graph, model, request); });
  nb::list rows;
  for (const Residual& r : residuals) {
    const Offset miss = r.miss.value_or(Offset{NAN, NAN});
    rows.append(nb::make_tuple(r.mu, miss.x_arcsec, miss.y_arcsec, r.source.x_arcsec, r.source.y_arcsec));
  }
  const CheckSummary rms = summary_of(residuals);
  return nb::make_tuple(rows, nb::make_tuple(rms.matched, rms.rms_image, rms.rms_matched, rms.rms_source));
}

nb::list find_curves(Job& job, const Model& model, const FieldValues& field, double z_source, double step_arcsec) {
  std::vector<Curve> found;
  run(job, [&](Graph& graph) { found = curves(graph, model, {field_of(field), z_source, step_arcsec}); });
  nb::list rows;
  for (const Curve& curve : found)
    rows.append(nb::make_tuple(vertices_to_numpy(curve.critical), vertices_to_numpy(curve.caustic), curve.is_closed));
  return rows;
}

}  // namespace

void bind_lens(nb::module_& module) {
  bind_lens_fit(module);
  nb::class_<Model>(module, "LensModel").def("__init__", make_model);
  nb::class_<formats::ParFile>(module, "ParFile")
      .def("__init__", [](formats::ParFile* memory,
                          const nb::bytes& path) { new (memory) formats::ParFile(formats::read_par(to_text(path))); })
      .def("contents", contents_of)
      .def("redshifts", [](const formats::ParFile& par) { return to_dict(formats::fitted_redshifts(par)); })
      .def("mu_power", formats::mu_power_of, nb::arg("forme") = nb::none())
      .def("read_bayes", read_bayes);
  module.def("read_systems", read_systems, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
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
  module.def("check", check_systems);
  module.def("masses", find_masses);
  module.def("mass_map", fill_mass_map<float>);
  module.def("mass_map", fill_mass_map<double>);
  module.def("posterior_maps", fill_posterior_maps<float>);
  module.def("posterior_maps", fill_posterior_maps<double>);
  module.def("posterior_points", spreads_at_points);
  module.def("posterior_images", follow_images);
}

}  // namespace startile::python

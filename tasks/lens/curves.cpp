// The sign of the determinant is mapped with far halos interpolated, and settled by the plain sum wherever that leaves
// doubt. So the curves do not depend on the tiles. Each vertex is then found on its edge, again by the plain sum.
#include <fmt/format.h>

#include <cmath>
#include <mutex>
#include <numbers>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/curves.hpp>
#include <startile/tasks/lens/detail/contours.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/far_tables.hpp>
#include <startile/tasks/lens/detail/tracer.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto curves_job_name = "lens_curves";
constexpr auto sign_scanner = "scan_signs";
constexpr double map_tolerance = 1e-6;
constexpr double doubtful_mu = 1e4;
constexpr double vertex_tolerance_arcsec = 2e-7;
constexpr double rays_per_vertex = 7;

[[noreturn]] void refuse_length() {
  throw InputError(fmt::format(
      "the critical curves have more than {} vertices, or mu is infinite over an area: raise {}, or narrow {}",
      max_curve_vertices, parameter("step"), parameter("field")));
}

/// The map of mu whose signs outline the curves.
struct SignMap {
  LensPlanes planes;
  Grid grid;
  FarTables tables;
  TilingRequest pixels;

  SignMap(const Model& model, const CurveRequest& request)
      : planes(model, request.z_source),
        grid(grid_of(request.field, request.step_arcsec)),
        tables({planes}, grid, 1U << MAP_MU, map_tolerance),
        pixels(FarTables::in_leaves(pixels_of(grid, tables.load(), sizeof(double), sign_scanner, request.tile))) {}

  [[nodiscard]] TilingRequest vertices(Index count) const {
    return PlaneTables(planes).request(count, rays_per_vertex, maps_but_potential);
  }
  [[nodiscard]] Offset place(const Pixel& pixel) const { return pixel_at(grid, pixel.x, pixel.y); }
};

struct Signs {
  std::vector<NegativeRun> negative;
  std::vector<Pixel> doubtful;

  void scan(const Box& box, In<double> mu) {
    for (Index j = 0; j < box.ny; ++j) {
      const double* row = mu.row(j);
      const int y = narrow(box.y + j);
      for (Index i = 0; i < box.nx; ++i) {
        if (row[i] > 0 && row[i] < doubtful_mu) continue;
        const int x = narrow(box.x + i);
        if (std::abs(row[i]) >= doubtful_mu) {
          doubtful.push_back({y, x});
        } else if (!negative.empty() && negative.back().y == y && negative.back().end == x) {
          ++negative.back().end;
        } else {
          negative.push_back({y, x, x + 1});
        }
      }
    }
  }
};

/// Returns the runs of negative parity in this rank's pixels.
std::vector<NegativeRun> negative_runs(Graph& graph, const SignMap& map, Tracer& tracer, double nearness) {
  const Tiling tiling = graph.tiling(curves_job_name, map.pixels);
  Signs all;
  std::mutex mutex;
  graph.run([&] {
    FarTables::InGraph tables(graph, map.tables);
    tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
      const Tile<double> tile = graph.buffer<double>({box.nx, box.ny});
      tables.evaluate(box, tile);
      graph.write(sign_scanner, tile, [&, box](In<double> mu) {
        Signs own;
        own.scan(box, mu);
        const std::lock_guard lock(mutex);
        all.negative.insert(all.negative.end(), own.negative.begin(), own.negative.end());
        all.doubtful.insert(all.doubtful.end(), own.doubtful.begin(), own.doubtful.end());
        if (std::ssize(all.doubtful) > max_curve_vertices) refuse_length();
      });
    });
  });
  std::vector<Ray> rays;
  rays.reserve(all.doubtful.size());
  for (const Pixel& pixel : all.doubtful) rays.push_back({map.place(pixel), nearness});
  for (auto pixel = all.doubtful.begin(); const Traced& lens : tracer.trace(rays)) {
    if (lens.mu < 0) all.negative.push_back({pixel->y, pixel->x, pixel->x + 1});
    ++pixel;
  }
  return all.negative;
}

struct Vertex {
  Offset critical;
  Offset caustic;
};

/// Closes in on the zero between two points, by false position with the Anderson–Björck rule.
class Bracket {
 public:
  Bracket(const Offset& old, double old_det, const Offset& newest, double newest_det)
      : old_(old), newest_(newest), old_det_(old_det), newest_det_(newest_det) {}

  [[nodiscard]] bool is_closed() const {
    return newest_det_ == 0 || distance(old_, newest_) <= vertex_tolerance_arcsec;
  }

  [[nodiscard]] Offset guess(int round) const {
    // A singular centre can hold false position back.
    const double share = round > 5 && round % 2 == 0 ? 0.5 : newest_det_ / (newest_det_ - old_det_);
    const double least = 0.45 * vertex_tolerance_arcsec / distance(old_, newest_);
    const double kept = std::clamp(share, least, 1 - least);
    return {std::lerp(newest_.x_arcsec, old_.x_arcsec, kept), std::lerp(newest_.y_arcsec, old_.y_arcsec, kept)};
  }

  void narrow_to(const Offset& at, double det) {
    if ((det < 0) != (newest_det_ < 0)) {
      old_ = newest_;
      old_det_ = newest_det_;
    } else {
      const double scale = 1 - det / newest_det_;
      old_det_ *= scale > 0 ? scale : 0.5;
    }
    newest_ = at;
    newest_det_ = det;
  }

 private:
  Offset old_;
  Offset newest_;
  double old_det_;
  double newest_det_;
};

std::vector<Vertex> vertices_on(std::span<const Edge> edges, const SignMap& map, const Contours& signs, Tracer& tracer,
                                double nearness) {
  std::vector<Ray> rays;
  for (const Edge& edge : edges)
    rays.insert(rays.end(), {{map.place(edge.start()), nearness}, {map.place(edge.end()), nearness}});
  std::vector<Traced> traced = tracer.trace(rays);
  std::vector<Vertex> vertices(edges.size());
  std::vector<std::pair<std::size_t, Bracket>> open;
  for (std::size_t e = 0; e < edges.size(); ++e) {
    // An end at which the plain sum has the other sign is on the curve, or at a singular centre.
    const std::size_t end = (traced[2 * e].mu < 0) != signs.is_negative(edges[e].start()) ? 2 * e : 2 * e + 1;
    vertices[e] = {rays[end].at, traced[end].source_of(rays[end].at)};
    const Bracket bracket(rays[2 * e].at, 1 / traced[2 * e].mu, rays[2 * e + 1].at, 1 / traced[2 * e + 1].mu);
    if ((traced[2 * e].mu < 0) != (traced[2 * e + 1].mu < 0) && !bracket.is_closed()) open.emplace_back(e, bracket);
  }
  constexpr int most_rounds = 100;
  for (int round = 0; !open.empty() && round < most_rounds; ++round) {
    rays.clear();
    for (const auto& [e, bracket] : open) rays.push_back({bracket.guess(round), nearness});
    traced = tracer.trace(rays);
    for (std::size_t n = 0; n < open.size(); ++n) {
      open[n].second.narrow_to(rays[n].at, 1 / traced[n].mu);
      vertices[open[n].first] = {rays[n].at, traced[n].source_of(rays[n].at)};
    }
    std::erase_if(open, [](const auto& entry) { return entry.second.is_closed(); });
  }
  return vertices;
}

std::vector<Pixel> negative_saddles(const std::vector<Pixel>& saddles, const SignMap& map, Tracer& tracer,
                                    double nearness) {
  std::vector<Ray> middles;
  middles.reserve(saddles.size());
  for (const Pixel& cell : saddles) {
    const Offset corner = map.place(cell);
    middles.push_back({{corner.x_arcsec + map.grid.step_x() / 2, corner.y_arcsec + map.grid.step_y() / 2}, nearness});
  }
  std::vector<Pixel> negative;
  for (auto cell = saddles.begin(); const Traced& lens : tracer.trace(middles)) {
    if (lens.mu < 0) negative.push_back(*cell);
    ++cell;
  }
  return negative;
}

TilingRequest expected_vertices(const SignMap& map, const CurveRequest& request) {
  // The estimate gives each halo a ring of its own, and a radial curve within that ring.
  double length = 0;
  for (const Deflector& halo : map.planes.scaled_halos()) length += 3 * std::numbers::pi * reach_of(halo);
  const double most = std::min<double>(max_curve_vertices, static_cast<double>(map.grid.nx * map.grid.ny) / 10);
  return map.vertices(static_cast<Index>(std::min(length / request.step_arcsec, most)));
}

}  // namespace

struct CurvesJob::Plan {
  CurveRequest request;
  SignMap map;
};

CurvesJob::CurvesJob(const Model& model, const CurveRequest& request)
    : plan_(std::make_shared<const Plan>(Plan{request, {model, request}})) {
  add_stage(curves_job_name, plan_->map.pixels);
  add_stage(curves_job_name, expected_vertices(plan_->map, request));
}

std::vector<Curve> CurvesJob::run(Graph& graph) const {
  const CurveRequest& request = plan_->request;
  const SignMap& map = plan_->map;
  Tracer tracer(graph, map.planes, request.tile);
  const double nearness = tracer.nearness_of(request.z_source);
  std::vector<NegativeRun> runs = joined(graph, negative_runs(graph, map, tracer, nearness));
  const Contours signs(map.grid.nx, map.grid.ny, graph.ranks().from_root([&] { return std::move(runs); }));
  const std::vector<Edge> edges = signs.crossings(max_curve_vertices);
  graph.ranks().together([&] {
    if (std::ssize(edges) > max_curve_vertices) refuse_length();
  });

  // The report's prediction is the one that could be made beforehand.
  graph.expect(graph.plan(
      [&](const Machine& machine) { return forecast_of(curves_job_name, expected_vertices(map, request), machine); }));
  const Portion own = portion_in(
      graph, graph.plan([&](const Machine& machine) { return plan_tiling(machine, map.vertices(std::ssize(edges))); }));
  const std::vector<Vertex> vertices = joined(
      graph, vertices_on(std::span(edges).subspan(own.begin, own.end - own.begin), map, signs, tracer, nearness));
  std::vector<Curve> all;
  if (!graph.ranks().is_root()) return all;
  for (const Chain& chain : signs.chains(edges, negative_saddles(signs.saddles(edges), map, tracer, nearness))) {
    Curve curve{chain.is_closed, {}, {}};
    double extent = 0;
    for (const Index n : chain.crossings) {
      curve.critical.push_back(vertices[n].critical);
      curve.caustic.push_back(vertices[n].caustic);
      extent = std::max(extent, distance(curve.critical[0], curve.critical.back()));
    }
    // A pixel at a singular centre lacks that halo, and so differs from all around it.
    if (extent > 10 * vertex_tolerance_arcsec) all.push_back(std::move(curve));
  }
  return all;
}

std::vector<Curve> curves(Graph& graph, const Model& model, const CurveRequest& request) {
  return CurvesJob(model, request).run(graph);
}

}  // namespace startile::lens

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

constexpr auto job_name = "lens_curves";
constexpr auto scanner = "scan_signs";
constexpr double map_tolerance = 1e-6;
constexpr double doubtful_mu = 1e4;
constexpr double vertex_tolerance_arcsec = 2e-7;
constexpr double rays_per_vertex = 7;

[[noreturn]] void refuse_length() {
  throw InputError(
      fmt::format("the critical curves have more than {} vertices, or mu is infinite over an area: raise "
                  "`--step`, or narrow `--field`",
                  max_curve_vertices));
}

struct Job {
  LensPlanes planes;
  Grid grid;
  FarTables tables;
  TilingRequest pixels;

  Job(const Model& model, const CurveRequest& request)
      : planes(model, request.z_source),
        grid(grid_of(request.field, request.step_arcsec)),
        tables({planes}, grid, 1U << MAP_MU, map_tolerance),
        pixels(FarTables::in_leaves(pixels_of(grid, tables.load(), sizeof(double), scanner, request.tile))) {}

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

/// Of this rank's pixels.
std::vector<NegativeRun> negative_runs(Graph& graph, const Job& job, Tracer& tracer, double nearness) {
  const Tiling tiling = graph.tiling(job_name, job.pixels);
  Signs all;
  std::mutex mutex;
  graph.run([&] {
    FarTables::InGraph tables(graph, job.tables);
    tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
      const Tile<double> tile = graph.buffer<double>({box.nx, box.ny});
      tables.evaluate(box, tile);
      graph.write(scanner, tile, [&, box](In<double> mu) {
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
  for (const Pixel& pixel : all.doubtful) rays.push_back({job.place(pixel), nearness});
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

std::vector<Vertex> vertices_on(std::span<const Edge> edges, const Job& job, const Contours& signs, Tracer& tracer,
                                double nearness) {
  std::vector<Ray> rays;
  for (const Edge& edge : edges)
    rays.insert(rays.end(), {{job.place(edge.start()), nearness}, {job.place(edge.end()), nearness}});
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

std::vector<Pixel> negative_saddles(const std::vector<Pixel>& saddles, const Job& job, Tracer& tracer,
                                    double nearness) {
  std::vector<Ray> middles;
  middles.reserve(saddles.size());
  for (const Pixel& cell : saddles) {
    const Offset corner = job.place(cell);
    middles.push_back({{corner.x_arcsec + job.grid.step_x() / 2, corner.y_arcsec + job.grid.step_y() / 2}, nearness});
  }
  std::vector<Pixel> negative;
  for (auto cell = saddles.begin(); const Traced& lens : tracer.trace(middles)) {
    if (lens.mu < 0) negative.push_back(*cell);
    ++cell;
  }
  return negative;
}

TilingRequest foreseen_vertices(const Job& job, const CurveRequest& request) {
  // As if each halo had a ring of its own, and a radial curve within it.
  double length = 0;
  for (const Deflector& halo : job.planes.scaled_halos()) length += 3 * std::numbers::pi * reach_of(halo);
  const double most = std::min<double>(max_curve_vertices, static_cast<double>(job.grid.nx * job.grid.ny) / 10);
  return job.vertices(static_cast<Index>(std::min(length / request.step_arcsec, most)));
}

}  // namespace

std::vector<Curve> curves(Graph& graph, const Model& model, const CurveRequest& request) {
  const Job job(model, request);
  Tracer tracer(graph, job.planes, request.tile);
  const double nearness = tracer.nearness_of(request.z_source);
  std::vector<NegativeRun> runs = joined(graph, negative_runs(graph, job, tracer, nearness));
  const Contours signs(job.grid.nx, job.grid.ny, graph.ranks().from_root([&] { return std::move(runs); }));
  const std::vector<Edge> edges = signs.crossings(max_curve_vertices);
  graph.ranks().together([&] {
    if (std::ssize(edges) > max_curve_vertices) refuse_length();
  });

  // The report's prediction is the one that could be made beforehand.
  graph.expect(graph.plan(
      [&](const Machine& machine) { return forecast_of(job_name, foreseen_vertices(job, request), machine); }));
  const Portion own = portion_in(
      graph, graph.plan([&](const Machine& machine) { return plan_tiling(machine, job.vertices(std::ssize(edges))); }));
  const std::vector<Vertex> vertices = joined(
      graph, vertices_on(std::span(edges).subspan(own.begin, own.end - own.begin), job, signs, tracer, nearness));
  std::vector<Curve> all;
  if (!graph.ranks().is_root()) return all;
  for (const Chain& chain : signs.chains(edges, negative_saddles(signs.saddles(edges), job, tracer, nearness))) {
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

Prospect curves_prospect(const Model& model, const CurveRequest& request) {
  const Job job(model, request);
  return {{{job_name, job.pixels}, {job_name, foreseen_vertices(job, request)}}};
}

}  // namespace startile::lens

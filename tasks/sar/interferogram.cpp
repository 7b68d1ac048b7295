#include <fmt/format.h>

#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/interferometer.hpp>

namespace startile::sar {

namespace detail {

void check_looks(const Looks& looks, const Shape& shape) {
  if (std::min(looks.lines, looks.samples) >= 1 && looks.lines <= shape.ny && looks.samples <= shape.nx) return;
  throw InputError(fmt::format("{} is {}x{}, and must be from 1x1 to the image's {}x{}", parameter("looks"),
                               looks.lines, looks.samples, shape.ny, shape.nx));
}

Interferometer::Interferometer(const Raster& reference, const Box& part, const Looks& looks, int second_type,
                               bool any_nan_is_fill, const InterferogramSinks& sinks)
    : reference_(reference),
      part_(part),
      pairing_{narrow(looks.lines), narrow(looks.samples), type_code(reference.type), second_type,
               any_nan_is_fill ? 1 : 0},
      fringes_(sinks.fringes, {part.nx / looks.samples, part.ny / looks.lines}, "interferogram"),
      coherence_(sinks.coherence, {part.nx / looks.samples, part.ny / looks.lines}, "coherence") {
  if (!sinks.fringes) throw InputError("the interferogram has nowhere to go: give a sink for its fringes");
}

void Interferometer::count_into(Traffic& traffic) const {
  const double share = 1.0 / pairing_.lines / pairing_.samples;
  const Pairing of_floats{pairing_.lines, pairing_.samples, COMPLEX64, COMPLEX64, 0};
  const Shape look{pairing_.samples, pairing_.lines};
  traffic.compute.push_back(
      load_of<Interfere>({of_floats, look.nx, look.ny}).times(1 / static_cast<double>(look.size())));
  traffic.add(reference_);
  traffic.add(fringes_, share);
  traffic.add(coherence_, share);
}

void Interferometer::submit(Graph& graph, const Box& box, const Tile<const Word>& second) const {
  const Interfere::Args args{pairing_, box.nx, box.ny};
  const Box looks{box.x / pairing_.samples, box.y / pairing_.lines, args.looks().nx, args.looks().ny};
  if (looks.size() == 0) return;
  const Tile<const Word> first = reference_.tile(graph, shifted(box, part_.x, part_.y));
  const Tile<Word> fringes = fringes_.tile(graph, looks);
  const Tile<Word> coherence = coherence_.tile(graph, looks);
  graph.submit<Interfere>(args, first, second, fringes, coherence);
  fringes_.deliver(graph, looks, fringes);
  coherence_.deliver(graph, looks, coherence);
}

}  // namespace detail

using namespace detail;

Shape result_shape(const Pair& request) {
  const Raster& reference = request.reference;
  check_raster(reference, true);
  check_raster(request.secondary, true);
  check_same_size(request.secondary, reference.lines, reference.samples, reference.name);
  check_looks(request.looks, {reference.samples, reference.lines});
  return {reference.samples / request.looks.samples, reference.lines / request.looks.lines};
}

struct InterferogramJob::Plan {
  Input secondary;
  Interferometer interferometer;
  Banding banding;

  Plan(const Pair& request, const Shape& shape, const InterferogramSinks& sinks)
      : secondary(request.secondary),
        interferometer(request.reference, {0, 0, shape.nx, shape.ny}, request.looks, type_code(request.secondary.type),
                       true, sinks),
        banding{"sar_interferogram", shape, request.looks, request.tile, {}} {
    interferometer.count_into(banding.traffic);
    banding.traffic.add(secondary);
  }
};

InterferogramJob::InterferogramJob(const Pair& request, const InterferogramSinks& sinks) {
  result_shape(request);  // For its checks.
  plan_ = std::make_shared<const Plan>(request, Shape{request.reference.samples, request.reference.lines}, sinks);
}

std::vector<Load> InterferogramJob::loads() const { return plan_->banding.loads(); }

Forecast InterferogramJob::forecast(const Machine& machine) const { return plan_->banding.forecast(machine); }

void InterferogramJob::run(Graph& graph) const {
  Bands(graph, plan_->banding).for_each([&](const Box& box) {
    plan_->interferometer.submit(graph, box, plan_->secondary.tile(graph, box));
  });
}

void interferogram(Graph& graph, const Pair& request, const InterferogramSinks& sinks) {
  std::unique_ptr<const InterferogramJob> job;
  graph.ranks().together([&] { job = std::make_unique<InterferogramJob>(request, sinks); });
  job->run(graph);
}

}  // namespace startile::sar

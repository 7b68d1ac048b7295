#include <fmt/format.h>

#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/bands.hpp>
#include <startile/tasks/sar/detail/patches.hpp>
#include <startile/tasks/sar/detail/refinement.hpp>

namespace startile::sar {

using namespace detail;

namespace {

/// The outputs of one lattice's two functions.
struct FieldOutputs {
  Output first;
  Output second;

  FieldOutputs(const Sink<double>& one, const Sink<double>& other, const Shape& shape, const char* name)
      : first(one, shape, name), second(other, shape, name) {}
};

struct DateOutputs {
  Output slc;
  std::optional<FieldOutputs> offsets;
};

}  // namespace

struct CoregisterJob::Plan {
  std::shared_ptr<const Stack> stack;
  Box window;
  Shape shape{window.nx, window.ny};
  std::map<Index, DateOutputs> dates;  ///< Those that are computed, with the reference if it is copied.
  std::map<GroundFields, FieldOutputs> ground;
  double ground_fill;
  Banding banding;

  Plan(Coregistration request, const StackSinks& sinks)
      : stack(std::make_shared<const Stack>(std::move(request))),
        window(window_within(stack->request.window, stack->mosaic.stack.shape)),
        ground_fill(sinks.geometry.fill) {
    take_dates(sinks);
    take_geometry(sinks.geometry);
    // Tiles of whole cells work out each cell once.
    const Index tile = stack->request.tile;
    banding = {"sar_coregister", shape, tile > 0 ? Looks{} : Looks{CELL_LINES, CELL_SAMPLES}, tile, traffic()};
  }

  void take_dates(const StackSinks& sinks) {
    if (std::ssize(sinks.secondaries) != stack->dates() - 1) throw InputError("each secondary needs its own sinks");
    if (sinks.reference) dates.emplace(0, DateOutputs{{sinks.reference, shape, "reference"}, {}});
    for (Index date = 1; date < stack->dates(); ++date) {
      if (stack->date(date).known_shift) continue;
      const auto& [slc, azimuth, range] = sinks.secondaries[date - 1];
      if (!slc || static_cast<bool>(azimuth) != static_cast<bool>(range))
        throw InputError(stack->date(date).name + " needs a sink for its image, and for both offsets or neither");
      DateOutputs& outputs = dates.emplace(date, DateOutputs{{slc, shape, "resampled image"}, {}}).first->second;
      if (azimuth) outputs.offsets.emplace(azimuth, range, shape, "offsets");
    }
  }

  void take_geometry(const GeometrySinks& sinks) {
    const auto& [lon, lat, height, incidence, azimuth, fill] = sinks;
    if (!(lon || lat || height || incidence || azimuth)) return;
    if (!(lon && lat && height && incidence && azimuth)) throw InputError("the geometry needs all five sinks, or none");
    ground.try_emplace(GroundFields::lon_and_lat, lon, lat, shape, "geometry");
    ground.try_emplace(GroundFields::height, height, Sink<double>{}, shape, "geometry");
    ground.try_emplace(GroundFields::line_of_sight, incidence, azimuth, shape, "geometry");
  }

  /// Counts the work of all dates, and the bytes of the largest, since they pass through a tile one by one.
  [[nodiscard]] Traffic traffic() const {
    const Box pixel{0, 0, 1, 1};
    Index secondaries = 0;
    std::vector<const FieldOutputs*> fields;
    fields.reserve(ground.size() + dates.size());
    for (const auto& [which, outputs] : ground) fields.push_back(&outputs);
    for (const auto& [date, outputs] : dates) {
      secondaries += date > 0 ? 1 : 0;
      if (outputs.offsets) fields.push_back(&*outputs.offsets);
    }
    const Index refined = stack->request.refines && secondaries > 0 ? refinement_pixels(*stack) : 0;
    const double passes = 1 + static_cast<double>(refined) / static_cast<double>(shape.size());
    const Load heights = load_of<SolveHeights>({pixel}).times(passes);
    const Load resampling = load_of<ResampleDate>({{stack->counterpart(0, 0)->setting.frame, pixel, pixel, pixel}});
    Traffic all{{heights}};
    if (secondaries > 0) all.compute = {resampling.times(passes * static_cast<double>(secondaries)), heights};
    if (!fields.empty())
      all.compute.push_back(load_of<EvaluateFields>({pixel}).times(static_cast<double>(fields.size())));
    const double cells = static_cast<double>(secondaries + 1) * passes / (Index{CELL_LINES} * CELL_SAMPLES);
    all.io.push_back(io_load(lattice_task_name, cells * sizeof(Cell)));
    double most_bytes = 0;
    for (const auto& [date, outputs] : dates) {
      all.add(Input(stack->date(date).bursts[0].image));
      all.add(outputs.slc);
      most_bytes = std::max(most_bytes, std::exchange(all.bytes, 0));
    }
    for (const FieldOutputs* outputs : fields) {
      all.add(outputs->first);
      all.add(outputs->second);
      most_bytes = std::max(most_bytes, std::exchange(all.bytes, 0));
    }
    all.bytes = most_bytes + sizeof(float);
    return all;
  }

  /// `box` is in the results' grid.
  void submit(Graph& graph, const SolvedPatch& patch, const Box& box) const {
    const auto write_fields = [&](const FieldOutputs& outputs, const auto& compute) {
      const Tile<Word> first = outputs.first.tile(graph, box);
      const Tile<Word> second = outputs.second.tile(graph, box);
      compute(first, second);
      outputs.first.deliver(graph, box, first);
      outputs.second.deliver(graph, box, second);
    };
    for (const auto& date : dates) {
      const Tile<Word> out = date.second.slc.tile(graph, box);
      patch.pixels(date.first, out);
      date.second.slc.deliver(graph, box, out);
      if (const std::optional<FieldOutputs>& offsets = date.second.offsets)
        write_fields(*offsets, [&](const auto&... tiles) { patch.offsets(date.first, tiles...); });
    }
    for (const auto& fields : ground)
      write_fields(fields.second, [&](const auto&... tiles) { patch.ground(fields.first, ground_fill, tiles...); });
  }
};

CoregisterJob::CoregisterJob(Coregistration request, const StackSinks& sinks)
    : plan_(std::make_shared<const Plan>(std::move(request), sinks)) {}

std::vector<Load> CoregisterJob::loads() const { return plan_->banding.loads(); }

Forecast CoregisterJob::forecast(const Machine& machine) const { return plan_->banding.forecast(machine); }

StackResult CoregisterJob::run(Graph& graph) const {
  const Plan& plan = *plan_;
  const Stack& stack = *plan.stack;
  const Bands bands(graph, plan.banding);
  graph.limit(32 * startile::detail::worker_count(graph.own_rank()), 0);

  StackResult result;
  for (Index date = 1; date < stack.dates(); ++date) {
    result.secondaries.push_back({.shift = stack.date(date).known_shift.value_or(Shift{}),
                                  .perpendicular_baseline_m = stack.perpendicular_baseline_m(date)});
  }
  if (stack.request.refines) refine(graph, plan.stack, result.secondaries);
  std::map<Index, Shift> shifts;
  for (const auto& [date, outputs] : plan.dates) {
    if (date > 0) shifts[date] = result.secondaries[date - 1].shift;
  }

  PatchSubmitter submitter(graph, plan.stack, shifts, !plan.ground.empty());
  bands.for_each([&](const Box& tile) {
    for (Index burst = 0; burst < std::ssize(stack.mosaic.bursts); ++burst) {
      const Box box = overlap_of(shifted(tile, plan.window.x, plan.window.y), stack.mosaic.bursts[burst].owned);
      if (box.size() == 0) continue;
      submitter.add({{burst, box}}, [&, box](const std::vector<SolvedPatch>& patches) {
        plan.submit(graph, patches[0], shifted(box, -plan.window.x, -plan.window.y));
      });
    }
  });

  std::vector<Index> missing(stack.dates(), plan.shape.size());
  for (const std::vector<Index>& counts : graph.ranks().all_gather(submitter.finish()))
    std::ranges::transform(missing, counts, missing.begin(), std::minus());
  result.pixels_outside_bursts = plan.shape.size();
  for (const PlacedBurst& burst : stack.mosaic.bursts)
    result.pixels_outside_bursts -= overlap_of(overlap_of(burst.valid, burst.owned), plan.window).size();
  result.pixels_without_ground = missing[0] - result.pixels_outside_bursts;
  for (const auto& [date, shift] : shifts) result.secondaries[date - 1].filled_pixels = missing[date];
  return result;
}

}  // namespace startile::sar

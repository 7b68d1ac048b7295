// A job's work, for each codelet.
#include <startile/codelets/radio/planes.hpp>
#include <startile/codelets/radio/projection.hpp>
#include <startile/codelets/radio/samples.hpp>
#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

double planes_of(const Geometry& g, const Survey& survey) {
  return std::floor(plane_steps(g, survey.w_most)) + g.support;
}

double occupied(const Geometry& g, double most, double pixel, int cells) {
  return std::min<double>(cells, 2 * most * std::abs(pixel) * cells + (1 << g.tile_bits) + 2 * g.reach);
}

namespace {

template <class T>
Load gridding_load(const GridArgs& args, bool is_image) {
  if (is_projected(args.geometry)) return is_image ? load_of<Project<T>>(args) : load_of<Deproject<T>>(args);
  return is_image ? load_of<Grid<T>>(args) : load_of<Degrid<T>>(args);
}

template <class T>
std::vector<Load> loads_in(const Geometry& g, const Survey& survey, bool on_device) {
  const bool is_image = survey.direction == Direction::image;
  const auto samples = static_cast<double>(survey.samples);
  const double planes = planes_of(g, survey);
  const auto used_rows = static_cast<Index>(occupied(g, survey.u_most, g.dl, g.rows));
  // A core's tiles follow the samples, which fill an ellipse, and not on every plane.
  const auto used_columns = static_cast<Index>(occupied(g, survey.v_most, g.dm, g.columns) * (on_device ? 1 : 0.6));

  const ChunkArgs one{g, 1, 1};
  const GridArgs spread{.geometry = g, .samples = 1, .on_device = on_device};
  const RowArgs row{.fft = {.sign = is_image ? fft::Sign::minus : fft::Sign::plus}};
  std::vector<Load> loads{load_of<Sort<T, T>>(one).times(samples),
                          (is_image ? load_of<ToBuckets<T, T>>(one) : load_of<FromBuckets<T, T>>(one)).times(samples),
                          gridding_load<T>(spread, is_image).times(samples),
                          load_of<TransformRows<T>>(row),
                          is_image ? load_of<StackPlanes<T>>({}) : load_of<UnstackPlanes<T>>({}),
                          load_of<Correct<double, double>>({.geometry = g, .lines = g.ny})};
  loads[gridding].work[2] = planes * static_cast<double>(used_rows * used_columns);
  loads[rows].work = transform_work(g.columns, used_rows, used_rows * (used_columns + g.ny));
  loads[stacking].work = transform_work(g.rows, g.ny, g.ny * (used_rows + g.nx));
  for (const LoadIndex each : {rows, stacking}) loads[each] = loads[each].times(planes);

  (is_image ? loads[converting].bytes_up : loads[converting].bytes_down) = 2 * survey.real_bytes() * samples;
  (is_image ? loads[correcting].bytes_down : loads[correcting].bytes_up) = survey.real_bytes() * g.nx * g.ny;
  for (std::size_t each = converting; each < loads.size(); ++each) loads[each] = loads[each].times(survey.images);
  // A major cycle goes both ways, at about the same cost, and its samples stay where they are.
  const double with_cycles = survey.traversals() / survey.images;
  for (std::size_t each = gridding; each < loads.size(); ++each) {
    for (double& term : loads[each].work) term *= with_cycles;
  }
  return loads;
}

}  // namespace

std::vector<Load> job_loads(const Geometry& g, bool is_double, const Survey& survey, bool on_device) {
  return (is_double ? loads_in<double> : loads_in<float>)(g, survey, on_device);
}

}  // namespace startile::radio::detail

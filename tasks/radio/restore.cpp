#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/restore.hpp>

namespace startile::radio {

namespace {

/// For each band of an image, calls `fill(rows, pixels)` on a worker and writes the pixels to `result`.
template <class Fill>
void write_bands(Graph& graph, const char* name, const Shape& shape, const ImageStore& result, Fill fill) {
  const Index lines = std::max<Index>(1, (Index{1} << 16) / shape.nx);
  graph.run([&] {
    for (Index y = 0; y < shape.ny && result.write; y += lines) {
      const Box rows{0, y, shape.nx, std::min(lines, shape.ny - y)};
      graph.read(name, graph.tile_on<double>(0, {rows.nx, rows.ny}), [&, rows](Out<double> pixels) {
        fill(rows, View<double>(pixels));
        result.write(rows, In<double>{pixels.data, pixels.shape});
      });
    }
  });
}

/// Writes the sum of each image times its factor, and then of whatever `add(rows, pixels)` adds.
template <class Add>
void write_sum(Graph& graph, const char* name, const Shape& shape,
               const std::vector<std::pair<double, const ImageStore*>>& terms, const ImageStore& result, Add add) {
  write_bands(graph, name, shape, result, [&](const Box& rows, const View<double>& pixels) {
    std::fill_n(pixels.data, pixels.size(), 0);
    std::vector<double> row(rows.nx);
    for (const auto& [factor, image] : terms) {
      for (Index y = 0; y < rows.ny; ++y) {
        image->read({0, rows.y + y, rows.nx, 1}, View<double>{row.data(), {rows.nx}});
        for (Index x = 0; x < rows.nx; ++x) pixels(x, y) += factor * row[x];
      }
    }
    add(rows, pixels);
  });
}

double share_of(const Outcome& group, const Outcome& all) {
  return all.summary.weight_sum != 0 ? group.summary.weight_sum / all.summary.weight_sum : 0;
}

}  // namespace

void restore(Graph& graph, const Shape& shape, const SkyModel& model, const Beam& beam, const ImageStore& residual,
             const ImageStore& restored) {
  if (model.size() > 0 &&
      !(beam.minor > 0 && beam.major >= beam.minor && beam.major < 1e15 && std::isfinite(beam.angle_deg)))
    throw InputError(
        "the beam cannot restore a model: its widths must be positive and finite, with the major one first");
  write_sum(graph, "radio_restore", shape, {{1, &residual}}, restored,
            [&](const Box& rows, const View<double>& pixels) { add_restored(model, beam, rows, pixels); });
}

Outcome combined(std::span<const Outcome> groups) {
  Outcome all{groups.back().summary};
  all.summary.samples = all.summary.dropped_samples = 0;
  all.summary.weight_sum = 0;
  for (const Outcome& each : groups) {
    all.summary.samples += each.summary.samples;
    all.summary.dropped_samples += each.summary.dropped_samples;
    all.summary.weight_sum += each.summary.weight_sum;
    all.summary.planes = std::max(all.summary.planes, each.summary.planes);
    all.longest_baseline = std::max(all.longest_baseline, each.longest_baseline);
    all.cleaned.components += each.cleaned.components;
    all.cleaned.major_cycles += each.cleaned.major_cycles;
  }
  for (const Outcome& each : groups) add_to(all.cleaned.model, each.cleaned.model, share_of(each, all));
  return all;
}

std::vector<Beam> complete_images(Graph& graph, const Field& field, std::span<const Outcome> outcomes,
                                  std::span<const ImageSet> sets, bool circular_beam) {
  const Shape shape{field.nx, field.ny};
  const bool has_mean = sets.size() > outcomes.size();
  const Outcome all = has_mean ? combined(outcomes) : Outcome();
  for (const auto kind : {&ImageSet::dirty, &ImageSet::psf, &ImageSet::residual}) {
    if (!has_mean) break;
    std::vector<std::pair<double, const ImageStore*>> terms;
    terms.reserve(outcomes.size());
    for (std::size_t k = 0; k < outcomes.size(); ++k) terms.emplace_back(share_of(outcomes[k], all), &(sets[k].*kind));
    write_sum(graph, "radio_mean", shape, terms, sets.back().*kind, [](const Box&, const View<double>&) {});
  }
  std::vector<Beam> beams;
  for (const ImageSet& set : sets) {
    const Outcome& own = beams.size() < outcomes.size() ? outcomes[beams.size()] : all;
    const double fringe = own.longest_baseline > 0 ? 1 / (own.longest_baseline * std::abs(field.dm)) : 0;
    beams.push_back(fit_beam(set.psf, shape, circular_beam).value_or(Beam{fringe, fringe}));
    if (!set.residual.read) continue;
    write_bands(graph, "radio_model", shape, set.model, image_of(own.cleaned.model, shape).read);
    restore(graph, shape, own.cleaned.model, beams.back(), set.residual, set.restored);
  }
  return beams;
}

}  // namespace startile::radio

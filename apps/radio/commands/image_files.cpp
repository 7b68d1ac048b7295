#include <fmt/format.h>

#include <startile/apps/radio/commands/image_files.hpp>
#include <startile/apps/radio/formats/picture.hpp>

namespace startile::cli {

using formats::RadioImage;
using radio::detail::Beam;
using radio::detail::Outcome;
using radio::detail::SkyModel;

namespace {

/// Submits `step(rows, pixels)` for bands of the image, each with room for its pixels, which start as 0.
template <class Step>
void for_each_band(Graph& graph, const char* name, const radio::Field& field, Step step) {
  const Index lines = std::max<Index>(1, (Index{1} << 16) / field.nx);
  for (Index y = 0; y < field.ny; y += lines) {
    const Box rows{0, y, field.nx, std::min(lines, field.ny - y)};
    graph.read(name, graph.tile_on<double>(0, {rows.nx, rows.ny}), [rows, step](Out<double> pixels) {
      std::fill_n(pixels.data, pixels.size(), 0);
      step(rows, pixels);
    });
  }
}

void add_rows(const RadioImage& image, double factor, const Box& rows, const View<double>& pixels) {
  for (Index y = 0; y < rows.ny; ++y) {
    const std::vector<double> row = image.read_row(rows.y + y);
    for (Index x = 0; x < rows.nx; ++x) pixels(x, y) += factor * row[x];
  }
}

void write_rows(const RadioImage& image, const Box& rows, const View<double>& pixels) {
  image.write<double>(rows, {pixels.data, pixels.shape});
}

/// The runs' mean by their weights goes into the last files. Returns the outcome that those stand for.
Outcome write_mean(Graph& graph, const std::vector<ImageFiles>& files, const radio::Field& field,
                   const std::vector<Outcome>& outcomes) {
  Outcome all;
  for (const Outcome& each : outcomes) {
    all.summary.weight_sum += each.summary.weight_sum;
    all.longest_baseline = std::max(all.longest_baseline, each.longest_baseline);
  }
  const auto share = [&](std::size_t k) { return outcomes[k].summary.weight_sum / all.summary.weight_sum; };
  for (std::size_t k = 0; k < outcomes.size(); ++k)
    radio::detail::add_to(all.cleaned.model, outcomes[k].cleaned.model, share(k));
  const auto mean_of = [&](auto which) {
    for_each_band(graph, "fits_mean", field, [&, which](const Box& rows, const View<double>& pixels) {
      for (std::size_t k = 0; k < outcomes.size(); ++k) add_rows(which(files[k]), share(k), rows, pixels);
      write_rows(which(files.back()), rows, pixels);
    });
  };
  graph.run([&] {
    mean_of(std::mem_fn(&ImageFiles::dirty));
    mean_of(std::mem_fn(&ImageFiles::psf));
    if (files[0].cleaned) mean_of([](const ImageFiles& own) -> const RadioImage& { return own.cleaned->residual; });
  });
  return all;
}

void restore(Graph& graph, const ImageFiles::Cleaned& files, const radio::Field& field, const SkyModel& model,
             const Beam& beam) {
  for (const RadioImage* image : {&files.residual, &files.model, &files.restored}) image->set_beam(beam);
  for_each_band(graph, "fits_model", field, [&](const Box& rows, const View<double>& pixels) {
    for (const auto& [pixel, flux] : radio::detail::components_in(model, rows))
      pixels.data[pixel - rows.y * rows.nx] = flux;
    write_rows(files.model, rows, pixels);
  });
  for_each_band(graph, "fits_restore", field, [&, beam](const Box& rows, const View<double>& pixels) {
    add_rows(files.residual, 1, rows, pixels);
    radio::detail::add_restored(model, beam, rows, pixels);
    write_rows(files.restored, rows, pixels);
  });
}

}  // namespace

std::vector<ImageFiles> create_image_files(Outputs& outputs, const std::string& prefix, const ImageJob& job) {
  std::vector<ImageFiles> files;
  const auto add = [&](const std::string& start, double low_hz, double high_hz) {
    const auto create = [&](const std::string& kind) {
      formats::ImageLabels labels = job.labels;
      labels.low_hz = low_hz;
      labels.high_hz = high_hz;
      labels.is_per_pixel = kind == "model";
      return RadioImage(outputs, fmt::format("{}-{}.fits", start, kind), labels, job.request.epsilon < 1e-7);
    };
    files.push_back({create("dirty"), create("psf")});
    if (job.cleans()) files.back().cleaned = {create("residual"), create("model"), create("image")};
  };
  for (const ChannelRun& run : job.runs) {
    add(job.runs.size() == 1 ? prefix : fmt::format("{}-{:04}", prefix, files.size()), run.low_hz, run.high_hz);
  }
  if (job.runs.size() > 1) add(prefix + "-MFS", job.runs.front().low_hz, job.runs.back().high_hz);
  return files;
}

Beam complete_image_files(Graph& graph, const std::vector<ImageFiles>& files, const radio::Field& field,
                          const std::vector<Outcome>& outcomes, bool has_circular_beam) {
  const Outcome mean = outcomes.size() > 1 ? write_mean(graph, files, field, outcomes) : Outcome();
  Beam beam;
  graph.run([&] {
    for (std::size_t k = 0; k < files.size(); ++k) {
      const Outcome& outcome = k < outcomes.size() ? outcomes[k] : mean;
      const ImageFiles& own = files[k];
      beam = own.psf.fit_beam(outcome.longest_baseline, has_circular_beam);
      own.dirty.set_beam(beam);
      own.psf.set_beam(beam);
      if (own.cleaned) restore(graph, *own.cleaned, field, outcome.cleaned.model, beam);
    }
  });
  return beam;
}

formats::drawing::Figure figure_of(const ImageFiles& files, const Beam& beam) {
  return formats::radio_figure(files.dirty, files.psf, files.cleaned ? &files.cleaned->restored : nullptr,
                               files.cleaned ? &files.cleaned->residual : nullptr, beam);
}

}  // namespace startile::cli

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <startile/apps/radio/domain.hpp>
#include <startile/tasks/radio/imaging.hpp>

namespace startile::calibration {

namespace fs = std::filesystem;

namespace {

/// Returns baselines of an array with a dense core, as u, v and w in shares of the longest. They turn as the rows go
/// on.
std::vector<double> baselines(Index rows, Random& random) {
  constexpr Index pairs = 512;
  std::vector<std::complex<double>> spans(pairs);
  for (std::complex<double>& span : spans)
    span = std::polar(std::pow(between(random, 0.05, 1), 1.5), between(random, 1, 100));
  std::vector<double> uvw;
  uvw.reserve(3 * rows);
  for (Index first = 0; first < rows; first += pairs) {
    const std::complex<double> turn = std::polar(1.0, static_cast<double>(first) / static_cast<double>(rows));
    for (Index row = first; row < std::min(rows, first + pairs); ++row) {
      const std::complex<double> span = spans[row - first] * turn;
      uvw.insert(uvw.end(), {span.real(), 0.8 * span.imag(), 0.6 * span.imag()});
    }
  }
  return uvw;
}

/// Cleans joined channels at several scales and by the local rms, which runs all the minor cycle's codelets on spectra.
void clean_wideband(Graph& graph, const radio::Request& request, const radio::Band& band, Random& random) {
  const Index channels = whole(between(random, 1, 8));
  radio::Imaging imaging{
      .cleaning = {.niter = whole(between(random, 100, 2000)),
                   .mgain = between(random, 0.3, 0.6),
                   .nmiter = 1,
                   .multiscale = radio::Multiscale{.max_scales = whole(between(random, 2, 6))},
                   .local_rms = radio::LocalRms{.window = between(random, 5, 30), .with_min = one_in(random, 4)},
                   .join_channels = channels > 1,
                   .fit_spectral_pol = one_in(random, 4) ? 0 : channels / 2},
      .open_images = [channels] { return std::vector<radio::ImageSet>(channels); },
      .makes_dirty = false,
      .makes_psf = false};
  radio::ObservationImageJob(request, radio::group_channels({band}, channels), std::move(imaging)).run(graph);
}

enum class Step { image, predict, clean, wideband };

/// The size is in samples.
template <class V>
Exercise radio_job(const NoiseArrays& noise, Step step, radio::Method method) {
  using Complex = std::complex<V>;
  const auto most = static_cast<double>(noise.bytes) / sizeof(Complex) / (step >= Step::clean ? 8 : 1);
  return {
      1e5, most, [&noise, step, method](Graph& graph, double size, Random& random) {
        const Index channels = whole(between(random, 8, 64));
        const Index rows = static_cast<Index>(size) / channels;
        // Few sides, since each needs FFT plans of its own.
        const auto side =
            static_cast<Index>(std::bit_floor(static_cast<unsigned>(std::sqrt(size) * between(random, 0.4, 1))));
        const double field = method == radio::Method::wproj ? between(random, 0.01, 0.04) : between(random, 0.03, 0.1);
        const double pixel = field / std::sqrt(static_cast<double>(side) / 512) / static_cast<double>(side);
        std::vector<double> frequencies(channels);
        for (Index c = 0; c < channels; ++c) frequencies[c] = 1e9 * (0.8 + 0.2 * c / channels);
        std::vector<double> uvw = baselines(rows, random);
        for (double& metres : uvw) metres *= 0.3 * 0.4 / pixel;
        const double epsilon = sizeof(V) == 8 ? between(random, 1e-10, 1e-6) : between(random, 1e-5, 1e-3);
        radio::Request request{.field = {side, side, -pixel, pixel}, .method = method};
        if (method == radio::Method::wstack) request.epsilon = epsilon;
        const radio::Baselines<V> layout{{uvw.data(), {3, rows}}, {frequencies.data(), {channels}}};
        const In<Complex> given{reinterpret_cast<const Complex*>(noise_of<V>(noise)), {channels, rows}};
        graph.run([&] {
          if (step == Step::image) {
            radio::image<V>(graph, request, layout, given, result_in<V>(noise, {side, side}));
          } else if (step == Step::predict) {
            radio::predict<V>(graph, request, layout, {noise_of<V>(noise), {side, side}},
                              result_in<Complex>(noise, given.shape));
          } else if (step == Step::wideband) {
            clean_wideband(graph, request, radio::band_of(layout, given), random);
          } else {
            const radio::Cleaning cleaning{
                .niter = whole(between(random, 100, 2000)), .nmiter = 2, .listed = whole(between(random, 100, 2000))};
            radio::clean<V>(graph, request, layout, given, cleaning,
                            {.residual = radio::store_in(result_in<V>(noise, {side, side}))});
          }
        });
      }};
}

}  // namespace

std::vector<Exercise> radio_exercises(const NoiseArrays& noise) {
  std::vector<Exercise> all;
  for (const radio::Method method : {radio::Method::wstack, radio::Method::wproj}) {
    for (const Step step : {Step::image, Step::predict, Step::clean}) {
      if (step == Step::clean && method == radio::Method::wproj) continue;
      all.insert(all.end(), {radio_job<float>(noise, step, method), radio_job<double>(noise, step, method)});
    }
  }
  for (Exercise& exercise : all) exercise.weight = 3;  // A radio job runs many codelets.
  all.push_back(radio_job<float>(noise, Step::wideband, radio::Method::wstack));
  all.back().weight = 6;
  return all;
}

std::vector<FileJob> radio_file_jobs(const NoiseArrays& noise, const fs::path& folder) {
  constexpr Index channels = 32;
  constexpr Index correlations = 2;
  constexpr Index pairs = 512;
  const Index times = noise.bytes / (12 * channels * correlations * pairs);
  const Index rows = times * pairs;
  const Index values = rows * channels * correlations;
  const fs::path set = folder / "set";
  fs::create_directory(set);
  Random random(1);
  const std::vector<double> uvw = baselines(rows, random);
  for (Index axis = 0; axis < 3; ++axis) {
    std::vector<double> scaled(rows);
    for (Index row = 0; row < rows; ++row) scaled[row] = (uvw[3 * row + axis] + 1) / 2;
    write_file(set / fmt::format("{}coord.bin", "uvw"[axis]), "", scaled.data(), 8 * rows);
  }
  std::vector<float> frequencies(channels);
  for (Index c = 0; c < channels; ++c) frequencies[c] = 8e8F + 6e6F * static_cast<float>(c);
  write_file(set / "freq_file.bin", "", frequencies.data(), 4 * channels);
  write_file(set / "visibilities_real.bin", "", noise.floats.get(), 4 * values);
  write_file(set / "visibilities_img.bin", "", noise.floats.get() + values, 4 * values);
  write_file(set / "weights.bin", "", noise.constant.get(), 4 * values);
  write_file(set / "meta.txt", fmt::format("{0} {1} {2} {3} {4} 1 1 {5} 0 3000 -3000 3000 {0} {2} {3}\n", rows, values,
                                           channels, correlations, times, pairs));
  return {[=](double share) {
    const double samples = share * static_cast<double>(rows * channels);
    const int side = samples > 6e6 ? 2048 : samples > 1e6 ? 1024 : 512;
    return Words{
        "image", set,        "-o",  folder / "sky", "--size", std::to_string(side), "--scale",
        "8asec", "--centre", "0,0", "--weight",     "briggs", "--interval",         "0:" + part_of(times, share)};
  }};
}

}  // namespace startile::calibration

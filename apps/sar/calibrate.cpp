#include <fmt/format.h>

#include <cmath>
#include <startile/apps/sar/baseline/made_up_stack.hpp>
#include <startile/apps/sar/bench_noise.hpp>
#include <startile/apps/sar/domain.hpp>

namespace startile::calibration {

namespace fs = std::filesystem;

namespace {

/// Returns an image of about this many pixels.
sar::Raster slc_of(const NoiseArrays& noise, double size, Random& random) {
  const Index samples = whole(std::sqrt(size * between(random, 1, 10)));
  return {"noise", static_cast<Index>(size) / samples, samples, sar::PixelType::complex64, noise.floats.get()};
}

Exercise resampling(const NoiseArrays& noise, bool has_carrier, bool has_table) {
  return {2e5, static_cast<double>(noise.bytes) / 8, [=, &noise](Graph& graph, double size, Random& random) {
            const sar::Raster slc = slc_of(noise, size, random);
            const sar::Raster offsets{"offsets", slc.lines, slc.samples, sar::PixelType::float32, noise.constant.get()};
            sar::Resampling job{slc, slc.lines, slc.samples, offsets, offsets};
            sar::Parameters& p = job.parameters;
            p.azimuth_offset.coeffs = {{0.1, 1e-4}, {3e-4, 0}};
            p.range_offset.coeffs = {{0.2, 5e-4}, {1e-4, 0}};
            p.doppler.coeffs = {{0.3, 1e-6, 1e-10}};
            if (has_table) p.doppler_table = {2, 2, {0.3, 0.4, 0.35, 0.45}, 0, 0, 1e4, 1e4};
            if (has_carrier)
              p.azimuth_carrier.coeffs = {{1, 1e-3, 1e-7, 1e-11}, {2, 1e-4, 1e-8, 1e-12}, {1e-2, 1e-6, 1e-10, 1e-14}};
            p.flattening = {{0.05, 0, 2.3}, {0.05, 0, 2.3}};
            sar::resample(graph, job, {result_in<std::complex<float>>(noise, {slc.samples, slc.lines})});
          }};
}

Exercise interferogram(const NoiseArrays& noise) {
  return {2e5, static_cast<double>(noise.bytes) / 12, [&noise](Graph& graph, double size, Random& random) {
            const sar::Raster slc = slc_of(noise, size, random);
            const sar::Looks looks{whole(between(random, 1, 6)), whole(between(random, 1, 20))};
            const Shape shape{slc.samples / looks.samples, slc.lines / looks.lines};
            const View<float> coherence{result_in<float>(noise, shape).data + 2 * shape.size(), shape};
            sar::interferogram(graph, {slc, slc, looks}, {{result_in<std::complex<float>>(noise, shape)}, {coherence}});
          }};
}

Exercise coregistration(const NoiseArrays& noise, bool has_carrier) {
  return {2e5, static_cast<double>(noise.bytes) / 24, [=, &noise](Graph& graph, double size, Random& random) {
            const sar::Raster slc = slc_of(noise, size, random);
            const bench::MadeUpScene scene;
            sar::Coregistration job{bench::made_up_acquisition(scene, slc, 0),
                                    {bench::made_up_acquisition(scene, slc, 10)},
                                    bench::made_up_dem(scene),
                                    false};
            if (has_carrier) job.secondaries[0].bursts[0].phases.azimuth_carrier = bench::burst_carrier();
            const Shape shape{slc.samples, slc.lines};
            const auto offsets = [&](Index n) {
              return sar::Sink<double>{{noise.results.get() + n * shape.size(), shape}};
            };
            sar::CoregisterJob(job, {{{{result_in<std::complex<float>>(noise, shape)}, offsets(1), offsets(2)}}})
                .run(graph);
          }};
}

}  // namespace

std::vector<Exercise> sar_exercises(const NoiseArrays& noise) {
  std::vector<Exercise> all{interferogram(noise), coregistration(noise, false), coregistration(noise, true)};
  for (const bool has_table : {false, true})
    all.insert(all.end(), {resampling(noise, false, has_table), resampling(noise, true, has_table)});
  return all;
}

std::vector<FileJob> sar_file_jobs(const NoiseArrays& noise, const fs::path& folder) {
  constexpr Index samples = 8192;
  const Index lines = noise.bytes / 8 / samples;
  const std::string shape = fmt::format("{}, {}", lines, samples);
  const std::string slc = write_npy(folder / "slc.npy", "c8", shape, noise.floats.get(), 8 * lines * samples);
  const std::string offsets = write_npy(folder / "offsets.npy", "f4", shape, noise.constant.get(), 4 * lines * samples);
  return {[=](double share) {
            return Words{"resample",     slc,
                         "-o",           folder / "out.slc",
                         "--az-offsets", offsets,
                         "--rg-offsets", offsets,
                         "--window",     "0:" + part_of(lines, share) + ",:"};
          },
          [=](double) {
            return Words{"interferogram",    slc,       slc,  "-o", folder / "out.int", "--coherence",
                         folder / "out.cor", "--looks", "2x8"};
          }};
}

}  // namespace startile::calibration

#include <bit>
#include <cmath>
#include <startile/apps/cli/workloads/exercise.hpp>
#include <startile/apps/cli/workloads/splitmix.hpp>
#include <startile/apps/lens/formats/maps.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields.hpp>
#include <startile/tasks/lens/posterior.hpp>
#include <startile/tasks/radio/detail/job.hpp>
#include <startile/tasks/sar.hpp>

namespace startile::calibration {

namespace {

double between(Random& random, double least, double most) {
  return least * std::pow(most / least, std::uniform_real_distribution()(random));
}
bool one_in(Random& random, unsigned count) { return random() % count == 0; }
Index whole(double value, Index least = 1) { return std::max<Index>(least, std::llround(value)); }

template <class T>
const T* noise_of(const NoiseArrays& stock) {
  if constexpr (sizeof(T) == 4) {
    return stock.floats.get();
  } else {
    return stock.doubles.get();
  }
}

template <class T>
View<T> result_in(const NoiseArrays& stock, const Shape& shape) {
  return {reinterpret_cast<T*>(stock.results.get()), shape};
}

lens::Model cluster_of(Index count, Random& random, int planes = 1) {
  lens::Model model;
  const unsigned nfw_every = one_in(random, 3) ? 4 : 1000;
  std::uniform_real_distribution place(-80.0, 80.0);
  for (Index n = 0; n < count; ++n) {
    const bool is_nfw = one_in(random, nfw_every);
    model.halos.push_back({is_nfw ? lens::Profile::nfw : lens::Profile::dpie,
                           0.4 + 0.5 * static_cast<double>(n % planes), place(random), place(random),
                           between(random, 0.02, is_nfw ? 0.2 : 0.6), place(random), 150, is_nfw ? 20 : 0.05, 8});
  }
  return model;
}

lens::Grid grid_of(Index nx, Index ny, Random& random) {
  const double step = between(random, 0.02, 0.25);
  const double x = step * static_cast<double>(nx) / 2;
  const double y = step * static_cast<double>(ny) / 2;
  return {{-x, x, -y, y}, nx, ny};
}

/// The size is in pairs.
template <class T>
Exercise lens_maps(const NoiseArrays& stock, const std::vector<lens::Map>& maps) {
  const auto most_pixels = static_cast<double>(stock.bytes) / static_cast<double>(maps.size() * sizeof(T));
  return {Domain::lens, 1e6, 2e10, [&stock, maps, most_pixels](Graph& graph, double size, Random& random) {
            const double halos = std::max(between(random, 4, 500), size / most_pixels);
            const double pixels = std::min(size / halos, most_pixels);
            const Index nx = whole(std::sqrt(pixels * between(random, 0.5, 2)), 2);
            const Index ny = std::max<Index>(2, static_cast<Index>(pixels) / nx);
            lens::maps<T>(graph, cluster_of(whole(halos), random),
                          {{{-100, 100, -100, 100}, nx, ny}, lens::normalised, maps},
                          result_in<T>(stock, {nx, ny, std::ssize(maps)}));
          }};
}

/// The size is in pixels.
Exercise far_maps(const NoiseArrays& stock, const std::vector<lens::Map>& maps) {
  const auto most_pixels = static_cast<double>(stock.bytes) / static_cast<double>(maps.size() * sizeof(double));
  return {Domain::lens, 1e5, most_pixels, [&stock, maps](Graph& graph, double size, Random& random) {
            const Index nx = whole(std::sqrt(size * between(random, 0.5, 2)), 2);
            const Index ny = std::max<Index>(2, static_cast<Index>(size) / nx);
            lens::maps<double>(graph, cluster_of(whole(between(random, 20, 1000)), random),
                               {grid_of(nx, ny, random), lens::normalised, maps, 0, between(random, 1e-7, 1e-2)},
                               result_in<double>(stock, {nx, ny, std::ssize(maps)}));
          }};
}

/// Maps through two or three planes. The size is in pairs.
Exercise traced_maps(const NoiseArrays& stock, const std::vector<lens::Map>& maps, bool is_far) {
  const auto most_pixels = static_cast<double>(stock.bytes) / static_cast<double>(maps.size() * sizeof(double));
  return {Domain::lens, 1e6, 2e10, [=, &stock](Graph& graph, double size, Random& random) {
            const double halos = std::max(between(random, is_far ? 50 : 4, 500), size / most_pixels);
            const auto side = std::max<Index>(2, static_cast<Index>(std::sqrt(std::min(size / halos, most_pixels))));
            lens::maps<double>(
                graph, cluster_of(whole(halos), random, one_in(random, 3) ? 3 : 2),
                {grid_of(side, side, random), lens::normalised, maps, 0, is_far ? between(random, 1e-7, 1e-2) : 0},
                result_in<double>(stock, {side, side, std::ssize(maps)}));
          }};
}

/// Any other sink would teach the model of writing a wrong time.
void write_posterior(Graph& graph, std::span<const lens::Model> samples, const lens::MapRequest& request) {
  std::optional<ScratchFolder> folder;
  Outputs outputs;
  std::optional<formats::LensMapFiles<double>> files;
  try {
    files.emplace(outputs, folder.emplace(folder_for_files()).path() / "maps", samples[0], "",
                  formats::MapSet{request, std::ssize(samples)});
  } catch (const Error&) {
    return;  // The jobs on files will say why.
  }
  graph.run([&] {
    lens::posterior_maps<double>(graph, samples, request,
                                 [&set = *files](const Box& box, In<double> planes) { set.write(box, planes); });
  });
}

/// The size is in pixels times samples.
Exercise posterior_maps(const NoiseArrays& stock, bool is_far, int planes) {
  const double most_pixels = static_cast<double>(stock.bytes) / 72;
  return {Domain::lens, 1e5, 50 * most_pixels, [=](Graph& graph, double size, Random& random) {
            const std::vector samples(whole(std::max(between(random, 4, 30), size / most_pixels)),
                                      cluster_of(whole(between(random, 10, is_far ? 500 : 50)), random, planes));
            const Index side = whole(std::sqrt(size / static_cast<double>(samples.size())), 2);
            lens::MapRequest request{
                grid_of(side, side, random), lens::normalised, {lens::Map::alpha_x, lens::Map::alpha_y}};
            if (one_in(random, 2)) request.maps.insert(request.maps.end(), {lens::Map::kappa, lens::Map::mu});
            request.tolerance = is_far ? between(random, 1e-7, 1e-2) : 0;
            write_posterior(graph, samples, request);
          }};
}

/// Newton's method traces rays without the potential. The size is in images.
Exercise lens_rays(const NoiseArrays& stock) {
  return {Domain::lens, 10, 1e4, [&stock](Graph& graph, double size, Random& random) {
            lens::CheckRequest request;
            for (Index n = 0; n < whole(size); ++n)
              request.systems.push_back({{{90 * stock.doubles[2 * n], 90 * stock.doubles[2 * n + 1]}}, 2});
            lens::check(graph, cluster_of(whole(between(random, 30, 500)), random), request);
          }};
}

/// The search for images traces rings about small halos, with the far halos interpolated. The size is in halos.
Exercise lens_rings(const NoiseArrays& stock) {
  return {Domain::lens, 20, 1000, [&stock](Graph& graph, double size, Random& random) {
            lens::ImageRequest request{{-80, 80, -80, 80}, {}};
            for (Index n = 0; n < 20; ++n)
              request.sources.push_back({{70 * stock.doubles[2 * n], 70 * stock.doubles[2 * n + 1]}, 2});
            lens::images(graph, cluster_of(whole(size), random), request);
          }};
}

Exercise lens_points(const NoiseArrays& stock) {
  return {Domain::lens, 1e6, 1e9, [&stock](Graph& graph, double size, Random& random) {
            const double halos = std::max(between(random, 10, 500), size / 2e5);
            std::vector<lens::Point> points(whole(size / halos));
            for (Index n = 0; n < std::ssize(points); ++n)
              points[n] = {90 * stock.doubles[2 * n], 90 * stock.doubles[2 * n + 1]};
            lens::points(graph, cluster_of(whole(halos), random), points);
          }};
}

enum class Step { image, predict, clean };

/// The size is in samples.
template <class V>
Exercise radio_job(const NoiseArrays& stock, Step step, radio::Method method) {
  using Complex = std::complex<V>;
  const auto most = static_cast<double>(stock.bytes) / sizeof(Complex) / (step == Step::clean ? 8 : 1);
  return {Domain::image, 1e5, most, [&stock, step, method](Graph& graph, double size, Random& random) {
            const Index channels = whole(between(random, 8, 64));
            const Index rows = static_cast<Index>(size) / channels;
            // Few sides, since each needs FFT plans of its own.
            const auto side =
                static_cast<Index>(std::bit_floor(static_cast<unsigned>(std::sqrt(size) * between(random, 0.4, 1))));
            const double field =
                method == radio::Method::wproj ? between(random, 0.01, 0.04) : between(random, 0.03, 0.1);
            const double pixel = field / std::sqrt(static_cast<double>(side) / 512) / static_cast<double>(side);
            std::vector<double> frequencies(channels);
            for (Index c = 0; c < channels; ++c) frequencies[c] = 1e9 * (0.8 + 0.2 * c / channels);
            std::vector<double> uvw = baselines(rows, random);
            for (double& metres : uvw) metres *= 0.3 * 0.4 / pixel;
            const double epsilon = sizeof(V) == 8 ? between(random, 1e-10, 1e-6) : between(random, 1e-5, 1e-3);
            radio::Request request{.field = {side, side, -pixel, pixel}, .method = method};
            if (method == radio::Method::wstack) request.epsilon = epsilon;
            const radio::Baselines<V> layout{{uvw.data(), {3, rows}}, {frequencies.data(), {channels}}};
            const In<Complex> given{reinterpret_cast<const Complex*>(noise_of<V>(stock)), {channels, rows}};
            graph.run([&] {
              if (step == Step::image) {
                radio::image<V>(graph, request, layout, given, result_in<V>(stock, {side, side}));
              } else if (step == Step::predict) {
                radio::predict<V>(graph, request, layout, {noise_of<V>(stock), {side, side}},
                                  result_in<Complex>(stock, given.shape));
              } else {
                const radio::detail::Cleaning cleaning{.most_components = whole(between(random, 100, 2000)),
                                                       .most_cycles = 2,
                                                       .listed = whole(between(random, 100, 2000))};
                radio::detail::clean<V>(graph, request, layout, given, cleaning, result_in<V>(stock, {side, side}));
              }
            });
          }};
}

/// Of about this many pixels.
sar::Raster slc_of(const NoiseArrays& stock, double size, Random& random) {
  const Index samples = whole(std::sqrt(size * between(random, 1, 10)));
  return {"noise", static_cast<Index>(size) / samples, samples, sar::PixelType::complex64, stock.floats.get()};
}

Exercise resampling(const NoiseArrays& stock, bool has_carrier, bool has_table) {
  return {Domain::resample, 2e5, static_cast<double>(stock.bytes) / 8,
          [=, &stock](Graph& graph, double size, Random& random) {
            const sar::Raster slc = slc_of(stock, size, random);
            const sar::Raster offsets{"offsets", slc.lines, slc.samples, sar::PixelType::float32, stock.constant.get()};
            sar::Resampling job{slc, slc.lines, slc.samples, offsets, offsets};
            sar::Parameters& p = job.parameters;
            p.azimuth_offset.coeffs = {{0.1, 1e-4}, {3e-4, 0}};
            p.range_offset.coeffs = {{0.2, 5e-4}, {1e-4, 0}};
            p.doppler.coeffs = {{0.3, 1e-6, 1e-10}};
            if (has_table) p.doppler_table = {2, 2, {0.3, 0.4, 0.35, 0.45}, 0, 0, 1e4, 1e4};
            if (has_carrier)
              p.azimuth_carrier.coeffs = {{1, 1e-3, 1e-7, 1e-11}, {2, 1e-4, 1e-8, 1e-12}, {1e-2, 1e-6, 1e-10, 1e-14}};
            p.flattening = {{0.05, 0, 2.3}, {0.05, 0, 2.3}};
            sar::resample(graph, job, {result_in<std::complex<float>>(stock, {slc.samples, slc.lines})});
          }};
}

Exercise interferogram(const NoiseArrays& stock) {
  return {Domain::resample, 2e5, static_cast<double>(stock.bytes) / 12,
          [&stock](Graph& graph, double size, Random& random) {
            const sar::Raster slc = slc_of(stock, size, random);
            const sar::Looks looks{whole(between(random, 1, 6)), whole(between(random, 1, 20))};
            const Shape shape{slc.samples / looks.samples, slc.lines / looks.lines};
            const View<float> coherence{result_in<float>(stock, shape).data + 2 * shape.size(), shape};
            sar::interferogram(graph, {slc, slc, looks}, {{result_in<std::complex<float>>(stock, shape)}, {coherence}});
          }};
}

/// The size is in cells.
Exercise reduction(const NoiseArrays& stock, const std::vector<fields::Op>& ops) {
  return {Domain::reduce, 1e6, static_cast<double>(stock.bytes) / 8,
          [&stock, ops](Graph& graph, double size, Random& random) {
            const Index nx = 16 * whole(std::cbrt(size) * between(random, 0.7, 1.5) / 16);
            const Triple cells{nx, nx, static_cast<Index>(size) / (nx * nx)};
            const auto field = fields::field_in_memory(stock.doubles.get(), dense_strides(cells));
            fields::Request request{.ops = ops, .fields = std::vector<std::string>{"a"}};
            if (one_in(random, 4)) {
              request.fields->clear();
              request.derived = {{fields::Derived::Kind::vector, "v", {"a", "b", "c"}}};
            } else if (one_in(random, 4)) {
              request.histogram = {64, std::array{-1.0, 1.0}};
            }
            if (std::ranges::count(ops, fields::Op::integral) > 0) {
              request.spacing = {1, 1, 1};
              request.weights = fields::Weights::volume;
            }
            fields::reduce(graph, {{{{"a", "b", "c"}, cells}, {field, field, field}}}, request);
          }};
}

}  // namespace

NoiseArrays::NoiseArrays(const Session& session, Index bytes)
    : bytes(bytes),
      floats(session.allocate<float>(bytes / 4)),
      doubles(session.allocate<double>(bytes / 8)),
      constant(session.allocate<float>(bytes / 4)),
      results(session.allocate<double>(bytes / 8)) {
  for (Index n = 0; n < bytes / 8; ++n) {
    const std::uint64_t bits = bench::splitmix(n * bench::splitmix_step);
    doubles[n] = static_cast<double>(bits >> 11) * 0x1p-52 - 1;
    floats[2 * n] = static_cast<float>(doubles[n]);
    floats[2 * n + 1] = static_cast<float>(bits & 0xffffff) * 0x1p-23F - 1;
  }
  std::fill_n(constant.get(), bytes / 4, 0.25F);
  std::fill_n(results.get(), bytes / 8, 0);
}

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

std::filesystem::path folder_for_files() {
  const char* named = std::getenv("TMPDIR");
  return named != nullptr && *named != '\0' ? named : "/tmp";
}

std::vector<Exercise> exercises(const NoiseArrays& stock) {
  using fields::Op;
  using lens::Map;
  std::vector<Exercise> all{lens_points(stock), lens_rays(stock), lens_rings(stock), interferogram(stock)};
  for (const bool is_far : {false, true}) {
    all.insert(all.end(), {posterior_maps(stock, is_far, 1), posterior_maps(stock, is_far, 2),
                           traced_maps(stock, {Map::alpha_x, Map::alpha_y}, is_far),
                           traced_maps(stock, {Map::alpha_x, Map::alpha_y, Map::kappa, Map::mu}, is_far)});
  }
  for (unsigned wanted = 1; wanted < 8; ++wanted) {
    std::vector<Map> maps;
    if ((wanted & 1U) != 0) maps.insert(maps.end(), {Map::alpha_x, Map::alpha_y});
    if ((wanted & 2U) != 0) maps.insert(maps.end(), {Map::kappa, Map::gamma1, Map::gamma2, Map::mu});
    if ((wanted & 4U) != 0) maps.push_back(Map::potential);
    all.insert(all.end(), {lens_maps<double>(stock, maps), lens_maps<float>(stock, maps), far_maps(stock, maps)});
  }
  for (const radio::Method method : {radio::Method::wstack, radio::Method::wproj}) {
    for (const Step step : {Step::image, Step::predict, Step::clean}) {
      if (step == Step::clean && method == radio::Method::wproj) continue;
      all.insert(all.end(), {radio_job<float>(stock, step, method), radio_job<double>(stock, step, method)});
    }
  }
  for (const bool has_table : {false, true})
    all.insert(all.end(), {resampling(stock, false, has_table), resampling(stock, true, has_table)});
  for (const std::vector<Op>& more : {std::vector<Op>{}, {Op::rms_exp}, {Op::std}, {Op::rms_exp, Op::std}}) {
    std::vector<Op> ops = fields::Request().ops;
    ops.insert(ops.end(), more.begin(), more.end());
    all.push_back(reduction(stock, ops));
  }
  all.insert(all.end(), {reduction(stock, {Op::integral, Op::rms}), reduction(stock, {Op::integral, Op::rms_exp})});
  return all;
}

}  // namespace startile::calibration

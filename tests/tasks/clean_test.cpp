#include <algorithm>
#include <bit>
#include <numeric>
#include <startile/codelets/radio/clean/points.hpp>
#include <startile/tasks/radio/restore.hpp>
#include <startile/tests/support/radio.hpp>

namespace startile::radio {
namespace {

using detail::Spot;

/// Three sources in noise. A third of the rows are short baselines, whose `core_weight` gives the PSF broad wings.
template <class V>
struct Sky {
  Request request;
  Data<V> data;
  std::vector<double> truth;
  Cleaned cleaned = {};
  std::vector<double> model = {};
  std::vector<V> residual = {};

  explicit Sky(const Request& given, double noise = 0, Index rows = 300, Index channels = 2, V core_weight = 0.125)
      : request(given),
        data(Data<V>::random(31, given.field, rows, channels, 60, 0.8)),
        truth(given.field.nx * given.field.ny) {
    for (const auto& [x, y, flux] : {std::tuple(30, 12, 2.0), {9, 35, 1.0}, {24, 26, -0.5}})
      truth[y * given.field.nx + x] = flux;
    for (Index k = 0; k < rows * channels; ++k) data.weights[k] *= k / channels % 3 == 0 ? core_weight : 1;
    const std::vector<Complex> weighted = reference::visibilities(given.field, truth, data.samples());
    for (std::size_t k = 0; k < weighted.size(); ++k) {
      if (data.weights[k] != 0)
        data.values[k] = weighted[k] / double{data.weights[k]} + noise * Complex(data.values[k]);
    }
  }

  void clean(const Cleaning& cleaning) {
    residual.assign(truth.size(), NAN);
    Graph graph(session(), {.memory_bytes = data.memory_bytes});
    const Outcome outcome = radio::clean<V>(
        graph, request, data.baselines(), data.own(std::as_const(data.values).data(), data.channels()), cleaning,
        {.residual = store_in(View<V>{residual.data(), {request.field.nx, request.field.ny}})});
    data.run = graph.finish();
    data.summary = outcome.summary;
    cleaned = outcome.cleaned;
    residual = session().ranks().from_root([&] { return residual; });
    model.assign(truth.size(), 0);
    const Shape shape{request.field.nx, request.field.ny};
    image_of(cleaned.model, shape).read({0, 0, shape.nx, shape.ny}, View<double>{model.data(), shape});
  }

  /// By direct sums, of what the samples leave over a model, or of ones.
  [[nodiscard]] std::vector<double> image_less(const std::vector<double>& sky, bool is_psf = false) const {
    std::vector<reference::Visibility> samples = data.samples();
    const std::vector<Complex> weighted = reference::visibilities(request.field, sky, samples);
    for (std::size_t k = 0; k < samples.size(); ++k) {
      if (samples[k].weight != 0) samples[k].value = is_psf ? 1 : samples[k].value - weighted[k] / samples[k].weight;
    }
    std::vector<double> image = reference::dirty_image(request.field, samples);
    for (double& pixel : image) pixel /= data.summary.weight_sum;
    return image;
  }
  [[nodiscard]] std::vector<double> dirty(bool is_psf = false) const {
    return image_less(std::vector<double>(truth.size()), is_psf);
  }

  void expect_the_models_residual() const {
    std::vector<double> found = dirty();
    const std::vector<double> before = found;
    const std::vector<double> expected = image_less(model);
    for (std::size_t k = 0; k < found.size(); ++k) found[k] += residual[k] - expected[k];
    EXPECT_LE(relative_error(found, before), 3 * request.epsilon);
  }
};

template <class V>
double peak_of(const std::vector<V>& image) {
  return std::abs(*std::max_element(image.begin(), image.end(), [](V a, V b) { return std::abs(a) < std::abs(b); }));
}

template <class V>
double robust_sigma(std::vector<V> image) {
  const auto median = [&] {
    std::sort(image.begin(), image.end());
    return image[image.size() / 2];
  };
  const V middle = median();
  for (V& pixel : image) pixel = std::abs(pixel - middle);
  return 1.4826 * median();
}

TEST(CleanOnDevices, OneMinorCycleIsThePlainLoops) {
  Sky<float> sky(request_for(1e-5), 0.5);
  auto mask = std::make_shared<std::vector<char>>(sky.truth.size(), 1);
  std::fill_n(mask->begin(), 48 * 14, 0);
  for (const bool is_masked : {false, true}) {
    sky.clean({.niter = 25, .gain = 0.15, .mgain = 0.7, .nmiter = 1, .mask = is_masked ? mask : nullptr});
    std::vector<double> dirty = sky.dirty();
    for (std::size_t k = 0; k < dirty.size() && is_masked; ++k) dirty[k] *= (*mask)[k];
    const auto expected = reference::minor_cycle(dirty, sky.dirty(true), 48, {}, 0.15, 0.3 * peak_of(dirty), 25);
    EXPECT_LE(relative_error(sky.model, expected), 1e-4) << is_masked;
    EXPECT_EQ(sky.cleaned.major_cycles, 1);
    sky.expect_the_models_residual();
  }
}

TEST(CleanOnDevices, KnownFluxesComeBackHoweverTheJobIsSplit) {
  for (const Split split : {Split::planes, Split::strips, Split::rows}) {
    Sky<float> sky(request_for(1e-5));
    sky.request.split = split;
    sky.request.tile = 16;
    sky.clean({.niter = 5000, .threshold = 1e-4});
    EXPECT_LE(relative_error(sky.model, sky.truth), 1e-3);
    EXPECT_LE(peak_of(sky.residual), 1e-4);
    EXPECT_GT(sky.cleaned.major_cycles, 3);
    sky.expect_the_models_residual();
    for (const CodeletRow& row : sky.data.run.codelets) {
      EXPECT_TRUE(row.name != "radio_sort_f32" || row.tasks <= 2) << "the samples were sorted again";
    }
  }
  Sky<double> exact(request_for(1e-10));
  exact.clean({.niter = 5000, .threshold = 1e-8});
  EXPECT_LE(relative_error(exact.model, exact.truth), 1e-7);
  exact.expect_the_models_residual();
}

TEST(CleanOnDevices, ProjectionCleansToo) {
  Sky<float> sky({.field = {64, 64, -0.003, 0.003}, .overrides = {0, true}, .method = Method::wproj});
  sky.clean({.niter = 1000, .threshold = 0.005});
  for (std::size_t k = 0; k < sky.truth.size(); ++k) EXPECT_NEAR(sky.model[k], sky.truth[k], 0.015) << k;
}

TEST(CleanOnDevices, EachLimitStopsIt) {
  Sky<float> sky(request_for(1e-5), 0.3);
  sky.clean({.niter = 1 << 20, .nmiter = 0, .auto_threshold = 4});
  EXPECT_LE(peak_of(sky.residual), 4 * robust_sigma(sky.residual) * (1 + 1e-6));
  EXPECT_GT(peak_of(sky.residual), 3.3 * robust_sigma(sky.residual));

  sky.clean({.niter = 1 << 20, .nmiter = 0, .auto_threshold = 0.1, .auto_mask = 6});
  EXPECT_EQ(sky.cleaned.model.size(), 3);
  for (const auto& [pixel, flux] : sky.cleaned.model.layers.at(0).components)
    EXPECT_LE(std::abs(sky.residual[pixel]), 0.1001 * robust_sigma(sky.residual));

  sky.clean({.niter = 7});
  EXPECT_EQ(sky.cleaned.components, 7);
  sky.clean({.niter = 100, .threshold = 5});
  EXPECT_EQ(sky.cleaned.components + sky.cleaned.major_cycles, 0);
  EXPECT_LE(relative_error(sky.residual, sky.dirty()), 1e-5);
}

// Within this mask every component reaches every pixel, so the minor cycle's own residual is the true one.
TEST(CleanOnDevices, RoundsCleanAsDeepAsOneList) {
  Sky<float> sky(request_for(1e-5), 10, 1500, 1, 0);
  auto mask = std::make_shared<std::vector<char>>(sky.truth.size());
  for (Index y = 12; y < 36; ++y) std::fill_n(mask->begin() + y * 48 + 12, 24, 1);
  sky.clean({.niter = 1500, .mgain = 1, .mask = mask, .listed = 16});
  EXPECT_EQ(sky.cleaned.major_cycles, 1);
  const auto plain = sky.image_less(reference::minor_cycle(sky.dirty(), sky.dirty(true), 48, *mask, 0.1, 0, 1500));
  const auto norm_within = [&](const auto& image) {
    double sum = 0;
    for (std::size_t k = 0; k < image.size(); ++k) sum += (*mask)[k] * image[k] * image[k];
    return std::sqrt(sum);
  };
  EXPECT_NEAR(norm_within(sky.residual) / norm_within(plain), 1, 0.05);
  const auto is_round = [](const CodeletRow& row) { return row.name == "radio_clean_subtract"; };
  EXPECT_EQ(std::ranges::any_of(sky.data.run.codelets, is_round), session().ranks().is_root());
  sky.expect_the_models_residual();
}

// The PSF ends at the image's edge, so with strong wings the plain loop diverges.
TEST(CleanOnDevices, AMinorCycleEndsWhenItsPeakGrows) {
  Sky<float> sky(request_for(1e-5), 0, 300, 2, 1);
  sky.clean({.niter = 3000, .gain = 0.3, .mgain = 1});
  EXPECT_GT(peak_of(sky.image_less(reference::minor_cycle(sky.dirty(), sky.dirty(true), 48, {}, 0.3, 0, 3000))), 2);
  EXPECT_LT(peak_of(sky.residual), 0.1);
}

TEST(CleanOnDevices, RoundingIsNotTakenForDivergence) {
  Sky<float> sky(request_for(1e-5));
  sky.clean({.niter = 4000, .nmiter = 30});
  EXPECT_LT(sky.cleaned.peak, 1e-6);
  EXPECT_EQ(sky.cleaned.retreats, 0);
}

TEST(CleanOnDevices, AFlatImageHasMoreEqualPeaksThanAListHolds) {
  Sky<float> sky({.field = {384, 384, -1e-9, 1e-9}, .overrides = {2, true}}, 0, 3, 1);
  for (double& metres : sky.data.uvw) metres *= 1e-9;
  std::fill(sky.data.values.begin(), sky.data.values.end(), 1);
  sky.clean({.niter = 3, .gain = 0.5, .nmiter = 1});
  EXPECT_GE(sky.cleaned.components, 1);
  sky.expect_the_models_residual();
}

TEST(CleanOnDevices, SamplesThatDoNotFitAreReadAgain) {
  Sky<float> sky(request_for(1e-5), 0, 3000, 40);
  const Cleaning cleaning{.niter = 500, .gain = 0.5, .nmiter = 3};
  sky.clean(cleaning);
  const std::vector<double> at_once = sky.model;
  sky.data.with_least_memory([&] { sky.clean(cleaning); });
  EXPECT_GT(sky.data.summary.passes, 1);
  EXPECT_EQ(sky.data.summary.samples,
            std::ranges::count_if(sky.data.weights, [](float weight) { return weight != 0; }));
  EXPECT_LE(relative_error(sky.model, at_once), 1e-5);
}

TEST(CleanOnDevices, TheKernelsTakeRaggedAndEmptyRows) {
  std::mt19937 engine(32);
  std::uniform_real_distribution<float> any(-1, 1);
  constexpr Shape image{1061, 9};
  std::vector<float> psf(image.size());
  for (float& pixel : psf) pixel = any(engine);
  std::vector<Spot> sources(300);
  for (Spot& source : sources) source = {narrow(engine() % image.size()), any(engine)};
  for (const Box rows : {Box{0, 2, image.nx, 5}, Box{0, 8, image.nx, 1}, Box{0, 3, image.nx, 0}}) {
    std::vector<float> pixels(rows.size());
    for (Index k = 0; k < rows.size(); ++k) pixels[k] = k % 97 < 40 && engine() % 4 != 0 ? any(engine) : 0;
    std::vector<double> expected(pixels.begin(), pixels.end());
    for (Index k = 0; k < rows.size(); ++k) {
      for (const Spot& source : sources) {
        const Index x = k % image.nx - source.pixel % image.nx + image.nx / 2;
        const Index y = k / image.nx + rows.y - source.pixel / image.nx + image.ny / 2;
        if (pixels[k] != 0 && x >= 0 && x < image.nx && y >= 0 && y < image.ny)
          expected[k] -= source.value * psf[y * image.nx + x];
      }
    }
    Graph graph(session(), {.alone = true});
    const Tile<float> tile = graph.copy_of<float>(pixels);
    graph.submit<detail::SubtractSources>({rows, 300}, graph.borrow(In<float>{psf.data(), image}),
                                          graph.copy_of<Spot>(sources), tile);
    pixels = graph.fetch(tile);
    EXPECT_LE(relative_error(pixels, expected), 1e-6);

    // Each level is one power of 2, from just under 4.
    const Tile<int> counts = graph.tile<int>({detail::CountLevels::results});
    graph.submit<detail::CountLevels>({narrow(rows.size()), {0, 0, std::bit_cast<int>(4.0F) - 1, 23}}, tile, counts);
    std::vector<int> levels(detail::CountLevels::results);
    for (const float pixel : pixels) {
      if (pixel != 0 && std::abs(pixel) < 4) ++levels[1 - std::ilogb(pixel)];
      levels.back() = std::max(levels.back(), std::bit_cast<int>(std::abs(pixel)));
    }
    EXPECT_EQ(graph.fetch(counts), levels);

    const Tile<Spot> list =
        graph.tile<Spot>({1 + std::ranges::count_if(pixels, [](float pixel) { return std::abs(pixel) >= 3; })});
    graph.submit<detail::Shortlist>({narrow(rows.size()), 5, std::bit_cast<int>(3.0F), std::bit_cast<int>(1.0F)}, tile,
                                    list);
    const std::vector<Spot> listed = graph.fetch(list);
    for (float& pixel : pixels) pixel = std::abs(pixel) < 1 ? 0 : pixel;
    EXPECT_EQ(graph.fetch(tile), pixels);
    for (std::size_t k = 1; k < listed.size(); ++k)
      EXPECT_EQ(std::exchange(pixels.at(listed[k].pixel - 5), 0), listed[k].value);
    EXPECT_TRUE(std::ranges::all_of(pixels, [](float pixel) { return std::abs(pixel) < 3; }));
    graph.wait();
  }
}

}  // namespace
}  // namespace startile::radio

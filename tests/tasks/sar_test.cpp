#include <cstring>
#include <numeric>
#include <random>
#include <startile/apps/sar/baseline/plain_resample.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::sar {
namespace {

using Complex = std::complex<float>;
using Exact = std::complex<double>;
using bench::plain_pixel;
using bench::plain_resampled;

constexpr float unwritten = 1e30F;

/// Keeps the pixels of the rasters that it makes.
class Scene {
 public:
  explicit Scene(unsigned seed = 1) : random_(seed) {}

  double uniform(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }
  Index whole(Index low, Index high) { return std::uniform_int_distribution(low, high)(random_); }

  template <class T, class Value>
  Raster raster(PixelType type, Index lines, Index samples, Value value) {
    const Index stride = samples + 3;
    const auto pixels = std::make_shared<std::vector<T>>(lines * stride);
    for (Index at = 0; at < lines * stride; ++at) (*pixels)[at] = static_cast<T>(value(at / stride, at % stride));
    kept_.push_back(pixels);
    return {"an image", lines, samples, type, pixels->data(), stride};
  }

  Raster speckle(Index lines, Index samples, PixelType type = PixelType::complex64) {
    if (type == PixelType::complex64)
      return raster<Complex>(type, lines, samples, [&](Index, Index) { return Exact(uniform(-1, 1), uniform(-1, 1)); });
    // As halves, these run from the subnormals up to 2.
    const Index mask = type == PixelType::complex_float16 ? 0xbfffbfff : 0xffffffff;
    return raster<unsigned>(type, lines, samples, [&](Index, Index) { return whole(0, 0xffffffff) & mask; });
  }

  template <class Value>
  Raster offsets(const Resampling& job, Value value, bool is_double = true) {
    return is_double ? raster<double>(PixelType::float64, job.lines, job.samples, value)
                     : raster<float>(PixelType::float32, job.lines, job.samples, value);
  }

  Polynomial polynomial(Index rows, Index columns, double size, const Raster& over) {
    Polynomial p{std::vector(rows, std::vector<double>(columns)), uniform(0, 9), static_cast<double>(over.lines),
                 uniform(0, 9), static_cast<double>(over.samples)};
    for (std::vector<double>& row : p.coeffs) std::ranges::generate(row, [&] { return uniform(-size, size); });
    return p;
  }

 private:
  std::mt19937 random_;
  std::vector<std::shared_ptr<void>> kept_;
};

/// The same pixels, as a file would give them.
Raster streamed(const Raster& whole) {
  const auto read = [whole, bytes = bytes_in(whole.type)](const Box& box, void* to) {
    EXPECT_TRUE(box.x >= 0 && box.y >= 0 && box.x + box.nx <= whole.samples && box.y + box.ny <= whole.lines);
    for (Index y = 0; y < box.ny; ++y) {
      std::memcpy(static_cast<char*>(to) + y * box.nx * bytes,
                  static_cast<const char*>(whole.data) + ((box.y + y) * whole.line_stride + box.x) * bytes,
                  box.nx * bytes);
    }
  };
  return {whole.name, whole.lines, whole.samples, whole.type, nullptr, 0, read};
}

Index sum_over_ranks(Index own) {
  const std::vector<Index> all = test::session().ranks().all_gather(own);
  return std::reduce(all.begin(), all.end());
}

template <class T>
struct Result {
  Shape shape;
  std::vector<T> values = std::vector<T>(shape.size(), unwritten);

  Sink<T> sink(bool is_streamed) {
    const View<T> whole{values.data(), shape};
    if (!is_streamed) return {whole};
    return {.write = [whole](const Box& box, In<T> tile) {
      for (Index y = 0; y < box.ny; ++y) std::copy_n(tile.row(y), box.nx, &whole(box.x, box.y + y));
    }};
  }

  /// Visits this rank's values, and checks that the ranks wrote each once.
  template <class Visit>
  void for_each(Visit visit) const {
    Index written = 0;
    for (Index at = 0; at < shape.size(); ++at) {
      if (values[at] == unwritten) continue;
      visit(at / shape.nx, at % shape.nx, values[at]);
      ++written;
    }
    EXPECT_EQ(sum_over_ranks(written), shape.size());
  }
};

struct Interferogram {
  Looks looks;
  Result<Complex> fringes;
  Result<float> coherence;

  Interferogram(const Shape& shape, const Looks& size)
      : looks(size), fringes{{shape.nx / size.samples, shape.ny / size.lines}}, coherence{fringes.shape} {}

  InterferogramSinks sinks(bool is_streamed) { return {fringes.sink(is_streamed), coherence.sink(is_streamed)}; }

  void expect(const std::function<Exact(Index, Index)>& first, const std::function<Exact(Index, Index)>& second) const {
    double worst = 0;
    fringes.for_each([&](Index y, Index x, Complex value) {
      Exact sum;
      std::array<double, 2> powers{};
      for (Index i = y * looks.lines; i < (y + 1) * looks.lines; ++i) {
        for (Index j = x * looks.samples; j < (x + 1) * looks.samples; ++j) {
          sum += first(i, j) * std::conj(second(i, j));
          powers = {powers[0] + std::norm(first(i, j)), powers[1] + std::norm(second(i, j))};
        }
      }
      const double scale = std::sqrt(powers[0] * powers[1]);
      const double miss =
          std::abs(Exact(value) * static_cast<double>(looks.lines * looks.samples) - sum) / (scale + 1e-300) +
          std::abs(coherence.values[y * fringes.shape.nx + x] - std::abs(sum) / (scale + 1e-300));
      worst = std::isnan(miss) ? HUGE_VAL : std::max(worst, miss);
    });
    EXPECT_LE(worst, 1e-6);
  }
};

/// Compares every pixel with the formula, and returns how many are filled.
Index expect_the_formula(const Resampling& job, Index memory_bytes = 0) {
  const Box box = job.window.value_or(Box{0, 0, job.samples, job.lines});
  const bool is_streamed = job.secondary.data == nullptr;
  Result<Complex> out{{box.nx, box.ny}};
  Interferogram pair(out.shape, job.looks);
  Graph graph(test::session(), {.memory_bytes = memory_bytes});
  const Index reported =
      resample(graph, job, out.sink(is_streamed), job.reference ? pair.sinks(is_streamed) : InterferogramSinks());
  graph.finish();

  Index filled = 0;
  Index wrong = 0;
  double power = 1e-300;
  double squares = 0;
  double worst = 0;
  out.for_each([&](Index i, Index j, Complex value) {
    const std::optional<Exact> expected = plain_resampled(job, box.y + i, box.x + j);
    const bool is_nan = std::isnan(value.real()) && std::isnan(value.imag());
    if (!expected) {
      ++filled;
      wrong += (job.fill_with_nan ? is_nan : value == Complex()) ? 0 : 1;
    } else if (std::isnan(expected->real())) {
      wrong += is_nan ? 0 : 1;
    } else {
      power += std::norm(*expected);
      squares += std::norm(Exact(value) - *expected);
      worst = std::max(worst, std::abs(Exact(value) - *expected));
    }
  });
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(reported, filled);
  EXPECT_LE(std::sqrt(squares / power), 1e-5);
  EXPECT_LE(worst / std::sqrt(power / static_cast<double>(box.size())), 2e-3);
  if (job.reference) {
    const auto zero_if_nan = [](Exact value) { return std::isnan(value.real()) ? Exact() : value; };
    pair.expect([&](Index i, Index j) { return zero_if_nan(plain_pixel(*job.reference, box.y + i, box.x + j)); },
                [&](Index i, Index j) { return zero_if_nan(out.values[i * box.nx + j]); });
  }
  return sum_over_ranks(filled);
}

constexpr RangeGeometry sentinel{0.05546576, 845859.25, 2.329562};

TEST(SarOnDevices, RandomJobsFollowTheFormula) {
  constexpr std::array types{PixelType::complex64, PixelType::complex_int16, PixelType::complex_float16};
  for (unsigned seed = 0; seed < 36; ++seed) {
    SCOPED_TRACE(seed);
    Scene scene(seed);
    const auto chance = [&] { return scene.whole(0, 1) == 1; };
    const auto either_way = [&](const Raster& raster) { return chance() ? streamed(raster) : raster; };
    Resampling job{either_way(scene.speckle(scene.whole(20, 90), scene.whole(20, 330), types.at(seed % 3))),
                   scene.whole(1, 80), scene.whole(1, 300)};
    Parameters& p = job.parameters;
    const auto polynomial = [&](double size) {
      return scene.polynomial(scene.whole(1, 7), scene.whole(1, 9), size, job.secondary);
    };
    const double rough = chance() ? 0.01 : 3;
    const auto offset = [&](Index i, Index j) {
      return 0.01 * static_cast<double>(i - j) + scene.uniform(-rough, rough);
    };
    if (chance()) job.azimuth_offsets = either_way(scene.offsets(job, offset, chance()));
    if (chance()) job.range_offsets = either_way(scene.offsets(job, offset, chance()));
    for (Polynomial* term : {&p.azimuth_offset, &p.range_offset, &p.doppler}) {
      if (chance()) *term = polynomial(1.5);
    }
    if (chance()) p.azimuth_carrier = polynomial(1e4);
    if (chance()) p.range_carrier = polynomial(100);
    if (chance()) p.flattening = {sentinel, {0.0555, 845800, 2.33}};
    if (seed % 4 == 1) p.doppler_table = {3, 2, {1.1, -0.4, 0.3, 2.9, -2, 0.7}, 10.5, 7.25, 12.5, 40};
    if (chance())
      job.window = {job.samples / 4, job.lines / 3, job.samples - job.samples / 2, job.lines - job.lines / 2};
    if (chance()) {
      job.reference = either_way(scene.speckle(job.lines, job.samples, types.at(scene.whole(0, 2))));
      job.looks = {scene.whole(1, 1 + job.lines / 9), scene.whole(1, 1 + job.samples / 9)};
    }
    job.fill_with_nan = chance();
    job.tile = chance() ? 0 : scene.whole(1, 40);
    expect_the_formula(job);
  }
}

TEST(SarOnDevices, WholeOffsetsCopyPixelsAndTheBorderIsExact) {
  Scene scene;
  Resampling job{scene.speckle(30, 50), 40, 45};
  job.parameters.azimuth_offset.coeffs = {{-2}};
  job.parameters.range_offset = {.coeffs = {{3, 1}}, .range_mean = 1};
  EXPECT_EQ(expect_the_formula(job), 40 * 45 - 22 * 21);
  EXPECT_LE(std::abs(plain_resampled(job, 10, 7).value_or(0) - plain_pixel(job.secondary, 8, 17)), 1e-15);
  job.secondary = scene.speckle(8, 8);
  EXPECT_EQ(expect_the_formula(job), 40 * 45);
}

TEST(SarOnDevices, EveryMarkerOfNoOffsetIsFilled) {
  const std::array markers{-999999.0, -1e6, double{NAN}, HUGE_VAL, -HUGE_VAL, 3e9, 4294967306.0};
  for (const bool is_double : {false, true}) {
    Scene scene;
    Resampling job{.secondary = streamed(scene.speckle(70, 70)), .lines = 48, .samples = 49, .tile = 8};
    // Whole tiles have no offset, and so do single pixels.
    job.azimuth_offsets = scene.offsets(
        job, [&](Index i, Index j) { return i / 16 == 1 ? markers.at(j % 7) : 5.3; }, is_double);
    job.range_offsets = scene.offsets(
        job, [&](Index i, Index j) { return j == 9 ? markers.at(i % 7) : 6.8; }, is_double);
    EXPECT_EQ(expect_the_formula(job), 16 * 49 + 32);
    job.parameters.doppler_table = {2, 2, {1.1, -0.4, 0.3, 2.9}, 10.5, 7.25, 30, 40};
    EXPECT_EQ(expect_the_formula(job), 16 * 49 + 32);
  }
}

TEST(SarOnDevices, OffsetsMayScatterOrShearUnderLittleMemory) {
  Scene scene;
  Resampling job{streamed(scene.speckle(700, 900)), 12, 30};
  job.parameters.azimuth_carrier = scene.polynomial(3, 2, 1e3, job.secondary);
  job.azimuth_offsets = scene.offsets(job, [&](Index, Index) { return scene.uniform(5, 680); });
  job.range_offsets = scene.offsets(job, [&](Index, Index) { return scene.uniform(5, 860); });
  EXPECT_EQ(expect_the_formula(job, 2 << 20), 0);
  EXPECT_EQ(expect_the_formula(job), 0);

  job.lines = 100;
  job.samples = 300;
  job.azimuth_offsets =
      scene.offsets(job, [](Index i, Index j) { return i == 50 ? 600.4 : 590.3 - 1.9 * static_cast<double>(j); });
  job.range_offsets = scene.offsets(job, [](Index i, Index j) { return 4.6 + static_cast<double>(j + 2 * i); });
  EXPECT_EQ(expect_the_formula(job, 2 << 20), 0);
}

TEST(SarOnDevices, AFrameMayHaveMoreThanFourBillionPixels) {
  const auto read = [](const Box& box, void* to) {
    for (Index n = 0; n < box.size(); ++n) {
      const Index at = (box.y + n / box.nx) * 53000 + box.x + n % box.nx;
      static_cast<Complex*>(to)[n] = {static_cast<float>(at % 1009) - 504, static_cast<float>(at * 31 % 997) - 498};
    }
  };
  Resampling job{{"a frame", 90000, 53000, PixelType::complex64, nullptr, 0, read}, 90000, 53000};
  job.parameters = {.azimuth_offset = {{{1000.123}}},
                    .range_offset = {{{-1000.4567891}}},
                    .azimuth_carrier = {{{0}, {0}, {1e4}}, 0, 9e4},
                    .flattening = Flattening{sentinel, sentinel}};
  job.window = {52900, 88950, 100, 50};
  EXPECT_EQ(expect_the_formula(job), 4 * 100);
}

TEST(SarOnDevices, ANanSpoilsOnlyThePixelsWhoseTapsTouchIt) {
  Scene scene;
  Resampling job{scene.raster<Complex>(PixelType::complex64, 60, 70,
                                       [](Index i, Index j) { return Complex(i == 30 && j == 33 ? NAN : 1, 2); }),
                 60, 70};
  job.parameters = {.azimuth_offset = {{{0.4}}}, .range_offset = {{{-0.3}}}, .doppler = {{{0.2}}}};
  EXPECT_EQ(expect_the_formula(job), 60 * 70 - 52 * 62);
}

TEST(SarOnDevices, AReferenceMayItselfBeFilledWithNan) {
  Scene scene;
  Resampling job{.secondary = scene.speckle(32, 32), .lines = 32, .samples = 32, .looks = {8, 8}};
  job.reference =
      scene.raster<Complex>(PixelType::complex64, 32, 32, [](Index i, Index) { return i < 6 ? Complex(NAN, NAN) : 1; });
  EXPECT_EQ(expect_the_formula(job), 32 * 32 - 24 * 24);
}

TEST(SarOnDevices, TwoImagesPairOverAnyLooks) {
  for (const Looks looks : {Looks{1, 1}, {2, 5}, {7, 1}, {1, 67}, {53, 301}}) {
    Scene scene;
    const auto faint_with_gaps = [&](Index i, Index j) {
      return i / 8 == 2 ? Exact() : (i + j) % 11 == 0 ? Exact(NAN, NAN) : std::polar(1e-25, scene.uniform(0, 2));
    };
    const Pair pair{scene.speckle(53, 301, PixelType::complex_int16),
                    streamed(scene.raster<Complex>(PixelType::complex64, 53, 301, faint_with_gaps)), looks,
                    looks.lines % 2 * 9};
    Interferogram result({301, 53}, looks);
    Graph graph(test::session());
    interferogram(graph, pair, result.sinks(looks.samples == 1));
    graph.finish();
    result.expect([&](Index i, Index j) { return plain_pixel(pair.reference, i, j); },
                  [&](Index i, Index j) { return (i + j) % 11 == 0 ? Exact() : plain_pixel(pair.secondary, i, j); });
  }
}

TEST(Sar, BadJobsAreRefusedBeforeAnythingRuns) {
  Scene scene;
  const Resampling good{scene.speckle(20, 20), 10, 12};
  Result<Complex> out{result_shape(good)};
  EXPECT_EQ(out.shape, (Shape{12, 10}));
  EXPECT_FALSE(ResampleJob(good, out.sink(false)).loads().empty());
  const std::vector<std::function<void(Resampling&)>> faults{
      [](Resampling& job) { job.lines = 0; },
      [](Resampling& job) { job.secondary.data = nullptr; },
      [](Resampling& job) { job.secondary.line_stride = 19; },
      [](Resampling& job) { job.reference = job.secondary; },
      [](Resampling& job) {
        job.window = {5, 0, 8, 1};
      },
      [](Resampling& job) { job.parameters.doppler.coeffs = {{NAN}}; },
      [](Resampling& job) {
        job.parameters.doppler_table = {2, 2, {1, 2, 3}};
      },
      [](Resampling& job) { job.parameters.flattening.emplace(); }};
  for (const auto& spoil : faults) {
    Resampling job = good;
    spoil(job);
    EXPECT_THROW(ResampleJob(job, out.sink(true)), InputError);
  }
}

}  // namespace
}  // namespace startile::sar

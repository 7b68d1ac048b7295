// Model images, beams and restored images, against sums that are written out plainly.
#include <numbers>
#include <numeric>
#include <random>
#include <set>
#include <startile/tasks/radio/restore.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::radio {
namespace {

using Pixels = std::vector<double>;
using test::session;

ImageStore store_of(Pixels& pixels, const Shape& shape) { return store_in(View<double>{pixels.data(), shape}); }

/// The beam at x pixels to the west and y to the north.
double beam_at(const Beam& beam, Index x, Index y) {
  const double angle = beam.angle_deg * std::numbers::pi / 180;
  const double along = y * std::cos(angle) - x * std::sin(angle);
  const double across = -x * std::cos(angle) - y * std::sin(angle);
  return std::exp2(-4 * (along * along / (beam.major * beam.major) + across * across / (beam.minor * beam.minor)));
}

template <class Value>
Pixels centred(const Shape& shape, Value value) {
  Pixels pixels;
  for (Index k = 0; k < shape.size(); ++k)
    pixels.push_back(value(k % shape.nx - shape.nx / 2, k / shape.nx - shape.ny / 2));
  return pixels;
}

Pixels noise(unsigned seed, const Shape& shape, double rms) {
  std::mt19937 random(seed);
  return centred(shape, [&](Index, Index) { return std::normal_distribution(0.0, rms)(random); });
}

/// Adds `flux` times `value(dx, dy)` to the pixels within `reach` of `pixel`.
template <class Value>
void add_copy(Pixels& image, const Shape& shape, Index pixel, double flux, Index reach, Value value) {
  const Index x0 = pixel % shape.nx;
  const Index y0 = pixel / shape.nx;
  for (Index y = std::max<Index>(0, y0 - reach); y <= std::min(shape.ny - 1, y0 + reach); ++y) {
    for (Index x = std::max<Index>(0, x0 - reach); x <= std::min(shape.nx - 1, x0 + reach); ++x)
      image[y * shape.nx + x] += flux * value(x - x0, y - y0);
  }
}

Pixels drawn(const SkyModel& model, const Shape& shape) {
  Pixels image(shape.size());
  for (const ScaleLayer& layer : model.layers) {
    const double a = layer.scale;
    const bool is_gaussian = model.shape == ScaleShape::gaussian;
    const Index reach = is_gaussian ? std::min<Index>(std::ceil(a * 18 / 16), (std::min(shape.nx, shape.ny) - 1) / 2)
                                    : static_cast<Index>(std::ceil(a / 2));
    const auto profile = [&](Index x, Index y) {
      const double r = std::hypot(x, y);
      if (a == 0) return 1.0;
      if (is_gaussian) return std::exp(-r * r / (2 * std::pow(3 * a / 16, 2)));
      return r < a && r < reach + 1 ? (1 - r * r / (a * a)) * (1 + std::cos(std::numbers::pi * r / (reach + 1))) : 0;
    };
    double sum = 0;
    for (const double value : centred({2 * reach + 1, 2 * reach + 1}, profile)) sum += value;
    for (const auto& [pixel, flux] : layer.components) add_copy(image, shape, pixel, flux / sum, reach, profile);
  }
  return image;
}

Pixels plainly_restored(Pixels residual, const Pixels& model, const Shape& shape, const Beam& beam) {
  const Index reach = std::min(static_cast<Index>(3 * beam.major) + 1, std::max(shape.nx, shape.ny));
  const Index side = 2 * reach + 1;
  const Pixels table = centred({side, side}, [&](Index x, Index y) { return beam_at(beam, x, y); });
  for (Index k = 0; k < shape.size(); ++k) {
    if (model[k] != 0)
      add_copy(residual, shape, k, model[k], reach,
               [&](Index x, Index y) { return table[(y + reach) * side + x + reach]; });
  }
  return residual;
}

/// Returns the largest difference, as a fraction of the largest expected pixel. A NaN gives NaN.
template <class V>
double peak_error(const std::vector<V>& found, const Pixels& expected) {
  double error = 0;
  double peak = 1e-300;
  for (std::size_t k = 0; k < expected.size(); ++k) {
    if (std::isnan(found[k])) return NAN;
    error = std::max(error, std::abs(found[k] - expected[k]));
    peak = std::max(peak, std::abs(expected[k]));
  }
  return error / peak;
}

/// Each layer has components in two corners, in neighbouring pixels, and at random.
SkyModel random_model(unsigned seed, const Shape& shape, ScaleShape kind, const std::vector<double>& scales) {
  std::mt19937 random(seed);
  SkyModel model{{}, kind};
  for (const double scale : scales) {
    std::set<Index> pixels{0, shape.size() / 2, shape.size() / 2 + 1, shape.size() - 1};
    while (pixels.size() < 12) pixels.insert(static_cast<Index>(random() % shape.size()));
    ScaleLayer& layer = model.layers.emplace_back(ScaleLayer{scale});
    for (const Index pixel : pixels)
      layer.components.push_back({pixel, std::normal_distribution(0.5, 1.0)(random) * (1 + scale * scale / 8)});
  }
  return model;
}

TEST(RestoreOnDevices, ModelsOfEveryScaleAreDrawnInBandsOfAnyHeight) {
  constexpr Shape shape{150, 71};
  for (const ScaleShape kind : {ScaleShape::tapered_quadratic, ScaleShape::gaussian}) {
    for (const std::vector<double>& scales : {std::vector{0.0, 0.5, 5.0, 18.5, 90.0}, {7.0}}) {
      const SkyModel model = random_model(1, shape, kind, scales);
      const Pixels expected = drawn(model, shape);
      const ImageStore image = image_of(model, shape);
      for (const Index step : {1, 6, 71}) {
        std::vector<float> found(shape.size(), NAN);
        for (Index y = 0; y < shape.ny; y += step) {
          const Box rows{0, y, shape.nx, std::min(step, shape.ny - y)};
          image.read(rows, View<float>{found.data(), shape}.part(rows));
        }
        EXPECT_LE(peak_error(found, expected), 2e-7) << step;
      }
    }
  }
}

TEST(RestoreOnDevices, SparseAndDenseModelsTakeAnyBeamInAnyMemory) {
  struct Case {
    Shape shape;
    Beam beam;
  };
  for (const auto& [shape, beam] :
       {Case{{2101, 45}, {4, 2.5, 35}}, Case{{130, 90}, {14, 1.2, -50}}, Case{{97, 120}, {11, 11}},
        Case{{40, 31}, {300, 25, 100}}, Case{{33, 20}, {0.4, 0.2, 10}}, Case{{1, 9}, {3, 2}}}) {
    for (const bool is_dense : {false, true}) {
      Pixels model = noise(2, shape, 1);
      for (Index k = 0; k < shape.size(); ++k) {
        const bool is_filled = is_dense && k % shape.nx < 1200 && k / shape.nx != 7;
        model[k] = is_filled || k % 997 == 0 || k == shape.size() - 1 ? model[k] + 1 : 0;
      }
      Pixels residual = noise(3, shape, 0.1);
      const Pixels expected = plainly_restored(residual, model, shape, beam);
      for (const Index memory : {Index{0}, Index{400} << 10}) {
        Graph graph(session(), {.memory_bytes = memory, .alone = true});
        Pixels found(shape.size(), NAN);
        restore(graph, shape, store_of(model, shape), beam, store_of(residual, shape), store_of(found, shape));
        EXPECT_LE(peak_error(found, expected), 1e-7) << shape.nx << " " << is_dense << " " << memory;
      }
    }
  }
}

TEST(RestoreOnDevices, ChannelsAndPolarisationsGetTheirMeansModelsAndBeams) {
  constexpr Shape shape{72, 50};
  const Field field{shape.nx, shape.ny, -1e-5, 1e-5};
  const std::array weights{3.0, 0.0, 1.0};
  const std::array widths{Beam{5, 3, 20}, Beam{}, Beam{4, 2.5, -60}};
  struct Arrays {
    Pixels dirty, psf, residual, model, restored, earlier;
  };
  const Pixels blank(shape.size(), NAN);
  std::vector<Arrays> arrays(8, {blank, blank, blank, blank, blank, Pixels(shape.size())});
  std::vector<Outcome> outcomes;
  std::vector<ImageSet> sets;
  Restoring restoring{.polarizations = 2};
  for (unsigned i = 0; i < 8; ++i) {
    Arrays& own = arrays[i];
    if (i < 6) {
      const bool has_weight = weights[i / 2] > 0;
      own.dirty = has_weight ? noise(i, shape, 1) : own.earlier;
      own.residual = has_weight ? noise(10 + i, shape, 0.1) : own.earlier;
      own.psf =
          has_weight ? centred(shape, [&](Index x, Index y) { return beam_at(widths[i / 2], x, y); }) : own.earlier;
      own.earlier[100 * i + 7] = 2;
      restoring.earlier_models.push_back(store_of(own.earlier, shape));
      outcomes.push_back({{.weight_sum = i == 1 ? 1 : weights[i / 2]},
                          has_weight ? 2.0 : 0,
                          {random_model(i, shape, ScaleShape::gaussian, {0, 9})}});
    }
    sets.push_back({store_of(own.dirty, shape), i % 2 == 0 ? store_of(own.psf, shape) : ImageStore(),
                    store_of(own.residual, shape), store_of(own.model, shape), store_of(own.restored, shape)});
  }
  Graph graph(session(), {.alone = true});
  const std::vector<Beam> beams = complete_images(graph, field, outcomes, sets, restoring);
  ASSERT_EQ(beams.size(), 8U);

  std::vector<Pixels> models;
  for (std::size_t i = 0; i < 6; ++i) {
    EXPECT_NEAR(beams[i].major, widths[i / 2].major, 1e-6);
    EXPECT_NEAR(beams[i].minor, widths[i / 2].minor, 1e-6);
    EXPECT_NEAR(beams[i].angle_deg, widths[i / 2].angle_deg, 1e-5);
    Pixels& model = models.emplace_back(drawn(outcomes[i].cleaned.model, shape));
    model[100 * i + 7] += 2;
    EXPECT_LE(peak_error(arrays[i].model, model), 2e-7);
    const Pixels& residual = arrays[i].residual;
    EXPECT_LE(peak_error(arrays[i].restored,
                         weights[i / 2] > 0 ? plainly_restored(residual, model, shape, beams[i]) : residual),
              1e-6);
  }
  double share = 0.75;  // Of the first channel, whose second polarisation has less weight.
  const auto mean = [&](const Pixels& first, Pixels last) {
    for (Index k = 0; k < shape.size(); ++k) last[k] = share * first[k] + (1 - share) * last[k];
    return last;
  };
  Pixels psf = mean(arrays[0].psf, arrays[4].psf);
  EXPECT_LE(peak_error(arrays[6].psf, psf), 2e-7);
  const Beam of_mean = fit_beam(store_of(psf, shape), shape, false).value_or(Beam());
  for (std::size_t p = 0; p < 2; ++p, share = 0.5) {
    const Pixels residual = mean(arrays[p].residual, arrays[4 + p].residual);
    const Pixels model = mean(models[p], models[4 + p]);
    EXPECT_NEAR(beams[6 + p].major, of_mean.major, 1e-6);
    EXPECT_LE(peak_error(arrays[6 + p].dirty, mean(arrays[p].dirty, arrays[4 + p].dirty)), 2e-7);
    EXPECT_LE(peak_error(arrays[6 + p].residual, residual), 2e-7);
    EXPECT_LE(peak_error(arrays[6 + p].model, model), 2e-7);
    EXPECT_LE(peak_error(arrays[6 + p].restored, plainly_restored(residual, model, shape, of_mean)), 1e-6);
  }

  // A given beam, no PSF, and a dirty image in place of the residual.
  const Beam given{6, 2, 80};
  const std::vector<ImageSet> one{{.dirty = sets[0].dirty, .restored = sets[0].restored}};
  EXPECT_EQ(complete_images(graph, field, {outcomes.data(), 1}, one, {.beam = given})[0].angle_deg, 80);
  EXPECT_LE(peak_error(arrays[0].restored,
                       plainly_restored(arrays[0].dirty, drawn(outcomes[0].cleaned.model, shape), shape, given)),
            1e-6);
  EXPECT_EQ(complete_images(graph, field, {outcomes.data(), 1}, one)[0].major, 2);
  EXPECT_NEAR(complete_images(graph, field, {outcomes.data(), 1}, one, {.taper_gaussian = 7e-5})[0].minor, 7, 1e-12);
  EXPECT_THROW(complete_images(graph, field, {outcomes.data(), 1}, one, {.beam = Beam{2, 3}}), InputError);
  EXPECT_THROW(complete_images(graph, field, outcomes, one), InputError);
}

TEST(BeamFit, FindsGaussiansOfAnyWidthInOblongImages) {
  for (const Beam& beam : {Beam{1.3, 1.1, 40}, Beam{25, 2, -85}, Beam{130, 90, 10}, Beam{900, 40, -30}}) {
    constexpr Shape shape{401, 300};
    Pixels psf = centred(shape, [&](Index x, Index y) { return beam_at(beam, x, y); });
    const Beam found = fit_beam(store_of(psf, shape), shape, false, 2).value_or(Beam());
    EXPECT_NEAR(found.major / beam.major, 1, 1e-7);
    EXPECT_NEAR(found.minor / beam.minor, 1, 1e-7);
    EXPECT_NEAR(found.angle_deg, beam.angle_deg, 1e-5);
  }
}

/// The reference minimises the squares over the whole image by trying neighbouring beams, with ever smaller steps.
TEST(BeamFit, IsTheLeastSquaresFitToShouldersAndSidelobes) {
  constexpr Shape shape{96, 80};
  const auto shouldered = [](Index x, Index y) {
    return 0.6 * beam_at({4, 3, 10}, x, y) + 0.4 * beam_at({22, 13, 55}, x, y);
  };
  const auto ringing = [](Index x, Index y) {
    const double r = std::hypot(0.7 * x + 0.2 * y, 0.9 * y);
    return r == 0 ? 1 : std::sin(r) / r;
  };
  for (Pixels psf : {centred(shape, shouldered), centred(shape, ringing)}) {
    for (const bool is_circular : {false, true}) {
      const auto squares = [&](const Beam& beam) {
        const Pixels own = centred(shape, [&](Index x, Index y) { return beam_at(beam, x, y); });
        return std::transform_reduce(own.begin(), own.end(), psf.begin(), 0.0, std::plus(),
                                     [](double a, double b) { return (a - b) * (a - b); });
      };
      Beam best{3, 3, 20};
      double least = squares(best);
      for (double step = 1; step > 1e-5;) {
        const double before = least;
        for (const double s : {step, -step}) {
          const auto [a, b, angle] = best;
          for (const Beam& next :
               is_circular ? std::vector<Beam>{{a + s, b + s}}
                           : std::vector<Beam>{{a + s, b, angle}, {a, b + s, angle}, {a, b, angle + 20 * s}}) {
            if (const double sum = squares(next); sum < least) std::tie(best, least) = std::pair(next, sum);
          }
        }
        if (least == before) step /= 2;
      }
      for (const double start : {0.0, 3.0, 12.0}) {
        const Beam found = fit_beam(store_of(psf, shape), shape, is_circular, start).value_or(Beam{1, 1});
        const auto image_of = [&](const Beam& beam) {
          return centred(shape, [&](Index x, Index y) { return beam_at(beam, x, y); });
        };
        EXPECT_LE(peak_error(image_of(found), image_of(best)), 2e-5) << is_circular << " " << start;
        EXPECT_EQ(found.major == found.minor, is_circular);
      }
    }
  }
}

TEST(BeamFit, GivesNothingForAPsfThatHasNoMainLobe) {
  constexpr Shape shape{32, 24};
  const auto fits = [&](auto value) {
    Pixels psf = centred(shape, value);
    return fit_beam(store_of(psf, shape), shape, false, 2).has_value();
  };
  EXPECT_FALSE(fits([](Index, Index) { return 0.0; }));
  EXPECT_FALSE(fits([](Index, Index) { return 1.0; }));
  EXPECT_FALSE(fits([](Index, Index) { return double{NAN}; }));
  EXPECT_FALSE(fits([](Index x, Index y) { return x == 0 && y == 0 ? 1 : -0.05; }));
  EXPECT_FALSE(fits([](Index x, Index y) { return std::cos(0.5 * x + 0.3 * y); }));  // One baseline.
}

}  // namespace
}  // namespace startile::radio

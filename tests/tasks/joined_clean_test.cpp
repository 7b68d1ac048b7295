// The minor cycle for joined images and scales, on images that are made by direct convolution.
#include <fmt/format.h>

#include <numbers>
#include <numeric>
#include <ranges>
#include <startile/codelets/radio/clean/points.hpp>
#include <startile/tasks/radio/detail/clean/deconvolver.hpp>
#include <startile/tasks/radio/detail/clean/painter.hpp>
#include <startile/tests/reference/joined_clean.hpp>
#include <startile/tests/support/radio.hpp>

namespace startile::radio {
namespace {

using reference::Picture;

/// Odd and oblong, so that the last area and the last pair of rows are ragged. It is padded to 64 by 64.
constexpr Shape image{42, 37};
constexpr Box whole{0, 0, image.nx, image.ny};

startile::detail::Site last_site(const Graph& graph) {
  return startile::detail::sites_of(graph.own_rank(), load_of<detail::CountLevels>({})).back();
}

Picture picture_of(const SkyModel& model) {
  Picture picture{whole};
  image_of(model, image).read(whole, View<double>{picture.pixels.data(), image});
  return picture;
}

/// Points and a blob with their own spectra in each polarisation, under PSFs that narrow with frequency.
struct WideSky : reference::JoinedSky {
  std::vector<Picture> whole_psfs;  ///< These reach across the image, as a major cycle does.
  std::vector<unsigned> missing = std::vector<unsigned>(weights.size());
  std::vector<std::vector<Picture>> truth;
  std::vector<std::vector<Cleaned>> cleaned;
  SpectralModel spectrum;

  explicit WideSky(const std::vector<double>& given_weights, const std::vector<int>& given_stokes = {1},
                   double noise = 0.01)
      : JoinedSky{{}, given_weights, given_stokes, 2.5} {
    std::mt19937 engine(33);
    std::normal_distribution<double> normal;
    std::vector<std::complex<double>> baselines(150);
    for (auto& baseline : baselines) baseline = {0.11 * normal(engine), 0.13 * normal(engine)};
    for (std::size_t k = 0; k < weights.size(); ++k) {
      const double ratio = 1 + 0.4 * static_cast<double>(k) / static_cast<double>(weights.size());
      hz.push_back(1e9 * ratio);
      // The last term of the phase makes the PSF lopsided, as the w-term does.
      const auto fringes = [&](const Box& box, const std::vector<std::complex<double>>& values) {
        Picture picture{box};
        for (Index at = 0; at < box.size(); ++at) {
          const Index y = box.y + at / box.nx;
          const std::complex<double> place(static_cast<double>(box.x + at % box.nx), static_cast<double>(y));
          for (std::size_t b = 0; b < baselines.size(); ++b) {
            const double turns =
                ratio * (std::conj(baselines[b]) * place).real() + 1e-4 * baselines[b].real() * std::norm(place);
            picture.pixels[at] += (values[b] * std::polar(1.0, 2 * std::numbers::pi * turns)).real() / 150;
          }
        }
        return picture;
      };
      const Picture& psf = whole_psfs.emplace_back(
          fringes({-image.nx, -image.ny, 2 * image.nx, 2 * image.ny}, std::vector<std::complex<double>>(150, 1)));
      psfs.emplace_back(Picture{{-image.nx / 2, -image.ny / 2, image.nx, image.ny}}).add(psf, 1);
      truth.emplace_back();
      dirty.emplace_back();
      for (const int p : stokes) {
        Picture& sky = truth.back().emplace_back(Picture{whole});
        const double sign = p == 3 ? -1 : 1;
        sky.add({{0, 0, 1, 1}, {1}}, sign * std::pow(ratio, -0.7), 30, 9);
        sky.add({{0, 0, 1, 1}, {1}}, -0.3 * p * ratio, 8, 27);
        sky.add(reference::scale_kernel(ScaleShape::gaussian, 11, image), 9 * sign / p * std::pow(ratio, -1.5), 21, 20);
        std::vector<std::complex<double>> errors(150);
        for (auto& error : errors) error = {normal(engine), normal(engine)};
        dirty.back().push_back(reference::convolved(psf, sky, whole));
        dirty.back().back().add(fringes(whole, errors), noise * std::sqrt(150));
      }
    }
  }

  /// The ranks take turns with the channels, which come in three bands.
  void clean(const Cleaning& cleaning, Index spare_bytes = 1 << 20) {
    Graph graph(session());
    detail::JoinedImages images{{image.nx, image.ny, -1e-4, 1e-4}, {}, stokes, fringe};
    for (std::size_t k = 0; k < hz.size(); ++k) images.channels.push_back({hz[k], weights[k], missing[k]});
    detail::Deconvolver deconvolver(graph, images, cleaning, {graph.ranks(), last_site(graph), spare_bytes});
    const auto in_bands = [&](const Picture& picture, auto give) {
      for (const Box rows : {Box{0, 0, image.nx, 5}, Box{0, 5, image.nx, 0}, Box{0, 5, image.nx, image.ny - 5}})
        give(rows, graph.copy_of<double>(std::span(picture.pixels).subspan(rows.y * rows.nx, rows.size())));
    };
    for (Index k = graph.ranks().rank(); k < std::ssize(hz); k += graph.ranks().size())
      in_bands(psfs[k], [&](const Box& rows, const Tile<double>& band) { deconvolver.add_psf<double>(k, rows, band); });
    do {
      for (Index k = graph.ranks().rank(); k < std::ssize(hz); k += graph.ranks().size()) {
        for (Index p = 0; p < std::ssize(stokes); ++p) {
          in_bands(residual(k, p, deconvolver.cleaned(k, p).model), [&](const Box& rows, const Tile<double>& band) {
            deconvolver.add_residual<double>(k, p, rows, band);
          });
        }
      }
    } while (deconvolver.improve());
    cleaned.assign(hz.size(), {});
    for (Index k = 0; k < std::ssize(hz) * std::ssize(stokes); ++k)
      cleaned[k / stokes.size()].push_back(deconvolver.cleaned(k / std::ssize(stokes), k % std::ssize(stokes)));
    spectrum = deconvolver.spectrum(0);
    graph.finish();
  }

  [[nodiscard]] Picture residual(Index k, Index p, const SkyModel& model) const {
    Picture left = dirty[k][p];
    const Picture drawn = picture_of(model);
    for (Index at = 0; at < image.size(); ++at) {
      if (drawn.pixels[at] != 0) left.add(whole_psfs[k], -drawn.pixels[at], at % image.nx, at / image.nx);
    }
    return left;
  }

  void expect_the_plain_cycle(Cleaning cleaning, Index spare_bytes = 1 << 20) {
    cleaning.nmiter = 1;
    cleaning.join_channels = cleaning.join_polarizations = true;
    clean(cleaning, spare_bytes);
    const reference::JoinedModels expected = reference::joined_minor_cycle(*this, cleaning);
    EXPECT_GT(expected.components, 2);
    EXPECT_EQ(cleaned[0][0].components, expected.components);
    EXPECT_EQ(cleaned[0][0].rounds, expected.rounds);
    for (std::size_t k = 0; k < hz.size(); ++k) {
      for (std::size_t p = 0; p < stokes.size(); ++p)
        EXPECT_LE(relative_error(picture_of(cleaned[k][p].model).pixels, expected.models[k][p].pixels), 1e-4)
            << k << ' ' << p;
    }
  }
};

TEST(JoinedCleanOnDevices, JoinedChannelsFollowThePlainCycle) {
  WideSky sky({2, 0, 1, 3, 0.5, 1, 2, 1, 1});
  for (const auto& [terms, groups] : {std::pair(0, 0), {2, 0}, {6, 0}, {3, 3}, {2, 4}, {16, 5}}) {
    SCOPED_TRACE(fmt::format("{} terms, {} groups", terms, groups));
    sky.expect_the_plain_cycle({.niter = 60, .gain = 0.2, .deconvolution_channels = groups, .fit_spectral_pol = terms});
    EXPECT_EQ(std::ssize(sky.spectrum.terms), std::min(terms, groups > 0 ? groups : 8));
    SkyModel last;
    for (std::size_t i = 0; i < sky.spectrum.terms.size(); ++i)
      add_to(last, sky.spectrum.terms[i], std::pow(sky.hz.back() / sky.spectrum.reference_hz - 1, i));
    EXPECT_TRUE(terms == 0 ||
                relative_error(picture_of(last).pixels, picture_of(sky.cleaned.back()[0].model).pixels) < 1e-9);
  }
}

TEST(JoinedCleanOnDevices, ScalesFollowThePlainCycle) {
  WideSky sky({1, 2, 1});
  const Multiscale tapered{.scales = {0, 4.5, 11}};
  sky.expect_the_plain_cycle({.niter = 200, .gain = 0.15, .multiscale = tapered, .fit_spectral_pol = 2});
  EXPECT_GT(sky.cleaned[0][0].rounds, 6);
  sky.expect_the_plain_cycle({.niter = 40, .multiscale = Multiscale{{0, 9}, 0, 0.7, 0.4, ScaleShape::gaussian}}, 0);
  WideSky({1}).expect_the_plain_cycle({.niter = 200, .gain = 0.3, .threshold = 0.4, .multiscale = tapered}, 0);
}

TEST(JoinedCleanOnDevices, PolarisationsFollowThePlainCycle) {
  WideSky({1, 2, 1}, {1, 2, 3})
      .expect_the_plain_cycle({.niter = 25, .multiscale = Multiscale{{0, 8}}, .fit_spectral_pol = 2});
  WideSky({1}, {2, 3}).expect_the_plain_cycle({.niter = 99, .threshold = 0.6});
  WideSky({1, 1}, {1, 2, 3, 4}).expect_the_plain_cycle({.niter = 20, .link_polarizations = {2, 4}});
  WideSky({1}, {1, 4}).expect_the_plain_cycle({.niter = 20, .link_polarizations = {4}});
}

TEST(JoinedCleanOnDevices, MasksSignsAndLocalNoiseFollowThePlainCycle) {
  WideSky sky({1, 2});
  auto mask = std::make_shared<std::vector<char>>(image.size(), 1);
  std::fill_n(mask->begin() + 19 * image.nx, 3 * image.nx, 0);
  sky.expect_the_plain_cycle({.niter = 40, .mask = mask, .clean_border = 0.23, .multiscale = Multiscale{{0, 6}}});
  sky.expect_the_plain_cycle({.niter = 300, .gain = 0.3, .mgain = 0.9, .no_negative = true});
  sky.expect_the_plain_cycle({.niter = 300, .gain = 0.3, .mgain = 0.9, .stop_negative = true});
  EXPECT_EQ(sky.cleaned[0][0].ending, Cleaned::Ending::negative);
  sky.expect_the_plain_cycle({.niter = 30, .multiscale = Multiscale{{0, 6}}, .local_rms = LocalRms{.window = 4}});
  sky.expect_the_plain_cycle({.niter = 30, .local_rms = LocalRms{5, true, 0.5}});
}

TEST(JoinedCleanOnDevices, ManyPixelsJustUnderTheThresholdAreLeftAlone) {
  WideSky sky({1, 2});
  for (std::size_t k = 0; k < sky.hz.size(); ++k) {
    std::ranges::fill(sky.psfs[k].pixels, 0);
    sky.psfs[k].add({{0, 0, 1, 1}, {1}}, 1, 0, 0);
    std::vector<double>& dirty = sky.dirty[k][0].pixels;
    for (Index at = 0; at < image.size(); ++at) dirty[at] = 0.6 + 0.38 * static_cast<double>(at) / image.size();
    dirty[500] = 2.2;
  }
  sky.expect_the_plain_cycle({.niter = 99, .threshold = 1, .listed = 64});
  EXPECT_EQ(sky.cleaned[0][0].model.size(), 1);
}

TEST(JoinedCleanOnDevices, ADeepCleanLeavesTheNoiseAndFindsTheFluxes) {
  constexpr double noise = 0.001;
  WideSky sky({1, 1, 1}, {1}, noise);
  // The short list makes rounds stop above their level.
  for (const Index listed : {4096, 4}) {
    sky.clean({.niter = 100000,
               .gain = 0.2,
               .threshold = 1.5 * noise,
               .listed = listed,
               .multiscale = Multiscale{.scale_bias = 0.7},
               .join_channels = true,
               .fit_spectral_pol = 3});
    EXPECT_EQ(sky.cleaned[0][0].ending, Cleaned::Ending::threshold);
    EXPECT_EQ(sky.cleaned[0][0].model.layers.size(), 2U);
    Picture mean{whole};
    for (Index k = 0; k < 3; ++k) {
      mean.add(sky.residual(k, 0, sky.cleaned[k][0].model), 1.0 / 3);
      const std::vector<double>& truth = sky.truth[k][0].pixels;
      EXPECT_NEAR(sky.cleaned[k][0].model.flux() / std::reduce(truth.begin(), truth.end()), 1, 0.02);
    }
    const double squares = std::inner_product(mean.pixels.begin(), mean.pixels.end(), mean.pixels.begin(), 0.0);
    EXPECT_LT(std::sqrt(squares / image.size()), 1.2 * noise / std::sqrt(3));
  }
}

TEST(JoinedCleanOnDevices, EachScaleKeepsToItsAutomaticMask) {
  WideSky sky({1, 2});
  Cleaning cleaning{.niter = 100000,
                    .gain = 0.3,
                    .nmiter = 0,
                    .auto_threshold = 0.1,
                    .auto_mask = 5,
                    .auto_mask_nmiter = 1,
                    .multiscale = Multiscale(),
                    .join_channels = true};
  sky.clean(cleaning);
  const Cleaned first = sky.cleaned[0][0];
  cleaning.auto_mask_nmiter = 2;
  sky.clean(cleaning);
  const Cleaned& second = sky.cleaned[0][0];
  EXPECT_EQ(first.ending, Cleaned::Ending::cycles);
  EXPECT_EQ(second.major_cycles, first.major_cycles + 1);
  EXPECT_GT(second.components, first.components);
  for (std::size_t s = 0; s < 2; ++s) {
    const auto pixels = [s](const Cleaned& cleaned) {
      return cleaned.model.layers.at(s).components | std::views::transform(&Component::pixel);
    };
    EXPECT_FALSE(pixels(first).empty());
    EXPECT_TRUE(std::ranges::equal(pixels(first), pixels(second))) << s;
  }
}

TEST(JoinedCleanOnDevices, APolarisationWithoutSamplesStaysOutOfTheFit) {
  WideSky sky({1, 2, 1, 1}, {1, 3}, 0);
  for (const Index k : {0, 2}) {
    sky.missing[k] = 2;
    sky.dirty[k][1] = {whole};
  }
  auto mask = std::make_shared<std::vector<char>>(image.size());
  constexpr Index pixel = 27 * image.nx + 8;
  (*mask)[pixel] = 1;
  for (const Index terms : {2, 3, 4}) {
    sky.clean({.niter = 200,
               .gain = 0.5,
               .mgain = 1,
               .nmiter = 1,
               .mask = mask,
               .join_channels = true,
               .fit_spectral_pol = terms,
               .join_polarizations = true});
    // The two channels that are left fix a line.
    const double slope = (sky.dirty[3][1].pixels[pixel] - sky.dirty[1][1].pixels[pixel]) / 2;
    for (Index k = 0; k < 4; ++k)
      EXPECT_NEAR(sky.cleaned[k][1].model.flux(), sky.dirty[1][1].pixels[pixel] + static_cast<double>(k - 1) * slope,
                  1e-5)
          << terms;
  }
}

TEST(JoinedCleanOnDevices, ChannelsOfNoWeightGiveNoModel) {
  WideSky sky({0, 0});
  sky.clean(
      {.niter = 10, .multiscale = Multiscale(), .local_rms = LocalRms(), .join_channels = true, .fit_spectral_pol = 2});
  EXPECT_EQ(sky.cleaned[1][0].model.size() + sky.cleaned[1][0].major_cycles, 0);
}

TEST(JoinedCleanOnDevices, ComponentsAreDrawnInRaggedAndEmptyBands) {
  std::mt19937 engine(34);
  for (const ScaleShape shape : {ScaleShape::tapered_quadratic, ScaleShape::gaussian}) {
    SkyModel model{{}, shape};
    Picture expected{whole};
    for (const double scale : {0.0, 0.7, 5.0, 33.3}) {
      for (const Index pixel : {Index{0}, static_cast<Index>(1 + engine() % 1000), image.size() - 1}) {
        add_to(model, {{{scale, {{pixel, 1 + scale}}}}, shape});
        expected.add(reference::scale_kernel(shape, scale, image), 1 + scale, pixel % image.nx, pixel / image.nx);
      }
    }
    EXPECT_LE(relative_error(picture_of(model).pixels, expected.pixels), 1e-6);
    Graph graph(session(), {.alone = true});
    detail::Painter painter(graph, image);
    std::vector<Tile<double>> bands;
    for (const Box rows : {Box{0, 0, image.nx, 11}, Box{0, 11, image.nx, 0}, Box{0, 11, image.nx, image.ny - 11}}) {
      bands.push_back(painter.rows_of({}, rows, last_site(graph).group));
      painter.add(model, rows, last_site(graph).group, bands.back());
    }
    EXPECT_LE(relative_error(graph.fetch(bands), expected.pixels), 1e-6);
    graph.wait();
  }
}

}  // namespace
}  // namespace startile::radio

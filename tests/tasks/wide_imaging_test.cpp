// The jobs on recorded data with several output channels and polarisations, against direct sums.
#include <set>
#include <startile/tests/support/recorded.hpp>

namespace startile::radio {
namespace {

const std::vector<int> all_stokes{1, 2, 3, 4};

Pixels psf_of(const Recording& data, std::vector<reference::Visibility> samples) {
  for (reference::Visibility& sample : samples) sample.value = 1;
  return data.image_of_samples(samples);
}

double fringe_of(const Recording& data, const std::vector<reference::Visibility>& samples) {
  double longest = 0;
  for (const reference::Visibility& each : samples)
    longest = std::max(longest, each.weight != 0 ? std::hypot(each.u, each.v, each.w) : 0);
  return 1 / (longest * data.request.field.dm);
}

/// Each residual must be the image of what the data leaves over the model that the job returned.
void expect_the_models_residuals(const Recording& data, const std::vector<int>& stokes) {
  for (std::size_t n = 0; n < data.result.outcomes.size(); ++n) {
    const Pixels model = data.drawn(data.result.outcomes[n].cleaned.model);
    const Pixels expected = data.image_less(n / stokes.size(), stokes[n % stokes.size()], model);
    EXPECT_LE(largest_difference(data.residual[n], expected), 5e-5) << "image " << n;
  }
}

TEST(WideImagingOnDevices, ImagesEveryChannelAndPolarisationFromOneReading) {
  for (const auto& [has_files, split] :
       {std::pair(true, Split::automatic), {false, Split::automatic}, {true, Split::rows}}) {
    Recording data(60, 1, {48, 32, -0.006, 0.006});
    data.has_files = has_files;
    data.request.split = split;
    data.image({.stokes = all_stokes});
    EXPECT_EQ(data.total(&CountingWindow::samples_read), data.sample_count());
    if (data.team().size() == 1) {
      EXPECT_EQ(data.total(&CountingWindow::rows_read), 2 * 60);
    }
    for (std::size_t k = 0; k < 4; ++k) {
      for (const int stokes : all_stokes) {
        const std::vector<reference::Visibility> samples = data.samples(k, stokes);
        const Outcome& outcome = data.result.outcomes[4 * k + stokes - 1];
        EXPECT_LE(relative_error(data.dirty[4 * k + stokes - 1], data.image_of_samples(samples)), 1e-5);
        EXPECT_EQ(outcome.summary.samples, std::ranges::count_if(samples, [](auto& each) { return each.weight != 0; }));
        EXPECT_EQ(outcome.summary.passes, 1);
      }
      EXPECT_LE(relative_error(data.psf[4 * k], psf_of(data, data.samples(k, 1))), 1e-5);
      EXPECT_EQ(largest_difference(data.psf[4 * k + 1], {}), 0);
    }
  }
}

/// Returns the weights of Stokes I for each channel's samples, from one grid for all of them or from one for each.
std::vector<std::vector<double>> weights_of(const Recording& data, const Weighting& weighting) {
  std::vector<std::vector<double>> weights(4);
  for (std::size_t first = 0; first < 4; first += weighting.mf_weighting ? 4 : 1) {
    Observation bands;
    std::vector<View<double>> views;
    for (std::size_t k = first; k < first + (weighting.mf_weighting ? 4 : 1); ++k) {
      weights[k].resize(data.samples(k, 1).size());
      for (double* next = weights[k].data(); Band band : data.channels[k].observation) {
        band.recipe = {0, 3};
        bands.push_back(band);
        views.push_back({next, {band.channels, band.window->rows}});
        next += views.back().size();
      }
    }
    Graph graph(session(), {.alone = true});
    imaging_weights<double>(graph, data.request.field, weighting, bands, views);
  }
  return weights;
}

TEST(WideImagingOnDevices, WeightsByOneGridOrByOneForEachChannel) {
  Recording data(200);
  for (const bool is_shared : {false, true}) {
    const Weighting weighting{.weight = Weighting::Scheme::uniform, .maxuv_l = 60, .mf_weighting = is_shared};
    const std::vector<std::vector<double>> weights = weights_of(data, weighting);
    data.image({.weighting = weighting, .stokes = {1, 2}});
    EXPECT_EQ(data.total(&CountingWindow::samples_read), data.sample_count());
    for (std::size_t n = 0; n < 8; ++n) {
      std::vector<reference::Visibility> samples = data.samples(n / 2, narrow(1 + n % 2));
      for (std::size_t s = 0; s < samples.size(); ++s) samples[s].weight = weights[n / 2][s];
      EXPECT_LE(relative_error(data.dirty[n], data.image_of_samples(samples)), 1e-5);
      EXPECT_NEAR(data.result.outcomes[n].fringe / fringe_of(data, samples), 1, 1e-9);
    }
  }
}

TEST(WideImagingOnDevices, TheCellsSumThePolarisationsThatWSCleansDo) {
  Recording data;
  data.for_each_sample(0, [](auto& window, Index c, Index row) {
    std::ranges::copy(std::array<char, 4>{1, 0, 0, 0}, &window.flags[window.at(c, row)]);
  });
  data.channels.resize(1);
  for (const auto& [is_mf, joins] : {std::pair(false, false), {true, true}, {true, false}}) {
    data.image({.weighting = {.mf_weighting = is_mf},
                .cleaning = {.join_polarizations = joins},
                .stokes = {1, 3},
                .allows_no_samples = true});
    EXPECT_EQ(largest_difference(data.dirty[0], {}), 0);
    EXPECT_LE(relative_error(data.dirty[1], is_mf && !joins ? data.image_less(0, 3) : data.dirty[0]), 1e-5);
  }
}

TEST(WideImagingOnDevices, MakesOnlyTheImagesThatAreWanted) {
  Recording data;
  for (const bool wants_psf : {false, true}) {
    data.image({.stokes = {3}, .makes_dirty = !wants_psf, .makes_psf = wants_psf});
    for (std::size_t k = 0; k < 4; ++k) {
      const Pixels expected = wants_psf ? psf_of(data, data.samples(k, 3)) : data.image_less(k, 3);
      EXPECT_LE(relative_error((wants_psf ? data.psf : data.dirty)[k], expected), 1e-5);
      EXPECT_EQ(largest_difference((wants_psf ? data.dirty : data.psf)[k], {}), 0);
    }
  }
}

TEST(WideImagingOnDevices, CleansJoinedOrAloneFromOneReadingWhateverTheRanks) {
  const std::vector<int> stokes{1, 3};
  Recording data(150);
  data.observe_sky();
  for (int mode = 0; mode < 4; ++mode) {
    SCOPED_TRACE(mode);
    const Cleaning cleaning{.niter = 400,
                            .gain = 0.5,
                            .threshold = 1e-3,
                            .join_channels = mode % 2 == 1,
                            .fit_spectral_pol = mode == 3 ? 2 : 0,
                            .join_polarizations = mode >= 2};
    std::vector<CycleReport> reports;
    data.options.alone = false;
    data.image({.cleaning = cleaning, .stokes = stokes, .on_cycle = [&](auto& report) { reports.push_back(report); }});
    EXPECT_EQ(data.total(&CountingWindow::samples_read), data.sample_count());
    expect_the_models_residuals(data, stokes);
    for (std::size_t n = 0; n < 8; ++n) {
      const Pixels model = data.drawn(data.result.outcomes[n].cleaned.model);
      EXPECT_LE(largest_difference(model, data.sky(n / 2, stokes[n % 2])), 0.01) << "image " << n;
    }
    EXPECT_EQ(data.result.spectrum.terms.size(), mode == 3 ? 2U : 0U);

    std::set<std::array<Index, 3>> reported;  // A cycle that is undone is reported twice.
    for (const CycleReport& each : reports) reported.insert({each.channel, each.polarisation, each.cycle});
    Index cycles = 0;
    for (const Index count : data.team().all_gather(std::ssize(reported))) cycles += count;
    EXPECT_EQ(cycles, data.result.major_cycles);
    if (mode == 3 && data.team().is_root()) {
      EXPECT_EQ(reports.back().components, data.result.components);
      EXPECT_EQ(reports.back().peak, data.result.outcomes[0].cleaned.peak);
      EXPECT_NEAR(reports.back().flux, 2.975, 0.03);
    }
    if (data.team().size() == 1) continue;
    const std::vector<Pixels> residuals = data.residual;
    data.options.alone = true;
    data.image({.cleaning = cleaning, .stokes = stokes});
    for (std::size_t n = 0; n < 8; ++n) EXPECT_LE(largest_difference(data.residual[n], residuals[n]), 5e-5);
  }
}

TEST(WideImagingOnDevices, JoinedChannelsTakeTheUnionOfTheirMasks) {
  Recording data(150);
  data.observe_sky();
  const auto mask_for = [&](std::size_t k) {
    const auto mask = std::make_shared<std::vector<char>>(data.shape().size());
    (*mask)[k == 3 ? 12 * 48 + 20 : 25 * 48 + 9] = 1;
    return mask;
  };
  for (const bool joins : {false, true}) {
    data.image({.cleaning = {.niter = 30, .gain = 0.5, .join_channels = joins}, .mask_for = mask_for, .stokes = {1}});
    for (const Outcome& outcome : data.result.outcomes) EXPECT_EQ(outcome.cleaned.model.size(), joins ? 2 : 1);
  }
}

TEST(WideImagingOnDevices, AChannelWithoutSamplesHasImagesOfZerosAndTheModelOfTheFit) {
  Recording data(150);
  data.observe_sky();
  data.for_each_sample(1,
                       [](auto& window, Index c, Index row) { std::fill_n(&window.flags[window.at(c, row)], 4, 1); });
  data.channels[2].observation.clear();
  const Cleaning cleaning{.niter = 200, .gain = 0.5, .threshold = 1e-3, .join_channels = true, .fit_spectral_pol = 2};
  data.image({.weighting = {.weight = Weighting::Scheme::briggs}, .cleaning = cleaning, .stokes = {1}});
  for (const std::size_t k : {1, 2}) {
    for (const auto* kind : {&data.dirty, &data.psf, &data.residual}) EXPECT_EQ(largest_difference((*kind)[k], {}), 0);
    EXPECT_LE(largest_difference(data.drawn(data.result.outcomes[k].cleaned.model), data.sky(k, 1)), 0.01);
  }

  for (ChannelGroup& channel : data.channels) channel.observation.clear();
  EXPECT_THROW(data.image({.cleaning = cleaning}), InputError);
  data.image({.cleaning = cleaning, .allows_no_samples = true});
  EXPECT_EQ(data.result.components, 0);
}

TEST(WideImagingOnDevices, ContinuesFromEarlierModels) {
  Recording data(150);
  data.observe_sky();
  std::vector<Pixels> earlier;
  for (std::size_t k = 0; k < 4; ++k) {
    earlier.push_back(data.sky(k, 1));
    earlier.back()[25 * 48 + 9] = 0;
  }
  const auto earlier_for = [&](std::size_t k, std::size_t) {
    return store_in(In<double>{earlier[k].data(), data.shape()});
  };
  const Cleaning cleaning{.niter = 200, .gain = 0.5, .threshold = 1e-3, .join_channels = true, .fit_spectral_pol = 2};
  data.image({.cleaning = cleaning, .stokes = {1}, .earlier_model_for = earlier_for});
  const SpectralModel& spectrum = data.result.spectrum;
  for (std::size_t k = 0; k < 4; ++k) {
    EXPECT_LE(largest_difference(data.dirty[k], data.image_less(k, 1, earlier[k])), 5e-5);
    Pixels model = data.drawn(data.result.outcomes[k].cleaned.model);
    std::ranges::transform(model, earlier[k], model.begin(), std::plus());
    EXPECT_LE(largest_difference(data.residual[k], data.image_less(k, 1, model)), 5e-5);
    SkyModel listed = spectrum.terms.at(0);
    add_to(listed, spectrum.terms.at(1), data.channels[k].centre_hz() / spectrum.reference_hz - 1);
    EXPECT_LE(largest_difference(data.drawn(listed), model), 1e-6);
    EXPECT_LE(largest_difference(model, data.sky(k, 1)), 0.01);
  }
}

TEST(WideImagingOnDevices, GivesTheSameImagesInAnyMemoryThatIsNotRefused) {
  Recording data(Index{600} * session().ranks().size(), 8);
  const auto mask = std::make_shared<std::vector<char>>(data.shape().size());
  (*mask)[100] = 1;
  for (const bool joins : {true, false}) {
    const Imaging imaging{.weighting = {.weight = Weighting::Scheme::briggs, .mf_weighting = joins},
                          .cleaning = {.niter = 2, .gain = 0.5, .mgain = 0.4, .mask = mask, .join_channels = joins},
                          .stokes = {1, 4}};
    data.options.memory_bytes = 0;
    data.image(imaging);
    const std::vector<Pixels> dirty = data.dirty;
    const std::vector<Pixels> residual = data.residual;
    EXPECT_GT(largest_difference(dirty[0], residual[0]), 1e-4);
    const Index least = data.least_memory([&] { data.image(imaging); });
    EXPECT_EQ(data.total(&CountingWindow::samples_read), 0);
    for (const Index more_mib : {0, 2, 4, 6}) {
      SCOPED_TRACE(more_mib);
      data.options.memory_bytes = least + (more_mib << 20);
      data.image(imaging);
      EXPECT_TRUE(more_mib > 0 || data.total(&CountingWindow::samples_read) > data.sample_count() || !joins);
      for (std::size_t n = 0; n < 8; ++n) {
        EXPECT_LE(relative_error(data.dirty[n], dirty[n]), 1e-5);
        EXPECT_LE(relative_error(data.residual[n], residual[n]), 1e-5);
      }
    }
  }
}

/// Predicts Stokes V from pixels, and I from pixels and a component of some width.
void expect_a_prediction(Recording& data) {
  const std::vector<int> stokes{4, 1};
  const SkyModel components{{{3, {{7 * 48 + 30, 0.5}}}}};
  std::vector<Pixels> models;
  models.reserve(8);
  for (std::size_t n = 0; n < 8; ++n) models.push_back(data.sky(n / 2, stokes[n % 2]));
  const auto model_for = [&](std::size_t k, std::size_t p) {
    return ImageModel{store_in(In<double>{models[2 * k + p].data(), data.shape()}), p == 1 ? &components : nullptr};
  };
  for (const auto& window : data.windows) window->rows_written = 0;
  Graph graph(session(), data.options);
  ObservationPredictJob(data.request, data.channels, {model_for, stokes}, graph.ranks()).run(graph);
  graph.finish();
  for (std::size_t n = 0; n < 8 && graph.ranks().is_root(); ++n) {
    if (n % 2 == 1) std::ranges::transform(models[n], data.drawn(components), models[n].begin(), std::plus());
    std::vector<Complex> found;
    for (const reference::Visibility& sample : data.samples(n / 2, stokes[n % 2])) found.push_back(sample.value);
    EXPECT_LE(relative_error(found, data.visibilities(n / 2, models[n])), 1e-5) << "image " << n;
    EXPECT_LE(std::abs(data.samples(n / 2, 2)[0].value), 1e-6);
  }
}

TEST(WideImagingOnDevices, PredictsEachRowOnceWithAllItsChannelsAndPolarisations) {
  Recording data;
  expect_a_prediction(data);
  EXPECT_EQ(data.total(&CountingWindow::rows_written), 2 * 60);
}

TEST(WideImagingOnDevices, PredictsInTheLeastMemory) {
  Recording data(1500, 8);
  data.options.memory_bytes = data.least_memory([&] { expect_a_prediction(data); });
  expect_a_prediction(data);
  EXPECT_GT(data.total(&CountingWindow::rows_written), 2 * 1500);
}

TEST(WideImaging, RefusesStokesParametersThatItCannotMake) {
  const Recording data;
  EXPECT_THROW(ObservationImageJob(data.request, data.channels, {.stokes = {1, 1}}), InputError);
  EXPECT_THROW(ObservationImageJob(data.request, data.channels, {.stokes = {5}}), InputError);
  EXPECT_THROW(ObservationPredictJob(data.request, data.channels, {{}, {}}), InputError);
  data.windows[1]->correlations = {9, 12};
  EXPECT_THROW(ObservationImageJob(data.request, data.channels, {.stokes = {1, 3}}), InputError);
}

}  // namespace
}  // namespace startile::radio

// Images, critical curves, checks and masses.
#include <numbers>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/curves.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/mass.hpp>
#include <startile/tasks/lens/posterior.hpp>
#include <startile/tests/support/lens.hpp>

namespace startile::lens {
namespace {

constexpr double pi = std::numbers::pi;
constexpr Field field{-45, 45, -45, 45};

const Model sphere{{make_halo(Profile::sie, 0, 0, 0, 800)}};
double einstein_radius(double z_source) {
  return 4 * 7.209970e-6 * 800 * 800 * reference::distance_ratio({}, 0.3, z_source);
}

Model cluster(unsigned seed, Planes planes = Planes::traced) {
  Model model = random_cluster(seed, 14, planes);
  model.halos[0] = make_halo(Profile::dpie, 1, -2, 0.4, 950, 8, 200);
  return model;
}

std::vector<Curve> curves_of(const Model& model, const CurveRequest& request) {
  Graph graph(test::session());
  std::vector<Curve> found = curves(graph, model, request);
  graph.finish();
  return found;
}

std::vector<Image> images_of(const Model& model, const ImageRequest& request) {
  Graph graph(test::session());
  std::vector<Image> found = images(graph, model, request);
  graph.finish();
  return found;
}

TEST(LensImagesOnDevices, AnIsothermalSphereHasItsTwoImages) {
  const double radius = einstein_radius(2);
  const std::vector<Image> found = images_of(sphere, {field, {{{3, 0}, 2}, {{0, 30}, 2}, {{400, 0}, 2}}});
  ASSERT_EQ(found.size(), 3);
  EXPECT_LE(apart(found[0].at, {3 + radius, 0}), 1e-9);
  EXPECT_LE(apart(found[1].at, {3 - radius, 0}), 1e-9);
  EXPECT_NEAR(found[0].mu, 1 + radius / 3, 1e-8);
  EXPECT_NEAR(found[1].mu, 1 - radius / 3, 1e-8);
  EXPECT_EQ(std::tuple(found[0].kind, found[1].kind, found[2].source),
            std::tuple(ImageKind::minimum, ImageKind::saddle, 1));
  const double mpc = 1.3 * Cosmology().angular_distance_mpc(0.3) / reference::distance_ratio({}, 0.3, 2);
  const double days = mpc * 3.0856775814913673e19 / 299792.458 / 86400 * std::pow(pi / 648000, 2) * 2 * radius * 3;
  EXPECT_EQ(found[0].delay_days, 0);
  EXPECT_NEAR(found[1].delay_days, days, 1e-5);
}

/// Points beside the critical curves, and beside each place where a halo appears.
std::vector<Offset> hard_places(const Model& model, double z_source, unsigned seed) {
  std::mt19937 random(seed);
  const auto near = [&](const Offset& at, double radius) {
    const double angle = std::uniform_real_distribution(0.0, 2 * pi)(random);
    return Offset{at.x_arcsec + radius * std::cos(angle), at.y_arcsec + radius * std::sin(angle)};
  };
  std::vector<Offset> places;
  for (const Curve& curve : curves_of(model, {{-44, 44, -44, 44}, z_source, 0.3})) {
    for (std::size_t n = 0; n < curve.critical.size(); n += 40) places.push_back(near(curve.critical[n], 0.02));
  }
  for (const Halo& halo : model.halos) {
    std::vector<Image> seen{{.at = {halo.x_arcsec, halo.y_arcsec}, .from = {}}};
    if (model.planes == Planes::traced && halo.z > 0.3)
      seen = images_of(model, {{-44, 44, -44, 44}, {{seen[0].at, halo.z}}});
    for (const Image& image : seen) {
      for (const double radius : {0.03, 0.15, 0.6}) places.push_back(near(image.at, radius));
    }
  }
  return test::session().ranks().from_root([&] { return places; });
}

TEST(LensImagesOnDevices, PlantedImagesComeBack) {
  for (const unsigned seed : {1, 2, 3}) {
    Model model = cluster(seed, seed == 1 ? Planes::summed : Planes::traced);
    for (std::size_t n = 1; n < model.halos.size() && seed == 3; n += 3) model.halos[n].z = 1.2;
    const PlainLens plain(model, 2.5);
    std::vector<Offset> planted = hard_places(model, 2.5, seed);
    std::erase_if(planted, [&](const Offset& at) { return std::abs(plain.mu(at)) < 0.01; });
    EXPECT_GT(planted.size(), 40);
    ImageRequest request{field, {}, seed == 1 ? 0 : 150};
    for (const Offset& at : planted) request.sources.push_back({plain.source_of(at), 2.5});
    request.sources.push_back({{2, 1}, 0.5});  // So that the planes are kept apart.

    const std::vector<Image> found = images_of(model, request);
    for (int s = 0; s < std::ssize(planted); ++s) {
      const auto is_it = [&](const Image& image) { return image.source == s && apart(image.at, planted[s]) < 1e-4; };
      EXPECT_EQ(std::ranges::count_if(found, is_it), 1)
          << planted[s].x_arcsec << ", " << planted[s].y_arcsec << " of seed " << seed;
    }
    for (const Image& image : found) {
      if (image.source == std::ssize(planted) || std::abs(image.mu) < 0.01) continue;
      EXPECT_LE(apart(plain.source_of(image.at), request.sources[image.source].at), 1e-9);
      EXPECT_LE(reference::error_of(static_cast<int>(Map::mu), image.mu, plain.at(image.at)), 1e-7);
    }
  }
}

/// There the Jacobian is far stiffer across the radius than along it.
TEST(LensImagesOnDevices, BrightImagesBesideAGalaxyWithNoCoreComeBack) {
  std::mt19937 random(4);
  std::uniform_real_distribution share(0.0, 1.0);
  for (const Profile profile : {Profile::sie, Profile::dpie}) {
    const Model model{
        {make_halo(Profile::dpie, 1, -2, 0.4, 950, 8, 200), make_halo(profile, 12.3, 7.7, 0.3, 60, 0, 20)}};
    const PlainLens plain(model, 2);
    std::vector<Offset> planted;
    ImageRequest request{{8, 16, 4, 12}, {}};
    while (planted.size() < 150) {
      const double radius = std::pow(10, -3 + 2.5 * share(random));
      const double angle = 2 * pi * share(random);
      const Offset at{12.3 + radius * std::cos(angle), 7.7 + radius * std::sin(angle)};
      if (std::abs(plain.mu(at)) < 0.01) continue;
      planted.push_back(at);
      request.sources.push_back({plain.source_of(at), 2});
    }
    std::vector<int> back;
    for (const Image& image : images_of(model, request)) {
      if (apart(image.at, planted[image.source]) < 1e-5) back.push_back(image.source);
    }
    EXPECT_EQ(back.size(), planted.size());
    EXPECT_EQ(std::ranges::adjacent_find(back), back.end());
  }
}

TEST(LensImagesOnDevices, BrightImagesBesideEveryAppearanceOfAFartherGalaxyComeBack) {
  std::mt19937 random(5);
  std::uniform_real_distribution share(0.0, 1.0);
  Model model{{make_halo(Profile::dpie, 1, -2, 0.4, 1100, 3, 200), make_halo(Profile::sie, 2.3, -0.7, 0.3, 70)}};
  model.halos[1].z = 1;
  const std::vector<Image> seen = images_of(model, {field, {{{2.3, -0.7}, 1}}});
  EXPECT_EQ(seen.size(), 5);
  const PlainLens plain(model, 3);
  std::vector<Offset> planted;
  ImageRequest request{field, {}};
  while (planted.size() < 150) {
    const double radius = std::pow(10, -3 + 2.5 * share(random));
    const double angle = 2 * pi * share(random);
    const auto [x, y] = seen.at(random() % seen.size()).at;
    const Offset at{x + radius * std::cos(angle), y + radius * std::sin(angle)};
    if (std::abs(plain.mu(at)) < 0.01) continue;
    planted.push_back(at);
    request.sources.push_back({plain.source_of(at), 3});
  }
  const auto is_back = [&](const Image& image) { return apart(image.at, planted[image.source]) < 1e-5; };
  EXPECT_EQ(std::ranges::count_if(images_of(model, request), is_back), planted.size());
}

/// With one source, most patches are ruled out by the mesh.
TEST(LensImagesOnDevices, ALoneSourceKeepsThePatchesThatItNeeds) {
  const Model model = cluster(2);
  const PlainLens plain(model, 2.5);
  int count = 0;
  for (const Halo& halo : model.halos) {
    const Offset at{halo.x_arcsec + 0.02, halo.y_arcsec - 0.03};
    if (halo.z > 0.3 || std::abs(plain.mu(at)) < 0.01) continue;
    const std::vector<Image> found = images_of(model, {{}, {{plain.source_of(at), 2.5}}});
    EXPECT_EQ(std::ranges::count_if(found, [&](const Image& image) { return apart(image.at, at) < 1e-5; }), 1);
    ++count;
  }
  EXPECT_GE(count, 3);
}

TEST(LensImagesOnDevices, DelaysThroughThreePlanesAtManyRedshifts) {
  Model model = cluster(6);
  model.halos[1].z = model.halos[2].z = 1.2;
  ImageRequest request{{}, {}};
  for (const double z : {0.2, 0.5, 0.6, 0.9, 1.5, 2.0, 3.0, 7.0}) request.sources.push_back({{2, -1}, z});
  const std::vector<Image> found = images_of(model, request);
  for (int s = 0; s < std::ssize(request.sources); ++s) {
    const reference::Tracing plain(model, request.sources[s].z_source);
    std::optional<double> first;
    int bright = 0;
    for (const Image& image : found) {
      if (image.source != s || std::abs(image.mu) < 0.01) continue;
      double days = 0;
      const reference::Lensing there = plain.at(image.at.x_arcsec, image.at.y_arcsec, &days);
      EXPECT_LE(apart({image.at.x_arcsec - there[0], image.at.y_arcsec - there[1]}, {2, -1}), 1e-9);
      if (!first) first = days;
      EXPECT_NEAR(image.delay_days, days - *first, 1e-4);
      ++bright;
    }
    // One source alone takes its deflections directly, and not from between the planes.
    if (s > 0) {
      const std::vector<Image> alone = images_of(model, {{}, {request.sources[s]}});
      EXPECT_EQ(bright, std::ranges::count_if(alone, [](const Image& image) { return std::abs(image.mu) >= 0.01; }));
    }
  }
}

TEST(LensImagesOnDevices, WithNoFieldImagesAreFoundWhereverTheyLie) {
  const double radius = einstein_radius(2);
  Model model = sphere;
  model.field = Field{-2, 2, -2, 2};
  const std::vector<Image> found = images_of(model, {{}, {{{3, 0}, 2}, {{0, -5000}, 2}, {{400, 0}, 2, true}}});
  ASSERT_EQ(found.size(), 4);
  EXPECT_LE(apart(found[0].at, {3 + radius, 0}), 1e-9);
  EXPECT_LE(apart(found[1].at, {3 - radius, 0}), 1e-9);
  EXPECT_LE(apart(found[2].at, {0, -5000 - radius}), 1e-9);
  EXPECT_LE(apart(found[3].at, {400, 0}), 1e-9);
  EXPECT_EQ(found[3].source, 2);

  model.halos.push_back({.profile = Profile::sheet, .z = 0.3, .kappa = 0.7 / reference::distance_ratio({}, 0.3, 2)});
  EXPECT_LE(apart(images_of(model, {{}, {{{3, 0}, 2}}}).at(0).at, {(3 + radius) / 0.3, 0}), 1e-8);
  model.halos[1].kappa = 2;
  EXPECT_THROW(ImagesJob(model, {{}, {{{3, 0}, 2}}}), InputError);
}

TEST(LensImagesOnDevices, ARingIsOneImageAndBreaksIntoTwo) {
  const Model model{{make_halo(Profile::dpie, 1, -2, 0, 500, 1, 200)}};
  const PlainLens plain(model, 2);
  ImageRequest request;
  const std::vector<double> offsets{0, 1e-11, 3e-10, 1e-8, 1e-7, 1e-6, 1e-5, 1e-3};
  for (const double off : offsets) request.sources.push_back({{1 + 0.6 * off, -2 + 0.8 * off}, 2});
  const std::vector<Image> found = images_of(model, request);
  for (int s = 0; s < std::ssize(offsets); ++s) {
    std::vector<Image> own;
    std::ranges::copy_if(found, std::back_inserter(own), [&](const Image& image) { return image.source == s; });
    ASSERT_EQ(own.size(), offsets[s] < 1e-9 ? 2 : 3) << offsets[s];
    EXPECT_EQ(own.back().kind, ImageKind::maximum);
    EXPECT_EQ(own[0].kind == ImageKind::ring, offsets[s] < 1e-9);
    if (own[0].kind == ImageKind::ring) {
      EXPECT_LE(apart(own[0].at, {1, -2}), 1e-8);
      EXPECT_LE(apart(plain.source_of({1 + own[0].radius_arcsec, -2}), {1, -2}), 1e-8);
      continue;
    }
    for (const Image& image : own)  // They lie on the line through the lens and the source.
      EXPECT_NEAR(0.8 * (image.at.x_arcsec - 1), 0.6 * (image.at.y_arcsec + 2), 1e-10 / offsets[s]) << offsets[s];
  }
}

TEST(LensImages, NoDeflectionExceedsItsBound) {
  std::mt19937 random(8);
  std::uniform_real_distribution share(0.0, 1.0);
  for (const Halo& halo : random_cluster(8, 800).halos) {
    const detail::Deflector deflector = detail::deflector_of(halo, 1000);
    for (int n = 0; n < 30; ++n) {
      const double radius = std::pow(10, -2 + 6 * share(random));
      const double angle = 2 * pi * share(random);
      const reference::Lensing there = reference::lensing({halo}, {1}, halo.x_arcsec + radius * std::cos(angle),
                                                          halo.y_arcsec + radius * std::sin(angle));
      ASSERT_LE(std::hypot(there[0], there[1]), detail::greatest_deflection(deflector, radius, radius) * (1 + 1e-9))
          << static_cast<int>(halo.profile) << " at " << radius;
    }
  }
}

TEST(LensImagesOnDevices, ALongListOfSourcesKeepsItsNumbers) {
  ImageRequest request{{10, 30, -1, 1}, {}};
  for (int n = 0; n < 1100; ++n) request.sources.push_back({{1 + n * 0.005, 0}, 2});
  const std::vector<Image> found = images_of(sphere, request);
  ASSERT_EQ(found.size(), request.sources.size());
  for (int n = 0; n < std::ssize(found); ++n) {
    EXPECT_EQ(found[n].source, n);
    EXPECT_NEAR(found[n].at.x_arcsec, request.sources[n].at.x_arcsec + einstein_radius(2), 1e-9);
  }
}

TEST(LensImagesOnDevices, ACheckOfAModelsOwnImagesHasNoResidual) {
  const Model model = cluster(3);
  CheckRequest request{{{{}, 2}, {{}, 4}}};
  for (const Image& image : images_of(model, {field, {{{2, -1}, 2}, {{12, 9}, 4, true}}}))
    request.systems[image.source].images.push_back(image.at);
  EXPECT_GE(request.systems[0].images.size(), 3);
  EXPECT_EQ(std::ranges::count_if(request.systems[1].images,
                                  [](const Offset& at) {
                                    return apart(at, {12, 9}) < 1e-8;
                                  }),
            1);
  Graph graph(test::session());
  const std::vector<Residual> residuals = check(graph, model, request);
  EXPECT_EQ(residuals.size(), is_root() ? request.systems[0].images.size() + request.systems[1].images.size() : 0);
  for (const Residual& residual : residuals) EXPECT_LE(apart(residual.miss.value_or(Offset{1, 1}), {}), 1e-7);
}

TEST(LensImagesOnDevices, ACheckWeighsItsSourceAndMayFindNoMatch) {
  const double radius = einstein_radius(2);
  const System pair{{{radius + 4, 0}, {2 - radius, 0}}, 2};
  for (const bool weighs : {false, true}) {
    Graph graph(test::session());
    const std::vector<Residual> residuals =
        check(graph, sphere, {{pair, {{{radius + 40, 0}, {radius + 20, 0}}, 2}}, weighs});
    if (!is_root()) continue;
    const double first = weighs ? 1 + radius / 4 : 1;
    const double second = weighs ? radius / 2 - 1 : 1;
    const double source = (4 * first + 2 * second) / (first + second);
    EXPECT_LE(apart(residuals[0].miss.value_or(Offset{}), {source - 4, 0}), 1e-8);
    EXPECT_LE(apart(residuals[1].miss.value_or(Offset{}), {source - 2, 0}), 1e-8);
    EXPECT_FALSE(residuals[2].miss || residuals[3].miss);
  }
}

TEST(LensImagesOnDevices, ImagesAreFollowedThroughSamples) {
  const std::vector<Source> source{{{3, 0}, 2}};
  std::vector<Model> samples(4, sphere);
  for (int s = 0; s < 3; ++s) samples[s].halos[0].v_disp_km_s *= std::sqrt(1 + 0.05 * s);
  samples[3].halos[0].v_disp_km_s = 100;  // It has no second image.
  const std::vector<Image> found = images_of(sphere, {field, source});
  Graph graph(test::session());
  const std::vector<ImageSpread> spreads = posterior_images(graph, samples, std::vector(4, source), found);
  if (!is_root()) return;
  ASSERT_EQ(spreads.size(), 2);
  EXPECT_EQ(std::pair(spreads[0].found, spreads[1].found), (std::pair<Index, Index>(4, 3)));
  EXPECT_NEAR(spreads[1].x_arcsec[1], 3 - 1.05 * einstein_radius(2), 1e-8);
  EXPECT_NEAR(spreads[1].mu[2], 1.084 * einstein_radius(2) / 3 - 1, 1e-8);
  EXPECT_NEAR(spreads[1].delay_days[0], 1.016 * found[1].delay_days, 1e-5);
}

TEST(LensImagesOnDevices, ASourceInFrontOfTheLensHasNoImageInThatSample) {
  const std::vector<Source> sources{{{3, 0}, 2}, {{0, 40}, 2}};
  std::vector sampled(4, sources);
  sampled[0][0].z_source = sampled[0][1].z_source = sampled[2][1].z_source = 0.1;
  const std::vector<Image> found = images_of(sphere, {{}, sources});
  Graph graph(test::session());
  const std::vector<ImageSpread> spreads = posterior_images(graph, std::vector(4, sphere), sampled, found);
  if (!is_root()) return;
  ASSERT_EQ(spreads.size(), 3);
  EXPECT_EQ(std::pair(spreads[0].found, spreads[2].found), (std::pair<Index, Index>(3, 2)));
  EXPECT_NEAR(spreads[2].y_arcsec[0], found[2].at.y_arcsec, 1e-8);
}

TEST(LensCurvesOnDevices, AnIsothermalSphereHasItsRing) {
  const double radius = einstein_radius(2);
  for (const double x_max : {20.0, 4.0}) {
    const std::vector<Curve> found = curves_of(sphere, {{-20, x_max, -20, 20}, 2, 0.125});
    if (!is_root()) continue;
    EXPECT_EQ(found.size(), 1);
    EXPECT_EQ(found.at(0).is_closed, x_max > radius);
    for (const Offset& at : found.at(0).critical) EXPECT_NEAR(apart(at, {}), radius, 1e-6);
    for (const Offset& at : found.at(0).caustic) EXPECT_LE(apart(at, {}), 1e-6);
  }
  EXPECT_TRUE(curves_of(sphere, {{30, 40, 30, 40}, 2}).empty());
}

void expect_on_curve(const Curve& curve, const PlainLens& plain, double step) {
  for (std::size_t n = 0; n < curve.critical.size(); ++n) {
    const auto [x, y] = curve.critical[n];
    if (n > 0 || curve.is_closed) {
      EXPECT_LE(apart({x, y}, curve.critical[(n > 0 ? n : curve.critical.size()) - 1]), step * std::numbers::sqrt2);
    }
    if (n % 5 != 0) continue;
    constexpr double off = 1e-6;
    EXPECT_TRUE(plain.mu({x - off, y}) * plain.mu({x + off, y}) < 0 ||
                plain.mu({x, y - off}) * plain.mu({x, y + off}) < 0)
        << x << ", " << y;
    EXPECT_LE(apart(plain.source_of({x, y}), curve.caustic[n]), 1e-8);
  }
}

TEST(LensCurvesOnDevices, VerticesLieOnTheCurvesWhateverTheTiles) {
  const Model model = cluster(4);
  const PlainLens plain(model, 3);
  const std::vector<Curve> found = curves_of(model, {field, 3, 0.2});
  const std::vector<Curve> tiled = curves_of(model, {field, 3, 0.2, 77});
  if (!is_root()) return;
  EXPECT_GE(found.size(), 3);
  ASSERT_EQ(found.size(), tiled.size());
  for (std::size_t c = 0; c < found.size(); ++c) {
    expect_on_curve(found[c], plain, 0.2);
    EXPECT_TRUE(std::ranges::equal(found[c].critical, tiled[c].critical,
                                   [](const Offset& a, const Offset& b) { return apart(a, b) < 1e-6; }));
  }
}

TEST(LensMassOnDevices, AnIsothermalSphereAndASheet) {
  const double mpc_per_arcsec = Cosmology().kpc_per_arcsec(0.3) / 1000;
  const Model sheet{{make_halo(Profile::sheet, 0, 0, 0, 0)}};
  const double per_arcsec2 = 299792.458 * 299792.458 * 2.325968e8 * mpc_per_arcsec * pi / 648000 / (4 * pi);
  Graph graph(test::session());
  const std::vector<double> masses = enclosed_masses(graph, std::array{sphere, sheet}, {{}, {0.5, 70}});
  // A rim through the sphere's centre: the integral of 1/r over that disc is 4R, and over a centred one 2πR.
  const std::vector<double> through = enclosed_masses(graph, std::array{sphere}, {{3, 4}, {5}});
  if (!is_root()) return;
  const double per_arcsec = pi * 800 * 800 * 2.325968e8 * mpc_per_arcsec;
  EXPECT_NEAR(masses[0] / (0.5 * per_arcsec), 1, 1e-5);  // Lenstool's K and G agree to that.
  EXPECT_NEAR(masses[1] / masses[0], 140, 1e-7);
  EXPECT_NEAR(masses[3] / (0.02 * pi * 70 * 70 * per_arcsec2), 1, 1e-9);
  EXPECT_NEAR(through[0] / masses[0], 10 * 2 / pi, 1e-7);
}

TEST(LensMassOnDevices, PointMassesAtTwoRedshiftsAreAPlainSum) {
  const Model model{{{.profile = Profile::point_mass, .z = 0.3, .mass_solar = 2e13},
                     {.profile = Profile::point_mass, .z = 0.9, .x_arcsec = 3, .mass_solar = 1e12}}};
  Graph graph(test::session());
  const std::vector<double> masses = enclosed_masses(graph, std::array{model}, {{}, {2, 4}});
  if (!is_root()) return;
  EXPECT_NEAR(masses[0] / 2e13, 1, 1e-9);
  EXPECT_NEAR(masses[1] / 2.1e13, 1, 1e-9);
}

TEST(LensImages, BadInputIsRefusedBeforeAnySession) {
  EXPECT_THROW(ImagesJob(sphere, {field, {{{0, 0}, 0.2}}}), InputError);
  EXPECT_THROW(ImagesJob(sphere, {{1, -1, 0, 1}, {{{0, 0}, 2}}}), InputError);
  EXPECT_THROW(CurvesJob(sphere, {field, 2, 1e-6}), InputError);
  EXPECT_THROW(CheckJob(sphere, {{{{}, 2}}}), InputError);
  EXPECT_THROW(MassJob(std::array{sphere}, {{}, {-1}}), InputError);
  EXPECT_THROW(maps_load(sphere, {{field, 8, 8}, 2, every_map, 0, -1}), InputError);
}

TEST(LensJobs, NameParametersAndNotFlags) {
  try {
    static_cast<void>(MassJob(std::array{sphere}, {{}, {-1}}));
    FAIL();
  } catch (const InputError& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("`radii` has -1")) << error.what();
  }
}

TEST(LensJobs, SummariseResidualsAndMasses) {
  std::vector<Residual> residuals{{1, {}, {3, 4}, Offset{0, 1}}, {1, {}, {0, 5}, Offset{7, 0}}};
  EXPECT_DOUBLE_EQ(summary_of(residuals).rms_image, 5);
  residuals.push_back({1, {}, {5, 0}, std::nullopt});
  const CheckSummary summary = summary_of(residuals);
  EXPECT_EQ(summary.matched, 2);
  EXPECT_TRUE(std::isnan(summary.rms_image));
  EXPECT_DOUBLE_EQ(summary.rms_matched, 5);
  EXPECT_DOUBLE_EQ(summary.rms_source, 5);

  const std::vector<Spread> spreads = mass_spreads(std::vector<double>{3, 10, 1, 30, 2, 20}, 2);
  ASSERT_EQ(spreads.size(), 2U);
  EXPECT_DOUBLE_EQ(spreads[0][1], 2);
  EXPECT_NEAR(spreads[1][2], 26.8, 1e-12);
}

}  // namespace
}  // namespace startile::lens

// The public jobs of radio imaging, as a C++ program uses them.
#include <startile/tasks/radio/imaging.hpp>
#include <startile/tasks/radio/restore.hpp>
#include <startile/tests/support/radio.hpp>

namespace startile::radio {
namespace {

TEST(RadioJobs, PredictTheirWorkAndRefuseBadInputWithoutRunning) {
  const Request request = request_for(1e-5);
  const auto data = Data<float>::random(3, request.field, 200, 2, 40);
  const ImageJob<float> job(request, data.baselines(), {}, {});
  const Machine machine = session().machine();
  EXPECT_EQ(job.forecast(machine).job, "image");
  EXPECT_DOUBLE_EQ(job.forecast(machine, 2000).loads[0].work[0], 10 * job.forecast(machine, 200).loads[0].work[0]);
  EXPECT_EQ(job.loads().size(), job.forecast(machine).loads.size());
  EXPECT_EQ(CleanJob<float>(request, data.baselines(), {}, {.niter = 5}, {}).forecast(machine).job, "clean");

  EXPECT_THROW(CleanJob<float>(request, data.baselines(), {}, {.niter = 5, .gain = 2}, {}), InputError);
  const auto short_mask = std::make_shared<std::vector<char>>(7);
  EXPECT_THROW(CleanJob<float>(request, data.baselines(), {}, {.niter = 5, .mask = short_mask}, {}), InputError);
  EXPECT_THROW(PredictJob<float>(request, data.baselines(), {nullptr, {5, 5}}, {}), InputError);
}

TEST(RadioJobs, GroupsOfChannelsAverageToTheImageOfAll) {
  const Request request = request_for(1e-5);
  const auto data = Data<float>::random(4, request.field, 150, 5, 40, 0.9);
  const Shape samples{5, 150};
  const Band band =
      band_of<float>({{data.uvw.data(), {3, 150}}, {data.frequencies.data(), {5}}, {data.weights.data(), samples}},
                     {data.values.data(), samples});
  const Shape shape{request.field.nx, request.field.ny};
  std::vector<std::vector<float>> pixels(6, std::vector<float>(shape.size(), NAN));
  std::vector<ImageSet> sets;
  for (std::size_t k = 0; k < pixels.size(); k += 2)
    sets.push_back(
        {store_in(View<float>{pixels[k].data(), shape}), store_in(View<float>{pixels[k + 1].data(), shape})});

  Graph graph(session());
  const ObservationImageJob job(request, group_channels({band}, 2), {.open_images = [&] { return sets; }});
  const std::vector<Outcome> outcomes = job.run(graph).outcomes;
  if (graph.ranks().is_root()) {
    EXPECT_EQ(complete_images(graph, request.field, outcomes, sets).size(), 3U);
    std::vector<double> expected = reference::dirty_image(request.field, data.samples());
    for (double& pixel : expected) pixel /= combined(outcomes).weight_sum;
    EXPECT_LE(relative_error(pixels[4], expected), 1e-5);
    EXPECT_NEAR(pixels[5][shape.ny / 2 * shape.nx + shape.nx / 2], 1, 1e-5);
  }
  graph.finish();
}

TEST(RadioJobs, RestoringKeepsWithinTheMemoryAndGivesTheBeamThatIsFitted) {
  constexpr Shape shape{1201, 900};  // In double, 8 MiB.
  const std::vector<float> residual(shape.size());
  std::vector<double> restored(shape.size(), NAN);
  const ImageStore result = store_in(View<double>{restored.data(), shape});
  Graph graph(session(), {.memory_bytes = 2 << 20, .alone = true});
  restore(graph, shape, SkyModel{{{0, {{450 * shape.nx + 600, 1}}}}}, {9, 4, 30},
          store_in(In<float>{residual.data(), shape}), result);
  const Beam fitted = fit_beam(result, shape, false).value_or(Beam());
  EXPECT_NEAR(fitted.major, 9, 1e-9);
  EXPECT_NEAR(fitted.minor, 4, 1e-9);
  EXPECT_NEAR(fitted.angle_deg, 30, 1e-9);
  EXPECT_EQ(restored.back(), 0);
}

}  // namespace
}  // namespace startile::radio

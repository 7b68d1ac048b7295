#include <random>
#include <startile/runtime/detail/models/calibration.hpp>
#include <startile/runtime/detail/models/model_store.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::detail {
namespace {

const WorkerGroup device{.name = "Test Core #1", .simd = "avx2", .busy = 4};
const ModelId id{"test_codelet"};
const ModelKey key = ModelKey::of(id, device);

/// Tasks of sizes over two decades, with 3% of noise.
std::vector<Sample> run_of(double price, unsigned seed = 0) {
  std::mt19937 random(seed);
  std::vector<Sample> samples;
  for (int i = 0; i < 40; ++i) {
    const double work = 1e5 * std::pow(100, std::uniform_real_distribution()(random));
    samples.push_back({{work}, (5e-5 + price * work) * std::normal_distribution(1.0, 0.03)(random)});
  }
  return samples;
}

Model settled(double price) {
  Model model = Models().find(id, device);
  for (unsigned run = 0; run < 4; ++run) model = refit(model, run_of(price, run));
  return model;
}

double price_of(const Model& model) { return model.seconds({1e7}) / 1e7; }

TEST(Models, AGuessIsCorrectedByOneRun) {
  const Model guess = Models().find(id, device);
  EXPECT_EQ(guess.source, Source::guess);
  EXPECT_GT(guess.seconds({}), 0);
  for (const double price : {1e-10, 1e-7}) {
    const Model model = refit(guess, run_of(price));
    EXPECT_NEAR(model.seconds({5e6}) / (5e-5 + price * 5e6), 1, 0.1);
    EXPECT_EQ(model.source, Source::learned);
  }
  EXPECT_LT(settled(1e-9).error, 0.05);
}

TEST(Models, SpikesDoNotCount) {
  std::vector<Sample> samples = run_of(1e-9);
  samples[3].seconds *= 100;
  samples[17].seconds += 0.5;
  EXPECT_NEAR(price_of(refit(settled(1e-9), samples)), 1e-9, 3e-11);
}

TEST(Models, TasksOfTwoSpeedsAddUp) {
  Model model = settled(1e-9);
  std::vector<Sample> samples = run_of(1e-9);
  for (std::size_t n = 0; n < samples.size(); n += 2) samples[n].seconds *= 2;
  for (int run = 0; run < 8; ++run) model = refit(model, samples);
  double predicted = 0;
  double measured = 0;
  for (const Sample& sample : samples) {
    predicted += model.seconds(sample.work);
    measured += sample.seconds;
  }
  EXPECT_NEAR(predicted / measured, 1, 0.02);
}

TEST(Models, PricesThatRunsHardlyUseDoNotDrift) {
  Model model = settled(1e-9);
  model.price[1] = model.price[2] = 1e-9;
  std::vector<Sample> samples = run_of(1e-9);
  for (std::size_t n = 0; n < samples.size(); n += 2) samples[n].seconds *= 2;
  for (Sample& sample : samples) sample.work[1] = 1;
  for (int run = 0; run < 300; ++run) model = refit(model, samples);
  EXPECT_NEAR(model.price[1], 1e-9, 1e-10);
  EXPECT_DOUBLE_EQ(model.price[2], 1e-9);
}

TEST(Models, OneSlowRunIsDoubtedAndTwoAreBelieved) {
  const Model once = refit(settled(1e-9), run_of(3e-9));
  EXPECT_LT(price_of(once), 1.15e-9);
  EXPECT_NEAR(price_of(refit(once, run_of(3e-9))), 3e-9, 1.5e-10);
}

TEST(Models, TinyTasksLeaveTheRateAlone) {
  Model model = settled(1e-9);
  for (int run = 0; run < 5; ++run) model = refit(model, std::vector<Sample>{{{100}, 2e-4}});
  EXPECT_NEAR(model.price[0], 1e-9, 5e-11);
}

TEST(Models, TheNearestNumberOfBusyCoresServes) {
  Models models;
  WorkerGroup other = device;
  for (const int busy : {1, 6, 64}) {
    other.busy = busy;
    models.set({ModelKey::of(id, other), {1e-6, {1.0 * busy}, Source::shipped}});
  }
  EXPECT_EQ(models.find(id, device).price[0], 6);
  other.simd = "sse4";
  EXPECT_EQ(models.find(id, other).source, Source::guess);
}

class Store : public testing::Test {
 protected:
  [[nodiscard]] Models load() { return load_models(folder.path, warnings); }
  void save_one_run(const Models& loaded) {
    Models learned;
    learned.set({key, refit(loaded.find(id, device), run_of(1e-9))});
    save_models(folder.path, loaded, learned, warnings);
  }
  test::ScratchFolder folder;
  std::vector<std::string> warnings;
};

TEST_F(Store, RunsThatOverlapAreBothCounted) {
  save_one_run(load());
  const Models seen_by_both = load();
  save_one_run(seen_by_both);
  save_one_run(seen_by_both);
  EXPECT_EQ(load().find(id, device).samples, 120);
  EXPECT_TRUE(warnings.empty());
}

TEST_F(Store, CalibrationsThatOverlapLeaveASoundModel) {
  save_one_run(load());
  const Models seen_by_both = load();
  Model afresh = seen_by_both.find(id, device);
  afresh.samples = 5;
  afresh.runs += 2;
  Models learned;
  learned.set({key, afresh});
  for (int run = 0; run < 2; ++run) save_models(folder.path, seen_by_both, learned, warnings);
  EXPECT_EQ(load().find(id, device).samples, 5);
  EXPECT_TRUE(warnings.empty());
}

TEST_F(Store, WithoutLocksEachRunLeavesAFileOfItsOwn) {
  std::filesystem::create_directory(folder.path / ".lock");  // It cannot be locked.
  for (int run = 0; run < 3; ++run) save_one_run(load());
  EXPECT_FALSE(std::filesystem::exists(folder.path / "models.json"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 2);
  EXPECT_EQ(load().find(id, device).runs, 3);
}

TEST_F(Store, ADamagedFileCostsAWarningAndIsReplaced) {
  for (const std::string& damage :
       {std::string("{\"schema\": 1, \"models\": [\n{"), std::string(100, '\0'), std::string()}) {
    folder.write("models.json", damage);
    save_one_run(load());
    EXPECT_EQ(load().find(id, device).runs, 1);
    EXPECT_EQ(std::exchange(warnings, {}).size(), 1);
  }
}

TEST_F(Store, AFileOfAnotherKindIsLeftAsItIs) {
  const std::string other(100000, '[');
  folder.write("models.json", other);
  save_one_run(load());
  EXPECT_EQ(file_contents(folder.path / "models.json"), other);
  EXPECT_EQ(load().find(id, device).runs, 1);
}

TEST_F(Store, ANewerFileIsLeftAsItIs) {
  const std::string newer = R"({"schema": 2, "other": []})";
  folder.write("models.json", newer);
  save_one_run(load());
  EXPECT_EQ(warnings.size(), 1);
  EXPECT_EQ(file_contents(folder.path / "models.json"), newer);
  EXPECT_EQ(load().find(id, device).runs, 1);
}

TEST_F(Store, Schema1StaysReadable) {
  folder.write("kept.json", R"({"schema": 1, "models": [{"codelet": "test_codelet", "version": 1, "variant": "",
      "kind": "cpu", "device": "Test Core #1", "simd": "avx2", "busy": 4, "latency": 0.5, "price": [2.0, 3.0, 0.0],
      "samples": 9, "runs": 2, "error": 0.01, "surprise": 0.0}]})");
  EXPECT_EQ(load().find(id, device).seconds({1, 10}), 32.5);
}

TEST_F(Store, AnExportIsAStore) {
  save_one_run(load());
  const auto files = export_models(load(), folder.path / "out");
  EXPECT_EQ(files, std::vector{folder.path / "out" / "test-core-1.json"});
  EXPECT_EQ(load_models(folder.path / "out", warnings).find(id, device).price, load().find(id, device).price);
}

TEST_F(Store, AnExportReplacesAnEmptyFile) {
  save_one_run(load());
  const test::ScratchFolder out;
  out.write("test-core-1.json", "");
  export_models(load(), out.path);
  EXPECT_EQ(load_models(out.path, warnings).find(id, device).price, load().find(id, device).price);
}

TEST(Calibration, FindsEveryPriceFromABadPriorThroughSpikes) {
  std::mt19937 random(4);
  std::uniform_real_distribution share(0.0, 1.0);
  const Model truth{3e-5, {2e-9, 4e-8}};
  std::vector<Sample> samples;
  for (int n = 0; n < 400; ++n) {
    const Work work{std::pow(10, 3 + 4 * share(random)), std::pow(10, 2 + 3 * share(random))};
    samples.push_back({work, truth.seconds(work) * (n % 10 == 0 ? 20 : 0.98 + 0.04 * share(random))});
  }
  const Model model = fit_afresh({}, {2e-6, {1e-10, 1e-8}}, samples).model;
  EXPECT_NEAR(model.latency / truth.latency, 1, 0.05);
  EXPECT_NEAR(model.price[0] / truth.price[0], 1, 0.02);
  EXPECT_NEAR(model.price[1] / truth.price[1], 1, 0.03);
  EXPECT_LT(model.error, 0.02);
}

TEST(Calibration, JudgesOnSizesThatItDidNotFit) {
  // A line fits any two sizes, but not one of them from the other if the time is quadratic.
  std::vector<Sample> samples;
  for (int n = 0; n < 20; ++n) samples.insert(samples.end(), {{{1e6}, 1e-3}, {{4e6}, 16e-3}});
  EXPECT_GT(fit_afresh({}, {2e-6, {1e-9}}, samples).model.error, 0.5);
}

}  // namespace
}  // namespace startile::detail

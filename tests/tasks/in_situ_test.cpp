#include <cfenv>
#include <startile/runtime/detail/execution/guest_gpu.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tests/support/fields.hpp>

namespace startile::test {
namespace {

using namespace fields;

/// Views of a sample's copy on the session's GPU if it has one, and otherwise of the sample itself.
class Simulation {
 public:
  Simulation(const Sample& sample, const Cuboid& block) : views(sample.views(block)) {
    const WorkerGroup last = session().machine().ranks[session().ranks().rank()].groups.back();
    if (last.kind != Kind::cuda && last.kind != Kind::hip) return;
    startile::detail::GuestGpu& gpu = gpu_.emplace(last.index);
    stream = gpu.new_stream();
    memory = Memory::gpu;
    for (std::size_t n = 0; n < views.size(); ++n) {
      const Sample::Array& a = sample.arrays[n];
      const auto bytes = a.singles.empty() ? std::as_bytes(std::span(a.doubles)) : std::as_bytes(std::span(a.singles));
      const auto& copy = copies_.emplace_back(gpu.allocate(std::ssize(bytes)), std::ssize(bytes));
      gpu.copy(stream.get(), copy.first.get(), bytes.data(), copy.second);
      const void*& address = views[n].first.address;
      address = static_cast<std::byte*>(copy.first.get()) + (static_cast<const std::byte*>(address) - bytes.data());
      views[n].memory = memory;
    }
  }

  /// On the stream, without waiting.
  void overwrite() {
    for (std::size_t n = 0; gpu_ && n + 1 < copies_.size(); ++n) {
      gpu_->copy(stream.get(), copies_[n].first.get(), copies_[n + 1].first.get(),
                 std::min(copies_[n].second, copies_[n + 1].second));
    }
  }

  std::vector<fields::View> views;
  Memory memory = Memory::host;
  std::shared_ptr<void> stream;

 private:
  std::optional<startile::detail::GuestGpu> gpu_;
  std::vector<std::pair<std::shared_ptr<void>, Index>> copies_;
};

TEST(InSituOnDevices, GivesEveryRankTheBitsOfOneThread) {
  const Ranks& ranks = session().ranks();
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const bool derives = seed % 3 == 0;
    const bool has_slabs = seed == 0 && !session().machine().ranks[0].groups.back().on_host;
    const Triple size = has_slabs ? Triple{150, 160, 170} : ragged_size(random);
    const Sample sample(random, size, static_cast<Values>(seed % static_cast<int>(Values::count)), derives ? 3 : 0);
    Request request = derives ? with_derived() : everything();
    if (seed > 0) vary(request, random, size);
    if (has_slabs) request.profile = 2;
    Simulation simulation(sample, own_block(size, seed / 3 % 3, ranks));
    Reducer reducer(request, sample.grid, simulation.memory, ranks);
    Reducer::Pending dropped = reducer.submit(simulation.views, simulation.stream.get());
    Reducer::Pending pending = reducer.submit(simulation.views, simulation.stream.get());
    simulation.overwrite();
    EXPECT_THROW(dropped.get(), InputError);
    expect_same_bits(pending.get(), on_host(sample, request));
  }
}

TEST(InSituOnDevices, TakesStretchedAndCurvedGrids) {
  const Ranks& ranks = session().ranks();
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const bool has_slabs = seed == 0 && !session().machine().ranks[0].groups.back().on_host;
    const Triple size = has_slabs ? Triple{150, 160, 170} : ragged_size(random);
    Sample sample(random, size, static_cast<Values>(seed % static_cast<int>(Values::count)), 3);
    bend(sample.grid, random);
    Request request = seed % 2 == 0 ? as_run(sample, seed % 4 == 0) : everything();
    if (seed > 0) vary(request, random, size);
    if (has_slabs) request.profile = 2;
    const Simulation simulation(sample, own_block(size, seed % 3, ranks));
    Reducer reducer(request, sample.grid, simulation.memory, ranks);
    expect_same_bits(reducer.submit(simulation.views, simulation.stream.get()).get(), on_host(sample, request));
  }
}

TEST(InSitu, PartialsMergeIntoAveragesOverTime) {
  Random random(1);
  const Sample sample(random, {20, 10, 6}, Values::cancelling);
  Request request = everything();
  request.profile = 2;
  const Result result = on_host(sample, request);
  Partial all;
  EXPECT_EQ(all.statistics().sum, 0);
  EXPECT_TRUE(std::isnan(all.statistics().mean));
  for (const int plane : {3, 0, 5, 1, 4, 2}) all.merge(result["a"].partials.at(plane));
  EXPECT_EQ(text_of(all.statistics(), true, true), text_of(result["a"].total, true, true));
  all.merge(on_host(sample, {.ops = {Op::sum}})["a"].partials.at(0));
  EXPECT_EQ(all.statistics().sum, 2 * result["a"].total.sum);
  EXPECT_TRUE(std::isnan(all.statistics().rms));
}

TEST(InSitu, TheCallersRoundingModeIsLeftOutAndLeftAlone) {
  Random random(2);
  const Sample sample(random, {20, 10, 6}, Values::ordinary);
  const Result expected = on_host(sample, everything());
  std::fesetround(FE_UPWARD);
  const Result found = on_host(sample, everything());
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  expect_same_bits(found, expected);
}

TEST(InSitu, TakesStridesOfAnySign) {
  const std::vector<float> pairs{1, 10, 2, 20, 3, 30, 4, 40};
  Reducer reducer({.ops = {Op::sum}, .where = true}, {{"a"}, {2, 2, 1}});
  const Statistics& found = reducer.submit({{&pairs[7], Memory::host, {2, 2, 1}, {-2, -4, 0}}}).get()["a"].total;
  EXPECT_EQ(found.sum, 100);
  EXPECT_EQ(found.min_at, (Triple{1, 1, 0}));
}

TEST(InSitu, RefusesWhatItCannotDo) {
  const Grid grid{{"a"}, {2, 2, 2}};
  const std::vector<double> cells(8);
  EXPECT_THROW(Reducer({.histogram = {4}}, grid), InputError);
  EXPECT_THROW(Reducer({.fields = {{"b"}}}, grid), InputError);
  EXPECT_THROW(Reducer({.box_first = {2, 0, 0}}, grid), InputError);
  Reducer reducer({}, grid);
  EXPECT_THROW(reducer.submit({}), InputError);
  EXPECT_THROW(reducer.submit({{cells.data(), Memory::gpu, grid.size}}), InputError);
  EXPECT_THROW(reducer.submit({{cells.data(), Memory::host, grid.size, {1, 2, 4}, {1, 0, 0}}}), InputError);
  EXPECT_THROW(reducer.submit({{cells.data(), Memory::host, {2, 2, 1}}}).get(), InputError);
  EXPECT_EQ(reducer.submit({{cells.data(), Memory::host, grid.size}}).get()["a"].total.count, 8);
}

}  // namespace
}  // namespace startile::test

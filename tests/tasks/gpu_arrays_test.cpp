#include <startile/runtime/detail/execution/guest_gpu.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tests/support/lens.hpp>

namespace startile::lens {
namespace {

WorkerGroup last_group() { return test::session().machine().ranks[test::session().ranks().rank()].groups.back(); }

TEST(GpuArraysOnDevices, MapsStayThereAndKeepToTheirView) {
  const WorkerGroup group = last_group();
  if (group.kind != Kind::cuda && group.kind != Kind::hip) GTEST_SKIP() << "no GPU";
  const Model model = random_cluster(1, 9);
  const PlainLens plain(model, 2);
  startile::detail::GuestGpu gpu(group.index);
  for (const Index margin : {0, 3}) {
    const MapRequest request{{{-30, 30, -20, 20}, 37, 29}, 2, {Map::alpha_x, Map::alpha_y}, margin > 0 ? 16 : 0};
    const Index row = 37 + 2 * margin;
    std::vector<double> values(row * 29 * 2, -1);
    const Index bytes = std::ssize(values) * Index{sizeof(double)};
    const std::shared_ptr<void> memory = gpu.allocate(bytes);
    const auto copy = [&](void* to, const void* from) {
      gpu.copy(nullptr, to, from, bytes);
      gpu.mark(nullptr);
      gpu.wait();
    };
    copy(memory.get(), values.data());
    Graph graph(test::session(), {.alone = true, .gpu = group.index});
    maps(graph, model, request, View<double>{static_cast<double*>(memory.get()) + margin, {37, 29, 2}, row});
    EXPECT_EQ(graph.finish().bytes.from_device, 0);
    copy(values.data(), memory.get());
    for (Index n = 0; n < std::ssize(values); ++n) {
      const Index x = n % row - margin;
      const double expected = x < 0 || x >= 37 ? -1 : plain.at(request.grid, n / row % 29 * 37 + x)[n / row / 29];
      ASSERT_NEAR(values[n], expected, tolerance<double>) << n;
    }
  }
}

TEST(GpuArraysOnDevices, AGpuThatTheSessionLacksIsRefused) {
  EXPECT_THROW(Graph(test::session(), {.alone = true, .gpu = 99}), InputError);
}

}  // namespace
}  // namespace startile::lens

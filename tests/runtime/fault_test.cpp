#include <startile/runtime/error.hpp>
#include <startile/tests/runtime/fault.hpp>
#include <startile/tests/support/support.hpp>

namespace startile {
namespace {

// It leaves the device unusable, so it runs in a process of its own.
TEST(GpuFault, EndsTheWaitWithAnError) {
  const Kind kind = test::session().machine().ranks[0].groups.back().kind;
  if (kind != Kind::cuda && kind != Kind::hip) GTEST_SKIP() << "it needs --devices cuda or hip";
  Graph graph(test::session());
  graph.submit<test::Fault>({}, graph.tile<int>({1}));
  EXPECT_THROW(graph.wait(), MachineError);
}

}  // namespace
}  // namespace startile

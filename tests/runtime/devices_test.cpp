#include <numeric>
#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/runtime/detail/execution/guest_gpu.hpp>
#include <startile/runtime/detail/session/device.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::detail {
namespace {

TEST(GpuTargets, ServeTheCardsThatCanRunThem) {
  using gpu::has_code_for;
  EXPECT_TRUE(has_code_for("sm_80", "sm_86"));
  EXPECT_FALSE(has_code_for("sm_86", "sm_80"));
  EXPECT_FALSE(has_code_for("sm_80", "sm_90"));
  EXPECT_TRUE(has_code_for("sm_80 compute_75", "sm_120"));
  EXPECT_FALSE(has_code_for("sm_90 sm_100 compute_75", "sm_70"));
  EXPECT_FALSE(has_code_for("sm_100", "sm_120"));
  EXPECT_TRUE(has_code_for("gfx908 gfx90a", "gfx90a:sramecc+:xnack-"));
  EXPECT_FALSE(has_code_for("gfx908 gfx90a", "gfx942:sramecc+:xnack-"));
}

// This test needs a process of its own, in which no session has started, and an empty cache.
TEST(GpuGuest, MemoryFromBeforeTheSessionSurvivesIt) {
  ASSERT_FALSE(gpu::list().empty());
  std::vector<int> values(1 << 20);
  std::iota(values.begin(), values.end(), 0);
  const Index bytes = std::ssize(values) * Index{sizeof(int)};
  GuestGpu guest(gpu::list().back().group.index);
  const int device = gpu::current_device();
  const std::shared_ptr<void> memory = guest.allocate(bytes);
  const auto copy = [&](void* to, const void* from) {
    guest.copy(nullptr, to, from, bytes);
    guest.mark(nullptr);
    guest.wait();
  };
  copy(memory.get(), values.data());

  test::session();

  EXPECT_EQ(gpu::current_device(), device);
  std::vector<int> after(values.size());
  copy(after.data(), memory.get());
  EXPECT_EQ(after, values);
}

}  // namespace
}  // namespace startile::detail

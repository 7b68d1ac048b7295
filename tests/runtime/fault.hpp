#pragma once

#include <startile/runtime/cost.hpp>
#include <startile/runtime/worker.hpp>

namespace startile::test {

/// Its GPU kernel writes through a null pointer.
struct Fault {
  static constexpr auto name = "test_fault";
  static constexpr int version = 1;
  struct Args {};
  using Signature = void(Args, Out<int>);
  static Work work(const Args&) { return {1}; }
  static void run(Gpu gpu, const Args&, Out<int>);
};

}  // namespace startile::test

// Writes one number. With no work to speak of, it shows what a task itself costs.
#pragma once

#include <startile/runtime/cost.hpp>
#include <startile/runtime/worker.hpp>

namespace startile::detail {

struct Mark {
  static constexpr auto name = "mark";
  static constexpr int version = 1;
  struct Args {
    Index value = 0;
  };
  using Signature = void(Args, Out<Index>);
  static Work work(const Args&) { return {1}; }

  static void run(Cpu, const Args& a, Out<Index> cell) { cell(0) = a.value; }
  static void run(Gpu gpu, const Args& a, Out<Index> cell);
  static void run(OpenCl cl, const Args& a, ClView<Index> cell) {
    constexpr auto source =
        "__kernel void mark(long value, __global long* cell, long offset) { cell[offset] = value; }";
    cl.launch({name, source, ""}, name, {{1, 1}, {1, 1}}, a.value, cell);
  }
};

}  // namespace startile::detail

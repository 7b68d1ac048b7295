// The simulation of in_situ.cpp: the Allen-Cahn equation, in which noise separates into two phases that then coarsen.
#pragma once

#include <startile/runtime/cuboid.hpp>

#if defined(__CUDACC__) || defined(__HIP__)
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

namespace example {

using startile::Index;

/// Periodic along x and y. Each rank's slab is insulated along z, so the ranks exchange nothing.
struct Slab {
  Index side;
  Index planes;

  [[nodiscard]] ANYWHERE Index cells() const { return side * side * planes; }

  ANYWHERE void step(const double* from, double* to, Index n) const {
    const Index x = n % side;
    const Index y = n / side % side;
    const Index z = n / side / side;
    const double u = from[n];
    const double around = from[n - x + (x + 1) % side] + from[n - x + (x + side - 1) % side] +
                          from[n + ((y + 1) % side - y) * side] + from[n + ((y + side - 1) % side - y) * side] +
                          from[z + 1 < planes ? n + side * side : n] + from[z > 0 ? n - side * side : n];
    to[n] = u + 0.1 * (around - 6 * u + 2 * (u - u * u * u));
  }
};

/// The slab in a GPU's memory, with the simulation's own stream.
class OnGpu {
 public:
  static bool is_here();
  OnGpu(const Slab& slab, const double* start);
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu();

  void step();
  void copy_to(double* host) const;

  void* stream = nullptr;
  double* cells = nullptr;

 private:
  Slab slab_;
  double* next_ = nullptr;
};

}  // namespace example

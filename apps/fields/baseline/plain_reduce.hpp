// The baseline for the exact reduction: five statistics in one pass, with ordinary sums.
#pragma once

#include <startile/runtime/cuboid.hpp>

namespace startile::bench {

template <class Sum>
struct Five {
  double min;
  double max;
  Sum sum;
  Sum squares;
  Sum exp_squares;
};

/// By CUB, on a stream and on the device's memory. With no workspace it only returns the bytes that it needs.
std::size_t cub_reduce(const double* first, const Triple& size, const Triple& strides, void* workspace,
                       std::size_t workspace_bytes, Five<double>* out, void* stream);

}  // namespace startile::bench

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_reduce.cuh>
#include <startile/apps/fields/baseline/plain_reduce.hpp>

namespace startile::bench {

namespace {

/// A side that is known spares two divisions for each cell.
template <unsigned known_side>
struct OfCell {
  const double* first;
  unsigned given_side;
  Index row_stride;
  Index plane_stride;

  __device__ Five<double> operator()(unsigned n) const {
    const unsigned side = known_side != 0 ? known_side : given_side;
    const double v = first[n % side + n / side % side * row_stride + n / side / side * plane_stride];
    return {v, v, v, v * v, exp(2 * v)};
  }
};

struct Join {
  __device__ Five<double> operator()(const Five<double>& a, const Five<double>& b) const {
    return {a.min < b.min ? a.min : b.min, a.max > b.max ? a.max : b.max, a.sum + b.sum, a.squares + b.squares,
            a.exp_squares + b.exp_squares};
  }
};

}  // namespace

std::size_t cub_reduce(const double* first, const Triple& size, const Triple& strides, void* workspace,
                       std::size_t workspace_bytes, Five<double>* out, void* stream) {
  const auto side = static_cast<unsigned>(size[0]);
  const auto reduce = [&](auto of_cell) {
    cub::DeviceReduce::Reduce(workspace, workspace_bytes,
                              thrust::make_transform_iterator(thrust::counting_iterator<unsigned>(0), of_cell), out,
                              narrow(volume(size)), Join{}, Five<double>{HUGE_VAL, -HUGE_VAL, 0, 0, 0},
                              static_cast<cudaStream_t>(stream));
  };
  side == 512 ? reduce(OfCell<512>{first, side, strides[1], strides[2]})
              : reduce(OfCell<0>{first, side, strides[1], strides[2]});
  return workspace_bytes;
}

}  // namespace startile::bench

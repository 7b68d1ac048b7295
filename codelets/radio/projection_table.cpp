#include <algorithm>
#include <startile/codelets/radio/maths.hpp>
#include <startile/codelets/radio/projection.hpp>
#include <startile/codelets/radio/w_kernel.hpp>

namespace startile::radio::detail {

double table_elements(int oversample, double reach) {
  const int most = oversample / 2;
  const int stride = Maths<float>::stamp_stride(static_cast<int>(std::min(reach, 1e8)));
  return int{STAMP_STEP} + (2.0 * most + 1) * (most + 1) * (2 * reach + 1) * stride;
}

Work MeasureKernels::work(const Args& a) {
  Work sum = {};
  for (int k = 0; k < a.count; ++k) {
    const double nodes = 2 * reach_bound(a.geometry, kernel_w(a.geometry, a.first + k));
    sum[0] += nodes * nodes;
    sum[1] += nodes * nodes * a.geometry.oversample;
  }
  return sum;
}

void MeasureKernels::run(Cpu, const Args& a, Out<int> reaches) {
  for (int k = 0; k < a.count; ++k) reaches(k) = WKernel(a.geometry, kernel_w(a.geometry, a.first + k)).reach();
}

template <class T>
Work MakeKernels<T>::work(const Args& a) {
  Work sum = {};
  for (int k = 0; k < a.count; ++k) {
    const double nodes = 2 * reach_bound(a.geometry, kernel_w(a.geometry, a.first + k));
    const double side = (a.reaches[k] + 0.5) * a.geometry.oversample;
    sum[0] += 2 * nodes * side * (nodes + side);
    sum[1] += table_elements(a.geometry.oversample, a.reaches[k]);
  }
  return sum;
}

template <class T>
void MakeKernels<T>::run(Cpu, const Args& a, Out<std::complex<T>> table) {
  std::fill_n(table.data, table.size(), 0);
  const int steps = a.geometry.oversample;
  int start = 0;
  for (int k = 0; k < a.count; ++k) {
    const int reach = a.reaches[k];
    const WKernel::Quadrant quadrant = WKernel(a.geometry, kernel_w(a.geometry, a.first + k)).quadrant(reach);
    for (int down = 0; down <= steps / 2; ++down) {
      for (int y = -reach; y <= reach; ++y) {
        for (int across = -(steps / 2); across <= steps / 2; ++across) {
          const auto stamp = Maths<T>::stamp_of({start + STAMP_STEP, reach}, steps, across, down);
          std::complex<T>* row = table.data + (stamp.middle + y * stamp.step);
          for (int x = -reach; x <= reach; ++x)
            row[x] = quadrant(std::abs(across + x * steps), std::abs(down + y * steps));
        }
      }
    }
    start += static_cast<int>(table_elements(steps, reach));
  }
}

template struct MakeKernels<float>;
template struct MakeKernels<double>;

}  // namespace startile::radio::detail

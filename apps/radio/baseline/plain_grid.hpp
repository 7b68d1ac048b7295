// Runs the baseline of plain_projection.hpp, and reads pixels of the image from its grid.
#pragma once

#include <startile/apps/radio/baseline/plain_projection.hpp>
#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::bench {

class PlainGrid {
 public:
  /// Tabulates the kernels, outside the time that is measured.
  PlainGrid(const radio::Request& request, const radio::Baselines<float>& baselines);

  void submit(Graph& graph, In<std::complex<float>> visibilities);
  /// Returns one pixel of the image of this rank's rows.
  [[nodiscard]] double pixel(Index x, Index y) const;

 private:
  radio::detail::Plan plan_;
  In<double> uvw_;
  std::vector<double> per_metre_;
  std::vector<PlainKernel> kernels_;
  std::vector<PlainComplex> table_;
  std::vector<PlainComplex> grid_;
};

}  // namespace startile::bench

#include <numbers>
#include <startile/apps/radio/baseline/plain_grid.hpp>
#include <startile/codelets/radio/maths.hpp>
#include <startile/codelets/radio/w_kernel.hpp>

namespace startile::bench {

using namespace radio::detail;

PlainGrid::PlainGrid(const radio::Request& request, const radio::Baselines<float>& baselines)
    : uvw_(baselines.uvw_metres) {
  for (Index c = 0; c < baselines.frequencies_hz.size(); ++c)
    per_metre_.push_back(baselines.frequencies_hz(c) / speed_of_light);
  Survey survey;
  for (Index row = 0; row < uvw_.shape.ny; ++row)
    survey.w_most = std::max(survey.w_most, std::abs(uvw_(2, row)) * per_metre_.back());
  plan_ = accurate_plans(request, survey)[0];
  const Geometry& g = plan_.geometry;
  for (int p = 0; p < g.kernels; ++p) {
    const WKernel kernel(g, kernel_w(g, p));
    const WKernel::Quadrant quadrant = kernel.quadrant(kernel.reach());
    kernels_.push_back({narrow(std::ssize(table_)), narrow(quadrant.side), kernel.reach()});
    for (Index at = 0; at < quadrant.side * quadrant.side; ++at) {
      const std::complex<float> tap = quadrant(at / quadrant.side, at % quadrant.side);
      table_.push_back({tap.real(), tap.imag()});
    }
  }
  grid_.resize(Index{g.rows} * g.rows);
}

void PlainGrid::submit(Graph& graph, In<std::complex<float>> visibilities) {
  const Geometry& g = plan_.geometry;
  const In<PlainComplex> values{reinterpret_cast<const PlainComplex*>(visibilities.data), visibilities.shape};
  graph.submit<PlainProjection>(
      {narrow(values.shape.ny), narrow(values.shape.nx), g.rows, g.oversample, g.dl, g.dm, g.kernel_scale},
      graph.borrow(uvw_), graph.copy_of<double>(per_metre_), graph.borrow(values), graph.copy_of<PlainKernel>(kernels_),
      graph.copy_of<PlainComplex>(table_), graph.borrow(View<PlainComplex>{grid_.data(), {std::ssize(grid_)}}));
}

double PlainGrid::pixel(Index x, Index y) const {
  const Geometry& g = plan_.geometry;
  const auto waves = [&](Index from_middle) {
    std::vector<std::complex<double>> each(g.rows);
    for (Index k = 0; k < g.rows; ++k)
      each[k] = std::polar(1.0, -2 * std::numbers::pi * (k - 0.5 * g.rows) * from_middle / g.rows);
    return each;
  };
  const auto across = waves(x - g.nx / 2);
  const auto up = waves(y - g.ny / 2);
  double sum = 0;
  for (Index at = 0; at < std::ssize(grid_); ++at) {
    sum += (std::complex<double>(grid_[at].re, grid_[at].im) * across[at % g.rows] * up[at / g.rows]).real();
  }
  return Maths<double>::corrected(g, plan_.correction, narrow(x), narrow(y), sum);
}

}  // namespace startile::bench

#include <cmath>
#include <startile/tests/reference/radio.hpp>

namespace startile::reference {

std::vector<double> minor_cycle(std::vector<double> residual, const std::vector<double>& psf, Index nx,
                                const std::vector<char>& mask, double gain, double least, Index most_steps) {
  const Index ny = std::ssize(psf) / nx;
  std::vector<Index> listed;
  for (Index at = 0; at < nx * ny; ++at) {
    if (std::abs(residual[at]) >= least && (mask.empty() || mask[at] != 0)) listed.push_back(at);
  }
  std::vector<double> model(nx * ny);
  for (Index step = 0; step < most_steps && !listed.empty(); ++step) {
    Index peak = listed[0];
    for (const Index at : listed) peak = std::abs(residual[at]) > std::abs(residual[peak]) ? at : peak;
    if (std::abs(residual[peak]) < least) break;
    const double flux = gain * residual[peak];
    model[peak] += flux;
    for (const Index at : listed) {
      const Index x = at % nx - peak % nx + nx / 2;
      const Index y = at / nx - peak / nx + ny / 2;
      if (x >= 0 && x < nx && y >= 0 && y < ny) residual[at] -= flux * psf[y * nx + x];
    }
  }
  return model;
}

}  // namespace startile::reference

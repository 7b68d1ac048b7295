#pragma once

#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace startile::lens::detail {

struct Node {
  double x;
  double weight;
};

/// The roots of the Legendre polynomial, by Newton's method.
inline std::vector<Node> gauss_legendre(int order) {
  std::vector<Node> nodes(order);
  for (int i = 0; i < order; ++i) {
    double x = std::cos(std::numbers::pi * (i + 0.75) / (order + 0.5));
    double slope = 0;
    for (int step = 0; step < 6; ++step) {
      double below = 1;
      double value = x;
      for (int n = 2; n <= order; ++n) below = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * below) / n);
      slope = order * (x * value - below) / (x * x - 1);
      x -= value / slope;
    }
    nodes[i] = {x, 2 / ((1 - x * x) * slope * slope)};
  }
  return nodes;
}

}  // namespace startile::lens::detail

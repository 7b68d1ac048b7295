#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <startile/tests/reference/radio.hpp>

namespace startile::reference {

namespace {

using Complex = std::complex<double>;
using Matrix = std::vector<std::vector<Complex>>;
constexpr double pi = std::numbers::pi;

double taper(double t) { return std::cyl_bessel_i(0, 9.4 * std::sqrt(1 - 4 * t * t)) / std::cyl_bessel_i(0, 9.4); }

/// Returns the transpose of `rows` times the matrix with `factor(row, k)`, for k from 0 to `count`.
template <class Factor>
Matrix contracted(const Matrix& rows, Index count, Factor factor) {
  Matrix result(rows[0].size(), std::vector<Complex>(count));
  for (Index row = 0; row < std::ssize(rows); ++row) {
    for (Index k = 0; k < count; ++k) {
      const Complex own = factor(row, k);
      for (std::size_t column = 0; column < rows[0].size(); ++column) result[column][k] += rows[row][column] * own;
    }
  }
  return result;
}

/// For w >= 0, before it is conjugated.
class Kernel {
 public:
  Kernel(double w, double field_l, double field_m, int oversample) {
    const double squared = std::max(field_l * field_l, field_m * field_m);
    const int bound = static_cast<int>(std::ceil(w * squared / std::sqrt(4 - 2 * squared))) + 6;
    nodes_ = Index{2} * bound;
    std::vector<double> weights(nodes_);
    for (Index k = 0; k < nodes_; ++k) weights[k] = taper(t(k)) / static_cast<double>(nodes_);
    screen_.assign(nodes_, std::vector<Complex>(nodes_));
    for (Index at = 0; at < nodes_ * nodes_; ++at) {
      const double n = std::sqrt(1 - std::pow(t(at % nodes_) * field_l, 2) - std::pow(t(at / nodes_) * field_m, 2));
      screen_[at / nodes_][at % nodes_] = std::polar(weights[at % nodes_] * weights[at / nodes_], 2 * pi * w * (n - 1));
    }
    const Index steps = Index{bound} * oversample + 1;
    const Matrix along_u = at(0, 0, 1.0 / oversample, steps, 1);
    const Matrix along_v = at(0, 0, 1.0 / oversample, 1, steps);
    for (const bool is_u : {true, false}) {
      const auto size = [&](Index i) { return std::abs(is_u ? along_u[0][i] : along_v[i][0]); };
      double peak = 0;
      for (Index i = 0; i < steps; ++i) peak = std::max(peak, size(i));
      for (Index i = 0; i < steps; ++i) {
        if (size(i) > 1e-3 * peak) reach = std::max(reach, static_cast<int>((i + oversample - 1) / oversample));
      }
    }
  }

  /// [k][j] is its value at a + j·step cells along u, and b + k·step along v.
  [[nodiscard]] Matrix at(double a, double b, double step, Index count_a, Index count_b) const {
    const auto waves = [&](double first) {
      return [=, this](Index node, Index k) {
        return std::cos(2 * pi * t(node) * (first + static_cast<double>(k) * step));
      };
    };
    return contracted(contracted(screen_, count_b, waves(b)), count_a, waves(a));
  }

  int reach = 0;

 private:
  [[nodiscard]] double t(Index node) const {
    return (static_cast<double>(node) + 0.5) / static_cast<double>(2 * nodes_);
  }

  Index nodes_;
  Matrix screen_;  // [m][l]
};

}  // namespace

Projection::Projection(const radio::Field& field, Index cells_x, Index cells_y, int planes, int oversample,
                       const std::vector<Visibility>& samples)
    : samples_(samples) {
  double w_most = 0;
  for (const Visibility& s : samples) w_most = std::max(w_most, s.weight != 0 ? std::abs(s.w) : 0);
  const double field_l = static_cast<double>(cells_x) * field.dl;
  const double field_m = static_cast<double>(cells_y) * field.dm;
  const auto corrections = [&](Index pixels, Index cells) {
    std::vector<std::pair<double, double>> each;  // Turns per cell, and the taper there.
    for (Index pixel = -(pixels / 2); pixel < pixels - pixels / 2; ++pixel) {
      const double t = static_cast<double>(pixel) / static_cast<double>(cells);
      each.emplace_back(t, taper(t) * (pixel == 0 ? 1 : std::sin(pi * t / oversample) / (pi * t / oversample)));
    }
    return each;
  };
  const auto along_x = corrections(field.nx, cells_x);
  const auto along_y = corrections(field.ny, cells_y);

  std::map<long, Kernel> kernels;
  for (const Visibility& s : samples) {
    std::vector<Complex>& response = responses_.emplace_back(field.nx * field.ny);
    if (s.weight == 0) continue;
    const long p = w_most > 0 ? std::lround((planes - 1) * std::sqrt(std::abs(s.w) / w_most)) : 0;
    const double w = p > 0 ? w_most * std::pow(1.0 * p / (planes - 1), 2) : 0;
    const Kernel& kernel = kernels.try_emplace(p, w, field_l, field_m, oversample).first->second;
    const int side = 2 * kernel.reach + 1;
    widest = std::max(widest, side);
    const double a = s.u * field_l;
    const double b = s.v * field_m;
    const auto first_tap = [&](double at) {
      return std::round((std::round(at) - at) * oversample) / oversample - kernel.reach;
    };
    Matrix taps = kernel.at(first_tap(a), first_tap(b), 1, side, side);
    for (std::vector<Complex>& row : taps) {
      for (Complex& tap : row) tap = s.w > 0 ? std::conj(tap) : tap;
    }
    const auto waves = [&](double at, const auto& pixels) {
      return [&, at](Index tap, Index pixel) {
        return std::polar(1 / pixels[pixel].second,
                          -2 * pi * pixels[pixel].first * (std::round(at) - kernel.reach + static_cast<double>(tap)));
      };
    };
    const Matrix image = contracted(contracted(taps, field.ny, waves(b, along_y)), field.nx, waves(a, along_x));
    for (Index at = 0; at < field.nx * field.ny; ++at) response[at] = s.weight * image[at / field.nx][at % field.nx];
  }
}

std::vector<double> Projection::dirty_image() const {
  std::vector<double> image(responses_.at(0).size());
  for (std::size_t k = 0; k < samples_.size(); ++k) {
    for (std::size_t at = 0; at < image.size() && samples_[k].weight != 0; ++at)
      image[at] += (samples_[k].value * responses_[k][at]).real();
  }
  return image;
}

std::vector<Complex> Projection::visibilities(const std::vector<double>& model) const {
  std::vector<Complex> values(samples_.size());
  for (std::size_t k = 0; k < samples_.size(); ++k) {
    for (std::size_t at = 0; at < model.size(); ++at) values[k] += model[at] * std::conj(responses_[k][at]);
  }
  return values;
}

}  // namespace startile::reference

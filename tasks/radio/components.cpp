#include <numbers>
#include <numeric>
#include <startile/tasks/radio/components.hpp>

namespace startile::radio {

namespace {

bool comes_before(const Component& a, const Component& b) { return a.pixel < b.pixel; }

std::vector<Component> merged(const std::vector<Component>& own, const std::vector<Component>& more, double factor) {
  std::vector<Component> sum;
  sum.reserve(own.size() + more.size());
  auto next = own.begin();
  for (const Component& added : more) {
    while (next != own.end() && comes_before(*next, added)) sum.push_back(*next++);
    const double before = next != own.end() && next->pixel == added.pixel ? next++->flux : 0;
    sum.push_back({added.pixel, before + factor * added.flux});
  }
  sum.insert(sum.end(), next, own.end());
  return sum;
}

Index reach_of(ScaleShape shape, double scale, const Shape& image) {
  if (shape == ScaleShape::tapered_quadratic) return static_cast<Index>(std::ceil(scale / 2));
  return std::min(static_cast<Index>(std::ceil(6 * gaussian_sigma(scale))), (std::min(image.nx, image.ny) - 1) / 2);
}

double tapered_quadratic(double scale, Index reach, Index x, Index y) {
  const double r = std::sqrt(static_cast<double>(x * x + y * y));
  const auto edge = static_cast<double>(reach + 1);
  return r < std::min(scale, edge) ? (1 - r * r / (scale * scale)) * (1 + std::cos(std::numbers::pi * r / edge)) : 0;
}

}  // namespace

Index SkyModel::size() const {
  Index count = 0;
  for (const ScaleLayer& layer : layers) count += std::ssize(layer.components);
  return count;
}

double SkyModel::flux() const {
  double sum = 0;
  for (const ScaleLayer& layer : layers) {
    for (const Component& component : layer.components) sum += component.flux;
  }
  return sum;
}

std::vector<double> gaussian_profile(double scale, const Shape& image) {
  std::vector<double> along(reach_of(ScaleShape::gaussian, scale, image) + 1, 1);
  for (Index x = 1; x < std::ssize(along); ++x)
    along[x] = std::exp(-std::pow(static_cast<double>(x) / gaussian_sigma(scale), 2) / 2);
  const double sum = 2 * std::reduce(along.begin(), along.end()) - 1;
  for (double& value : along) value /= sum;
  return along;
}

ScaleKernel::ScaleKernel(ScaleShape shape, double scale, const Shape& image)
    : reach(reach_of(shape, scale, image)), quadrant((reach + 1) * (reach + 1), 1) {
  if (reach == 0) return;
  const bool is_gaussian = shape == ScaleShape::gaussian;
  const std::vector<double> along = gaussian_profile(scale, image);
  double sum = 0;
  for (Index y = 0; y <= reach; ++y) {
    float* row = &quadrant[y * (reach + 1)];
    for (Index x = 0; x <= reach; ++x)
      row[x] = static_cast<float>(is_gaussian ? along[x] * along[y] : tapered_quadratic(scale, reach, x, y));
    sum += (y > 0 ? 2 : 1) * (2 * std::reduce(row, row + reach + 1, 0.0) - row[0]);
  }
  for (float& pixel : quadrant) pixel = static_cast<float>(pixel * (1 / sum));
}

std::span<const Component> components_in(const ScaleLayer& layer, const Box& rows) {
  const auto start_of = [&](Index row) {
    return std::lower_bound(layer.components.begin(), layer.components.end(), Component{row * rows.nx}, comes_before);
  };
  return {start_of(rows.y), start_of(rows.y + rows.ny)};
}

void add_to(SkyModel& model, const SkyModel& more, double factor) {
  for (const ScaleLayer& added : more.layers) {
    auto own = std::ranges::lower_bound(model.layers, added.scale, {}, &ScaleLayer::scale);
    if (own == model.layers.end() || own->scale != added.scale) own = model.layers.insert(own, {added.scale});
    if (!added.components.empty()) own->components = merged(own->components, added.components, factor);
    model.shape = more.shape;
  }
}

}  // namespace startile::radio

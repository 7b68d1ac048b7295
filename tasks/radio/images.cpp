#include <startile/tasks/radio/images.hpp>

namespace startile::radio {

namespace {

bool comes_before(const Component& a, const Component& b) { return a.pixel < b.pixel; }

}  // namespace

std::span<const Component> components_in(const SkyModel& model, const Box& rows) {
  const auto start_of = [&](Index row) {
    return std::lower_bound(model.begin(), model.end(), Component{row * rows.nx}, comes_before);
  };
  return {start_of(rows.y), start_of(rows.y + rows.ny)};
}

void add_to(SkyModel& model, const SkyModel& more, double factor) {
  SkyModel sum;
  sum.reserve(model.size() + more.size());
  auto next = model.begin();
  for (const Component& added : more) {
    while (next != model.end() && comes_before(*next, added)) sum.push_back(*next++);
    const double before = next != model.end() && next->pixel == added.pixel ? next++->flux : 0;
    sum.push_back({added.pixel, before + factor * added.flux});
  }
  sum.insert(sum.end(), next, model.end());
  model = std::move(sum);
}

ImageStore image_of(const SkyModel& model) {
  return {[&model](const Box& rows, auto view) {
    const auto draw = [&](auto pixels) {
      for (Index y = 0; y < rows.ny; ++y) std::fill_n(pixels.row(y), rows.nx, 0);
      for (const auto& [pixel, flux] : components_in(model, rows))
        pixels(pixel % rows.nx, pixel / rows.nx - rows.y) = flux;
    };
    std::visit(draw, view);
  }};
}

}  // namespace startile::radio

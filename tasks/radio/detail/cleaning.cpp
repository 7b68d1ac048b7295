#include <fmt/format.h>

#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/minor_cycle.hpp>

namespace startile::radio::detail {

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

Survey with_cleaning(Survey survey, const Cleaning& cleaning, const Field& field) {
  if (std::max(field.nx, field.ny) > max_cleaned_side) {
    throw InputError(fmt::format("CLEAN (`--niter`) takes images of up to {} pixels a side", max_cleaned_side));
  }
  constexpr Index usual_cycles = 5;
  survey.major_cycles = cleaning.most_cycles > 0 ? std::min(cleaning.most_cycles, usual_cycles) : usual_cycles;
  // The residual and the best one so far, the candidates and the PSF; the mask, and its tiles.
  const Index pixel_bytes = 2 * (survey.is_double ? 8 : 4) + 4 + 4 + 2;
  const Index pixels = field.nx * field.ny;
  survey.root_bytes = pixel_bytes * pixels + 4 * room_for_responses(field) + 64 * std::min(longest_list, pixels);
  survey.held_bytes += 3 * Index{sizeof(Component)} * std::min({cleaning.most_components, pixels, Index{1} << 20});
  return survey;
}

}  // namespace startile::radio::detail

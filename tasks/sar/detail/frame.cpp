#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/frame.hpp>

namespace startile::sar::detail {

namespace {

constexpr double turns_per_radian = 0.5 / std::numbers::pi;

bool all_finite(const std::vector<double>& values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
}

void check(const Polynomial& p, const char* name) {
  const auto refuse = [&](const std::string& fault) { throw InputError(fmt::format("`{}` has {}", name, fault)); };
  if (p.coeffs.empty() || p.coeffs[0].empty()) refuse("empty `coeffs`");
  for (const std::vector<double>& row : p.coeffs) {
    if (row.size() != p.coeffs[0].size()) refuse("ragged `coeffs`: its rows must be of one length");
    if (!all_finite(row)) refuse("`coeffs` that are not finite");
  }
  if (std::max(std::ssize(p.coeffs), std::ssize(p.coeffs[0])) > max_polynomial_side) {
    refuse(fmt::format("`coeffs` with more than the limit of {} rows or columns", max_polynomial_side));
  }
  if (!std::isnormal(p.azimuth_norm)) refuse(fmt::format("an `azimuth_norm` of {}", p.azimuth_norm));
  if (!std::isnormal(p.range_norm)) refuse(fmt::format("a `range_norm` of {}", p.range_norm));
  if (!all_finite({p.azimuth_mean, p.range_mean})) refuse("a mean that is not finite");
}

Surface add_polynomial(std::vector<double>& table, const Polynomial& p, const char* name, double unit) {
  check(p, name);
  int rows = 1;
  int columns = 1;
  for (int m = 0; m < std::ssize(p.coeffs); ++m) {
    for (int n = 0; n < std::ssize(p.coeffs[m]); ++n) {
      if (p.coeffs[m][n] == 0) continue;
      rows = m + 1;
      columns = std::max(columns, n + 1);
    }
  }
  const int in_fours = narrow(round_up(columns, 4));
  const Surface surface{.level = p.coeffs[0][0] * unit,
                        .down = {1 / p.azimuth_norm, (1 - p.azimuth_mean) / p.azimuth_norm},
                        .across = {1 / p.range_norm, (1 - p.range_mean) / p.range_norm},
                        .first = narrow(std::ssize(table)),
                        .rows = rows * columns == 1 ? 0 : rows,
                        .columns = in_fours,
                        .stride = std::max<int>(in_fours, PADDED_COLUMNS)};
  table.resize(table.size() + static_cast<std::size_t>(std::max<int>(rows, PADDED_ROWS)) * surface.stride);
  for (int m = 0; m < rows; ++m) {
    for (int n = 0; n < columns; ++n) table[surface.first + m * surface.stride + n] = p.coeffs[m][n] * unit;
  }
  return surface;
}

/// A constant carrier would be taken off and put back unchanged.
Surface without_constant(Surface carrier) {
  carrier.level = 0;
  return carrier;
}

Surface add_grid(std::vector<double>& table, const DopplerTable& grid) {
  const std::vector<double>& values = grid.radians_per_line;
  if (std::min(grid.rows, grid.columns) < 1 ||
      std::max({grid.rows, grid.columns, std::ssize(values)}) > max_doppler_values ||
      grid.rows * grid.columns != std::ssize(values)) {
    throw InputError(
        fmt::format("the Doppler table must have rows x columns values, from 1 to {}", max_doppler_values));
  }
  if (!all_finite(values) || !all_finite({grid.first_line, grid.first_sample}) || !std::isnormal(grid.line_step) ||
      !std::isnormal(grid.sample_step)) {
    throw InputError("the Doppler table has a value that is not finite, or a step of 0");
  }
  const Surface surface{.level = 0,
                        .down = {1 / grid.line_step, -grid.first_line / grid.line_step},
                        .across = {1 / grid.sample_step, -grid.first_sample / grid.sample_step},
                        .first = narrow(std::ssize(table)),
                        .rows = narrow(grid.rows),
                        .columns = narrow(grid.columns),
                        .stride = narrow(grid.columns + 1)};
  for (Index m = 0; m <= grid.rows; ++m) {
    for (Index n = 0; n <= grid.columns; ++n) {
      table.push_back(turns_per_radian *
                      values[std::min(m, grid.rows - 1) * grid.columns + std::min(n, grid.columns - 1)]);
    }
  }
  return surface;
}

void check(const RangeGeometry& g, const char* name) {
  for (const auto& [value, key] :
       {std::pair(g.wavelength_m, "wavelength"), std::pair(g.range_spacing_m, "range_spacing")}) {
    if (!(std::isnormal(value) && value > 0))
      throw InputError(fmt::format("the {}'s `{}` is {}, and must be above 0", name, key, value));
  }
  if (!std::isfinite(g.starting_range_m))
    throw InputError(fmt::format("the {}'s `starting_range` is not finite", name));
}

}  // namespace

Setting::Setting(const Resampling& job) {
  const Parameters& p = job.parameters;
  frame.azimuth_offset = add_polynomial(table, p.azimuth_offset, "azimuth_offset", 1);
  frame.range_offset = add_polynomial(table, p.range_offset, "range_offset", 1);
  frame.doppler = add_polynomial(table, p.doppler, "doppler", turns_per_radian);
  frame.azimuth_carrier =
      without_constant(add_polynomial(table, p.azimuth_carrier, "azimuth_carrier", turns_per_radian));
  frame.range_carrier = without_constant(add_polynomial(table, p.range_carrier, "range_carrier", turns_per_radian));
  frame.has_carrier = frame.azimuth_carrier.rows + frame.range_carrier.rows > 0 ? 1 : 0;
  if (p.doppler_table) frame.doppler_grid = add_grid(table, *p.doppler_table);
  if (p.flattening) {
    const auto& [secondary, reference] = *p.flattening;
    check(secondary, "secondary");
    check(reference, "reference");
    // The wave travels each range twice.
    frame.flat = std::remainder(
        2 * (secondary.starting_range_m / secondary.wavelength_m - reference.starting_range_m / reference.wavelength_m),
        1);
    frame.flat_per_x = 2 * secondary.range_spacing_m / secondary.wavelength_m;
    frame.flat_per_j = 2 * reference.range_spacing_m / reference.wavelength_m;
  }
  frame.y_limit = static_cast<double>(job.secondary.lines) - int{TAPS} / 2.0;
  frame.x_limit = static_cast<double>(job.secondary.samples) - int{TAPS} / 2.0;
  frame.secondary_type = type_code(job.secondary.type);
  frame.azimuth_type = type_code(job.azimuth_offsets);
  frame.range_type = type_code(job.range_offsets);
  frame.fill_bits = job.fill_with_nan ? NAN_FILL : ZERO_FILL;
}

}  // namespace startile::sar::detail

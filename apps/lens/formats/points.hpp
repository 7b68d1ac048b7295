// Lists of points, and the table of results at them.
#pragma once

#include <filesystem>
#include <functional>
#include <startile/tasks/lens.hpp>

namespace startile::formats {

/// Rows of `x y`, or with `in_degrees` of RA and Dec. With no `z_source`, the third column gives it. A heading may
/// name other columns.
std::vector<lens::Point> read_points(const std::filesystem::path& path, const lens::Model& model, bool in_degrees,
                                     std::optional<double> z_source, std::vector<std::string>& warnings);

/// `values` has a column for each of `names`, one after another. The text goes to `write` in pieces.
/// NaN stands for no value, which is null in JSON.
void write_points(std::span<const lens::Point> points, std::vector<std::string> names, std::span<const double> values,
                  bool as_json, const std::function<void(std::string_view)>& write);

}  // namespace startile::formats

// The geometry of the Pencil Code's snapshots: their coordinates, grid.dat, and what the namelists add.
#include <fmt/format.h>

#include <cmath>
#include <startile/apps/fields/formats/pencil.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// From the first interior cell to the last, and the mean width of those two.
struct Extent {
  double span;
  double width;
};

std::optional<Extent> extent_of(const fields::Grid& grid, int axis) {
  const std::vector<double>& all = grid.axes[axis].coordinates;
  const Index side = grid.size[axis];
  if (side < 2 || all.empty()) return {};
  const double* x = all.data() + (std::ssize(all) - side) / 2;
  return Extent{x[side - 1] - x[0], ((x[1] - x[0]) + (x[side - 1] - x[side - 2])) / 2};
}

}  // namespace

AxisArrays split_by_axis(std::span<const double> numbers, const Triple& shape) {
  AxisArrays arrays;
  for (int a = 0; a < 3; ++a) {
    arrays[a].assign(numbers.begin(), numbers.begin() + shape[a]);
    numbers = numbers.subspan(shape[a]);
  }
  return arrays;
}

void place_block(AxisArrays& whole, const AxisArrays& own, const Triple& place, const Triple& counts,
                 const Triple& ghosts) {
  for (int a = 0; a < 3; ++a) {
    const Index side = std::ssize(own[a]) - 2 * ghosts[a];
    whole[a].resize(counts[a] * side + 2 * ghosts[a]);
    const Index first = place[a] == 0 ? 0 : ghosts[a];
    const Index end = side + ghosts[a] * (place[a] + 1 == counts[a] ? 2 : 1);
    std::copy(own[a].begin() + first, own[a].begin() + end, whole[a].begin() + place[a] * side + first);
  }
}

std::optional<PencilGridFile> read_pencil_grid_file(const Reading& reading, const fs::path& path, const Triple& shape) {
  if (!reading.look_for(path)) return {};
  const BinaryFile file(path);
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    std::vector<Record> records;
    for (Index at = 0; records.size() < 5;) {
      std::optional<Record> record = fortran_record(file, at, order);
      if (!record) break;
      records.push_back(std::move(*record));
    }
    if (records.size() < 5) continue;
    // The third record has the domain's three sides.
    const auto precision = records[2].bytes == 12 ? fields::Precision::float32 : fields::Precision::float64;
    const Index points = shape[0] + shape[1] + shape[2];
    const auto holds = [&](int record, Index count) { return records[record].bytes == count * bytes_in(precision); };
    if (!holds(0, points + 4) || !holds(2, 3) || !holds(3, points) || !holds(4, points)) return {};
    const auto numbers = [&](int record, Index count) {
      return numbers_in(file, records[record], count, precision, order);
    };
    const std::vector<double> lengths = numbers(2, 3);
    const std::vector<double> first = numbers(0, points + 1);
    return PencilGridFile{split_by_axis(std::span(first).subspan(1), shape),
                          split_by_axis(numbers(3, points), shape),
                          split_by_axis(numbers(4, points), shape),
                          {lengths[0], lengths[1], lengths[2]}};
  }
  return {};
}

bool take_grid_file(const PencilGridFile& file, fields::Grid& grid) {
  for (int a = 0; a < 3; ++a) {
    const std::vector<double>& own = grid.axes[a].coordinates;
    if (own.empty() || grid.size[a] == 1) continue;
    const double tolerance = 1e-6 * std::max(std::abs(own.front()), std::abs(own.back()));
    if (!std::ranges::equal(own, file.coordinates[a], [&](double x, double y) { return std::abs(x - y) <= tolerance; }))
      return false;
  }
  for (int a = 0; a < 3; ++a) {
    fields::Axis& axis = grid.axes[a];
    if (axis.coordinates.empty()) axis.coordinates = file.coordinates[a];
    axis.inverse_spacing = file.inverse_spacing[a];
    axis.stretching = file.stretching[a];
  }
  return true;
}

void check_domain_is_covered(const fields::Grid& grid, const std::array<double, 3>& lengths, const fs::path& data) {
  for (int a = 0; a < 3; ++a) {
    // A periodic axis ends one cell short of its length.
    const std::optional<Extent> extent = extent_of(grid, a);
    if (!extent || !(extent->span + 1.5 * extent->width < lengths[a])) continue;
    Place{data}.refuse(fmt::format(
        "its processes' cells span {:.6g} along {}, but the run's domain is {:.6g} long: a procN folder is missing",
        extent->span, "xyz"[a], lengths[a]));
  }
}

void apply_pencil_settings(const PencilSettings& settings, const std::array<double, 3>& lengths, fields::Grid& grid) {
  grid.system = settings.system;
  fields::Physics& physics = grid.physics.emplace(settings.physics);
  for (int a = 0; a < 3; ++a) {
    fields::Axis& axis = grid.axes[a];
    axis.is_stretched = settings.is_stretched[a];
    axis.is_periodic = settings.is_periodic[a];
    // The end cells of an axis with walls lie on them. The code's own default is periodic.
    if (const std::optional<Extent> extent = extent_of(grid, a); !axis.is_periodic && extent && lengths[a] > 0)
      axis.is_periodic = lengths[a] - extent->span > extent->width / 4;
    if (!axis.is_periodic && settings.is_stated) axis.is_periodic = true;

    // The code neither fills nor reads the ghosts of an axis of one cell.
    if (grid.size[a] == 1) grid.ghosts[a] = 0;
    if (grid.size[a] == 1 || grid.ghosts[a] == 3) continue;
    for (const char* name : {"oo", "bb", "jj"}) {
      physics.withheld.emplace(
          name,
          fmt::format("the code's derivatives are known only with 3 ghost layers, and its run has {}", grid.ghosts[a]));
    }
  }
}

}  // namespace startile::formats

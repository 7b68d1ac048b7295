// The Pencil Code's snapshots in HDF5.
#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/apps/fields/formats/hdf5.hpp>
#include <startile/apps/fields/formats/pencil.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

void read_pencil_header(const Reading& reading, const Hdf5File& file, StoredSnapshot& stored) {
  fields::Grid& grid = stored.snapshot.grid;
  const Place place{stored.source};
  if (file.has("settings/nghost")) {
    const double layers = file.numbers("settings/nghost", 1)[0];
    if (!(layers >= 0 && layers <= 1024) || layers != std::floor(layers))
      place.refuse(fmt::format("its settings/nghost is {}, and must be from 0 to 1024", layers));
    grid.ghosts.fill(static_cast<Index>(layers));
    reading.check_ghosts(grid.ghosts, stored.source);
  } else if (!reading.options.ghosts) {
    place.refuse(
        fmt::format("it is laid out as the Pencil Code's, but has no settings/nghost: give {}, as 0 if it has none",
                    parameter("ghost")));
  }
  if (file.is_number("time")) stored.time = file.numbers("time", 1)[0];
  if (file.is_number("grid/dx") && file.is_number("grid/dy") && file.is_number("grid/dz"))
    grid.spacing = {file.numbers("grid/dx", 1)[0], file.numbers("grid/dy", 1)[0], file.numbers("grid/dz", 1)[0]};
}

/// Whether the file's units make the vacuum's permeability 1, in either of the code's systems of units, or are not
/// stated.
bool has_unit_permeability(const Hdf5File& file) {
  if (!file.is_number("unit/density") || !file.is_number("unit/velocity") || !file.is_number("unit/magnetic"))
    return true;
  const auto unit = [&](const char* name) { return file.numbers(fmt::format("unit/{}", name), 1)[0]; };
  const double in_cgs = 4 * std::numbers::pi * unit("density") * std::pow(unit("velocity") / unit("magnetic"), 2);
  return std::abs(in_cgs - 1) < 1e-6 || std::abs(in_cgs * 1e-7 - 1) < 1e-6;
}

/// The folder with the namelists of a snapshot's run: the one above `allprocs`, or else the snapshot's own. A symbolic
/// link that has no namelists there takes those of its target.
std::optional<fs::path> data_folder_of(const Reading& reading, const fs::path& snapshot) {
  std::error_code unresolved;
  for (const fs::path& path : {snapshot, fs::canonical(snapshot, unresolved)}) {
    const fs::path folder = folder_above(path);
    fs::path data = own_name(folder) == "allprocs" ? folder_above(folder) : folder;
    if (!path.empty() && (reading.look_for(data / "param.nml") || reading.look_for(data / "param2.nml"))) return data;
  }
  return {};
}

void read_pencil_geometry(const Reading& reading, const Hdf5File& file, StoredSnapshot& stored) {
  fields::Grid& grid = stored.snapshot.grid;
  PencilSettings settings = read_pencil_settings(reading, data_folder_of(reading, stored.source));
  if (!settings.is_stated && !has_unit_permeability(file))
    settings.physics.withheld["alfven"] = "its units make MU0 differ from 1, and there is no param.nml to state it";
  std::array<double, 3> lengths = settings.lengths;
  for (int a = 0; a < 3; ++a) {
    const Index side = grid.size[a] + 2 * grid.ghosts[a];
    const auto along_axis = [&](const std::string& name) {
      const std::shared_ptr<Hdf5Array> array = side <= 1 << 24 && file.has(name) ? file.array(name) : nullptr;
      return array && array->shape == std::vector{side} ? file.numbers(name, side) : std::vector<double>();
    };
    const char letter = "xyz"[a];
    grid.axes[a].coordinates = along_axis(fmt::format("grid/{}", letter));
    grid.axes[a].inverse_spacing = along_axis(fmt::format("grid/d{}_1", letter));
    grid.axes[a].stretching = along_axis(fmt::format("grid/d{}_tilde", letter));
    if (const std::string name = fmt::format("grid/L{}", letter); file.is_number(name))
      lengths[a] = file.numbers(name, 1)[0];
  }
  apply_pencil_settings(settings, lengths, grid);
}

}  // namespace

bool read_pencil_hdf5(const Reading& reading, const Hdf5File& file, const std::string& dataset,
                      StoredSnapshot& stored) {
  const std::string_view group = "data/";
  const bool is_pencil = (dataset.empty() || dataset.starts_with(group)) &&
                         (file.is_group("settings") || (file.is_group("data") && file.is_number("time")));
  if (!is_pencil) return false;
  std::vector<std::string> datasets = dataset.empty() ? file.real_arrays(3, max_fields) : std::vector{dataset};
  std::erase_if(datasets, [&](const std::string& name) { return !name.starts_with(group); });
  if (datasets.empty()) Place{stored.source}.refuse("it is the Pencil Code's, but has no 3-D dataset under `data`");

  read_pencil_header(reading, file, stored);
  for (const std::string& name : datasets)
    add_hdf5_field(reading, file, name, name.substr(group.size()), false, stored);
  read_pencil_geometry(reading, file, stored);
  return true;
}

}  // namespace startile::formats

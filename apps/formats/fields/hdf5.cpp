// HDF5 files: any 3-D datasets, and the Pencil Code's snapshots.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/apps/formats/fields/pencil.hpp>
#include <startile/apps/formats/hdf5/file.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// One that only the library can read.
class PackedField : public fields::Field {
 public:
  PackedField(const Reading& reading, std::string path, std::string dataset, const Triple& ghosts)
      : storage_(reading.files.storage),
        path_(std::move(path)),
        dataset_(std::move(dataset)),
        ghosts_(ghosts),
        memory_bytes_(reading.options.memory_bytes / 2 / Index{Storage::most_arrays}) {}

  void read(const Cuboid& cells, const Triple& halo, void* to) const override {
    const std::shared_ptr<Hdf5Array> array = storage_->arrays.get(path_ + ':' + dataset_, [&] {
      std::shared_ptr<Hdf5Array> opened = open_hdf5(path_)->array(dataset_);
      opened->limit_memory(std::min(memory_bytes_, most_cached_chunks * volume(chunk) * bytes_in(precision)));
      return opened;
    });
    const Cuboid all = cells.grown(halo);
    std::vector<Index> start;
    std::vector<Index> count;
    for (const int a : {order[2], order[1], order[0]}) {
      start.push_back(all.first[a] + ghosts_[a]);
      count.push_back(all.size[a]);
    }
    array->read(start, count, to);
    storage_->bytes_read += all.cells() * bytes_in(precision);
  }

  [[nodiscard]] Index memory_bytes() const { return memory_bytes_; }

 private:
  static constexpr Index most_cached_chunks = 1024;
  std::shared_ptr<Storage> storage_;
  std::string path_;
  std::string dataset_;
  Triple ghosts_;
  Index memory_bytes_;
};

void add_field(const Reading& reading, const Hdf5File& file, const std::string& dataset, const std::string& name,
               bool x_comes_first, StoredSnapshot& stored) {
  fields::Grid& grid = stored.snapshot.grid;
  const Place place{stored.source + ":/" + dataset};
  if (file.is_group(dataset)) place.refuse("it is a group: name a dataset in it, or the file for all");
  const std::shared_ptr<Hdf5Array> array = file.array(dataset);
  if (is_complex(array->element)) place.refuse("it is complex, and a field must be real");
  const std::vector<Index>& sides = array->shape;
  if (sides.size() != 3) place.refuse(fmt::format("it has {} dimensions, and a field has 3", sides.size()));
  const Triple size = interior_of(ArrayAxes(sides, sides, x_comes_first).shape, grid.ghosts, place.file,
                                  reading.options.ghosts.has_value());
  if (!grid.fields.empty() && size != grid.size) {
    place.refuse(fmt::format("it has {} cells, but {} has {}: name each dataset as FILE:/PATH, and `--merge` them",
                             fmt::join(size, " x "), grid.fields[0], fmt::join(grid.size, " x ")));
  }
  grid.size = size;
  grid.fields.push_back(name);
  std::ranges::remove_copy(array->files, std::back_inserter(reading.files.paths), fs::path(stored.source));

  const auto precision = array->element == Element::float32 ? fields::Precision::float32 : fields::Precision::float64;
  if (const std::optional<Hdf5Array::Plain>& plain = array->plain) {
    const ArrayAxes axes(sides, std::array{sides[1] * sides[2], sides[2], Index{1}}, x_comes_first);
    BinaryFile(stored.source).require(static_cast<double>(plain->offset + volume(axes.shape) * bytes_in(precision)));
    return stored.snapshot.fields.push_back(
        stored_field(reading.files.storage, whole_file(stored.source, plain->offset),
                     {precision, plain->order, size, axes.strides, offset_of(grid.ghosts, axes.strides)}));
  }
  const auto field = std::make_shared<PackedField>(reading, stored.source, dataset, grid.ghosts);
  field->precision = precision;
  field->order = x_comes_first ? z_fastest : x_fastest;
  if (!array->chunk.empty()) field->chunk = ArrayAxes(array->chunk, array->chunk, x_comes_first).shape;
  field->chunk_corner = on_each_axis([&](int a) { return -grid.ghosts[a]; });
  if (array->limit_memory(field->memory_bytes()) > reading.options.memory_bytes / 2)
    reading.warn(stored.source + " has chunks so large that unpacking them takes more than `--memory` allows");
  stored.snapshot.fields.push_back(field);
}

void read_pencil_settings(const Reading& reading, const Hdf5File& file, StoredSnapshot& stored) {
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
        "it is laid out as the Pencil Code's, but has no settings/nghost: give `--ghost`, as 0 if it has none");
  }
  if (file.is_number("time")) stored.time = file.numbers("time", 1)[0];
  if (file.is_number("grid/dx") && file.is_number("grid/dy") && file.is_number("grid/dz"))
    grid.spacing = {file.numbers("grid/dx", 1)[0], file.numbers("grid/dy", 1)[0], file.numbers("grid/dz", 1)[0]};
}

void read_pencil_geometry(const Reading& reading, const Hdf5File& file, StoredSnapshot& stored) {
  fields::Grid& grid = stored.snapshot.grid;
  const fs::path folder = folder_above(stored.source);
  if (own_name(folder) == "allprocs")
    grid.unevenness = read_pencil_parameters(reading, folder_above(folder)).unevenness;
  for (int a = 0; a < 3; ++a) {
    const std::string name = fmt::format("grid/{}", "xyz"[a]);
    const Index side = grid.size[a] + 2 * grid.ghosts[a];
    if (side > 1 << 24 || !file.has(name) || file.array(name)->shape != std::vector{side}) continue;
    check_evenness(reading, file.numbers(name, side), a, grid, stored.source);
  }
  flatten_single_cells(grid);
}

}  // namespace

StoredSnapshot open_hdf5_snapshot(const Reading& reading, const fs::path& path, const std::string& dataset) {
  const std::shared_ptr<Hdf5File> file = open_hdf5(path);
  const std::string_view pencil_group = "data/";
  const bool is_pencil = (dataset.empty() || dataset.starts_with(pencil_group)) &&
                         (file->is_group("settings") || (file->is_group("data") && file->is_number("time")));
  std::vector<std::string> datasets = dataset.empty() ? file->real_arrays(3, max_fields) : std::vector{dataset};
  if (is_pencil) std::erase_if(datasets, [&](const std::string& name) { return !name.starts_with(pencil_group); });
  if (datasets.empty()) {
    Place{path}.refuse(is_pencil ? "it is the Pencil Code's, but has no 3-D dataset under `data`"
                                 : "it has no 3-D dataset of floating-point numbers");
  }

  StoredSnapshot stored{path};
  stored.snapshot.grid.ghosts = reading.options.ghosts.value_or(Triple{});
  if (is_pencil) read_pencil_settings(reading, *file, stored);
  for (const std::string& name : datasets) {
    add_field(reading, *file, name, name.substr(is_pencil ? pencil_group.size() : 0),
              reading.options.x_comes_first && !is_pencil, stored);
  }
  if (is_pencil) read_pencil_geometry(reading, *file, stored);
  reading.files.paths.push_back(path);
  if (!dataset.empty()) stored.source += ":/" + dataset;
  return stored;
}

}  // namespace startile::formats

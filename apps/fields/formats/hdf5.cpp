// The 3-D datasets of HDF5 files, as fields.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/fields/formats/hdf5.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// A field that only the HDF5 library can read, such as a chunked, compressed or virtual dataset.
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

fields::Precision precision_of(Element element) {
  return element == Element::float32 ? fields::Precision::float32 : fields::Precision::float64;
}

/// A field whose attributes mark missing cells, or scale the stored numbers.
class DecodedField : public fields::Field {
 public:
  DecodedField(std::shared_ptr<const fields::Field> stored, Element element, Coding coding)
      : Field(*stored), stored_(std::move(stored)), element_(element), coding_(std::move(coding)) {
    precision = precision_of(decoded_element(coding_, element_));
  }

  void read(const Cuboid& cells, const Triple& halo, void* to) const override {
    stored_->read(cells, halo, to);
    decode(coding_, element_, to, cells.grown(halo).cells());
  }

 private:
  std::shared_ptr<const fields::Field> stored_;
  Element element_;
  Coding coding_;
};

}  // namespace

void add_hdf5_field(const Reading& reading, const Hdf5File& file, const std::string& dataset, const std::string& name,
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
    place.refuse(fmt::format("it has {} cells, but {} has {}: name each dataset as FILE:/PATH, and {} them",
                             fmt::join(size, " x "), grid.fields[0], fmt::join(grid.size, " x "), parameter("merge")));
  }
  grid.size = size;
  grid.fields.push_back(name);

  const fields::Precision precision = precision_of(array->element);
  const auto add = [&](std::shared_ptr<const fields::Field> field) {
    if (needs_decoding(array->coding, array->element))
      field = std::make_shared<DecodedField>(field, array->element, array->coding);
    stored.snapshot.fields.push_back(field);
  };
  if (const std::optional<Hdf5Array::Plain>& plain = array->plain) {
    const ArrayAxes axes(sides, std::array{sides[1] * sides[2], sides[2], Index{1}}, x_comes_first);
    BinaryFile(stored.source).require(static_cast<double>(plain->offset + volume(axes.shape) * bytes_in(precision)));
    return add(stored_field(reading.files.storage, whole_file(stored.source, plain->offset),
                            {precision, plain->order, size, axes.strides, offset_of(grid.ghosts, axes.strides)}));
  }
  const auto field = std::make_shared<PackedField>(reading, stored.source, dataset, grid.ghosts);
  field->precision = precision;
  field->order = x_comes_first ? z_fastest : x_fastest;
  if (!array->chunk.empty()) field->chunk = ArrayAxes(array->chunk, array->chunk, x_comes_first).shape;
  field->chunk_corner = on_each_axis([&](int a) { return -grid.ghosts[a]; });
  if (array->limit_memory(field->memory_bytes()) > reading.options.memory_bytes / 2)
    reading.warn(stored.source + " has chunks so large that unpacking them takes more than the memory limit allows");
  add(field);
}

StoredSnapshot open_hdf5_snapshot(const Reading& reading, const fs::path& path, const std::string& dataset) {
  const std::shared_ptr<Hdf5File> file = open_hdf5(path);
  StoredSnapshot stored{path};
  stored.snapshot.grid.ghosts = reading.options.ghosts.value_or(Triple{});
  if (!read_pencil_hdf5(reading, *file, dataset, stored)) {
    const std::vector<std::string> datasets = dataset.empty() ? file->real_arrays(3, max_fields) : std::vector{dataset};
    if (datasets.empty()) Place{path}.refuse("it has no 3-D dataset of floating-point numbers");
    for (const std::string& name : datasets)
      add_hdf5_field(reading, *file, name, name, reading.options.x_comes_first, stored);
  }
  const Hdf5Usage usage = file->usage();
  stored.paths.assign(usage.other_files.begin(), usage.other_files.end());
  stored.paths.push_back(path);
  reading.files.digests.push_back({path, usage.hash});
  if (!dataset.empty()) stored.source += ":/" + dataset;
  return stored;
}

}  // namespace startile::formats

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/apps/fields/formats/pencil.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

Index points_in(const Triple& shape) { return shape[0] + shape[1] + shape[2]; }

/// A snapshot file that starts with Fortran records.
struct ProcessFile {
  Record cells;
  std::endian order;
  std::vector<double> numbers;  ///< The time, and as far as they are there the block's coordinates and the spacings.
  std::optional<Record> third;  ///< If the second record is the time alone.
};

ProcessFile open_process_file(const fs::path& path, const PencilDimensions& block) {
  const BinaryFile file(path);
  const Index width = bytes_in(block.precision);
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    Index at = 0;
    const std::optional<Record> cells = fortran_record(file, at, order);
    const std::optional<Record> rest = cells ? fortran_record(file, at, order) : std::nullopt;
    if (!cells || !rest || rest->bytes < width) continue;
    const Index wanted = 4 + points_in(block.shape);
    return {*cells, order, numbers_in(file, *rest, rest->bytes / width < wanted ? 1 : wanted, block.precision, order),
            rest->bytes == width ? fortran_record(file, at, order) : std::nullopt};
  }
  Place{path}.refuse(
      "it is truncated, or is no snapshot of the Pencil Code: it does not start with two Fortran records");
}

/// The output method `collect_xy` keeps the whole grid's coordinates and the spacings in proc0's third record. This is
/// how many numbers that record has.
Index numbers_in_third(const ProcessFile& file, fields::Precision precision) {
  return file.third ? file.third->bytes / bytes_in(precision) : 0;
}

/// `numbers` are the coordinates of a grid of this shape, and then the three spacings.
void set_coordinates(fields::Grid& grid, std::span<const double> numbers, const Triple& shape) {
  AxisArrays coordinates = split_by_axis(numbers, shape);
  for (int a = 0; a < 3; ++a) grid.axes[a].coordinates = std::move(coordinates[a]);
  const std::span spacing = numbers.subspan(points_in(shape));
  grid.spacing = {spacing[0], spacing[1], spacing[2]};
}

std::optional<Index> process_of(std::string_view name) {
  return name.starts_with("proc") ? whole_number(name.substr(4)) : std::nullopt;
}

/// The file in which each output method, by its IO_STRATEGY, keeps the latest state.
const std::map<std::string, std::string>& latest_files() {
  static const std::map<std::string, std::string> files{{"dist", "proc0/var.dat"},
                                                        {"collect_xy", "proc0/var.dat"},
                                                        {"collect", "allprocs/var.dat"},
                                                        {"mpi-io", "allprocs/var.dat"},
                                                        {"hdf5", "allprocs/var.h5"}};
  return files;
}

}  // namespace

// Each piece lies between two copies of its length: the first is negative if another follows, and the second if another
// came before.
std::optional<Record> fortran_record(const BinaryFile& file, Index& at, std::endian order) {
  Record record{file.name(), {}};
  for (bool goes_on = true; goes_on;) {
    if (at + 8 > file.size() || std::ssize(record.pieces) == max_blocks) return {};
    const Index leading = file.value_at<std::int32_t>(at, order);
    const Index length = std::abs(leading);
    if (at + length + 8 > file.size() ||
        file.value_at<std::int32_t>(at + 4 + length, order) != (record.pieces.empty() ? length : -length)) {
      return {};
    }
    record.pieces.push_back({record.bytes, at + 4});
    record.bytes += length;
    at += length + 8;
    goes_on = leading < 0;
  }
  return record;
}

bool is_process_folder(const fs::path& folder) { return process_of(own_name(folder)).has_value(); }

std::optional<fs::path> latest_pencil_file(const Reading& reading, const fs::path& folder) {
  const bool is_inner = is_process_folder(folder) || own_name(folder) == "allprocs";
  for (const fs::path& data : {is_inner ? folder_above(folder) : folder, folder / "data"}) {
    std::vector<std::string> present;
    for (const char* name : {"proc0/var.dat", "allprocs/var.h5", "allprocs/var.dat"}) {
      if (is_present(data / name)) present.emplace_back(name);
    }
    if (present.empty() && !is_folder(data / "proc0") && !is_folder(data / "proc1") && !is_folder(data / "allprocs"))
      continue;
    const std::string strategy = read_pencil_settings(reading, data).io_strategy;
    const auto stated = latest_files().find(strategy);
    if (stated != latest_files().end() && !present.empty() && std::ranges::count(present, stated->second) == 0) {
      Place{data / stated->second}.refuse(
          fmt::format("it is absent, though the run's IO_STRATEGY is {}; {} may be left from an earlier run, so name "
                      "that file to read it",
                      in_quotes(strategy), (data / present[0]).string()));
    }
    if (stated == latest_files().end() && present.size() > 1) {
      Place{data}.refuse(fmt::format("it has {}, and no IO_STRATEGY in param.nml says which is current: name that file",
                                     fmt::join(present, " and ")));
    }
    // Opening reports the file if it is absent.
    return data / (stated != latest_files().end() ? stated->second : present.empty() ? "proc0/var.dat" : present[0]);
  }
  return {};
}

PencilRun::PencilRun(const Reading& reading, fs::path data)
    : reading_(reading), data_(std::move(data)), settings_(read_pencil_settings(reading, data_)) {
  if (reading.look_for(data_ / "dim.dat")) whole_ = read_pencil_dimensions(reading, data_ / "dim.dat");
}

fs::path PencilRun::folder_of(Index process) const { return data_ / fmt::format("proc{}", process); }

Triple PencilRun::Blocks::whole_shape() const {
  return on_each_axis([&](int a) { return counts[a] * interior[a] + 2 * each.ghosts[a]; });
}

PencilRun::Blocks PencilRun::blocks_of_processes() const {
  const fs::path whole_path = data_ / "dim.dat";
  Index processes = whole_ ? volume(whole_->place) : 1;
  for (const std::string& name : whole_ ? std::vector<std::string>() : names_in(data_))
    processes = std::max(processes, process_of(name).value_or(0) + 1);
  if (processes < 1 || processes > max_blocks)
    Place{whole_ ? whole_path : data_}.refuse(
        fmt::format("it has {} processes, and must have from 1 to {}", processes, max_blocks));

  Blocks blocks{};
  for (Index n = 0; n < processes; ++n) {
    const fs::path path = blocks.folders.emplace_back(folder_of(n)) / "dim.dat";
    const PencilDimensions own = read_pencil_dimensions(reading_, path);
    if (n == 0) blocks.each = own;
    if (own.shape != blocks.each.shape || own.ghosts != blocks.each.ghosts || own.precision != blocks.each.precision)
      Place{path}.refuse("its size, ghosts or precision are not proc0's");
    blocks.places.push_back(own.place);
    blocks.counts = on_each_axis([&](int a) { return std::max(blocks.counts[a], own.place[a] + 1); });
  }
  blocks.interior = interior_of(blocks.each.shape, blocks.each.ghosts, folder_of(0) / "dim.dat", false);
  reading_.check_ghosts(blocks.each.ghosts, folder_of(0) / "dim.dat");
  if (whole_ && (whole_->place != blocks.counts || whole_->shape != blocks.whole_shape())) {
    Place{whole_path}.refuse(fmt::format("it has {} cells in {} blocks, but the processes' dim.dat make {} in {}",
                                         fmt::join(whole_->shape, " x "), fmt::join(whole_->place, " x "),
                                         fmt::join(blocks.whole_shape(), " x "), fmt::join(blocks.counts, " x ")));
  }
  if (volume(blocks.counts) > processes) {
    Place{folder_of(processes)}.refuse(
        fmt::format("it is absent, and the others' dim.dat make {} blocks", fmt::join(blocks.counts, " x ")));
  }
  std::set<Triple> taken;
  for (Index n = 0; n < processes; ++n) {
    if (!taken.insert(blocks.places[n]).second) Place{folder_of(n) / "dim.dat"}.refuse("another process has its place");
  }
  return blocks;
}

PencilRun::Blocks PencilRun::blocks_of_layers(const PencilDimensions& whole, Index layers) const {
  const fs::path path = data_ / "dim.dat";
  Blocks blocks{whole, interior_of(whole.shape, whole.ghosts, path, false), {1, 1, layers}};
  reading_.check_ghosts(whole.ghosts, path);
  if (layers < 1 || blocks.interior[2] % layers != 0)
    Place{path}.refuse(fmt::format("its {} planes do not make {} equal layers", blocks.interior[2], layers));
  blocks.interior[2] /= layers;
  blocks.each.shape[2] = blocks.interior[2] + 2 * whole.ghosts[2];
  for (Index n = 0; n < layers; ++n) {
    blocks.folders.push_back(folder_of(n * whole.place[0] * whole.place[1]));
    blocks.places.push_back({0, 0, n});
  }
  return blocks;
}

std::vector<PencilRun::Contents> PencilRun::possible_contents(const Blocks& blocks) const {
  const PencilDimensions& each = blocks.each;
  Triple flat = each.ghosts;
  if (const auto at = std::ranges::find(blocks.interior, 1); at != blocks.interior.end())
    flat[at - blocks.interior.begin()] = 0;
  std::vector<Contents> all;
  for (const bool is_2d : {settings_.writes_2d, !settings_.writes_2d}) {
    const Triple& ghosts = is_2d ? flat : each.ghosts;
    for (const Index slots : {each.evolved, each.evolved + each.auxiliary}) {
      if (slots > 0)
        all.push_back(
            {slots, ghosts, slots * Cuboid{{}, blocks.interior}.grown(ghosts).cells() * bytes_in(each.precision)});
    }
  }
  return all;
}

std::optional<PencilGridFile> PencilRun::grid_file(const Blocks& blocks) const {
  if (auto whole = read_pencil_grid_file(reading_, data_ / "allprocs/grid.dat", blocks.whole_shape())) return whole;
  PencilGridFile all;
  for (std::size_t n = 0; n < blocks.folders.size(); ++n) {
    const auto own = read_pencil_grid_file(reading_, blocks.folders[n] / "grid.dat", blocks.each.shape);
    if (!own) return {};
    all.lengths = own->lengths;
    for (const auto arrays :
         {&PencilGridFile::coordinates, &PencilGridFile::inverse_spacing, &PencilGridFile::stretching})
      place_block(all.*arrays, (*own).*arrays, blocks.places[n], blocks.counts, blocks.each.ghosts);
  }
  return all;
}

void PencilRun::finish(StoredSnapshot& stored, const Blocks& blocks, const Contents& contents, const Records& records,
                       std::endian order) {
  fields::Grid& grid = stored.snapshot.grid;
  grid.fields = read_pencil_names(reading_, data_, contents.slots);
  grid.size = on_each_axis([&](int a) { return blocks.counts[a] * blocks.interior[a]; });
  grid.ghosts = contents.ghosts;
  apply_pencil_settings(settings_, settings_.lengths, grid);
  std::array<double, 3> lengths = settings_.lengths;
  if (!settings_.is_stated || !grid.is_even() || !grid.spacing || (!whole_ && std::ranges::min(lengths) == 0)) {
    const auto [file, is_new] = grid_files_.try_emplace(blocks.counts);
    if (is_new) file->second = grid_file(blocks);
    if (file->second && take_grid_file(*file->second, grid)) {
      lengths = file->second->lengths;
      apply_pencil_settings(settings_, lengths, grid);
    }
  }
  if (!whole_) check_domain_is_covered(grid, lengths, data_);

  const Triple shape = Cuboid{{}, blocks.interior}.grown(contents.ghosts).size;
  for (Index slot = 0; slot < contents.slots; ++slot) {
    stored.snapshot.fields.push_back(
        stored_field(reading_.files.storage, records,
                     {blocks.each.precision, order, blocks.interior, dense_strides(shape),
                      slot * volume(shape) + offset_of(contents.ghosts, dense_strides(shape)), blocks.counts}));
  }
  for (const Record& record : *records) stored.paths.emplace_back(record.path);
}

StoredSnapshot PencilRun::open_distributed(const std::string& name) {
  const fs::path path = folder_of(0) / name;
  const bool has_layers =
      whole_ && numbers_in_third(open_process_file(path, *whole_), whole_->precision) >= points_in(whole_->shape) + 3;
  if (!has_layers && !processes_) processes_ = blocks_of_processes();
  const std::optional layers = has_layers ? std::optional(blocks_of_layers(*whole_, whole_->place[2])) : std::nullopt;
  const Blocks& blocks = layers ? *layers : *processes_;
  const PencilDimensions& each = blocks.each;

  const ProcessFile first = open_process_file(path, each);
  const std::vector<Contents> possible = possible_contents(blocks);
  const auto contents = std::ranges::find(possible, first.cells.bytes, &Contents::bytes);
  if (contents == possible.end()) {
    Place{path}.refuse(
        fmt::format("its first record has {} bytes, which is not the {} or {} slots of {} cells in dim.dat",
                    first.cells.bytes, each.evolved, each.evolved + each.auxiliary, fmt::join(each.shape, " x ")));
  }
  StoredSnapshot stored{path, first.numbers[0]};
  fields::Grid& grid = stored.snapshot.grid;
  const auto records = std::make_shared<std::vector<Record>>(blocks.folders.size());
  AxisArrays coordinates;
  for (std::size_t n = 0; n < blocks.folders.size(); ++n) {
    const ProcessFile own = n == 0 ? first : open_process_file(blocks.folders[n] / name, each);
    const Place place{own.cells.path};
    if (own.cells.bytes != first.cells.bytes || own.order != first.order || own.numbers.size() != first.numbers.size())
      place.refuse("its records differ from proc0's in length or byte order");
    if (own.numbers[0] != first.numbers[0] && !(std::isnan(own.numbers[0]) && std::isnan(first.numbers[0])))
      place.refuse(fmt::format("its time is {}, and proc0's is {}", own.numbers[0], first.numbers[0]));
    if (own.numbers.size() > 1)
      place_block(coordinates, split_by_axis(std::span(own.numbers).subspan(1), each.shape), blocks.places[n],
                  blocks.counts, each.ghosts);
    (*records)[offset_of(blocks.places[n], dense_strides(blocks.counts))] = own.cells;
  }
  for (int a = 0; a < 3; ++a) grid.axes[a].coordinates = std::move(coordinates[a]);
  if (first.numbers.size() > 1) grid.spacing = {first.numbers.end()[-3], first.numbers.end()[-2], first.numbers.back()};

  // A shearing box adds one number to the spacings.
  const Index wanted = points_in(blocks.whole_shape()) + 3;
  const Index held = numbers_in_third(first, each.precision);
  if (held > wanted + 1)
    Place{path}.refuse(
        "it has the coordinates of a larger grid than the processes make: a procN folder or dim.dat is missing");
  if (first.third && held >= wanted)
    set_coordinates(grid, numbers_in(BinaryFile(path), *first.third, wanted, each.precision, first.order),
                    blocks.whole_shape());
  finish(stored, blocks, *contents, records, first.order);
  return stored;
}

StoredSnapshot PencilRun::open_collective(const std::string& name) {
  const fs::path path = data_ / "allprocs" / name;
  if (!whole_)
    Place{path}.refuse(
        fmt::format("a single-file snapshot does not state its size, and {} is absent", (data_ / "dim.dat").string()));
  const Blocks blocks = blocks_of_layers(*whole_, 1);
  const BinaryFile file(path);
  const Index wanted = points_in(whole_->shape) + 4;
  const Index width = bytes_in(whole_->precision);
  // The cells have no record lengths. Those of the record that follows tell the slots and the byte order.
  for (const Contents& contents : possible_contents(blocks)) {
    for (const std::endian order : {std::endian::little, std::endian::big}) {
      Index at = contents.bytes;
      const std::optional<Record> rest = fortran_record(file, at, order);
      if (!rest || (rest->bytes != wanted * width && rest->bytes != (wanted + 1) * width)) continue;
      const std::vector<double> numbers = numbers_in(file, *rest, wanted, whole_->precision, order);
      StoredSnapshot stored{path, numbers[0]};
      set_coordinates(stored.snapshot.grid, std::span(numbers).subspan(1), whole_->shape);
      finish(stored, blocks, contents, whole_file(path, 0), order);
      return stored;
    }
  }
  Place{path}.refuse(
      fmt::format("it is truncated, or is no single-file snapshot of the Pencil Code: no record of coordinates follows "
                  "the {} or {} slots of {} cells in dim.dat",
                  whole_->evolved, whole_->evolved + whole_->auxiliary, fmt::join(whole_->shape, " x ")));
}

}  // namespace startile::formats

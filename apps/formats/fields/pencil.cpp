#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/apps/formats/fields/pencil.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// The record at `at`, which then moves past it. Each piece lies between two copies of its length: the first is
/// negative if another follows, and the second if another came before.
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

struct ProcessFile {
  Record cells;
  std::endian order;
  std::vector<double> numbers;  ///< The time, and as far as they are there the coordinates and the spacings.
};

ProcessFile open_process_file(const fs::path& path, const PencilDimensions& block) {
  const BinaryFile file(path);
  const Index width = bytes_in(block.precision);
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    Index at = 0;
    const std::optional<Record> cells = fortran_record(file, at, order);
    const std::optional<Record> rest = cells ? fortran_record(file, at, order) : std::nullopt;
    if (!cells || !rest || rest->bytes < width) continue;
    const Index wanted = 4 + block.shape[0] + block.shape[1] + block.shape[2];
    return {*cells, order, numbers_in(file, *rest, rest->bytes / width < wanted ? 1 : wanted, block.precision, order)};
  }
  Place{path}.refuse(
      "it is truncated, or is no snapshot of the Pencil Code: it does not start with two Fortran records");
}

std::optional<Index> process_of(std::string_view name) {
  return name.starts_with("proc") ? whole_number(name.substr(4)) : std::nullopt;
}

}  // namespace

bool is_process_folder(const fs::path& folder) { return process_of(own_name(folder)).has_value(); }

std::optional<fs::path> latest_pencil_file(const fs::path& folder) {
  const bool is_inner = is_process_folder(folder) || own_name(folder) == "allprocs";
  for (const fs::path& data : {is_inner ? folder_above(folder) : folder, folder / "data"}) {
    for (const char* name : {"proc0/var.dat", "allprocs/var.h5", "allprocs/var.dat"}) {
      if (is_present(data / name)) return data / name;
    }
    // Its absence is then reported.
    if (is_folder(data / "proc0") || is_folder(data / "proc1")) return data / "proc0/var.dat";
  }
  return {};
}

fs::path PencilRun::folder_of(Index process) const { return data_ / fmt::format("proc{}", process); }

PencilRun::PencilRun(const Reading& reading, fs::path data)
    : data_(std::move(data)), parameters_(read_pencil_parameters(reading, data_)) {
  const fs::path whole_path = data_ / "dim.dat";
  const std::optional whole =
      is_present(whole_path) ? std::optional(read_pencil_dimensions(reading, whole_path)) : std::nullopt;
  Index processes = whole ? volume(whole->place) : 1;
  for (const std::string& name : whole ? std::vector<std::string>() : names_in(data_))
    processes = std::max(processes, process_of(name).value_or(0) + 1);
  if (processes < 1 || processes > max_blocks)
    Place{whole ? whole_path : data_}.refuse(
        fmt::format("it has {} processes, and must have from 1 to {}", processes, max_blocks));

  std::vector<Triple> places;
  for (Index n = 0; n < processes; ++n) {
    const fs::path path = folder_of(n) / "dim.dat";
    const PencilDimensions own = read_pencil_dimensions(reading, path);
    if (n == 0) block_ = own;
    if (own.shape != block_.shape || own.ghosts != block_.ghosts || own.precision != block_.precision)
      Place{path}.refuse("its size, ghosts or precision are not proc0's");
    places.push_back(own.place);
    counts_ = on_each_axis([&](int a) { return std::max(counts_[a], own.place[a] + 1); });
  }
  interior_ = interior_of(block_.shape, block_.ghosts, folder_of(0) / "dim.dat", false);
  reading.check_ghosts(block_.ghosts, folder_of(0) / "dim.dat");
  const Triple shape = on_each_axis([&](int a) { return counts_[a] * interior_[a] + 2 * block_.ghosts[a]; });
  if (whole && (whole->place != counts_ || whole->shape != shape)) {
    Place{whole_path}.refuse(fmt::format("it has {} cells in {} blocks, but the processes' dim.dat make {} in {}",
                                         fmt::join(whole->shape, " x "), fmt::join(whole->place, " x "),
                                         fmt::join(shape, " x "), fmt::join(counts_, " x ")));
  }
  if (volume(counts_) > processes) {
    Place{folder_of(processes)}.refuse(
        fmt::format("it is absent, and the others' dim.dat make {} blocks", fmt::join(counts_, " x ")));
  }
  std::set<Index> taken;
  for (Index n = 0; n < processes; ++n) {
    blocks_.push_back(offset_of(places[n], dense_strides(counts_)));
    if (!taken.insert(blocks_.back()).second) Place{folder_of(n) / "dim.dat"}.refuse("another process has its place");
  }
}

std::pair<Index, Triple> PencilRun::contents_of(const Record& record) const {
  Triple flat = block_.ghosts;
  if (const auto at = std::ranges::find(interior_, 1); at != interior_.end()) flat[at - interior_.begin()] = 0;
  // The length tells, unless it fits both.
  for (const bool is_2d : {parameters_.writes_2d, !parameters_.writes_2d}) {
    const Triple& ghosts = is_2d ? flat : block_.ghosts;
    for (const Index slots : {block_.evolved, block_.evolved + block_.auxiliary}) {
      const Index bytes = slots * Cuboid{{}, interior_}.grown(ghosts).cells() * bytes_in(block_.precision);
      if (slots > 0 && record.bytes == bytes) return {slots, ghosts};
    }
  }
  Place{record.path}.refuse(
      fmt::format("its first record has {} bytes, which is not the {} or {} slots of {} cells in dim.dat", record.bytes,
                  block_.evolved, block_.evolved + block_.auxiliary, fmt::join(block_.shape, " x ")));
}

StoredSnapshot PencilRun::open(const Reading& reading, const std::string& name) const {
  const ProcessFile first = open_process_file(folder_of(0) / name, block_);
  const auto [slots, ghosts] = contents_of(first.cells);
  StoredSnapshot stored{first.cells.path, first.numbers[0]};
  fields::Grid& grid = stored.snapshot.grid;
  grid = {read_pencil_names(reading, data_, slots),
          on_each_axis([&](int a) { return counts_[a] * interior_[a]; }),
          block_.ghosts,
          {},
          parameters_.unevenness};
  if (first.numbers.size() > 1) grid.spacing = {first.numbers.end()[-3], first.numbers.end()[-2], first.numbers.back()};

  const auto records = std::make_shared<std::vector<Record>>(blocks_.size());
  for (Index n = 0; n < std::ssize(blocks_); ++n) {
    const ProcessFile own = n == 0 ? first : open_process_file(folder_of(n) / name, block_);
    const Place place{own.cells.path};
    if (own.cells.bytes != first.cells.bytes || own.order != first.order)
      place.refuse("its first record differs from proc0's in length or byte order");
    if (own.numbers[0] != first.numbers[0] && !(std::isnan(own.numbers[0]) && std::isnan(first.numbers[0])))
      place.refuse(fmt::format("its time is {}, and proc0's is {}", own.numbers[0], first.numbers[0]));
    for (int a = 0, at = 1; a < 3 && own.numbers.size() > 1; at += narrow(block_.shape[a++]))
      check_evenness(reading, std::span(own.numbers).subspan(at, block_.shape[a]), a, grid, stored.source);
    (*records)[blocks_[n]] = own.cells;
    reading.files.paths.emplace_back(place.file);
  }
  grid.ghosts = ghosts;
  flatten_single_cells(grid);

  const Triple shape = Cuboid{{}, interior_}.grown(ghosts).size;
  for (Index slot = 0; slot < slots; ++slot) {
    stored.snapshot.fields.push_back(
        stored_field(reading.files.storage, records,
                     {block_.precision, first.order, interior_, dense_strides(shape),
                      slot * volume(shape) + offset_of(ghosts, dense_strides(shape)), counts_}));
  }
  return stored;
}

}  // namespace startile::formats

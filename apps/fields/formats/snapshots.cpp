// Which snapshots the inputs stand for.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/apps/fields/formats/astaroth.hpp>
#include <startile/apps/fields/formats/pencil.hpp>
#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/formats/npy.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// Returns a name that is the same for all paths to one file or folder.
std::string identity_of(const fs::path& path) {
  std::error_code error;
  const fs::path whole = fs::canonical(path.empty() ? "." : path, error);
  return error ? path : whole;
}

/// Collects all inputs before it opens any, since several inputs may belong to one snapshot.
class Finder {
 public:
  explicit Finder(const Reading& reading) : reading_(reading) {}

  void add(const std::string& input) {
    if (const std::optional<RawLayout>& raw = reading_.options.raw)
      return note(identity_of(input), [this, input, layout = *raw] { return open_raw(reading_, input, layout); });
    if (is_folder(input)) return add_folder(input);
    for (std::size_t at = input.find(':'); at != std::string::npos && !is_present(input);
         at = input.find(':', at + 1)) {
      if (const fs::path path = input.substr(0, at); is_present(path) && !is_folder(path)) {
        if (!is_hdf5(path))
          Place{path}.refuse("it is not an HDF5 file, so it has no dataset " + in_quotes(input.substr(at + 1)));
        return add_hdf5(path, input.substr(std::min(input.size(), input.find_first_not_of('/', at + 1))));
      }
    }
    add_file(input);
  }

  void open_all() const {
    for (const std::function<StoredSnapshot()>& open : openers_) reading_.files.snapshots.push_back(open());
  }

  /// After `open_all`: whether any snapshot is from neither of the two codes.
  [[nodiscard]] bool has_arrays() const {
    const auto is_not_pencil = [](const StoredSnapshot& one) { return !one.snapshot.grid.physics; };
    return std::ranges::count_if(reading_.files.snapshots, is_not_pencil) > std::ssize(wanted_);
  }

 private:
  void note(const std::string& identity, std::function<StoredSnapshot()> open) {
    if (seen_.insert(identity).second) openers_.push_back(std::move(open));
  }

  void add_hdf5(const fs::path& path, const std::string& dataset) {
    note(identity_of(path) + ':' + dataset, [=, this] { return open_hdf5_snapshot(reading_, path, dataset); });
  }

  void add_folder(const fs::path& folder) {
    if (const std::optional<fs::path> latest = latest_pencil_file(reading_, folder)) return add_file(*latest);
    const std::vector<MeshGroup>& groups = groups_in(folder);
    if (groups.empty())
      Place{folder}.refuse(
          "it holds neither the Pencil Code's data/proc0 or data/allprocs, nor Astaroth's .mesh files");
    for (const MeshGroup& group : groups) {
      for (const MeshName& mesh : group.meshes) add_mesh(group, mesh);
    }
  }

  void add_file(const fs::path& path) {
    const fs::path folder = path.parent_path();
    if (BinaryFile(path).start(std::ssize(npy_magic)) == npy_magic)
      return note(identity_of(path), [=, this] { return open_npy(reading_, path); });
    if (is_hdf5(path)) return add_hdf5(path, "");
    if (const std::optional<MeshName> name = MeshName::of(path.filename())) {
      for (const MeshGroup& group : groups_in(folder)) {
        if (group.meshes[0].label == name->label && group.meshes[0].has_ghosts == name->has_ghosts)
          return add_mesh(group, *name);
      }
    }
    if (const bool is_collective = own_name(folder) == "allprocs"; is_collective || is_process_folder(folder)) {
      const fs::path data = folder_above(folder);
      return note(identity_of(data) + (is_collective ? "//allprocs/" : "//") + path.filename().string(), [=, this] {
        PencilRun& run = runs_.try_emplace(identity_of(data), reading_, data).first->second;
        return is_collective ? run.open_collective(path.filename()) : run.open_distributed(path.filename());
      });
    }
    Place{path}.refuse(fmt::format(
        "it is not .npy, HDF5, a file in a Pencil Code's procN or allprocs folder, or an Astaroth mesh; for raw "
        "numbers give {} and {}",
        parameter("shape"), parameter("dtype")));
  }

  const std::vector<MeshGroup>& groups_in(const fs::path& folder) {
    const auto [at, is_new] = folders_.try_emplace(identity_of(folder));
    if (is_new) at->second = mesh_groups_in(folder);
    return at->second;
  }

  void add_mesh(const MeshGroup& group, const MeshName& mesh) {
    const auto [at, is_new] = wanted_.try_emplace(&group);
    at->second.insert(mesh.field);
    if (is_new) openers_.emplace_back([this, &group] { return open_meshes(reading_, group, wanted_.at(&group)); });
  }

  const Reading& reading_;
  std::set<std::string> seen_;
  std::vector<std::function<StoredSnapshot()>> openers_;
  std::map<std::string, PencilRun> runs_;
  std::map<std::string, std::vector<MeshGroup>> folders_;
  std::map<const MeshGroup*, std::set<std::string>> wanted_;
};

void join(StoredSnapshot& all, const StoredSnapshot& other) {
  fields::Grid& grid = all.snapshot.grid;
  const fields::Grid& theirs = other.snapshot.grid;
  const Place place{other.source};
  const std::string merge = parameter("merge");
  if (theirs.size != grid.size) {
    place.refuse(fmt::format("it has {} cells, but {} joins it to {}, which has {}", fmt::join(theirs.size, " x "),
                             merge, all.source, fmt::join(grid.size, " x ")));
  }
  if (all.time && other.time && *all.time != *other.time)
    place.refuse(
        fmt::format("its time is {}, but {} joins it to {}, at {}", *other.time, merge, all.source, *all.time));
  for (const std::string& name : theirs.fields) {
    if (std::ranges::count(grid.fields, name) > 0)
      place.refuse(fmt::format("with {}, the name {} is used twice", merge, in_quotes(name)));
    grid.fields.push_back(name);
  }
  all.snapshot.fields.insert(all.snapshot.fields.end(), other.snapshot.fields.begin(), other.snapshot.fields.end());
  all.paths.insert(all.paths.end(), other.paths.begin(), other.paths.end());
  grid.ghosts = on_each_axis([&](int a) { return std::min(grid.ghosts[a], theirs.ghosts[a]); });
  if (!all.time) all.time = other.time;
  if (!grid.spacing) grid.spacing = theirs.spacing;
  if (!theirs.physics) return;
  const auto same_cells = [](const fields::Axis& a, const fields::Axis& b) { return a.coordinates == b.coordinates; };
  if (!grid.physics) {
    std::tie(grid.system, grid.axes, grid.physics) = std::tie(theirs.system, theirs.axes, theirs.physics);
  } else if (grid.system != theirs.system || grid.physics != theirs.physics ||
             !std::ranges::equal(grid.axes, theirs.axes, same_cells)) {
    place.refuse(fmt::format("{} joins it to {}, whose grid or settings differ", merge, all.source));
  }
}

/// Gives a snapshot the system of `--coords`, unless it has another.
void set_system(StoredSnapshot& stored, fields::System system) {
  fields::Grid& grid = stored.snapshot.grid;
  const auto name_of = [](fields::System own) { return fields::system_names[static_cast<int>(own)]; };
  if (grid.system.value_or(system) != system) {
    throw InputError(
        fmt::format("{} is {}, but {} is {}, {}: leave it out", parameter("coords"), name_of(system), stored.source,
                    name_of(grid.system.value_or(system)),
                    grid.physics ? "by its COORD_SYSTEM" : "like every format that stores no coordinates"));
  }
  grid.system = system;
}

/// The Pencil Code and Astaroth store a snapshot's time, and the former its coordinates, in the files of cells.
Digest digest_of(const StoredSnapshot& stored) {
  const fields::Grid& grid = stored.snapshot.grid;
  const auto [dx, dy, dz] = grid.spacing.value_or(std::array<double, 3>{});
  std::size_t hash = hash_of({stored.time.value_or(0), dx, dy, dz});
  for (const fields::Axis& axis : grid.axes) hash = hash_of(axis.coordinates, hash);
  return {stored.source, hash};
}

/// Refuses flags for arrays if no input is such an array.
void check_array_flags(const SnapshotOptions& options, const std::vector<StoredSnapshot>& all, bool has_arrays) {
  const auto is_named = [&](const StoredSnapshot& one) {
    return one.snapshot.grid.fields == std::vector{options.name};
  };
  if (!options.name.empty() && std::ranges::none_of(all, is_named))
    throw InputError(parameter("name") + " is for raw files and 3-D .npy files, and no input is one: leave it out");
  if (options.x_comes_first && !has_arrays)
    throw InputError(parameter("axes") + " is for .npy files and plain HDF5 files, and no input is one: leave it out");
}

}  // namespace

SnapshotFiles open_snapshots(const std::vector<std::string>& inputs, const SnapshotOptions& options) {
  SnapshotFiles files{{}, {}, {}, std::make_shared<Storage>()};
  files.storage->may_map = options.may_map;
  const Reading reading{options, files};
  Finder finder(reading);
  for (const std::string& input : inputs) finder.add(input);
  finder.open_all();

  std::vector<StoredSnapshot>& all = files.snapshots;
  std::ranges::transform(all, std::back_inserter(files.digests), digest_of);
  check_array_flags(options, all, finder.has_arrays());
  if (options.merge && !all.empty()) {
    for (std::size_t n = 1; n < all.size(); ++n) join(all[0], all[n]);
    all.resize(1);
  }
  if (std::ranges::none_of(all, [](const StoredSnapshot& one) { return std::isnan(one.time.value_or(NAN)); }))
    std::ranges::stable_sort(all, {}, &StoredSnapshot::time);
  for (StoredSnapshot& one : all) {
    one.snapshot.grid.name = one.source;
    if (options.system) set_system(one, *options.system);
  }
  return files;
}

}  // namespace startile::formats

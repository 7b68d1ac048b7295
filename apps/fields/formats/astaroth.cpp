#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <startile/apps/fields/formats/astaroth.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

std::optional<fs::path> find_note(const Reading& reading, const MeshGroup& group, const char* name) {
  for (const fs::path& path : {group.folder / name, folder_above(group.folder) / name}) {
    if (reading.look_for(path)) return path;
  }
  return std::nullopt;
}

TextFile note_beside(const Reading& reading, const MeshGroup& group, const char* name) {
  if (const std::optional<fs::path> path = find_note(reading, group, name)) return {*path, max_note_bytes};
  Place{group.folder / group.meshes[0].file}.refuse(fmt::format("there is no {} beside it, or one folder up", name));
}

/// mesh_info.list.
struct MeshInfo {
  fields::Precision precision = fields::Precision::float64;
  std::endian order = std::endian::little;
  Triple shape = {};
  Triple ghosts = {};
  std::string source;

  explicit MeshInfo(TextFile&& file) : source(file.place().file) {
    std::map<std::string, std::pair<Place, Words>> lines;
    while (file.next()) {
      const Words words = split_words(file.line());
      if (words.size() >= 3) lines[lower_case(words[1])] = {file.place(), {words.begin() + 2, words.end()}};
    }
    const auto value = [&](const std::string& key, std::size_t n = 0) {
      const auto at = lines.find(lower_case(key));
      if (at == lines.end() || n >= at->second.second.size()) Place{source}.refuse("it has no " + key);
      return at->second.first.count(at->second.second[n], key);
    };
    const auto sides = [&](char letter) {
      const std::string local = fmt::format("AC_{}local", letter);
      const bool is_newer = lines.contains(lower_case(local));
      return on_each_axis(
          [&](int a) { return is_newer ? value(local, a) : value(fmt::format("AC_{}{}", letter, "xyz"[a])); });
    };
    const Index width = value("AcRealSize");
    if (width != 4 && width != 8) Place{source}.refuse(fmt::format("AcRealSize is {}, and must be 4 or 8", width));
    precision = width == 4 ? fields::Precision::float32 : fields::Precision::float64;
    if (lines.contains("endian") && value("endian") != 1) order = std::endian::big;
    shape = sides('m');
    const Triple size = sides('n');
    ghosts = on_each_axis([&](int a) { return (shape[a] - size[a]) / 2; });
    if (std::ranges::min(ghosts) < 0 || Cuboid{{}, size}.grown(ghosts).size != shape) {
      Place{source}.refuse(
          fmt::format("{} cells with ghosts cannot hold {} without", fmt::join(shape, " x "), fmt::join(size, " x ")));
    }
  }
};

StoredSnapshot open_whole(const Reading& reading, const MeshGroup& group, const std::set<std::string>& wanted) {
  const MeshInfo info(note_beside(reading, group, "mesh_info.list"));
  reading.check_ghosts(info.ghosts, info.source);
  const Triple size = interior_of(info.shape, info.ghosts, info.source, false);
  const Triple strides = dense_strides(info.shape);
  StoredSnapshot stored{"", {}, {{{}, size, info.ghosts}, {}}};
  for (const MeshName& mesh : group.meshes) {
    if (!wanted.contains(mesh.field)) continue;
    const fs::path path = stored.paths.emplace_back(group.folder / mesh.file);
    const BinaryFile file(path);
    check_length(file, (1 + volume(info.shape)) * bytes_in(info.precision), info.source);
    const double time = numbers_in(file, {path}, 1, info.precision, info.order)[0];
    if (!stored.time) stored.source = path;
    if (const double first = stored.time.value_or(time); std::bit_cast<Index>(first) != std::bit_cast<Index>(time))
      Place{path}.refuse(fmt::format("its time is {}, and that of {} is {}", time, stored.source, first));
    stored.time = time;
    stored.snapshot.grid.fields.push_back(mesh.field);
    stored.snapshot.fields.push_back(
        stored_field(reading.files.storage, whole_file(path, 0),
                     {info.precision, info.order, size, strides, 1 + offset_of(info.ghosts, strides)}));
  }
  return stored;
}

std::string segment_name(const std::string& field, const Triple& corner, const std::string& label) {
  return fmt::format("{}-segment-{}-{}.mesh", field, fmt::join(corner, "-"), label);
}

/// A row of snapshots_info.csv.
struct SegmentInfo {
  fields::Precision precision = fields::Precision::float64;
  Triple shape = {};
  double time = 0;
  std::string source;
};

std::optional<double> hexadecimal(std::string_view word) {
  const bool is_negative = word.starts_with('-');
  word.remove_prefix(is_negative ? 1 : 0);
  if (!lower_case(word).starts_with("0x")) return {};
  double value = 0;
  const auto [end, error] = std::from_chars(word.begin() + 2, word.end(), value, std::chars_format::hex);
  if (error != std::errc() || end != word.end()) return {};
  return is_negative ? -value : value;
}

/// Labels are used in rotation, so the last row counts.
SegmentInfo segment_info(TextFile&& file, const std::string& label) {
  std::optional<SegmentInfo> last;
  while (file.next()) {
    const Place& place = file.place();
    const Words row = unquoted(split_fields(file.line(), ','));
    if (!to_number(row[0]) && (row.size() < 7 || !to_number(row[1]))) continue;  // A heading.
    if (row.size() < 7) place.refuse(fmt::format("it has {} columns, and should have 7 or 8", row.size()));
    if (row[5] != label && to_number(row[5]).value_or(-1) != to_number(label).value_or(-2)) continue;
    const std::optional<double> exact = row.size() > 7 ? hexadecimal(row[7]) : std::nullopt;
    last = {place.count(row[0], "use_double") != 0 ? fields::Precision::float64 : fields::Precision::float32,
            on_each_axis([&](int a) { return place.count(row[1 + a], "a size"); }),
            exact ? *exact : place.number(row[6], "t_step"), fmt::format("{}:{}", place.file, place.line)};
  }
  if (!last) Place{file.place().file}.refuse("it has no row, between commas, whose modstep is " + in_quotes(label));
  return *last;
}

/// The stated size is a block's if a file has that length, and otherwise the grid's.
std::pair<Triple, Triple> block_and_grid(const MeshGroup& group, const Triple& stated, const SegmentInfo& info) {
  const auto is_its = [&](const MeshName& mesh) {
    std::error_code ignored;
    return static_cast<Index>(fs::file_size(group.folder / mesh.file, ignored)) ==
           volume(stated) * bytes_in(info.precision);
  };
  const bool is_block = std::ranges::any_of(group.meshes, is_its);
  Triple block = stated;
  Triple grid = stated;
  for (const MeshName& mesh : group.meshes) {
    for (int a = 0; a < 3; ++a) {
      if (is_block) grid[a] = std::max(grid[a], mesh.corner[a] + stated[a]);
      if (!is_block && mesh.corner[a] > 0) block[a] = std::min(block[a], mesh.corner[a]);
    }
  }
  for (const MeshName& mesh : group.meshes) {
    for (int a = 0; a < 3; ++a) {
      if (mesh.corner[a] % block[a] == 0 && grid[a] % block[a] == 0 && mesh.corner[a] < grid[a]) continue;
      Place{group.folder / mesh.file}.refuse(
          fmt::format("it is not one of the blocks of {} cells in a grid of {}, by {}", fmt::join(block, " x "),
                      fmt::join(grid, " x "), info.source));
    }
  }
  return {block, interior_of(grid, {}, group.folder / group.meshes[0].file, false)};
}

/// How a snapshot is cut into segments, by its own files and its row of snapshots_info.csv.
struct Segmentation {
  SegmentInfo info;
  Triple block = {};
  Triple grid = {};

  Segmentation(const Reading& reading, const MeshGroup& group)
      : info(segment_info(note_beside(reading, group, "snapshots_info.csv"), group.meshes[0].label)) {
    const std::optional<Triple>& ghosts = reading.options.ghosts;
    const Triple stated = interior_of(info.shape, ghosts.value_or(Triple{3, 3, 3}), info.source, ghosts.has_value());
    std::tie(block, grid) = block_and_grid(group, stated, info);
  }
};

/// Returns the whole grid's size by mesh_info.list, with 0 for a side that it does not give.
Triple grid_in(TextFile&& file) {
  Triple size{};
  while (file.next()) {
    const Words words = split_words(file.line());
    const std::string key = words.size() >= 3 ? lower_case(words[1]) : "";
    for (int a = 0; a < 3; ++a) {
      if (key == "ac_ngrid" && words.size() >= 5) size[a] = whole_number(words[2 + a]).value_or(0);
      if (key == fmt::format("ac_n{}grid", "xyz"[a])) size[a] = whole_number(words[2]).value_or(0);
    }
  }
  return size;
}

/// A snapshot that has lost its last layer of segments looks like a smaller grid. Refuses it if mesh_info.list or
/// another snapshot in the folder shows a larger one.
void check_extent(const Reading& reading, const MeshGroup& group, const Segmentation& own, const std::string& field) {
  const auto compare = [&](const Triple& grid, const std::string& witness) {
    for (int a = 0; a < 3; ++a) {
      if (grid[a] < own.grid[a] || grid[a] % own.block[a] != 0) return;  // This is another run's grid.
    }
    for (int a = 2; a >= 0; --a) {
      if (grid[a] == own.grid[a]) continue;
      Triple corner{};
      corner[a] = own.grid[a];
      Place{group.folder / segment_name(field, corner, group.meshes[0].label)}.refuse(
          fmt::format("it is absent: the snapshot's segments cover {} cells, and the grid of {} has {}",
                      fmt::join(own.grid, " x "), witness, fmt::join(grid, " x ")));
    }
  };
  if (const std::optional<fs::path> path = find_note(reading, group, "mesh_info.list"))
    compare(grid_in(note_beside(reading, group, "mesh_info.list")), *path);
  if (!group.layouts || group.layouts->size() < 2) return;
  for (const MeshGroup& other : *group.layouts) {
    Triple grid{};
    try {
      grid = Segmentation(reading, other).grid;
    } catch (const InputError&) {
      continue;  // A damaged snapshot shows nothing, and is refused if it is itself asked for.
    }
    compare(grid, other.meshes[0].file);
  }
}

StoredSnapshot open_segments(const Reading& reading, const MeshGroup& group, const std::set<std::string>& wanted) {
  const std::string& label = group.meshes[0].label;
  const Segmentation cut(reading, group);
  const SegmentInfo& info = cut.info;
  const Triple& block = cut.block;
  const Triple counts = on_each_axis([&](int a) { return cut.grid[a] / block[a]; });
  std::map<std::pair<std::string, Triple>, std::string> files;
  for (const MeshName& mesh : group.meshes) {
    if (!files.emplace(std::pair(mesh.field, mesh.corner), mesh.file).second)
      Place{group.folder / mesh.file}.refuse("its cells are in " + files.at({mesh.field, mesh.corner}) + " too");
  }

  StoredSnapshot stored{"", info.time, {{{wanted.begin(), wanted.end()}, cut.grid}, {}}};
  for (const std::string& field : wanted) {
    const auto records = std::make_shared<std::vector<Record>>();
    for (Index n = 0; n < volume(counts); ++n) {
      const Triple corner = on_each_axis([&](int a) { return n / dense_strides(counts)[a] % counts[a] * block[a]; });
      const auto at = files.find({field, corner});
      if (at == files.end()) Place{group.folder / segment_name(field, corner, label)}.refuse("it is absent");
      const fs::path path = stored.paths.emplace_back(group.folder / at->second);
      check_length(BinaryFile(path), volume(block) * bytes_in(info.precision), info.source);
      records->push_back({path});
    }
    if (stored.source.empty()) stored.source = records->front().path;
    stored.snapshot.fields.push_back(stored_field(
        reading.files.storage, records, {info.precision, std::endian::little, block, dense_strides(block), 0, counts}));
  }
  check_extent(reading, group, cut, *wanted.begin());
  return stored;
}

}  // namespace

std::optional<MeshName> MeshName::of(const std::string& file) {
  constexpr std::string_view ending = ".mesh";
  constexpr std::string_view segment = "-segment-";
  if (!lower_case(file).ends_with(ending) || file.starts_with('.')) return {};
  const std::string stem = file.substr(0, file.size() - ending.size());
  if (const std::size_t at = stem.rfind(segment); at != std::string::npos) {
    const Words parts = split_fields(std::string_view(stem).substr(at + segment.size()), '-');
    if (parts.size() != 4) return {};
    const Triple corner = on_each_axis([&](int a) { return whole_number(parts[a]).value_or(-1); });
    if (std::ranges::min(corner) < 0) return {};
    return MeshName{file, stem.substr(0, at), false, std::string(parts[3]), corner};
  }
  const bool has_step = stem.rfind('_') != std::string::npos && whole_number(stem.substr(stem.rfind('_') + 1));
  const std::size_t at = stem.rfind(has_step ? '_' : '-');
  if (at == std::string::npos) return {};
  return MeshName{file, stem.substr(0, at), has_step, stem.substr(at + 1)};
}

std::vector<MeshGroup> mesh_groups_in(const fs::path& folder) {
  std::map<std::tuple<Index, std::string, bool>, std::vector<MeshName>> sorted;
  for (const std::string& file : names_in(folder)) {
    if (const std::optional<MeshName> mesh = MeshName::of(file))
      sorted[{whole_number(mesh->label).value_or(-1), mesh->label, mesh->has_ghosts}].push_back(*mesh);
  }
  std::vector<MeshGroup> groups;
  groups.reserve(sorted.size());
  for (auto& entry : sorted) groups.push_back({folder, std::move(entry.second)});

  const auto layouts = std::make_shared<std::vector<MeshGroup>>();
  std::set<std::pair<Triple, std::uintmax_t>> seen;
  for (const MeshGroup& group : groups) {
    if (group.meshes[0].has_ghosts) continue;
    Triple last{};
    for (const MeshName& mesh : group.meshes)
      last = on_each_axis([&](int a) { return std::max(last[a], mesh.corner[a]); });
    std::error_code ignored;
    if (seen.emplace(last, fs::file_size(folder / group.meshes[0].file, ignored)).second) layouts->push_back(group);
  }
  for (MeshGroup& group : groups) group.layouts = layouts;
  return groups;
}

StoredSnapshot open_meshes(const Reading& reading, const MeshGroup& group, const std::set<std::string>& wanted) {
  return group.meshes[0].has_ghosts ? open_whole(reading, group, wanted) : open_segments(reading, group, wanted);
}

}  // namespace startile::formats

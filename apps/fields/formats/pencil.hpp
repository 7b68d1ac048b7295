// The Pencil Code's runs: a `data` folder, with text files, and snapshots in `allprocs` or in a folder for each
// process.
#pragma once

#include <startile/apps/fields/formats/readers.hpp>

namespace startile::formats {

/// A dim.dat.
struct PencilDimensions {
  Triple shape = {};  ///< With ghosts.
  Index evolved = 0;
  Index auxiliary = 0;
  fields::Precision precision = fields::Precision::float32;
  Triple ghosts = {};
  Triple place = {};  ///< For the whole grid, the numbers of processes.
};

PencilDimensions read_pencil_dimensions(const Reading& reading, const std::filesystem::path& path);
/// From index.pro, which may be absent.
std::vector<std::string> read_pencil_names(const Reading& reading, const std::filesystem::path& data, Index slots);

/// From param.nml and param2.nml, which may be absent.
struct PencilSettings {
  bool is_stated = false;   ///< There is a param.nml.
  std::string io_strategy;  ///< In lower case. Empty if it is not stated.
  bool writes_2d = false;
  std::optional<fields::System> system;
  std::array<std::optional<bool>, 3> is_periodic;
  std::array<bool, 3> is_stretched = {};
  std::array<double, 3> lengths = {};  ///< The domain's sides, with 0 for one that is not stated.
  fields::Physics physics;
};

/// `data` is the run's data folder, or nothing for a snapshot that lies in none.
PencilSettings read_pencil_settings(const Reading& reading, const std::optional<std::filesystem::path>& data);
/// Completes a grid that has its size, ghosts and coordinates. `lengths` are the domain's sides as the files of the
/// grid state them, or 0.
void apply_pencil_settings(const PencilSettings& settings, const std::array<double, 3>& lengths, fields::Grid& grid);

/// A value for each cell along x, y and z, with ghosts.
using AxisArrays = std::array<std::vector<double>, 3>;
/// The code writes the three arrays one after another. `shape` has the ghosts.
AxisArrays split_by_axis(std::span<const double> numbers, const Triple& shape);
/// Copies the arrays of the block at this place, among `counts` blocks, into those of the whole grid.
void place_block(AxisArrays& whole, const AxisArrays& own, const Triple& place, const Triple& counts,
                 const Triple& ghosts);

/// A grid.dat.
struct PencilGridFile {
  AxisArrays coordinates;
  AxisArrays inverse_spacing;
  AxisArrays stretching;
  std::array<double, 3> lengths = {};
};

/// Nothing if the file is absent, or is not the five records of a grid of this shape, with its ghosts.
std::optional<PencilGridFile> read_pencil_grid_file(const Reading& reading, const std::filesystem::path& path,
                                                    const Triple& shape);
/// Gives the grid the file's arrays. Returns false, having changed nothing, if the file has other coordinates.
bool take_grid_file(const PencilGridFile& file, fields::Grid& grid);
/// Refuses coordinates that stop short of the domain's sides.
void check_domain_is_covered(const fields::Grid& grid, const std::array<double, 3>& lengths,
                             const std::filesystem::path& data);

/// The Fortran record at `at`, which then moves past it. Nothing if there is none.
std::optional<Record> fortran_record(const BinaryFile& file, Index& at, std::endian order);

/// The current snapshot file of a run's folder, or of a folder in it. Nothing if it is no such folder.
std::optional<std::filesystem::path> latest_pencil_file(const Reading& reading, const std::filesystem::path& folder);
bool is_process_folder(const std::filesystem::path& folder);

/// Opens a run's binary snapshots.
class PencilRun {
 public:
  PencilRun(const Reading& reading, std::filesystem::path data);

  /// Of the files of this name in all the processes' folders.
  StoredSnapshot open_distributed(const std::string& name);
  /// Of the file of this name in `allprocs`.
  StoredSnapshot open_collective(const std::string& name);

 private:
  /// Equal blocks, each in a file of its own.
  struct Blocks {
    PencilDimensions each;
    Triple interior = {};
    Triple counts = {1, 1, 1};
    std::vector<std::filesystem::path> folders = {};
    std::vector<Triple> places = {};

    [[nodiscard]] Triple whole_shape() const;
  };
  /// The slots that a file has, and the ghosts that it stores.
  struct Contents {
    Index slots;
    Triple ghosts;
    Index bytes;
  };

  [[nodiscard]] std::filesystem::path folder_of(Index process) const;
  [[nodiscard]] Blocks blocks_of_processes() const;
  /// The whole grid, cut along z into this many layers.
  [[nodiscard]] Blocks blocks_of_layers(const PencilDimensions& whole, Index layers) const;
  /// Returns the slots, ghosts and types that a block of this size may hold, with the likeliest first.
  [[nodiscard]] std::vector<Contents> possible_contents(const Blocks& blocks) const;
  [[nodiscard]] std::optional<PencilGridFile> grid_file(const Blocks& blocks) const;
  /// `records` has each block's cells, with x fastest. `stored` has its source, time, and any coordinates and spacing.
  void finish(StoredSnapshot& stored, const Blocks& blocks, const Contents& contents, const Records& records,
              std::endian order);

  const Reading& reading_;
  std::filesystem::path data_;
  PencilSettings settings_;
  std::optional<PencilDimensions> whole_;
  std::optional<Blocks> processes_;
  std::map<Triple, std::optional<PencilGridFile>> grid_files_;  ///< By the counts of blocks.
};

}  // namespace startile::formats

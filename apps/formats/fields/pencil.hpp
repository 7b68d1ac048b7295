// The Pencil Code's runs: a `data` folder, with text files and a folder for each process.
#pragma once

#include <startile/apps/formats/fields/readers.hpp>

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

/// From param.nml, which may be absent.
struct PencilParameters {
  bool writes_2d = false;
  std::string unevenness;
};

PencilDimensions read_pencil_dimensions(const Reading& reading, const std::filesystem::path& path);
PencilParameters read_pencil_parameters(const Reading& reading, const std::filesystem::path& data);
/// From index.pro, which may be absent.
std::vector<std::string> read_pencil_names(const Reading& reading, const std::filesystem::path& data, Index slots);

/// Notes in the grid if these coordinates, with their ghosts, are not evenly spaced.
void check_evenness(const Reading& reading, std::span<const double> coordinates, int axis, fields::Grid& grid,
                    const std::string& source);
/// The code neither fills nor reads the ghosts of an axis of one cell.
void flatten_single_cells(fields::Grid& grid);

/// The snapshot file that a run's folder, or a folder in it, stands for. Nothing if it is no such folder.
std::optional<std::filesystem::path> latest_pencil_file(const std::filesystem::path& folder);
bool is_process_folder(const std::filesystem::path& folder);

class PencilRun {
 public:
  PencilRun(const Reading& reading, std::filesystem::path data);

  /// Of the files of this name in all the processes' folders.
  [[nodiscard]] StoredSnapshot open(const Reading& reading, const std::string& name) const;

 private:
  [[nodiscard]] std::filesystem::path folder_of(Index process) const;
  /// The slots in a first record of these bytes, and the ghosts that it stores.
  [[nodiscard]] std::pair<Index, Triple> contents_of(const Record& record) const;

  std::filesystem::path data_;
  PencilParameters parameters_;
  PencilDimensions block_;
  Triple interior_ = {};
  Triple counts_ = {};
  std::vector<Index> blocks_;  ///< Each process's, with x fastest.
};

}  // namespace startile::formats

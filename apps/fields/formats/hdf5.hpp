// What the readers of plain HDF5 files and of the Pencil Code's HDF5 snapshots share.
#pragma once

#include <startile/apps/fields/formats/readers.hpp>
#include <startile/apps/formats/hdf5/file.hpp>

namespace startile::formats {

/// Adds a 3-D dataset to the snapshot as the field `name`. The grid's ghosts must be set already.
void add_hdf5_field(const Reading& reading, const Hdf5File& file, const std::string& dataset, const std::string& name,
                    bool x_comes_first, StoredSnapshot& stored);

/// Reads a file that is laid out as the Pencil Code's into `stored`. Returns false, having read nothing, for any other
/// file. `dataset` is empty for all.
bool read_pencil_hdf5(const Reading& reading, const Hdf5File& file, const std::string& dataset, StoredSnapshot& stored);

}  // namespace startile::formats

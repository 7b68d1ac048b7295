// Astaroth's meshes, which hold one field or one block of it.
#pragma once

#include <startile/apps/fields/formats/readers.hpp>

namespace startile::formats {

/// What a file's name says.
struct MeshName {
  std::string file;
  std::string field;
  bool has_ghosts = false;  ///< NAME_STEP.mesh. The others are segments, of which there may be one.
  std::string label;
  Triple corner = {};

  static std::optional<MeshName> of(const std::string& file);
};

/// The meshes of a folder that have one step or label.
struct MeshGroup {
  std::filesystem::path folder;
  std::vector<MeshName> meshes;
  /// One group for each way in which the folder's snapshots are cut into segments. They show how large the grid is.
  std::shared_ptr<const std::vector<MeshGroup>> layouts = {};
};

/// In the order of their steps.
std::vector<MeshGroup> mesh_groups_in(const std::filesystem::path& folder);
StoredSnapshot open_meshes(const Reading& reading, const MeshGroup& group, const std::set<std::string>& wanted);

}  // namespace startile::formats

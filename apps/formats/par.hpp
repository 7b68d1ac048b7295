// Lenstool's model files.
#pragma once

#include <filesystem>
#include <startile/tasks/lens/model.hpp>

namespace startile::formats {

struct ParFile {
  lens::Model model;
  std::vector<std::filesystem::path> files;  ///< The .par and its catalogues.
  std::vector<std::string> warnings;
};

ParFile read_par(const std::filesystem::path& path);

}  // namespace startile::formats

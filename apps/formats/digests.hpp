// Hashes of the settings that readers take from files of bulk data, such as an HDF5 product's Doppler table.
#pragma once

#include <string>
#include <vector>

namespace startile::formats {

struct Digest {
  std::string path;
  std::size_t hash;
};

using Digests = std::vector<Digest>;

}  // namespace startile::formats

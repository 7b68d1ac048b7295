// Hashes of the settings that readers take from files of bulk data, such as an HDF5 product's Doppler table.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace startile::formats {

/// Returns a hash of the numbers' bits, mixed with an `earlier` hash.
inline std::size_t hash_of(const std::vector<double>& numbers, std::size_t earlier = 0) {
  const std::string_view bytes(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double));
  return 31 * earlier + std::hash<std::string_view>()(bytes);
}

struct Digest {
  std::string path;
  std::size_t hash;
};

using Digests = std::vector<Digest>;

}  // namespace startile::formats

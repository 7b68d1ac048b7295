// `Inputs` only samples a file of bulk data, and so can miss a difference in the few settings that the file also holds.
#pragma once

#include <algorithm>
#include <startile/apps/formats/digests.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/ranks.hpp>

namespace startile::cli {

/// Refuses the first file from which this rank read other settings than rank 0 did. Collective.
inline void compare_digests(const Ranks& ranks, const formats::Digests& own) {
  const auto first = ranks.from_root([&] {
    std::vector<std::size_t> hashes(own.size());
    std::ranges::transform(own, hashes.begin(), &formats::Digest::hash);
    return hashes;
  });
  ranks.together([&] {
    if (const auto at = std::ranges::mismatch(own, first, {}, &formats::Digest::hash).in1; at != own.end())
      throw InputError(at->path + " is not what rank 0 read: every rank must see the same file");
  });
}

}  // namespace startile::cli

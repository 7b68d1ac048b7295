// `--machine`: a machine that is not here.
#pragma once

#include <filesystem>
#include <startile/runtime/machine.hpp>

namespace startile::formats {

/// `here` gives the models, and the cores of a node that lists none. `memory_bytes` is as in SessionOptions.
Machine read_machine_file(const std::filesystem::path& path, const Machine& here, Index memory_bytes);

}  // namespace startile::formats

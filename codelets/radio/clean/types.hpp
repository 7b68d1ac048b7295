#pragma once

#include <startile/codelets/radio/types.hpp>

namespace startile::radio::detail {

#include <startile/codelets/radio/clean/types.math.h>

}  // namespace startile::radio::detail

#pragma once

#include <memory>
#include <startile/runtime/policy.hpp>

namespace startile::detail {

/// Our policy for mixed workers.
std::unique_ptr<scheduling::Policy> affinity_policy(const std::vector<scheduling::Worker>& workers);

}  // namespace startile::detail

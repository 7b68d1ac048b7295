#pragma once

#include <startile/apps/cli/driver.hpp>
#include <startile/runtime/detail/models/models.hpp>

namespace startile::cli {

std::string models_as_json(const detail::Models& models);
std::string models_as_text(const detail::Models& models);

}  // namespace startile::cli

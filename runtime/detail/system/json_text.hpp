#pragma once

#include <nlohmann/json.hpp>

namespace startile::detail {

/// Bytes that are not UTF-8, as in a file's name, are replaced. With no `indent` it is one line.
template <class Json>
std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace startile::detail

// Rows of named values, as a table or as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <startile/runtime/view.hpp>
#include <string>
#include <variant>
#include <vector>

namespace startile::formats {

/// NaN stands for no value, which is null in JSON.
using Record = std::vector<std::pair<std::string, std::variant<double, Index, std::string>>>;

/// Aligned under a `#` heading, with 12 digits. All rows have the same names, and no text has a blank.
std::string table_of(std::span<const Record> rows);
/// A `#` line of names and values.
std::string comment_of(const Record& record);

struct RecordList {
  std::string name;
  std::span<const Record> rows;
};
/// One object, with these values, then the members of the object `more`, and then these lists.
std::string json_of(const Record& values, std::span<const RecordList> lists);
std::string json_of(const Record& values, const nlohmann::ordered_json& more, std::span<const RecordList> lists);

}  // namespace startile::formats

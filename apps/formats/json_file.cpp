#include <fmt/format.h>

#include <cmath>
#include <set>
#include <startile/apps/formats/json_file.hpp>

namespace startile::formats {

using Json = JsonFile::Json;

namespace {

Json parsed(const TextFile& file) {
  const Place& place = file.place();
  std::vector<std::set<std::string>> seen;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 8) place.refuse("it is nested beyond the limit of 8");
    if (event == Json::parse_event_t::object_start) seen.emplace_back();
    if (event == Json::parse_event_t::object_end) seen.pop_back();
    if (event == Json::parse_event_t::key && !seen.back().insert(value.get<std::string>()).second)
      place.refuse("the key " + in_quotes(value.get<std::string>()) + " is given twice");
    return true;
  };
  try {
    return Json::parse(file.text(), check);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    place.refuse(fmt::format("it is not JSON: {}", what.substr(what.find(' ') + 1, 160)));
  }
}

}  // namespace

JsonFile::JsonFile(const std::filesystem::path& path, Index max_bytes)
    : place_{path.string()}, root_(parsed(TextFile(path, max_bytes))) {}

const Json::object_t& JsonFile::object(const Json& value, const std::string& name) const {
  if (!value.is_object()) refuse(name + " must be a JSON object");
  return value.get_ref<const Json::object_t&>();
}

double JsonFile::number(const Json& value, const std::string& name) const {
  if (!value.is_number()) refuse(fmt::format("{} must be a number, and is a JSON {}", name, value.type_name()));
  return value.get<double>();
}

Index JsonFile::count(const Json& value, const std::string& name, Index most) const {
  const double given = number(value, name);
  if (given >= 1 && given <= static_cast<double>(most) && given == std::floor(given)) return static_cast<Index>(given);
  refuse(fmt::format("{} is {}, and must be a whole number from 1 to {}", name, given, most));
}

void JsonFile::unknown(const std::string& key, const std::string& owner) const {
  refuse(fmt::format("{} has the unknown key {}", owner, in_quotes(key)));
}

}  // namespace startile::formats

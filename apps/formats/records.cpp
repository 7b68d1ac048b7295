#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <startile/apps/formats/records.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/runtime/detail/system/json_text.hpp>
#include <startile/runtime/detail/system/json_writer.hpp>

namespace startile::formats {

namespace {

using Value = Record::value_type::second_type;

std::string text_of(const Value& value) {
  if (const auto* number = std::get_if<double>(&value))
    return std::isnan(*number) ? "nan" : fmt::format("{:.12g}", *number);
  if (const auto* count = std::get_if<Index>(&value)) return std::to_string(*count);
  return on_one_line(std::get<std::string>(value));
}

/// nlohmann-json spells the values, so that a whole double keeps its ".0" and reads back as a float.
void write_members(detail::JsonWriter& json, const Record& record) {
  for (const auto& [name, value] : record)
    json.key(name).raw(std::visit([](const auto& held) { return detail::json_text(nlohmann::json(held)); }, value));
}

}  // namespace

std::string table_of(std::span<const Record> rows) {
  if (rows.empty()) return "# none\n";
  std::vector<std::vector<std::string>> lines(1);
  for (const auto& [name, value] : rows[0]) lines[0].push_back(name);
  for (const Record& row : rows) {
    lines.emplace_back();
    for (const auto& [name, value] : row) lines.back().push_back(text_of(value));
  }
  std::vector<std::size_t> widths(rows[0].size());
  for (const std::vector<std::string>& line : lines) {
    for (std::size_t c = 0; c < widths.size(); ++c) widths[c] = std::max(widths[c], line[c].size());
  }
  std::string text;
  for (const std::vector<std::string>& line : lines) {
    text += text.empty() ? '#' : ' ';
    for (std::size_t c = 0; c < widths.size(); ++c) text += fmt::format(" {:>{}}", line[c], widths[c]);
    text += '\n';
  }
  return text;
}

std::string comment_of(const Record& record) {
  std::string text;
  for (const auto& [name, value] : record)
    text += fmt::format("{} {} {}", text.empty() ? "#" : ",", name, text_of(value));
  return text + '\n';
}

std::string json_of(const Record& values, std::span<const RecordList> lists) {
  return json_of(values, nlohmann::ordered_json::object(), lists);
}

std::string json_of(const Record& values, const nlohmann::ordered_json& more, std::span<const RecordList> lists) {
  detail::JsonWriter json;
  write_members(json, values);
  for (const auto& [name, value] : more.items()) json.key(name).raw(detail::json_text(value));
  for (const auto& [name, rows] : lists) {
    json.key(name).open('[');
    for (const Record& row : rows) {
      write_members(json.line().open('{'), row);
      json.close();
    }
    json.line().close();
  }
  return json.finish();
}

}  // namespace startile::formats

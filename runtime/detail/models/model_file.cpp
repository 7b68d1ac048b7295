#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <sstream>
#include <startile/runtime/detail/models/model_file.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/json_text.hpp>

namespace startile::detail {

extern const std::string_view shipped_models;  // The files of perfmodels/, one after another.

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

namespace {

constexpr int schema = 1;
constexpr std::uintmax_t max_file_bytes = 64 << 20;
constexpr int max_nesting = 16;

/// The library would convert a number that does not fit. 1e18 leaves room to add two counts.
template <class Whole>
Whole whole_at(const Json& row, const char* key) {
  const double value = row.at(key);
  if (std::abs(value) > std::min(static_cast<double>(std::numeric_limits<Whole>::max()), 1e18))
    throw std::runtime_error("it is damaged");
  return static_cast<Whole>(value);
}

KeyedModel parse_entry(const Json& row, Source source) {
  KeyedModel entry{{row.at("codelet"), whole_at<int>(row, "version"), row.at("variant"), row.at("kind"),
                    row.at("device"), row.at("simd"), whole_at<int>(row, "busy")},
                   {row.at("latency"), row.at("price"), source, whole_at<Index>(row, "samples"),
                    whole_at<Index>(row, "runs"), row.at("error"), row.at("surprise")}};
  const Model& model = entry.model;
  bool sane = entry.key.busy > 0 && model.latency > 0 && model.latency < 1e6 && model.samples >= 0 && model.runs >= 0;
  for (const double price : model.price) sane = sane && price >= 0 && price < 1e6;
  if (!sane) throw std::runtime_error("it is damaged");
  return entry;
}

std::vector<KeyedModel> parse_document(const Json& document, Source source, Index* damaged = nullptr) {
  if (document.at("schema").get<double>() > schema) throw NewerSchema();
  std::vector<KeyedModel> entries;
  for (const Json& row : document.at("models").get_ref<const Json::array_t&>()) {
    try {
      entries.push_back(parse_entry(row, source));
    } catch (const std::exception&) {
      if (damaged == nullptr) throw;
      ++*damaged;
    }
  }
  return entries;
}

}  // namespace

std::vector<KeyedModel> read_model_file(const fs::path& file, Index* damaged) {
  if (fs::file_size(file) > max_file_bytes) throw std::runtime_error("it is larger than 64 MiB");
  const auto text = file_contents(file);
  if (!text) throw std::runtime_error("it cannot be read");
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > max_nesting) throw std::runtime_error("it is damaged");
    return true;
  };
  try {
    return parse_document(Json::parse(*text, limit_depth), Source::learned, damaged);
  } catch (const Json::exception&) {
    throw std::runtime_error("it is damaged, or not a file of models");
  }
}

bool is_model_file(const fs::path& file) {
  try {
    Index damaged = 0;
    if (!read_model_file(file, &damaged).empty() || damaged == 0) return true;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A damaged store may still be recognised by its first bytes.
  }
  const std::string own_start = fmt::format("{{\"schema\": {}, \"models\": [\n{{\"codelet\"", schema);
  std::ifstream stream(file, std::ios::binary);
  std::string start(own_start.size(), '\0');
  stream.read(start.data(), std::ssize(start));
  // A power cut can leave zeros in place of the end of a file.
  start.erase(start.find_last_not_of('\0') + 1);
  return stream.is_open() && !stream.bad() && own_start.starts_with(start);
}

std::string model_file_text(const Models& models) {
  std::string rows;
  for (const auto& [key, model] : models.entries()) {
    const Json row{{"codelet", key.codelet},    {"version", key.version},   {"variant", key.variant},
                   {"kind", key.kind},          {"device", key.device},     {"simd", key.simd},
                   {"busy", key.busy},          {"latency", model.latency}, {"price", model.price},
                   {"samples", model.samples},  {"runs", model.runs},       {"error", model.error},
                   {"surprise", model.surprise}};
    rows += (rows.empty() ? "\n" : ",\n") + json_text(row);
  }
  return fmt::format("{{\"schema\": {}, \"models\": [{}\n]}}\n", schema, rows);
}

Models read_shipped_models() {
  Models models;
  std::istringstream shipped{std::string(shipped_models)};
  while (!(shipped >> std::ws).eof()) {
    Json document;
    shipped >> document;
    for (const KeyedModel& entry : parse_document(document, Source::shipped)) models.offer(entry);
  }
  return models;
}

}  // namespace startile::detail

// Written directly, since a long series of profiles is too large to build first.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <startile/apps/formats/fields/tables.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/runtime/detail/json_text.hpp>

namespace startile::formats {

using namespace fields;

namespace {

std::string string_of(const std::string& text) { return startile::detail::json_text(nlohmann::json(text)); }

std::string number_of(double value) { return std::isfinite(value) ? shortest(value) : '"' + shortest(value) + '"'; }

std::string cell_of(const std::optional<Triple>& cell) {
  return cell ? fmt::format("[{}]", fmt::join(*cell, ", ")) : "null";
}

std::string profile_of(const Quantity& quantity, const Request& request, const Result& result, int axis) {
  std::string text = fmt::format(R"("profile": {{"axis": "{}")", "xyz"[axis]);
  if (!result.coordinates.empty()) {
    std::vector<std::string> values;
    std::ranges::transform(result.coordinates, std::back_inserter(values), number_of);
    text += fmt::format(",\n        \"coordinate\": [{}]", fmt::join(values, ", "));
  }
  const auto add = [&](const char* key, auto value_of) {
    std::vector<std::string> values;
    values.reserve(quantity.profile.size());
    for (const Statistics& plane : quantity.profile) values.push_back(value_of(plane));
    text += fmt::format(",\n        \"{}\": [{}]", key, fmt::join(values, ", "));
  };
  add("count", [](const Statistics& plane) { return std::to_string(plane.count); });
  for (const Op op : request.ops) {
    if (has_op(quantity, op)) add(name_of(op), [&](const Statistics& plane) { return number_of(plane[op]); });
  }
  return text + '}';
}

std::string histogram_of(const Histogram& histogram) {
  std::vector<std::string> edges;
  for (Index n = 0; n <= std::ssize(histogram.counts) && histogram.is_logarithmic; ++n)
    edges.push_back(number_of(histogram.edge(n)));
  return fmt::format(R"("histogram": {{"lo": {}, "hi": {}, "counts": [{}], "below": {}, "above": {}{}}})",
                     number_of(histogram.lo), number_of(histogram.hi), fmt::join(histogram.counts, ", "),
                     histogram.below, histogram.above,
                     edges.empty() ? "" : fmt::format(R"(, "edges": [{}])", fmt::join(edges, ", ")));
}

std::string quantity_of(const Quantity& quantity, const Request& request, const Result& result) {
  const Statistics& total = quantity.total;
  std::string text = fmt::format(R"(    {}: {{"count": {}, "nan": {}, "inf": {})", string_of(quantity.name),
                                 total.count, total.nan, total.inf);
  for (const Op op : request.ops) {
    if (has_op(quantity, op)) text += fmt::format(R"(, "{}": {})", name_of(op), number_of(total[op]));
  }
  const std::string next = ",\n      ";
  if (request.where) {
    text += next + fmt::format(R"("where": {{"min": {}, "max": {}, "nan": {}}})", cell_of(total.min_at),
                               cell_of(total.max_at), cell_of(total.nan_at));
  }
  if (request.profile) text += next + profile_of(quantity, request, result, *request.profile);
  if (request.histogram.bins > 0) text += next + histogram_of(quantity.histogram);
  return text + '}';
}

}  // namespace

void write_json(const Findings& findings, const TextSink& write) {
  write("{\"snapshots\": [");
  for (std::size_t n = 0; n < findings.results.size(); ++n) {
    const StoredSnapshot& stored = findings.snapshots[n];
    const Result& result = findings.results[n];
    std::vector<std::string> quantities;
    quantities.reserve(result.quantities.size());
    for (const Quantity& quantity : result.quantities)
      quantities.push_back(quantity_of(quantity, findings.request, result));
    write(fmt::format(
        "{}\n  {{\"source\": {}, \"time\": {}, \"shape\": {}, \"weights\": \"{}\", \"fields\": {{\n{}}}}}",
        n > 0 ? "," : "", string_of(stored.source), stored.time ? number_of(*stored.time) : "null",
        cell_of(result.box.size), weights_names[static_cast<int>(result.weights)], fmt::join(quantities, ",\n")));
  }
  write("]}\n");
}

}  // namespace startile::formats

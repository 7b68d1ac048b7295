// The results of `reduce` as JSON. They are streamed, since a long series of profiles is too large to build first.
#include <startile/apps/fields/formats/tables.hpp>
#include <startile/runtime/detail/system/json_writer.hpp>

namespace startile::formats {

using namespace fields;
using startile::detail::JsonWriter;

namespace {

void write_profile(JsonWriter& json, const Quantity& quantity, const Request& request, const Result& result, int axis) {
  const auto planes = [&](auto value_of) { return quantity.profile | std::views::transform(value_of); };
  json.line(6).key("profile").open('{').member("axis", std::string(1, "xyz"[axis]));
  if (!result.coordinates.empty()) json.line(8).member("coordinate", result.coordinates);
  json.line(8).member("count", planes(&Statistics::count));
  for (const Op op : request.ops) {
    if (has_op(quantity, op)) json.line(8).member(name_of(op), planes([&](const Statistics& one) { return one[op]; }));
  }
  json.close();
}

void write_histogram(JsonWriter& json, const Histogram& histogram) {
  json.line(6).key("histogram").open('{').member("lo", histogram.lo).member("hi", histogram.hi);
  json.member("counts", histogram.counts).member("below", histogram.below).member("above", histogram.above);
  if (histogram.is_logarithmic) {
    json.key("edges").open('[');
    for (Index n = 0; n <= std::ssize(histogram.counts); ++n) json.value(histogram.edge(n));
    json.close();
  }
  json.close();
}

void write_quantity(JsonWriter& json, const Quantity& quantity, const Request& request, const Result& result) {
  const Statistics& total = quantity.total;
  json.line(4).key(quantity.name).open('{');
  json.member("count", total.count).member("nan", total.nan).member("inf", total.inf);
  for (const Op op : request.ops) {
    if (has_op(quantity, op)) json.member(name_of(op), total[op]);
  }
  if (request.where) {
    json.line(6).key("where").open('{');
    json.member("min", total.min_at).member("max", total.max_at).member("nan", total.nan_at).close();
  }
  if (request.profile) write_profile(json, quantity, request, result, *request.profile);
  if (request.histogram.bins > 0) write_histogram(json, quantity.histogram);
  json.close();
}

}  // namespace

void write_json(const Findings& findings, const TextSink& write) {
  JsonWriter json(write, JsonWriter::NonFinite::as_string);
  json.key("snapshots").open('[');
  for (std::size_t n = 0; n < findings.results.size(); ++n) {
    const StoredSnapshot& stored = findings.snapshots[n];
    const Result& result = findings.results[n];
    json.line(2).open('{').member("source", stored.source).member("time", stored.time).member("shape", result.box.size);
    json.member("weights", weights_names[static_cast<int>(result.weights)]).key("fields").open('{');
    for (const Quantity& quantity : result.quantities) write_quantity(json, quantity, findings.request, result);
    json.close().close();
  }
  write(json.finish());
}

}  // namespace startile::formats

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <span>
#include <startile/apps/fields/formats/request_text.hpp>
#include <startile/apps/formats/flag_values.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

using namespace fields;

namespace {

[[noreturn]] void refuse(const std::string& flag, std::string_view text, const std::string& form) {
  throw InputError(fmt::format("`{}` is {}, and must be {}", flag, in_quotes(text), form));
}

std::size_t choice_of(const std::string& flag, const std::string& text, std::span<const char* const> names) {
  const auto at = std::ranges::find(names, lower_case(text));
  if (at == names.end()) refuse(flag, text, fmt::format("one of {}", fmt::join(names, ", ")));
  return at - names.begin();
}

std::vector<std::string> names_of(const std::string& flag, std::string_view text) {
  const Words names = split_fields(text, ',');
  if (std::ranges::count(names, "") > 0) refuse(flag, text, "names between commas");
  return {names.begin(), names.end()};
}

std::vector<Op> ops_of(const std::string& text) {
  std::vector<Op> ops;
  for (const std::string& name : names_of("--ops", text)) {
    const auto at = std::ranges::find(op_names, lower_case(name));
    if (at == op_names.end())
      throw InputError(fmt::format("`--ops` names {}, and takes only {}", in_quotes(name), fmt::join(op_names, ", ")));
    const auto op = static_cast<Op>(at - op_names.begin());
    if (std::ranges::count(ops, op) == 0) ops.push_back(op);
  }
  return ops;
}

Derived derived_of(Derived::Kind kind, const std::string& flag, std::string_view text) {
  const std::size_t equals = text.find('=');
  const bool has_default = kind == Derived::Kind::vector || kind == Derived::Kind::alfven;
  const std::string name(equals != std::string::npos ? split_fields(text, '=')[0] : has_default ? flag.substr(2) : "");
  if (name.empty() || name.find(',') != std::string::npos) refuse(flag, text, "a name, `=`, and what it is made of");
  return {kind, name, names_of(flag, text.substr(equals + 1))};
}

Words three_of(const std::string& flag, const std::string& text, bool one_will_do) {
  Words parts = split_fields(text, ',');
  if (parts.size() == 1 && one_will_do) parts.resize(3, parts[0]);
  if (parts.size() != 3) refuse(flag, text, one_will_do ? "one number, or three as X,Y,Z" : "three numbers, as X,Y,Z");
  return parts;
}

void set_box(Request& request, const std::string& text, const Triple& size) {
  const std::string form = "X0:X1,Y0:Y1,Z0:Z1";
  parse_spans("--box", text, form, {size.begin(), size.end()});
  const std::vector<Span> spans = parse_spans("--box", text, form, std::vector(3, Request::edge));
  request.box_first = on_each_axis([&](int a) { return spans[a].first; });
  request.box_end = on_each_axis([&](int a) { return spans[a].first + spans[a].count; });
}

}  // namespace

bool set_request(Request& request, const std::string& flag, const std::string& value, const Triple& size) {
  const auto& kinds = Derived::kind_names;
  if (const auto at = std::ranges::find(kinds, flag.starts_with("--") ? flag.substr(2) : ""); at != kinds.end()) {
    request.derived.push_back(derived_of(static_cast<Derived::Kind>(at - kinds.begin()), flag, value));
  } else if (flag == "--ops") {
    request.ops = ops_of(value);
  } else if (flag == "--fields") {
    request.fields = lower_case(value) == "none" ? std::vector<std::string>() : names_of(flag, value);
  } else if (flag == "--box") {
    set_box(request, value, size);
  } else if (flag == "--profile") {
    const std::string axis = lower_case(value);
    if (axis != "x" && axis != "y" && axis != "z") refuse(flag, value, "x, y or z");
    request.profile = axis[0] - 'x';
  } else if (flag == "--histogram") {
    request.histogram.bins = parse_count(flag, value, 1, max_bins);
  } else if (flag == "--range") {
    const Words ends = split_fields(value, ':');
    const std::array range{to_number(ends[0]).value_or(NAN), to_number(ends.back()).value_or(NAN)};
    if (ends.size() != 2 || !(range[0] < range[1])) refuse(flag, value, "LO:HI, two finite numbers with LO under HI");
    request.histogram.range = range;
  } else if (flag == "--spacing") {
    const Words parts = three_of(flag, value, true);
    std::array<double, 3> spacing{};
    for (int a = 0; a < 3; ++a) spacing[a] = to_number(parts[a]).value_or(0);
    if (std::ranges::min(spacing) <= 0) refuse(flag, value, "finite and above 0");
    request.spacing = spacing;
  } else if (flag == "--weights") {
    request.weights = static_cast<Weights>(choice_of(flag, value, weights_names));
  } else if (flag == "--log-bins") {
    request.histogram.is_logarithmic = true;
  } else if (flag == "--skip-nan") {
    request.skip_nan = true;
  } else if (flag == "--where") {
    request.where = true;
  } else {
    return false;
  }
  return true;
}

System parse_system(const std::string& text) { return static_cast<System>(choice_of("--coords", text, system_names)); }

Triple parse_triple(const std::string& flag, const std::string& text, Index least, bool one_will_do) {
  const Words parts = three_of(flag, text, one_will_do);
  return on_each_axis([&](int a) { return parse_count(flag, parts[a], least, max_side); });
}

}  // namespace startile::formats

// A Sentinel-1 swath as topsStack and topsApp store it, such as IW1.xml.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/formats/xml.hpp>
#include <startile/apps/sar/formats/products.hpp>
#include <startile/apps/sar/formats/tops_phases.hpp>
#include <startile/apps/sar/formats/utc.hpp>

namespace startile::formats {

namespace {

XmlNode required(const XmlNode& owner, const char* name) {
  const XmlNode found = owner.component(name);
  if (!found) owner.place().refuse(fmt::format("{} has no component `{}`", in_quotes(owner.attribute("name")), name));
  return found;
}

double number(const XmlNode& owner, const char* name) {
  return owner.place().number(owner.property(name), fmt::format("`{}`", name));
}

double positive(const XmlNode& owner, const char* name) {
  const double value = number(owner, name);
  if (value <= 0) owner.place().refuse(fmt::format("`{}` is {}, and must be above 0", name, value));
  return value;
}

/// Returns the numbers in a property that Python printed as a list.
std::vector<double> numbers(const XmlNode& owner, const char* name) {
  constexpr std::string_view marks = "[](),\r\n";
  std::string text = owner.property(name);
  // NumPy 2 prints its scalars with their type.
  for (std::size_t at = 0; (at = text.find("np.float64", at)) != std::string::npos;) text.erase(at, 10);
  std::ranges::replace_if(
      text, [&](char c) { return marks.find(c) != std::string_view::npos; }, ' ');
  std::vector<double> values;
  for (const std::string_view word : split_words(text))
    values.push_back(owner.place().number(word, fmt::format("a part of `{}`", name)));
  if (values.empty()) owner.place().refuse(fmt::format("`{}` is empty", name));
  return values;
}

double seconds(const XmlNode& owner, const char* name) {
  return to_utc(owner.property(name), fmt::format("`{}`", name), owner.place()).since(0);
}

/// Returns the satellite's speed halfway through the burst.
double speed(const XmlNode& burst) {
  std::map<double, double> speeds;
  for (const XmlNode& state : required(required(burst, "orbit"), "state_vectors").children("component")) {
    const std::vector<double> v = numbers(state, "velocity");
    if (v.size() != 3) burst.place().refuse("a `velocity` does not have three parts");
    speeds[seconds(state, "time")] = std::hypot(v[0], v[1], v[2]);
  }
  const double middle = (seconds(burst, "sensingstart") + seconds(burst, "sensingstop")) / 2;
  const auto after = speeds.upper_bound(middle);
  if (after == speeds.begin() || after == speeds.end())
    burst.place().refuse("its `state_vectors` do not span the burst");
  const auto before = std::prev(after);
  return std::lerp(before->second, after->second, (middle - before->first) / (after->first - before->first));
}

RangePolynomial range_polynomial(const XmlNode& node) {
  return {numbers(node, "coeffs"), number(node, "mean"), positive(node, "norm")};
}

XmlNode find_burst(const XmlNode& root, Index burst, std::string_view burst_parameter) {
  const XmlNode bursts = root.component("instance").component("bursts");
  const Index count = std::ssize(bursts.children("component"));
  if (count == 0) root.place().refuse("it has no `instance/bursts`, so it is not a TOPS swath such as IW1.xml");
  if (burst == 0 && count > 1)
    root.place().refuse(fmt::format("it has {} bursts: choose one with {}", count, parameter(burst_parameter)));
  const XmlNode found = burst == 0 ? bursts.child("component") : bursts.component(fmt::format("burst{}", burst));
  if (!found) root.place().refuse(fmt::format("it has no burst {} among its {}", burst, count));
  return found;
}

/// Returns `burst_03` for burst_03.slc and its headers, and an empty string for a file that is not named as a burst.
std::string burst_stem(const std::filesystem::path& path) {
  const std::string name = path.filename();
  const std::size_t end = name.find(".slc");
  return name.starts_with("burst_") && end != std::string::npos ? name.substr(0, end) : "";
}

void check_burst_is_of(const XmlNode& root, const XmlNode& burst, const std::filesystem::path& image,
                       std::string_view burst_parameter) {
  const std::string stem = burst_stem(image);
  const auto has_it = [&](const XmlNode& one) {
    return burst_stem(one.component("image").property("file_name", "")) == stem;
  };
  if (stem.empty() || has_it(burst)) return;
  for (const XmlNode& other : root.component("instance").component("bursts").children("component")) {
    if (!has_it(other)) continue;
    root.place().refuse(fmt::format("{} is its {}, but {} chooses {}", image.filename().string(),
                                    lower_case(other.attribute("name")), parameter(burst_parameter),
                                    lower_case(burst.attribute("name"))));
  }
}

}  // namespace

std::optional<std::string> tops_swath_of(const RasterFile& image) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (const fs::path& file : image.files) {
    for (const fs::path& path : {fs::absolute(file, ignored).lexically_normal(), fs::canonical(file, ignored)}) {
      const fs::path folder = path.parent_path();
      std::string swath = folder.string() + ".xml";
      if (!burst_stem(path).empty() && folder.filename().string().starts_with("IW") && is_present(swath)) return swath;
    }
  }
  // ESA's measurement files have names such as s1a-iw2-slc-vv-20200604t022312-....tiff.
  for (const fs::path& file : image.files) {
    const std::string name = lower_case(file.filename().string());
    const Words parts = split_fields(name, '-');
    if (parts.size() > 3 && parts[0].starts_with("s1") && (parts[1].starts_with("iw") || parts[1].starts_with("ew")) &&
        parts[2] == "slc")
      return "IWn.xml";
  }
  return std::nullopt;
}

Product read_tops_burst(const std::filesystem::path& path, Index burst_number, std::string_view burst_parameter,
                        const std::filesystem::path& image) {
  const XmlFile file(path);
  const XmlNode burst = find_burst(file.root(), burst_number, burst_parameter);
  const auto count = [&](const char* name) {
    return burst.place().count(burst.property(name), fmt::format("`{}`", name));
  };
  const double r0 = number(burst, "startingrange");
  const double dr = positive(burst, "rangepixelsize");
  const double dt = positive(burst, "azimuthtimeinterval");
  Product product{fmt::format("{} of {}", lower_case(burst.attribute("name")), path.string()),
                  count("numberoflines"),
                  count("numberofsamples"),
                  {positive(burst, "radarwavelength"), r0, dr}};
  product.phases = tops_phases({{product.samples, product.lines},
                                product.geometry,
                                dt,
                                speed(burst),
                                number(burst, "azimuthsteeringrate"),
                                range_polynomial(required(burst, "doppler")),
                                range_polynomial(required(burst, "azimuthfmrate"))});
  check_burst_is_of(file.root(), burst, image, burst_parameter);
  return product;
}

}  // namespace startile::formats

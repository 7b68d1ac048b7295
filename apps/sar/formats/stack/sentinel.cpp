#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numbers>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/gdal.hpp>
#include <startile/apps/sar/formats/readers.hpp>
#include <startile/apps/sar/formats/stack/sentinel.hpp>
#include <startile/runtime/detail/system/units.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// The files of a product.
class Safe {
 public:
  Safe(const fs::path& given, SarInputFiles& inputs) : inputs_(inputs), place_{given} {
    const fs::path path = given.filename() == "manifest.safe" ? folder_above(given) : given;
    is_zip_ = !is_folder(path);
    if (is_zip_) {
      const std::string root = "/vsizip/{" + fs::absolute(path).string() + '}';
      for (const std::string& member : unzipped([&] { return zip_reader().members(root); })) {
        if (member.find("__MACOSX") == std::string::npos) files_.insert(fmt::format("{}/{}", root, member));
      }
      inputs.data.push_back(path);
      return;
    }
    for (const fs::path& folder : {path, path / "annotation", path / "measurement"}) {
      for (const std::string& name : is_folder(folder) ? names_in(folder) : std::vector<std::string>())
        files_.insert(folder / name);
    }
  }

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] const std::set<std::string>& files() const { return files_; }

  [[nodiscard]] XmlFile xml(const std::string& name) const {
    if (is_zip_) return {name, unzipped([&] { return zip_reader().read(name, max_xml_bytes); })};
    return XmlFile(inputs_.settings.emplace_back(name));
  }

  [[nodiscard]] sar::Raster measurement(const fs::path& annotation) const {
    const std::string name =
        annotation.parent_path().parent_path() / "measurement" / (annotation.stem().string() + ".tiff");
    if (!files_.contains(name)) place_.refuse(fmt::format("it has no measurement/{}.tiff", annotation.stem().string()));
    return inputs_.open(name).raster;
  }

 private:
  template <class Step>
  std::invoke_result_t<Step> unzipped(Step step) const {
    try {
      return step();
    } catch (const InputError& error) {
      place_.refuse(on_one_line(error.what()));
    }
  }

  SarInputFiles& inputs_;
  Place place_;
  bool is_zip_ = false;
  std::set<std::string> files_;
};

void check_processor(const XmlFile& manifest) {
  const XmlNode software = manifest.root().descendant("safe:software");
  const std::optional<double> version = to_number(software.attribute("version"));
  if (version && *version < 2.425 && software.attribute("name").find("IPF") != std::string::npos) {
    software.place().refuse(
        fmt::format("its processor is IPF {:.2f}. The phase of a product older than IPF 2.43 needs a "
                    "correction for the antenna's pattern, which StarTile lacks",
                    *version));
  }
}

Utc time_at(const XmlNode& owner, const char* tag) {
  return to_utc(owner.at(tag).text(), fmt::format("`{}`", tag), owner.place());
}

std::vector<double> listed_numbers(const XmlNode& node) {
  const std::string text = node.text();
  std::vector<double> values;
  for (const std::string_view word : split_words(text)) values.push_back(node.place().number(word, "a part of a list"));
  if (values.empty()) node.place().refuse(fmt::format("a `{}` is empty", node.tag()));
  return values;
}

/// Returns the polynomial of the entry that is nearest in time. Old files have its terms as c0, c1 and c2.
RangePolynomial nearest_polynomial(const XmlNode& list, const char* tag, const Utc& time) {
  const std::vector<XmlNode> entries = list.children();
  if (entries.empty()) list.place().refuse(fmt::format("it has no `{}`", tag));
  const XmlNode entry = std::ranges::min(entries, {}, [&](const XmlNode& one) {
    return std::abs(time_at(one, "azimuthTime").since(time.day) - time.seconds);
  });
  constexpr double metres_per_second = startile::detail::speed_of_light / 2;
  return {entry.child("c0") ? std::vector{entry.number("c0"), entry.number("c1"), entry.number("c2")}
                            : listed_numbers(entry.at(tag)),
          entry.number("t0") * metres_per_second, metres_per_second};
}

/// Returns an empty box for a burst without data.
Box valid_part(const XmlNode& burst, const Shape& shape) {
  const std::vector<double> firsts = listed_numbers(burst.at("firstValidSample"));
  const std::vector<double> lasts = listed_numbers(burst.at("lastValidSample"));
  if (std::ssize(firsts) != shape.ny || std::ssize(lasts) != shape.ny)
    burst.place().refuse(fmt::format("a burst's valid samples are not listed for each of its {} lines", shape.ny));
  Box valid;
  double first = 0;
  auto last = static_cast<double>(shape.nx - 1);
  for (Index line = 0; line < shape.ny; ++line) {
    if (firsts[line] < 0) continue;
    if (valid.ny == 0) valid.y = line;
    valid.ny = line + 1 - valid.y;
    first = std::max(first, firsts[line]);
    last = std::min(last, lasts[line]);
  }
  return last < first ? Box{} : Box{std::llround(first), valid.y, std::llround(last - first) + 1, valid.ny};
}

SentinelSwath swath_of(const XmlNode& root, int number) {
  constexpr double light = startile::detail::speed_of_light;
  const auto side = [&](const char* path) { return root.place().count(root.at(path).text(), path); };
  const XmlNode general = root.at("generalAnnotation");
  const XmlNode image = root.at("imageAnnotation/imageInformation");
  SentinelSwath swath{
      root.at("adsHeader/missionId").text(),
      root.at("adsHeader/missionDataTakeId").text(),
      number,
      {},
      {side("swathTiming/samplesPerBurst"), side("swathTiming/linesPerBurst")},
      {0,
       image.number("azimuthTimeInterval"),
       {light / general.number("productInformation/radarFrequency"), light / 2 * image.number("slantRangeTime"),
        light / 2 / general.number("productInformation/rangeSamplingRate")}},
      general.number("productInformation/azimuthSteeringRate") * std::numbers::pi / 180,
      {},
      {}};
  for (const XmlNode& burst : root.at("swathTiming/burstList").children("burst")) {
    const Utc start = time_at(burst, "azimuthTime");
    const Utc middle{start.day,
                     start.seconds + swath.grid.line_spacing_s * static_cast<double>(swath.burst_shape.ny - 1) / 2};
    swath.bursts.push_back({start, valid_part(burst, swath.burst_shape),
                            nearest_polynomial(root.at("dopplerCentroid/dcEstimateList"), "dataDcPolynomial", middle),
                            nearest_polynomial(general.at("azimuthFmRateList"), "azimuthFmRatePolynomial", middle)});
  }
  for (const XmlNode& state : general.child("orbitList").children("orbit")) {
    const auto vector = [&](const XmlNode& parts) {
      return sar::Vector{parts.number("x"), parts.number("y"), parts.number("z")};
    };
    const Utc time = time_at(state, "time");
    swath.states.push_back({time.day, {time.seconds, vector(state.at("position")), vector(state.at("velocity"))}});
  }
  return swath;
}

/// An annotation's name is such as s1a-iw2-slc-vv-20200604t022312-….xml.
struct AnnotationName {
  std::string path;
  int swath;
  std::string polarisation;
};

std::vector<AnnotationName> annotations_in(const Safe& safe) {
  std::vector<AnnotationName> found;
  for (const std::string& file : safe.files()) {
    const fs::path path = file;
    if (path.filename() == "manifest.safe") check_processor(safe.xml(file));
    const std::string name = lower_case(path.filename().string());
    const Words parts = split_fields(name, '-');
    if (path.parent_path().filename() != "annotation" || !name.starts_with("s1") || !name.ends_with(".xml") ||
        parts.size() < 5)
      continue;
    if (parts[2] != "slc" || !(parts[1] == "iw1" || parts[1] == "iw2" || parts[1] == "iw3"))
      safe.place().refuse(fmt::format("it is not an SLC of the IW mode, since it holds {}", on_one_line(name)));
    found.push_back({file, parts[1].back() - '0', std::string(parts[3])});
  }
  if (found.empty()) safe.place().refuse("it has no annotation/s1*.xml, so it is not a Sentinel-1 product");
  return found;
}

}  // namespace

bool is_safe(const fs::path& path) {
  return is_folder(path) || path.filename() == "manifest.safe" || BinaryFile(path).start(2) == "PK";
}

std::vector<SentinelSwath> read_safe(const fs::path& path, const std::set<int>& swaths, SarInputFiles& inputs) {
  const Safe safe(path, inputs);
  const std::vector<AnnotationName> annotations = annotations_in(safe);
  const auto has = [&](const std::string& polarisation) {
    return std::ranges::count(annotations, lower_case(polarisation), &AnnotationName::polarisation) > 0;
  };
  std::string& chosen = inputs.choice.polarisation;
  for (const char* polarisation : {"HH", "VV", "HV", "VH"}) {
    if (chosen.empty() && has(polarisation)) chosen = polarisation;
  }
  if (!has(chosen)) safe.place().refuse(fmt::format("it has no image in the polarisation {}", chosen));
  inputs.uses_polarisation = true;

  std::vector<SentinelSwath> found;
  for (const auto& [name, number, polarisation] : annotations) {
    if (polarisation != lower_case(chosen) || (!swaths.empty() && !swaths.contains(number))) continue;
    const XmlFile annotation = safe.xml(name);
    if (annotation.root().child("swathTiming").child("burstList").children("burst").empty()) continue;
    SentinelSwath& swath = found.emplace_back(swath_of(annotation.root(), number));
    swath.pixels = safe.measurement(name);
    const Index lines = std::ssize(swath.bursts) * swath.burst_shape.ny;
    if (swath.pixels.samples != swath.burst_shape.nx || swath.pixels.lines != lines) {
      throw InputError(fmt::format("{} is {} lines x {} samples, but its annotation's bursts make {} x {}",
                                   swath.pixels.name, swath.pixels.lines, swath.pixels.samples, lines,
                                   swath.burst_shape.nx));
    }
  }
  if (found.empty() && swaths.empty()) safe.place().refuse("it has no bursts");
  if (found.empty()) safe.place().refuse(fmt::format("it has no bursts in IW{}", fmt::join(swaths, " or IW")));
  return found;
}

}  // namespace startile::formats

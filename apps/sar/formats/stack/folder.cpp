#include <fmt/format.h>
#include <fmt/ranges.h>
#include <libdeflate.h>

#include <startile/apps/formats/earlier_outputs.hpp>
#include <startile/apps/formats/json_file.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/stack/dem.hpp>
#include <startile/apps/sar/formats/stack/folder.hpp>
#include <startile/apps/sar/formats/utc.hpp>
#include <startile/runtime/detail/system/json_text.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr int stack_schema = 1;
constexpr std::array geometry_names{"lon", "lat", "hgt", "los"};

bool is_stack_summary(const fs::path& path) { return starts_like(path, {R"({"schema":*,"reference":*,"lines":*)"}); }

/// Returns a CRC-32 of the DEM's places and heights, to the centimetre, at 17 by 17 spots of the scene.
std::string dem_checksum(const sar::Dem& dem, const sar::Acquisition& reference, const sar::StackGrid& stack) {
  constexpr int steps = 16;
  std::vector<long long> found;
  for (int n = 0; n < (steps + 1) * (steps + 1); ++n) {
    const auto along = [](int step, Index side) { return step * static_cast<double>(side - 1) / steps; };
    const auto point =
        sar::rdr2geo(reference.orbit, stack.grid,
                     {along(n / (steps + 1), stack.shape.ny), along(n % (steps + 1), stack.shape.nx)}, 0);
    if (!point) continue;
    const sar::Geodetic place = sar::geodetic(*point);
    double x = place.lon_deg;
    double y = place.lat_deg;
    dem.locate({&x, 1}, {&y, 1});
    if (!(std::abs(x) + std::abs(y) < 1e9)) continue;
    const Box post{std::clamp<Index>(std::llround(x), 0, dem.posts.nx - 1),
                   std::clamp<Index>(std::llround(y), 0, dem.posts.ny - 1), 1, 1};
    float height = 0;
    dem.read(post, &height);
    found.insert(found.end(),
                 {std::llround(10 * x), std::llround(10 * y), std::abs(height) < 1e5 ? std::llround(100 * height) : 0});
  }
  return fmt::format("checksum {:08x}", libdeflate_crc32(0, found.data(), found.size() * sizeof(found[0])));
}

sar::Sink<double> narrowed_to(const sar::Sink<float>& sink) {
  return {.write = [write = sink.write](const Box& box, In<double> tile) {
    std::vector<float> narrow(box.size());
    for (Index y = 0; y < box.ny; ++y)
      std::transform(tile.row(y), tile.row(y) + box.nx, &narrow[y * box.nx],
                     [](double value) { return static_cast<float>(value); });
    write(box, {narrow.data(), tile.shape});
  }};
}

}  // namespace

StackFolder::StackFolder(StackSettings settings, SarInputFiles& inputs) : settings_(std::move(settings)) {
  if (settings_.folder.empty()) throw InputError(parameter("output") + " is empty: name a folder");
  if (!settings_.folder.has_filename()) settings_.folder = settings_.folder.parent_path();
  const auto [earlier_settings, earlier_dates] = read_earlier_summary();
  for (const Json& date : earlier_dates) settings_.choice.earlier_orbits.insert(date["orbit"]);
  for (Scene& scene : read_scenes(settings_.products, settings_.choice, inputs))
    dates_.push_back({std::move(scene), ""});
  const Scene& reference = dates_[0].scene;
  if (dates_.size() == 1)
    throw InputError(
        fmt::format("all products are of the acquisition of {}: add one of another date", reference.acquisition.name));
  const sar::StackGrid stack = sar::stack_grid(reference.acquisition);
  const std::optional<Box> window = settings_.window(stack.shape);
  sar::Coregistration& request = request_.emplace(sar::Coregistration{reference.acquisition,
                                                                      {},
                                                                      open_dem(settings_.dem, settings_.geoid, inputs),
                                                                      settings_.refines,
                                                                      window,
                                                                      settings_.tile});
  const Box box = window.value_or(Box{0, 0, stack.shape.nx, stack.shape.ny});
  shape_ = {box.nx, box.ny};

  std::set<int> swaths;
  for (const sar::Burst& burst : reference.acquisition.bursts) {
    if (reference.acquisition.is_tops) swaths.insert(burst.swath);
  }
  const sar::RadarGrid& grid = stack.grid;
  summary_ = {{"schema", stack_schema},
              {"reference", reference.date},
              {"lines", box.ny},
              {"samples", box.nx},
              {"first_time", iso_time({reference.acquisition.day, grid.time_of(static_cast<double>(box.y))})},
              {"line_spacing", grid.line_spacing_s},
              {"starting_range", grid.range_of(static_cast<double>(box.x))},
              {"range_spacing", grid.range.range_spacing_m},
              {"wavelength", grid.range.wavelength_m},
              {"look_side", grid.looks_left ? "left" : "right"},
              {"settings",
               {{"reference", fmt::format("{} in {} x {} pixels", reference.identity, stack.shape.ny, stack.shape.nx)},
                {"orbit of the reference", reference.orbit},
                {"pol", inputs.choice.polarisation},
                {"frequency", inputs.choice.frequency},
                {"swaths", fmt::format("{}", fmt::join(swaths, ","))},
                {"window", fmt::format("{}:{},{}:{}", box.y, box.y + box.ny, box.x, box.x + box.nx)},
                {"refine", settings_.refines ? "auto" : "none"},
                {"DEM or geoid", dem_checksum(request.dem, reference.acquisition, stack)}}},
              {"dates", earlier_dates}};
  if (!earlier_settings.is_null()) check_same_settings(earlier_settings);
  for (Date& date : dates_) {
    name_date(date, &date == dates_.data());
    if (&date != dates_.data()) request.secondaries.push_back(date.scene.acquisition);
  }
}

std::pair<StackFolder::Json, StackFolder::Json> StackFolder::read_earlier_summary() const {
  Json dates = Json::object();
  if (!is_present(summary_path())) {
    const fs::path images = settings_.folder / "SLC";
    for (const std::string& date : is_folder(images) ? names_in(images) : std::vector<std::string>()) {
      if (is_present(slc_path(date)))
        Place{slc_path(date)}.refuse(
            "it exists, and no coregister.json says on which grid it lies: choose another folder");
    }
    return {nullptr, dates};
  }
  if (!is_stack_summary(summary_path())) Place{summary_path()}.refuse("it exists, and is not the summary of a stack");
  const JsonFile file(summary_path(), 64 << 20);
  const auto member = [&](const JsonFile::Json& owner, const std::string& key) -> const JsonFile::Json& {
    if (!owner.contains(key)) file.refuse(fmt::format("it has no {}", in_quotes(key)));
    return owner.at(key);
  };
  if (member(file.root(), "schema") != stack_schema) file.refuse("a later version of StarTile wrote it");
  for (const auto& [name, date] : file.object(member(file.root(), "dates"), "dates")) {
    if (name.find_first_not_of("0123456789_") != std::string::npos)
      file.refuse(in_quotes(name) + " is not a date's name");
    for (const char* key : {"azimuth_shift", "range_shift"}) static_cast<void>(file.number(member(date, key), key));
    for (const char* key : {"acquisition", "bursts", "orbit"}) {
      if (!member(date, key).is_string()) file.refuse(fmt::format("the `{}` of {} is not text", key, name));
    }
    if (is_present(slc_path(name))) dates[name] = date;
  }
  return {file.object(member(file.root(), "settings"), "settings"), dates};
}

void StackFolder::check_same_settings(const Json& earlier) const {
  for (const auto& [key, value] : summary_["settings"].items()) {
    if (earlier.value(key, Json()) == value) continue;
    Place{summary_path()}.refuse(
        fmt::format("its stack was made with another {}: {}, where this job has {}. Choose another folder", key,
                    detail::json_text(earlier.value(key, Json())), detail::json_text(value)));
  }
}

fs::path StackFolder::slc_path(const std::string& date) const {
  return settings_.folder / "SLC" / date / (date + ".slc");
}

bool StackFolder::is_whole(const fs::path& raster, Index pixel_bytes) const {
  std::error_code absent;
  return static_cast<Index>(fs::file_size(raster, absent)) == shape_.size() * pixel_bytes;
}

bool StackFolder::has_files_of(const std::string& date, bool is_reference) const {
  const auto has_offsets = [&](const char* axis) { return is_whole(settings_.folder / "offsets" / date / axis, 8); };
  return is_whole(slc_path(date), 8) &&
         (is_reference || !settings_.with_offsets || (has_offsets("azimuth.off") && has_offsets("range.off")));
}

void StackFolder::name_date(Date& date, bool is_reference) {
  Json& listed = summary_["dates"];
  const Scene& scene = date.scene;
  for (int n = 1; date.name.empty(); ++n) {
    const std::string name = n == 1 ? scene.date : fmt::format("{}_{}", scene.date, n);
    if (!listed.contains(name) || listed[name]["acquisition"] == scene.identity) date.name = name;
  }
  Json& entry = listed[date.name];
  if (entry.is_object() && is_whole(slc_path(date.name), 8)) {
    const auto refuse = [&](const std::string& fault) {
      Place{slc_path(date.name)}.refuse(fault + ". Remove this image to compute its date again");
    };
    if (entry["bursts"] != scene.extent)
      refuse(fmt::format("its bursts were {}, and the products now give {}",
                         on_one_line(entry["bursts"].get<std::string>()), scene.extent));
    if (!has_files_of(date.name, is_reference)) refuse("it was made without " + parameter("offsets"));
    date.is_new = false;
    // A shift holds only for the orbit against which it was measured.
    date.scene.acquisition.known_shift =
        entry["orbit"] == scene.orbit ? sar::Shift{entry["azimuth_shift"], entry["range_shift"]} : sar::Shift{};
    return;
  }
  entry = {{"acquisition", scene.identity},
           {"azimuth_shift", 0.0},
           {"bursts", scene.extent},
           {"filled_pixels", 0},
           {"orbit", scene.orbit},
           {"perpendicular_baseline", 0.0},
           {"products", scene.products},
           {"range_shift", 0.0},
           {"refined", false}};
}

void StackFolder::open(Outputs& outputs, const Ranks& ranks, bool is_dry) {
  // Returns false if a dry run lacks the folder, whose files then need no check.
  const auto enter = [&](const fs::path& folder) {
    return ranks.from_root([&] {
      if (folder != settings_.folder) outputs.make_folder(folder.parent_path());
      outputs.make_folder(folder);
      return !is_dry || is_folder(folder);
    });
  };
  const auto ignore = [](const Box&, auto) {};
  const auto doubles = [&](const fs::path& path) -> sar::Sink<double> {
    return enter(path.parent_path()) ? FlatOutput<double>(outputs, path, shape_, "bip").sink()
                                     : sar::Sink<double>{{}, ignore};
  };
  if (is_dry) outputs.will_change(settings_.folder);
  if (enter(settings_.folder))
    summary_file_ = outputs.create(summary_path(), {"the summary of a stack", is_stack_summary});
  for (const Date& date : dates_) {
    const bool is_reference = &date == dates_.data();
    sar::DateSinks sinks;
    const fs::path path = slc_path(date.name);
    if (date.is_new) sinks.slc.write = ignore;
    if (date.is_new && enter(path.parent_path()))
      sinks.slc = images_.try_emplace(date.name, outputs, path, shape_, "slc").first->second.sink();
    if (date.is_new && settings_.with_offsets && !is_reference) {
      sinks.azimuth_offsets = doubles(settings_.folder / "offsets" / date.name / "azimuth.off");
      sinks.range_offsets = doubles(settings_.folder / "offsets" / date.name / "range.off");
    }
    is_reference ? void(sinks_.reference = sinks.slc) : sinks_.secondaries.push_back(sinks);
  }

  const auto geometry = [&](const char* name) {
    return settings_.folder / "geom_reference" / (std::string(name) + ".rdr");
  };
  const auto has_geometry = [&] {
    return std::ranges::all_of(geometry_names, [&](const char* name) { return is_whole(geometry(name), 8); });
  };
  if (!settings_.with_geometry || (!dates_[0].is_new && ranks.from_root(has_geometry))) return;
  sinks_.geometry = {
      doubles(geometry("lon")), doubles(geometry("lat")), doubles(geometry("hgt")), {{}, ignore}, {{}, ignore}};
  if (!enter(geometry("los").parent_path())) return;
  const FlatOutput<float> sight(outputs, geometry("los"), {shape_.nx, shape_.ny, 2}, "bil");
  sinks_.geometry.incidence_deg = narrowed_to(sight.sink(0));
  sinks_.geometry.azimuth_deg = narrowed_to(sight.sink(1));
}

std::vector<std::string> StackFolder::warnings_for(const Date& date, const sar::DateResult& own,
                                                   const sar::StackResult& all) const {
  std::vector<std::string> warnings;
  // The offsets and the resampler's border always cost a few pixels.
  const double percent =
      100.0 * static_cast<double>(own.filled_pixels - all.pixels_outside_bursts - all.pixels_without_ground) /
      static_cast<double>(shape_.size());
  if (percent >= 1)
    warnings.push_back(fmt::format("{} does not cover {:.1f}% of the stack, and is 0 there", date.name, percent));
  if (settings_.refines && !(own.is_azimuth_refined && own.is_range_refined)) {
    warnings.push_back(
        fmt::format("{} keeps a shift of 0 in {}, since no measurement links it to the reference there: "
                    "the dates have lost coherence, or share too few pixels or bursts",
                    date.name,
                    own.is_range_refined     ? "azimuth"
                    : own.is_azimuth_refined ? "range"
                                             : "azimuth and range"));
  }
  return warnings;
}

std::vector<std::string> StackFolder::write(const sar::StackResult& result) {
  std::vector<std::string> warnings;
  if (const Index missing = result.pixels_without_ground; missing > 0) {
    warnings.push_back(fmt::format("{} gives no ground point for {:.3g}% of the stack, and every secondary is 0 there",
                                   settings_.dem,
                                   100.0 * static_cast<double>(missing) / static_cast<double>(shape_.size())));
  }
  Json& listed = summary_["dates"];
  listed[dates_[0].name]["filled_pixels"] = result.pixels_outside_bursts;
  for (std::size_t n = 1; n < dates_.size(); ++n) {
    if (!dates_[n].is_new) continue;
    const sar::DateResult& own = result.secondaries[n - 1];
    listed[dates_[n].name].update({{"azimuth_shift", own.shift.lines},
                                   {"range_shift", own.shift.samples},
                                   {"refined", own.is_azimuth_refined || own.is_range_refined},
                                   {"filled_pixels", own.filled_pixels},
                                   {"perpendicular_baseline", own.perpendicular_baseline_m}});
    std::ranges::copy(warnings_for(dates_[n], own, result), std::back_inserter(warnings));
  }
  listed = nlohmann::json(listed);  // Sorts the dates.
  summary_file_->append(detail::json_text(summary_, 2) + '\n');
  return warnings;
}

std::vector<std::string> StackFolder::new_dates() const {
  std::vector<std::string> names;
  for (const Date& date : dates_) {
    if (date.is_new) names.push_back(date.name);
  }
  return names;
}

sar::Raster StackFolder::image_of(const std::string& date) const {
  const auto own = images_.find(date);
  if (own == images_.end()) return is_whole(slc_path(date), 8) ? open_raster(slc_path(date)).raster : sar::Raster{};
  return {date,
          shape_.ny,
          shape_.nx,
          sar::PixelType::complex64,
          nullptr,
          0,
          [image = own->second](const Box& box, void* to) {
            const std::vector<std::complex<float>> lines = image.read_lines(box.y, box.ny);
            for (Index y = 0; y < box.ny; ++y)
              std::copy_n(&lines[y * image.shape().nx + box.x], box.nx,
                          static_cast<std::complex<float>*>(to) + y * box.nx);
          }};
}

}  // namespace startile::formats

// Images in HDF5: the SLCs of NISAR's and OPERA's products, and any dataset that is named.
#include <fmt/ranges.h>

#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/readers.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr std::array<std::string_view, 6> polarisations{"HH", "VV", "HV", "VH", "RH", "RV"};

/// A group that holds an image for each polarisation.
struct ImageGroup {
  std::string path;
  std::string frequency = {};
  bool is_rslc = false;
};

std::vector<ImageGroup> image_groups() {
  std::vector<ImageGroup> groups;
  for (const char* frequency : {"A", "B"}) {
    for (const char* root : rslc_roots)
      groups.push_back({fmt::format("{}swaths/frequency{}", root, frequency), frequency, true});
    for (const char* band : {"LSAR", "SSAR"})
      groups.push_back({fmt::format("/science/{}/GSLC/grids/frequency{}", band, frequency), frequency});
  }
  // OPERA's CSLC products, in their present layout and their first one.
  groups.push_back({"/data"});
  groups.push_back({"/science/SENTINEL1/CSLC/grids"});
  return groups;
}

/// Returns the path of the dataset that `choice` stands for.
std::string find_image(const Hdf5File& file, const RasterChoice& choice, const Place& place) {
  const std::string frequency = choice.frequency.empty() ? "A" : choice.frequency;
  for (const ImageGroup& group : image_groups()) {
    if (!group.frequency.empty() && group.frequency != frequency) continue;
    std::vector<std::string_view> present;
    std::ranges::copy_if(polarisations, std::back_inserter(present), [&](std::string_view name) {
      return file.has_values(fmt::format("{}/{}", group.path, name));
    });
    if (present.empty()) continue;
    const std::string_view wanted = choice.polarisation.empty() ? present[0] : choice.polarisation;
    if (std::ranges::count(present, wanted) == 0)
      place.refuse(fmt::format("{} has no polarisation {}, only {}", group.path, wanted, fmt::join(present, ", ")));
    return fmt::format("{}/{}", group.path, wanted);
  }
  place.refuse(
      fmt::format("it has no image in the frequency{} group of a NISAR RSLC or GSLC, or in the /data group of an OPERA "
                  "CSLC: name a dataset, as {}:/PATH",
                  frequency, place.file));
}

/// Reads the coordinates that lie beside a geocoded image.
std::optional<MapGrid> grid_in(const Hdf5File& file, const std::string& group) {
  for (const char* ending : {"Coordinates", "_coordinates"}) {
    const std::string across = group + "/x" + ending;
    const std::string down = group + "/y" + ending;
    if (!file.has_values(across) || !file.has_values(down)) continue;
    const std::vector<double> x = file.numbers(across, sar::max_side);
    const std::vector<double> y = file.numbers(down, sar::max_side);
    const auto step = [](const std::vector<double>& at) {
      return (at.back() - at[0]) / static_cast<double>(at.size() - 1);
    };
    const std::string projection = group + "/projection";
    const double epsg =
        file.has_values(projection) && file.is_number(projection) ? file.numbers(projection, 1).at(0) : 0;
    if (x.size() > 1 && y.size() > 1) return MapGrid{x[0], y[0], step(x), step(y), epsg};
  }
  return std::nullopt;
}

}  // namespace

std::optional<DatasetName> DatasetName::of(const std::string& name) {
  if (is_present(name)) return std::nullopt;
  DatasetName parts;
  for (const std::string_view driver : {"hdf5:", "netcdf:"}) {
    if (lower_case(name).starts_with(driver)) parts.driver = name.substr(0, driver.size());
  }
  const std::string rest = name.substr(parts.driver.size());
  std::size_t end = rest.starts_with('"') ? rest.find("\":", 1) : std::string::npos;
  if (end != std::string::npos) {
    parts.file = rest.substr(1, end++ - 1);
  } else {
    // A file's own name may hold colons. Failing a file that is present, a driver's name ends at the first.
    const auto is_file = [&](std::size_t at) {
      return is_present(rest.substr(0, at)) && !is_folder(rest.substr(0, at));
    };
    for (end = rest.find(':'); end != std::string::npos && !is_file(end);) end = rest.find(':', end + 1);
    if (end == std::string::npos && !parts.driver.empty()) end = rest.find(':');
    if (end == std::string::npos) return std::nullopt;
    parts.file = rest.substr(0, end);
  }
  parts.dataset = rest.substr(end + 1);
  return parts;
}

std::string DatasetName::text() const { return fmt::format("{}\"{}\":{}", driver, file, dataset); }

RasterFile open_hdf5_image(const fs::path& path, const std::string& dataset, const RasterChoice& choice) {
  const std::shared_ptr<Hdf5File> file = open_hdf5(path);
  // GDAL stores an image in netCDF upside down, and turns it back as it reads.
  if (file->has_attribute("/", "GDAL"))
    return open_with_gdal(dataset.empty() ? path.string() : DatasetName{"NETCDF:", path, dataset}.text());
  const std::size_t start = dataset.find_first_not_of('/');
  const std::string found =
      start == std::string::npos ? find_image(*file, choice, {path}) : '/' + dataset.substr(start);
  const Place place{path.string() + ':' + found};
  if (file->is_group(found)) place.refuse("it is a group: name a dataset in it");
  const std::shared_ptr<Hdf5Array> image = file->array(found);
  if (image->shape.size() != 2) place.refuse("it is not an image of two dimensions");
  check_sides(image->shape[0], image->shape[1], place);

  RasterFile opened{{path, image->shape[0], image->shape[1], pixel_type_of(image->element)}, {path}};
  opened.raster.read = [image](const Box& box, void* to) { image->read({box.y, box.x}, {box.ny, box.nx}, to); };
  opened.raster.band_lines = image->chunk.empty() ? 0 : image->chunk[0];
  opened.limit_memory = [image](Index bytes) { return image->limit_memory(bytes); };
  opened.coding = image->coding;

  const std::string holder = found.substr(0, found.rfind('/'));
  const std::string leaf = found.substr(holder.size() + 1);
  opened.grid = grid_in(*file, holder);
  std::ranges::copy(file->usage().other_files, std::back_inserter(opened.files));
  for (const ImageGroup& group : image_groups()) {
    if (group.path != holder || std::ranges::count(polarisations, leaf) == 0) continue;
    opened.chosen = {group.frequency, leaf};
    if (group.is_rslc) opened.rslc = path;
  }
  return opened;
}

}  // namespace startile::formats

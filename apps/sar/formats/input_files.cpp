#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/formats/text.hpp>
#include <startile/apps/sar/formats/input_files.hpp>
#include <startile/apps/sar/formats/readers.hpp>

namespace startile::formats {

RasterFile SarInputFiles::open(const std::filesystem::path& path) {
  RasterFile file = open_raster(path, choice);
  for (const std::filesystem::path& part : file.files) {
    const std::string ending = lower_case(part.extension().string());
    (ending == ".xml" || ending == ".vrt" || ending == ".hdr" ? settings : data).push_back(part);
  }
  const Coding& coding = file.coding;
  const std::string layout =
      fmt::format("{} {} {} {} {} {} {} {}", file.raster.lines, file.raster.samples, static_cast<int>(file.raster.type),
                  coding.marks, coding.scale, coding.offset, coding.least, coding.most);
  digests.push_back({path, std::hash<std::string>()(layout)});
  if (file.limit_memory) memory_limits.push_back(file.limit_memory);
  if (choice.frequency.empty()) choice.frequency = file.chosen.frequency;
  if (choice.polarisation.empty()) choice.polarisation = file.chosen.polarisation;
  uses_frequency = uses_frequency || file.chosen.frequency == choice.frequency;
  uses_polarisation = uses_polarisation || file.chosen.polarisation == choice.polarisation;
  return file;
}

std::shared_ptr<void> SarInputFiles::reserve_caches(Graph& graph) const {
  const auto is_gdal = [](const std::function<Index(Index)>& limit) {
    return limit.target<GdalCacheLimit>() != nullptr;
  };
  const Index in_gdal = std::ranges::count_if(memory_limits, is_gdal);
  const Index count = std::ssize(memory_limits) - in_gdal + std::min<Index>(in_gdal, 1);
  // Each cache gets an eighth of the memory, and all together at most half.
  const Index share = std::min<Index>(graph.own_rank().memory_bytes / std::max<Index>(8, 2 * count), 1 << 30);
  std::shared_ptr<void> caches;
  graph.ranks().together([&] {
    Index bytes = 0;
    for (const auto& limit : memory_limits) {
      const Index taken = limit(share);
      if (!is_gdal(limit)) bytes += taken;
    }
    caches = graph.reserve(bytes + (in_gdal > 0 ? share : 0));
  });
  return caches;
}

void SarInputFiles::check_choice_was_used() const {
  if (!asked.frequency.empty() && !uses_frequency) {
    throw InputError(parameter("frequency") +
                     " cannot act, since no input is a NISAR product to choose within: leave it out");
  }
  if (!asked.polarisation.empty() && !uses_polarisation)
    throw InputError(parameter("pol") +
                     " cannot act, since no image is an HDF5 product to choose within: leave it out");
}

}  // namespace startile::formats

// Rasters as GDAL reads them. GDAL is slow to load, so the code behind this interface is a module of its own.
#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <span>
#include <startile/apps/formats/coding.hpp>
#include <startile/apps/sar/formats/map_grid.hpp>
#include <string>

namespace startile::formats {

/// A raster's coordinate reference system. Any thread may call its functions.
class MapProjection {
 public:
  virtual ~MapProjection() = default;

  /// Replaces longitudes and latitudes of WGS84, in degrees, by the map's coordinates, or by infinity off the map.
  virtual void to_map(std::span<double> x, std::span<double> y) const = 0;
  virtual void from_map(std::span<double> x, std::span<double> y) const = 0;

  enum class Datum { unstated, ellipsoid, geoid };
  Datum heights = Datum::unstated;
  double height_unit_m = 1;
  bool is_geographic = false;
};

/// One band of a dataset.
class GdalBand {
 public:
  virtual ~GdalBand() = default;

  /// Fills the box's rows with values of `element`. Where the dataset's mask hides a pixel, a real value is NaN and a
  /// complex one 0. Any thread may call it.
  virtual void read(const Box& box, void* to) const = 0;
  /// Bounds GDAL's cache, which all datasets share.
  virtual void limit_memory(Index bytes) const = 0;
  /// Returns null if the dataset states no coordinate reference system.
  [[nodiscard]] virtual std::shared_ptr<const MapProjection> projection() const = 0;

  Index lines = 0;
  Index samples = 0;
  Index bands = 0;  ///< The dataset's.
  Index block_lines = 0;
  Element element = Element::float32;  ///< As it is read: integers become float64, and wide pairs complex64.
  Coding coding;
  std::optional<MapGrid> grid;
  std::vector<std::string> files;  ///< In GDAL's spelling, such as /vsizip/a.zip/b.tiff.

  /// Where uncompressed values lie in a file. Steps are in bytes.
  struct Raw {
    std::string file;
    std::optional<Element> element;  ///< Nothing if only GDAL can read the values: they are integers, or masked.
    std::endian order = std::endian::little;
    std::vector<Index> strips;  ///< Where the first band's strips start.
    Index strip_lines = 0;
    Index pixel_step = 0;
    Index line_step = 0;
    std::optional<Index> file_bytes;  ///< The file's right length, if it holds nothing but the values.
  };
  std::optional<Raw> raw;
};

/// The files in a zip. Both functions throw InputError with GDAL's reason alone.
struct ZipReader {
  /// Returns the members' paths within the archive, whose name is such as /vsizip/{a.zip}.
  std::vector<std::string> (*members)(const std::string& archive);
  std::string (*read)(const std::string& name, Index most_bytes);
};

/// Keeps GDAL from the network and from running Python, for the rest of the process. Part of the module.
void keep_gdal_offline();

}  // namespace startile::formats

/// The module's entries. `number` counts the bands from 1. With `is_map`, a netCDF array lies as GDAL turns it, and has
/// a grid. It throws InputError with GDAL's reason alone.
extern "C" void startile_open_gdal(const char* name, int number, bool is_map,
                                   std::shared_ptr<startile::formats::GdalBand>* band);
extern "C" void startile_gdal_zips(startile::formats::ZipReader* reader);

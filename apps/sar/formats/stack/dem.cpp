#include <fmt/format.h>

#include <cmath>
#include <startile/apps/formats/earlier_outputs.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/formats/xml.hpp>
#include <startile/apps/sar/formats/gdal.hpp>
#include <startile/apps/sar/formats/readers.hpp>
#include <startile/apps/sar/formats/stack/dem.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

using Datum = MapProjection::Datum;

/// Heights in metres on a map.
class HeightGrid {
 public:
  HeightGrid(const std::string& name, SarInputFiles& inputs) : place_{name} {
    const fs::path given = name;
    const fs::path data =
        given.extension() == ".xml" || given.extension() == ".vrt" ? fs::path(given).replace_extension() : given;
    band_ = open_gdal_band(given.extension() == ".xml" ? data : given, 1, "", true);
    check_one_band(band_->bands, place_);
    if (is_complex(band_->element)) place_.refuse("it is complex, and heights must be real");
    try {
      projection_ = band_->projection();
    } catch (const InputError& error) {
      place_.refuse("its projection cannot be converted to longitudes and latitudes: " + on_one_line(error.what()));
    }
    if (!projection_ || !band_->grid)
      place_.refuse("it states no projection, or no grid whose axes are those of its map");
    grid_ = *band_->grid;
    datum = projection_->heights;
    // GDAL writes a rounded corner into ISCE's header, and the exact grid into a file of its own.
    const fs::path notes = data.string() + ".aux.xml";
    const bool is_from_gdal = is_present(notes) && starts_like(notes, {"*<GeoTransform>*"});
    if (const auto header = with_ending(data, ".xml", ".XML"); header && !is_from_gdal)
      read_isce_header(*header, inputs);
    if (!std::isnormal(grid_.x_step) || !std::isnormal(grid_.y_step)) place_.refuse("its posts have a spacing of 0");
    for (const std::string& part : band_->files) inputs.data.push_back(file_behind(part));
    inputs.memory_limits.emplace_back(GdalCacheLimit{band_});
  }

  Datum datum = Datum::unstated;

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] Shape shape() const { return {band_->samples, band_->lines}; }
  [[nodiscard]] double columns_per_turn() const {
    return projection_->is_geographic ? 360 / std::abs(grid_.x_step) : 0;
  }

  /// Replaces longitudes and latitudes by columns and rows.
  void locate(std::span<double> x, std::span<double> y) const {
    projection_->to_map(x, y);
    const double middle = static_cast<double>(band_->samples - 1) / 2;
    for (std::size_t n = 0; n < x.size(); ++n) {
      x[n] = (x[n] - grid_.x) / grid_.x_step;
      y[n] = (y[n] - grid_.y) / grid_.y_step;
      if (projection_->is_geographic) x[n] = middle + std::remainder(x[n] - middle, columns_per_turn());
    }
  }

  /// Replaces columns and rows by longitudes and latitudes.
  void place_posts(std::span<double> x, std::span<double> y) const {
    for (double& column : x) column = grid_.x + column * grid_.x_step;
    for (double& row : y) row = grid_.y + row * grid_.y_step;
    projection_->from_map(x, y);
  }

  void read(const Box& box, float* to) const {
    const auto unit = static_cast<float>(projection_->height_unit_m);
    const Element decoded = decoded_element(band_->coding, band_->element);
    std::vector<double> wide(decoded == Element::float64 ? box.size() : 0);
    void* stored = wide.empty() ? static_cast<void*>(to) : wide.data();
    band_->read(box, stored);
    if (needs_decoding(band_->coding, band_->element)) decode(band_->coding, band_->element, stored, box.size());
    std::ranges::transform(wide, to, [](double height) { return static_cast<float>(height); });
    for (Index n = 0; n < box.size() && unit != 1; ++n) to[n] *= unit;
  }

 private:
  /// ISCE gives the centre of the first post, which GDAL takes for its corner.
  void read_isce_header(const fs::path& header, SarInputFiles& inputs) {
    if (!starts_like(header, {"<imageFile>*", "<?xml*<imageFile>*"})) return;
    const XmlFile file(inputs.settings.emplace_back(header));
    if (file.root().property("width", "") != std::to_string(band_->samples) ||
        file.root().property("length", "") != std::to_string(band_->lines))
      place_.refuse(fmt::format("its size is not the one that {} states", header.string()));
    const auto value = [&](const char* axis, const char* name) {
      return file.root().place().number(file.root().component(axis).property(name), fmt::format("`{}`", name));
    };
    grid_ = {value("coordinate1", "startingvalue"), value("coordinate2", "startingvalue"),
             value("coordinate1", "delta"), value("coordinate2", "delta")};
    const std::string reference = lower_case(file.root().property("reference", ""));
    if (reference == "wgs84") datum = Datum::ellipsoid;
    if (reference.starts_with("egm")) datum = Datum::geoid;
  }

  Place place_;
  std::shared_ptr<GdalBand> band_;
  std::shared_ptr<const MapProjection> projection_;
  MapGrid grid_;
};

/// The bilinear values of a geoid around some places.
class GeoidPatch {
 public:
  GeoidPatch(const HeightGrid& geoid, std::span<const double> columns, std::span<const double> rows) {
    const auto first_and_count = [](std::span<const double> places) {
      const auto [least, most] = std::ranges::minmax(places);
      const Index first = std::llround(std::floor(least));
      return std::pair(first, std::llround(std::floor(most)) + 2 - first);
    };
    std::tie(box_.x, box_.nx) = first_and_count(columns);
    std::tie(box_.y, box_.ny) = first_and_count(rows);
    const Shape all = geoid.shape();
    const Index turn = std::llround(geoid.columns_per_turn());
    values_.resize(box_.size());
    for (Index y = 0; y < box_.ny; ++y) {
      for (Index x = 0; x < box_.nx; ++x) {
        const Index column = turn > 0 && all.nx >= turn ? wrap(box_.x + x, turn) : box_.x + x;
        const Index row = box_.y + y;
        // The outer posts hold up to the raster's edges.
        float& value = values_[y * box_.nx + x] = NAN;
        if (std::min(column, row) >= -1 && column <= all.nx && row <= all.ny)
          geoid.read({std::clamp<Index>(column, 0, all.nx - 1), std::clamp<Index>(row, 0, all.ny - 1), 1, 1}, &value);
      }
    }
  }

  [[nodiscard]] float at(double column, double row) const {
    const double u = column - static_cast<double>(box_.x);
    const double v = row - static_cast<double>(box_.y);
    const Index x = std::min(static_cast<Index>(u), box_.nx - 2);
    const Index y = std::min(static_cast<Index>(v), box_.ny - 2);
    const auto across = static_cast<float>(u - static_cast<double>(x));
    const float* top = &values_[y * box_.nx + x];
    const float upper = top[0] + across * (top[1] - top[0]);
    const float lower = top[box_.nx] + across * (top[box_.nx + 1] - top[box_.nx]);
    return upper + static_cast<float>(v - static_cast<double>(y)) * (lower - upper);
  }

 private:
  Box box_;
  std::vector<float> values_;
};

/// The places of the DEM's posts in the geoid are exact at the corners of squares of this many posts.
constexpr Index geoid_step = 32;

/// Adds the geoid to the posts of `box` that lie in the square whose first post is (x, y).
void add_geoid(const HeightGrid& dem, const HeightGrid& geoid, Index x, Index y, const Box& box, float* posts) {
  const Index right = std::min(x + geoid_step, dem.shape().nx - 1);
  const Index bottom = std::min(y + geoid_step, dem.shape().ny - 1);
  const auto real = [](Index whole) { return static_cast<double>(whole); };
  std::array columns{real(x), real(right), real(x), real(right)};
  std::array rows{real(y), real(y), real(bottom), real(bottom)};
  dem.place_posts(columns, rows);
  geoid.locate(columns, rows);
  for (double& column : columns) {
    if (const double turn = geoid.columns_per_turn(); turn > 0)
      column = columns[0] + std::remainder(column - columns[0], turn);
  }
  const auto spread = [](const std::array<double, 4>& places) {
    return std::abs(places[0] + places[1] + places[2] + places[3]) < 1e9
               ? std::ranges::max(places) - std::ranges::min(places)
               : HUGE_VAL;
  };
  const auto refuse = [&] {
    geoid.place().refuse(fmt::format("it does not cover the part of {} that the scene needs", dem.place().file));
  };
  if ((spread(columns) + 2) * (spread(rows) + 2) > 1e6) refuse();
  const GeoidPatch patch(geoid, columns, rows);
  const double per_column = 1 / real(std::max<Index>(right - x, 1));
  for (Index row = std::max(y, box.y); row < std::min(y + geoid_step, box.y + box.ny); ++row) {
    const double down = real(row - y) / real(std::max<Index>(bottom - y, 1));
    const auto edge = [&](const std::array<double, 4>& at, int side) {
      return at[side] + down * (at[side + 2] - at[side]);
    };
    const std::array ends{edge(columns, 0), edge(columns, 1), edge(rows, 0), edge(rows, 1)};
    for (Index column = std::max(x, box.x); column < std::min(x + geoid_step, box.x + box.nx); ++column) {
      const double across = real(column - x) * per_column;
      const float height = patch.at(ends[0] + across * (ends[1] - ends[0]), ends[2] + across * (ends[3] - ends[2]));
      float& post = posts[(row - box.y) * box.nx + column - box.x];
      if (std::isnan(height) && !std::isnan(post)) refuse();
      if (std::abs(height) > 150)
        geoid.place().refuse(fmt::format("it holds a height of {:.0f} m, so it is not a geoid", height));
      post += height;
    }
  }
}

void check_datum(const HeightGrid& dem, const std::string& geoid) {
  const bool is_none = lower_case(geoid) == "none";
  if (dem.datum == Datum::unstated && geoid.empty()) {
    dem.place().refuse(
        fmt::format("it does not say whether its heights are above the ellipsoid or a geoid. Give {} the "
                    "geoid's grid, as SRTM and the Copernicus DEM need, or `none` for ellipsoidal heights",
                    parameter("geoid")));
  }
  if (dem.datum == Datum::geoid && (geoid.empty() || is_none))
    dem.place().refuse(fmt::format("its heights are above a geoid: give {} that geoid's grid", parameter("geoid")));
  if (dem.datum == Datum::ellipsoid && !geoid.empty() && !is_none)
    dem.place().refuse(fmt::format("its heights are above the ellipsoid already: leave {} out", parameter("geoid")));
}

}  // namespace

sar::Dem open_dem(const std::string& path, const std::string& geoid, SarInputFiles& inputs) {
  const auto heights = std::make_shared<const HeightGrid>(path, inputs);
  check_datum(*heights, geoid);
  const auto above =
      geoid.empty() || lower_case(geoid) == "none" ? nullptr : std::make_shared<const HeightGrid>(geoid, inputs);
  const auto read = [heights, above](const Box& box, float* to) {
    heights->read(box, to);
    for (Index y = box.y - box.y % geoid_step; above && y < box.y + box.ny; y += geoid_step) {
      for (Index x = box.x - box.x % geoid_step; x < box.x + box.nx; x += geoid_step)
        add_geoid(*heights, *above, x, y, box, to);
    }
  };
  return {path, heights->shape(), [heights](std::span<double> x, std::span<double> y) { heights->locate(x, y); }, read,
          heights->columns_per_turn()};
}

}  // namespace startile::formats

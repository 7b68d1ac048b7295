#include <fmt/format.h>

#include <map>
#include <startile/apps/formats/text.hpp>
#include <startile/apps/radio/formats/placement.hpp>
#include <startile/apps/radio/formats/sky_model.hpp>

namespace startile::formats {

namespace {

class TurnedWindow final : public SpectralWindow {
 public:
  TurnedWindow(std::shared_ptr<SpectralWindow> own, std::array<double, 2> up) : own_(std::move(own)), up_(up) {
    static_cast<radio::WindowHeader&>(*this) = *own_;
  }

  void read_uvw(Index first_row, Index count, double* uvw) override {
    own_->read_uvw(first_row, count, uvw);
    turn(count, uvw);
  }
  void read(const Box& box, const RawRows& raw) override {
    own_->read(box, raw);
    turn(box.ny, raw.uvw);
  }
  void write(const Box& box, const radio::StokesRows& values) override { own_->write(box, values); }

 private:
  void turn(Index count, double* uvw) const {
    for (double* row = uvw; row < uvw + 3 * count; row += 3)
      std::tie(row[0], row[1]) = std::pair(row[0] * up_[1] - row[1] * up_[0], row[0] * up_[0] + row[1] * up_[1]);
  }

  std::shared_ptr<SpectralWindow> own_;
  std::array<double, 2> up_;
};

struct Grid {
  radio::Field field;
  std::array<double, 2> up;
};

/// A rotation about the phase centre leaves n as it is, so a rotated model needs only u and v to be turned with it.
Grid grid_of(const SkyImage& image, const PhaseCentre& centre) {
  if (!image.coordinates || image.coordinates->projection != SkyCoordinates::Projection::sin)
    image.refuse("a model's axes must be RA---SIN and DEC--SIN");
  const SkyCoordinates& own = *image.coordinates;
  const std::array<UnitVector, 3> axes = axes_in_field(image, centre);
  const double dm = std::hypot(own.along_y[0], own.along_y[1]);
  if (const double pixels = angle_between(axes[2], {0, 0, 1}) / dm; !(pixels <= centre_tolerance_pixels)) {
    image.refuse(
        fmt::format("it is not centred on the field: its CRVAL1 and CRVAL2 are {:.3g} pixels from the phase "
                    "centre at RA {:.13g}, Dec {:.13g} (J2000). Choose its {}, or regrid it to that centre",
                    pixels, centre.ra_deg, centre.dec_deg, parameter("field")));
  }
  const double east = own.along_y[0] / dm;
  const double north = own.along_y[1] / dm;
  const double skew = (own.along_x[0] * east + own.along_x[1] * north) * static_cast<double>(image.nx) / 2;
  if (std::abs(skew) > centre_tolerance_pixels * dm) image.refuse("a model's pixel axes must be at right angles");
  const double dl = own.along_x[0] * north - own.along_x[1] * east;
  const Index middle_x = image.nx / 2;
  const Index middle_y = image.ny / 2;
  const double angle = std::atan2(east * axes[0][0] + north * axes[1][0], east * axes[0][1] + north * axes[1][1]);
  return {{image.nx, image.ny, dl, dm, (static_cast<double>(middle_x) - own.reference_pixel[0]) * dl,
           (static_cast<double>(middle_y) - own.reference_pixel[1]) * dm},
          {std::sin(angle), std::cos(angle)}};
}

bool are_alike(const Grid& a, const Grid& b) {
  const radio::Field& f = a.field;
  const radio::Field& g = b.field;
  const auto side = static_cast<double>(std::max(f.nx, f.ny));
  const double turn = std::hypot(a.up[0] - b.up[0], a.up[1] - b.up[1]) * f.dm;
  const double apart = std::hypot(f.l0 - g.l0, f.m0 - g.m0) + side * (std::hypot(f.dl - g.dl, f.dm - g.dm) + turn);
  return f.nx == g.nx && f.ny == g.ny && apart <= centre_tolerance_pixels * f.dm;
}

double jansky_of(const SkyImage& image) {
  // WSClean labels its -MFS-model.fits as JY/BEAM by mistake.
  const bool is_mislabelled = image.name.ends_with("-model.fits") && lower_case(image.unit) == "jy/beam";
  if (image.unit.empty() || is_mislabelled) return 1;
  if (const std::optional<double> factor = jansky_per_pixel(image.unit)) return *factor;
  image.refuse(
      fmt::format("its BUNIT is {}, and a model must be in Jy per pixel, which a dirty or restored image is "
                  "not: give the CLEAN model, or state the true unit with {}",
                  in_quotes(image.unit), parameter("model_unit", "Jy/pixel")));
}

/// Returns the sum of the magnitudes of a plane's pixels, as floats. It is not finite if one of those is not.
double total_of(const SkyImage& image, Index channel, Index stokes_place) {
  constexpr Index lanes = 16;  // Separate sums, which the compiler may keep in vectors.
  const Index height = std::max<Index>(1, (1 << 18) / image.nx);
  std::vector<float> band(round_up(height * image.nx, lanes));
  double total = 0;
  for (Index y = 0; y < image.ny; y += height) {
    const Shape shape{image.nx, std::min(height, image.ny - y)};
    image.read(channel, stokes_place, y, View<float>{band.data(), shape});
    std::fill(band.begin() + shape.size(), band.end(), 0);
    std::array<double, lanes> sums{};
    for (Index at = 0; at < shape.size(); at += lanes) {
      for (Index lane = 0; lane < lanes; ++lane) sums[lane] += std::abs(band[at + lane]);
    }
    for (const double sum : sums) total += sum;
  }
  return total;
}

Index stokes_place_of(const SkyImage& image, const ModelReading& reading) {
  if (reading.is_named && image.stokes == std::vector<double>{1}) return 0;
  const Index place = std::ranges::find(image.stokes, reading.stokes) - image.stokes.begin();
  if (place < std::ssize(image.stokes)) return place;
  image.refuse(fmt::format("its header gives it no plane of Stokes {}: see {}",
                           std::string_view("IQUV").at(reading.stokes - 1), parameter("pol")));
}

}  // namespace

std::optional<double> jansky_per_pixel(const std::string& unit) {
  std::string text = unit;
  std::erase_if(text, [](char c) { return std::string_view(" .*^()").find(c) != std::string_view::npos; });
  const std::string lower = lower_case(text);
  const std::size_t at = lower.find("jy");
  if (at == std::string::npos) return {};
  const std::set<std::string> endings{"", "/pixel", "/pix", "/px", "/cell", "pixel-1", "pix-1"};
  if (!endings.contains(lower.substr(at + 2))) return {};
  if (text.starts_with("MJy")) return 1e6;
  if (text.starts_with('M') && at == 1) return {};  // In capitals, milli and mega look alike.
  const std::map<std::string, double> prefixes{{"", 1},     {"n", 1e-9},     {"u", 1e-6}, {"micro", 1e-6},
                                               {"m", 1e-3}, {"milli", 1e-3}, {"k", 1e3}};
  const auto found = prefixes.find(lower.substr(0, at));
  return found == prefixes.end() ? std::nullopt : std::optional(found->second);
}

ModelPlanes::ModelPlanes(const std::vector<std::filesystem::path>& paths, const ModelReading& reading) {
  for (const std::filesystem::path& path : paths) {
    const std::shared_ptr<SkyImage> image = open_sky_image(path, "model");
    if (paths.size() > 1 || image->channels > 1) image->require_known_spectral_axis();
    if (image->channels > 1 && image->bands.empty())
      image->refuse("it has several planes, and its header gives them no frequencies");
    const Index stokes_place = stokes_place_of(*image, reading);
    const Grid grid = grid_of(*image, reading.centre);
    if (planes_.empty()) std::tie(field_, up_) = std::tie(grid.field, grid.up);
    if (!are_alike(grid, {field_, up_})) image->refuse("it does not have the pixels of " + paths[0].string());
    const double factor = reading.jansky ? *reading.jansky : jansky_of(*image);
    for (Index channel = 0; channel < image->channels; ++channel)
      planes_.push_back({image, channel, stokes_place, factor});
  }
  find_bands();
  if (reading.method == radio::Method::wproj) pad_to_the_centre();
}

bool ModelPlanes::is_like(const ModelPlanes& other) const {
  const auto is_same = [](const FrequencyBand& a, const FrequencyBand& b) {
    return std::abs(a.middle_hz - b.middle_hz) <= 1e-9 * a.middle_hz;
  };
  return are_alike({field_, up_}, {other.field_, other.up_}) && size() == other.size() &&
         std::ranges::equal(bands_, other.bands_, is_same);
}

bool ModelPlanes::lies_on(const radio::Field& field) const { return are_alike({field_, up_}, {field, {0, 1}}); }

std::set<int> ModelPlanes::other_stokes() const {
  std::set<int> found;
  for (const Plane& plane : planes_) {
    const SkyImage& image = *plane.image;
    for (Index place = 0; place < std::ssize(image.stokes); ++place) {
      if (place == plane.stokes_place || total_of(image, plane.channel, place) == 0) continue;
      const double code = image.stokes[place];
      if (code != 1 && code != 2 && code != 3 && code != 4)
        image.refuse("it has polarised flux in a plane that is not Stokes I, Q, U or V");
      found.insert(static_cast<int>(code));
    }
  }
  return found;
}

void ModelPlanes::find_bands() {
  std::map<double, const SkyImage*> by_frequency;  // 0 stands for none.
  const SkyImage* unplaced = nullptr;
  for (const Plane& plane : planes_) {
    bands_.push_back(plane.image->bands.empty() ? FrequencyBand() : plane.image->bands[plane.channel]);
    const double hz = bands_.back().middle_hz;
    if (!by_frequency.emplace(hz, plane.image.get()).second || hz == 0) unplaced = plane.image.get();
  }
  const bool has_cubes = std::ranges::any_of(planes_, [](const Plane& plane) { return plane.channel > 0; });
  if (by_frequency.size() == 1 && !has_cubes) return bands_.clear();
  if (unplaced != nullptr) unplaced->refuse("it has no frequency of its own, and the other models go by theirs");
}

/// W-projection needs the phase centre in the middle of the field, so a cut-out is padded with zeros.
void ModelPlanes::pad_to_the_centre() {
  const auto pad = [&](Index& side, double& offset, double step) -> Index {
    const double pixels = offset / step;
    if (!(std::abs(pixels - std::round(pixels)) <= centre_tolerance_pixels && std::abs(pixels) < radio::max_side)) {
      planes_[0].image->refuse("its CRPIX1 or CRPIX2 is not a whole pixel, which `--method wproj` needs: use wstack");
    }
    const Index shift = std::llround(pixels);
    side += 2 * std::abs(shift);
    offset = 0;
    return std::abs(shift) + shift;
  };
  padding_ = {pad(field_.nx, field_.l0, field_.dl), pad(field_.ny, field_.m0, field_.dm)};
}

std::shared_ptr<SpectralWindow> ModelPlanes::turned(std::shared_ptr<SpectralWindow> window) const {
  if (std::abs(up_[0]) < 1e-15 && up_[1] > 0) return window;
  return std::make_shared<TurnedWindow>(std::move(window), up_);
}

Index ModelPlanes::plane_for(double hz) const {
  if (const std::optional<Index> plane = band_for(bands_, hz)) return *plane;
  const auto [lowest, highest] = std::ranges::minmax(bands_, {}, &FrequencyBand::middle_hz);
  throw InputError(
      fmt::format("no model is near the channel at {:.9g} MHz: {} and the rest are centred from {:.9g} to "
                  "{:.9g} MHz. Give models for this band, or a single model for all frequencies",
                  hz / 1e6, planes_[0].image->name, lowest.middle_hz / 1e6, highest.middle_hz / 1e6));
}

void ModelPlanes::check_spectral_frames(const std::set<std::string>& frames_of_data) const {
  for (const Plane& plane : planes_) {
    if (plane.channel == 0) check_spectral_frame(*plane.image, frames_of_data);
  }
}

void ModelPlanes::check_pixels(Index plane) const {
  constexpr double most_jansky = 1e30;  // The transforms' sums must stay within a float's range.
  const Plane& own = planes_[plane];
  const SkyImage& image = *own.image;
  if (total_of(image, own.channel, own.stokes_place) * own.jansky < most_jansky) return;
  std::vector<double> row(image.nx);
  double total = 0;
  for (Index y = 0; y < image.ny; ++y) {
    image.read(own.channel, own.stokes_place, y, View<double>{row.data(), {image.nx}});
    for (Index x = 0; x < image.nx; ++x) {
      total += std::abs(row[x]) * own.jansky;
      if (total < most_jansky && std::abs(row[x]) <= std::numeric_limits<float>::max()) continue;
      image.refuse(fmt::format("pixel ({}, {}) is {}: a model must be finite, with under {:g} Jy in all", x + 1, y + 1,
                               std::isnan(row[x])   ? "NaN"
                               : std::isinf(row[x]) ? "infinite"
                                                    : "too large",
                               most_jansky));
    }
  }
}

template <class V>
void ModelPlanes::read(const Plane& plane, std::array<Index, 2> padding, const Box& rows, View<V> pixels) {
  const SkyImage& image = *plane.image;
  const Index first = std::clamp(padding[1], rows.y, rows.y + rows.ny);
  const Index end = std::clamp(padding[1] + image.ny, first, rows.y + rows.ny);
  if (rows.nx > image.nx || end - first < rows.ny) {
    for (Index y = 0; y < rows.ny; ++y) std::fill_n(pixels.row(y), rows.nx, 0);
  }
  if (first == end) return;
  const View<V> stored = pixels.part({padding[0], first - rows.y, image.nx, end - first});
  image.read(plane.channel, plane.stokes_place, first - padding[1], stored);
  for (Index y = 0; y < stored.shape.ny && plane.jansky != 1; ++y) {
    for (Index x = 0; x < image.nx; ++x) stored(x, y) = static_cast<V>(stored(x, y) * plane.jansky);
  }
}

radio::ImageStore ModelPlanes::store(Index plane) const {
  const auto read_rows = [own = planes_[plane], padding = padding_](const Box& rows, auto pixels) {
    std::visit([&](auto view) { read(own, padding, rows, view); }, pixels);
  };
  return {.read = read_rows, .is_file = true};
}

}  // namespace startile::formats

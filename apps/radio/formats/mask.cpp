#include <fmt/format.h>

#include <startile/apps/radio/formats/mask.hpp>
#include <startile/apps/radio/formats/placement.hpp>

namespace startile::formats {

CleanMask::CleanMask(const std::filesystem::path& path, const ImageLabels& labels,
                     const std::vector<FrequencyBand>& channels)
    : image_(open_sky_image(path, "mask")), field_(labels.field) {
  const SkyImage& image = *image_;
  if (image.coordinates) {
    axes_ = axes_in_field(image, labels.centre);
  } else if (image.nx != field_.nx || image.ny != field_.ny) {
    image.refuse(fmt::format("the mask has no sky coordinates and is {} x {} pixels, and {} gives {} x {}", image.nx,
                             image.ny, parameter("size"), field_.nx, field_.ny));
  }
  if (image.stokes.size() > 1) {
    stokes_place_ = std::ranges::find(image.stokes, labels.stokes) - image.stokes.begin();
    if (stokes_place_ == std::ssize(image.stokes))
      image.refuse("the mask has no plane for the Stokes parameter of " + parameter("pol"));
  }
  if (image.channels > 1) image.require_known_spectral_axis();
  if (image.channels > 1 && std::ranges::any_of(channels, resolves_doppler_shifts))
    check_spectral_frame(image, {labels.spectral_frame});
  if (image.channels > 1 && image.bands.empty() && image.channels != std::ssize(channels)) {
    image.refuse(fmt::format("the mask has {} planes and no frequencies, and {} is {}", image.channels,
                             parameter("channels_out"), channels.size()));
  }
  for (const FrequencyBand& band : channels) {
    planes_.push_back(image.channels == 1   ? std::vector<Index>{0}
                      : image.bands.empty() ? std::vector<Index>{std::ssize(planes_)}
                                            : planes_for(band));
  }

  const auto has_any = [](const std::vector<char>& pixels) { return std::ranges::find(pixels, 1) != pixels.end(); };
  if (has_any(*pixels_for(0)) || has_any(on_the_field(std::vector<char>(image.nx * image.ny, 1)))) return;
  const bool is_unplaced = labels.centre.ra_deg == 0 && labels.centre.dec_deg == 0;
  image.refuse(fmt::format("the mask does not overlap the image at RA {:.9g}, Dec {:.9g}: {}", labels.centre.ra_deg,
                           labels.centre.dec_deg,
                           is_unplaced ? "give " + parameter("centre") + " if the input has no position of its own"
                                       : "is it for another field?"));
}

std::shared_ptr<const std::vector<char>> CleanMask::pixels_for(std::size_t channel) {
  if (planes_[channel] != last_planes_) {
    last_pixels_ = std::make_shared<std::vector<char>>(on_the_field(union_of(planes_[channel])));
    last_planes_ = planes_[channel];
  }
  return last_pixels_;
}

/// The planes whose middles lie in an output channel, or else the plane that holds that channel.
std::vector<Index> CleanMask::planes_for(const FrequencyBand& band) const {
  const std::vector<FrequencyBand>& own = image_->bands;
  std::vector<Index> planes;
  for (Index plane = 0; plane < std::ssize(own); ++plane) {
    if (std::abs(own[plane].middle_hz - band.middle_hz) < band.width_hz / 2) planes.push_back(plane);
  }
  if (!planes.empty()) return planes;
  if (const std::optional<Index> plane = band_for(own, band.middle_hz)) return {*plane};
  image_->refuse(
      fmt::format("the mask's planes run from {:.9g} to {:.9g} MHz, and none is near the channel at {:.9g} MHz",
                  own.front().middle_hz / 1e6, own.back().middle_hz / 1e6, band.middle_hz / 1e6));
}

/// The pixels that any of these planes allows, on the mask's own grid.
std::vector<char> CleanMask::union_of(const std::vector<Index>& planes) const {
  const Index nx = image_->nx;
  const Index height = std::max<Index>(1, (1 << 16) / nx);
  std::vector<char> allowed(nx * image_->ny);
  std::vector<double> band(nx * height);
  for (const Index plane : planes) {
    for (Index y = 0; y < image_->ny; y += height) {
      const Shape shape{nx, std::min(height, image_->ny - y)};
      image_->read(plane, stokes_place_, y, View<double>{band.data(), shape});
      for (Index k = 0; k < shape.size(); ++k) {
        if (std::abs(band[k]) > 0) allowed[y * nx + k] = 1;
      }
    }
  }
  return allowed;
}

/// Returns where a pixel of the field lies in the mask, whose pixel (0, 0) is centred on 0. It is NaN beyond the
/// horizon of the field or of the mask.
std::array<double, 2> CleanMask::place_of(Index x, Index y) const {
  const SkyCoordinates& grid = *image_->coordinates;
  const Index middle_x = field_.nx / 2;
  const Index middle_y = field_.ny / 2;
  const double l = static_cast<double>(x - middle_x) * field_.dl;
  const double m = static_cast<double>(y - middle_y) * field_.dm;
  if (l * l + m * m >= 1) return {NAN, NAN};
  const UnitVector direction{l, m, std::sqrt(1 - l * l - m * m)};
  const double depth = dot(direction, axes_[2]);
  if (depth <= 0) return {NAN, NAN};
  const double area = grid.along_x[0] * grid.along_y[1] - grid.along_x[1] * grid.along_y[0];
  const double scale = 1 / (grid.projection == SkyCoordinates::Projection::tan ? depth * area : area);
  const double east = dot(direction, axes_[0]) * scale;
  const double north = dot(direction, axes_[1]) * scale;
  return {grid.reference_pixel[0] + east * grid.along_y[1] - north * grid.along_y[0],
          grid.reference_pixel[1] + north * grid.along_x[0] - east * grid.along_x[1]};
}

/// Returns true if the mask has the field's own pixels, as one that was made from an earlier image does.
bool CleanMask::is_on_the_field() const {
  if (!image_->coordinates) return true;
  if (image_->nx != field_.nx || image_->ny != field_.ny) return false;
  for (Index k = 0; k < 25; ++k) {
    const Index x = (field_.nx - 1) * (k % 5) / 4;
    const Index y = (field_.ny - 1) * (k / 5) / 4;
    const auto [column, row] = place_of(x, y);
    if (!(std::hypot(column - static_cast<double>(x), row - static_cast<double>(y)) < 0.01)) return false;
  }
  return true;
}

/// Each pixel of the field takes the mask's pixel that holds its centre, and is 0 outside the mask.
std::vector<char> CleanMask::on_the_field(std::vector<char> own) const {
  if (is_on_the_field()) return own;
  constexpr double half = 0.5 + 1e-4;  // On a grid that is half a pixel off, rounding errors must not choose the side.
  std::vector<char> allowed(field_.nx * field_.ny);
  for (Index y = 0; y < field_.ny; ++y) {
    for (Index x = 0; x < field_.nx; ++x) {
      const std::array<double, 2> place = place_of(x, y);
      const double column = place[0] + half;
      const double row = place[1] + half;
      if (column >= 0 && column < static_cast<double>(image_->nx) && row >= 0 && row < static_cast<double>(image_->ny))
        allowed[y * field_.nx + x] = own[static_cast<Index>(row) * image_->nx + static_cast<Index>(column)];
    }
  }
  return allowed;
}

}  // namespace startile::formats

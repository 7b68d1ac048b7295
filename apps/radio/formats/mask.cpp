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
    image.refuse(fmt::format("the mask has no sky coordinates and is {} x {} pixels, and `--size` is {}", image.nx,
                             image.ny, field_.nx));
  }
  if (image.stokes.size() > 1) {
    stokes_place_ = std::ranges::find(image.stokes, labels.stokes) - image.stokes.begin();
    if (stokes_place_ == std::ssize(image.stokes))
      image.refuse("the mask has no plane for the Stokes parameter of `--pol`");
  }
  if (image.channels > 1) image.require_known_spectral_axis();
  if (image.channels > 1 && std::ranges::any_of(channels, resolves_doppler_shifts))
    check_spectral_frame(image, {labels.spectral_frame});
  if (image.channels > 1 && image.bands.empty() && image.channels != std::ssize(channels)) {
    image.refuse(fmt::format("the mask has {} planes and no frequencies, and `--channels-out` is {}", image.channels,
                             channels.size()));
  }
  for (const FrequencyBand& band : channels) {
    planes_.push_back(image.channels == 1   ? std::vector<Index>{0}
                      : image.bands.empty() ? std::vector<Index>{std::ssize(planes_)}
                                            : planes_for(band));
  }

  const auto has_any = [](const std::vector<char>& pixels) { return std::ranges::find(pixels, 1) != pixels.end(); };
  if (has_any(*pixels_for(0)) || has_any(on_the_field(std::vector<bool>(image.nx * image.ny, true)))) return;
  const bool is_unplaced = labels.centre.ra_deg == 0 && labels.centre.dec_deg == 0;
  image.refuse(fmt::format(
      "the mask does not overlap the image at RA {:.9g}, Dec {:.9g}: {}", labels.centre.ra_deg, labels.centre.dec_deg,
      is_unplaced ? "give `--centre` if the input has no position of its own" : "is it for another field?"));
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
std::vector<bool> CleanMask::union_of(const std::vector<Index>& planes) const {
  const Index nx = image_->nx;
  std::vector<bool> allowed(nx * image_->ny);
  std::vector<double> row(nx);
  for (const Index plane : planes) {
    for (Index y = 0; y < image_->ny; ++y) {
      image_->read_row(plane, stokes_place_, y, row.data());
      for (Index x = 0; x < nx; ++x) {
        if (std::abs(row[x]) > 0) allowed[y * nx + x] = true;
      }
    }
  }
  return allowed;
}

/// Each pixel of the field takes the mask's pixel that holds its centre, and is 0 outside the mask.
std::vector<char> CleanMask::on_the_field(const std::vector<bool>& own) const {
  if (!image_->coordinates) return {own.begin(), own.end()};
  const SkyCoordinates& grid = *image_->coordinates;
  const double area = grid.along_x[0] * grid.along_y[1] - grid.along_x[1] * grid.along_y[0];
  constexpr double half = 0.5 + 1e-4;  // On a grid that is half a pixel off, rounding errors must not choose the side.
  const Index middle_x = field_.nx / 2;
  const Index middle_y = field_.ny / 2;
  std::vector<char> allowed(field_.nx * field_.ny);
  for (Index y = 0; y < field_.ny; ++y) {
    for (Index x = 0; x < field_.nx; ++x) {
      const double l = static_cast<double>(x - middle_x) * field_.dl;
      const double m = static_cast<double>(y - middle_y) * field_.dm;
      if (l * l + m * m >= 1) continue;
      const UnitVector direction{l, m, std::sqrt(1 - l * l - m * m)};
      const double depth = dot(direction, axes_[2]);
      const double scale = 1 / (grid.projection == SkyCoordinates::Projection::tan ? depth * area : area);
      const double east = dot(direction, axes_[0]) * scale;
      const double north = dot(direction, axes_[1]) * scale;
      const double column = grid.reference_pixel[0] + half + east * grid.along_y[1] - north * grid.along_y[0];
      const double row = grid.reference_pixel[1] + half + north * grid.along_x[0] - east * grid.along_x[1];
      const bool is_inside = depth > 0 && column >= 0 && column < static_cast<double>(image_->nx) && row >= 0 &&
                             row < static_cast<double>(image_->ny);
      if (is_inside && own[static_cast<Index>(row) * image_->nx + static_cast<Index>(column)])
        allowed[y * field_.nx + x] = 1;
    }
  }
  return allowed;
}

}  // namespace startile::formats

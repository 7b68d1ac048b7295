// The header and the pixels of a model or a mask.
#include <map>
#include <startile/apps/radio/formats/fits_frames.hpp>
#include <startile/apps/radio/formats/model.hpp>
#include <startile/runtime/detail/system/units.hpp>
#include <startile/tasks/radio.hpp>

namespace startile::formats {

namespace {

using detail::rad_per_deg;
using Units = std::map<std::string, double>;

constexpr Index most_planes = 1 << 16;

std::string key(const char* name, int axis) { return fmt::format("{}{}", name, axis); }

/// The pixels, which are read without CFITSIO, so that all workers can read at once.
class FitsSkyImage final : public SkyImage {
 public:
  void read(Index channel, Index stokes_place, Index y, std::variant<View<float>, View<double>> rows) const override {
    const Index first_row = (channel * channel_stride + stokes_place * stokes_stride) * ny + y;
    std::visit(
        [&](auto to) {
          if (bits == -32) return read_as<float>(first_row, to);
          if (bits == -64) return read_as<double>(first_row, to);
          if (bits == 8) return read_as<std::uint8_t>(first_row, to);
          if (bits == 16) return read_as<std::int16_t>(first_row, to);
          return bits == 32 ? read_as<std::int32_t>(first_row, to) : read_as<std::int64_t>(first_row, to);
        },
        rows);
  }

  Index data_start = 0;
  int bits = 0;
  double scale = 1;
  double zero = 0;
  std::optional<double> blank;
  Index channel_stride = 0;  // These two are in planes.
  Index stokes_stride = 0;

 private:
  template <class T, class V>
  void read_as(Index first_row, View<V> rows) const {
    const BinaryFile file(name);
    const bool is_plain = std::is_same_v<T, V> && scale == 1 && zero == 0;
    std::vector<T> stored(is_plain ? 0 : nx);
    for (Index y = 0; y < rows.shape.ny; ++y) {
      void* const numbers = is_plain ? static_cast<void*>(rows.row(y)) : stored.data();
      file.read(data_start + (first_row + y) * nx * Index{sizeof(T)}, nx * Index{sizeof(T)}, numbers);
      copy_numbers<sizeof(T)>(numbers, nx, std::endian::native != std::endian::big, numbers);
      std::ranges::transform(stored, rows.row(y), [&](T number) {
        const auto value = static_cast<double>(number);
        return static_cast<V>(std::is_integral_v<T> && value == blank ? NAN : value * scale + zero);
      });
    }
  }
};

/// Describes an image from its header.
class HeaderReader {
 public:
  HeaderReader(const std::filesystem::path& path, std::string noun, FitsSkyImage& image)
      : file_(path), noun_(std::move(noun)), image_(image) {
    image.name = path.string();
    const auto axes = static_cast<int>(file_.required("NAXIS"));
    if (axes < 2 || axes > 4)
      refuse(fmt::format("a {} must have 2 to 4 axes in its primary HDU, and it has {}", noun_, axes));
    image.nx = length_of(1, radio::max_side);
    image.ny = length_of(2, radio::max_side);
    Index stride = 1;
    for (const int axis : {3, 4}) {
      const Index length = axis <= axes ? length_of(axis, most_planes) : 1;
      read_axis(axis, length, stride);
      stride *= length;
    }
    image.data_start = file_.data_start(static_cast<double>(image.nx * image.ny) * static_cast<double>(stride));
    image.bits = static_cast<int>(file_.required("BITPIX"));
    image.scale = file_.number("BSCALE").value_or(1);
    image.zero = file_.number("BZERO").value_or(0);
    if (image.bits > 0) image.blank = file_.number("BLANK");
    image.unit = file_.text("BUNIT");
    image.spectral_frame = spectral_frame_of(file_).value_or("");
    image.coordinates = read_coordinates();
    if (is_from_an_imager()) read_run();
  }

 private:
  [[noreturn]] void refuse(const std::string& message) const { file_.refuse(message); }

  [[nodiscard]] bool is_from_an_imager() const {
    return file_.word("ORIGIN") == "WSCLEAN" || file_.word("ORIGIN") == "STARTILE";
  }

  void read_run() {
    image_.history = file_.history();
    const auto step = [&](const char* name) {
      const double value = file_.number(name).value_or(-1);
      return value >= 0 && value <= 1 << 30 ? std::optional(static_cast<Index>(value)) : std::nullopt;
    };
    if (const auto first = step("WSCTIMES"), end = step("WSCTIMEE"); first && end)
      image_.time_steps = Range{*first, *end};
    image_.first_time_step = step("TIMESTEP");
  }

  [[nodiscard]] Index length_of(int axis, Index most) const {
    const double length = file_.required(key("NAXIS", axis));
    if (length >= 1 && length <= static_cast<double>(most)) return static_cast<Index>(length);
    refuse(fmt::format("its NAXIS{} is {}, and must be from 1 to {}", axis, length, most));
  }

  /// The size of the axis's CUNIT among `units`, in which "" is the default.
  [[nodiscard]] double unit_of(int axis, const Units& units) const {
    const auto found = units.find(file_.word(key("CUNIT", axis)));
    if (found != units.end()) return found->second;
    refuse(unknown_unit(axis));
  }
  [[nodiscard]] std::string unknown_unit(int axis) const {
    return fmt::format("its CUNIT{} is '{}', which is not a known unit of {}", axis, file_.text(key("CUNIT", axis)),
                       file_.word(key("CTYPE", axis)));
  }

  /// An element of the PC matrix, under its standard name or either older one.
  [[nodiscard]] std::optional<double> pc(int row, int column) const {
    for (const char* form : {"PC{}_{}", "PC0{}_0{}", "PC00{}00{}"}) {
      if (const auto value = file_.number(fmt::format(fmt::runtime(form), row, column))) return value;
    }
    return {};
  }
  [[nodiscard]] std::optional<double> cd(int row, int column) const {
    return file_.number(fmt::format("CD{}_{}", row, column));
  }

  void read_axis(int axis, Index length, Index stride) {
    const std::string type = file_.word(key("CTYPE", axis));
    const std::optional<double> increment = file_.number(key("CDELT", axis));
    const std::optional<double> step =
        cd(axis, axis) || !increment ? cd(axis, axis) : std::optional(*increment * pc(axis, axis).value_or(1));
    const double first = 1 - file_.number(key("CRPIX", axis)).value_or(1);  // From the reference pixel.
    const std::optional<double> reference = file_.number(key("CRVAL", axis));
    if (type == "STOKES" && image_.stokes.size() == 1) {
      image_.stokes_stride = stride;
      image_.stokes.resize(length);
      for (Index k = 0; k < length; ++k)
        image_.stokes[k] = reference.value_or(1) + (first + static_cast<double>(k)) * step.value_or(1);
      return;
    }
    if (length > 1) {
      if (image_.channels > 1) refuse("it has several planes along two axes, and neither is STOKES");
      image_.channels = length;
      image_.channel_stride = stride;
      image_.bands.clear();
    }
    if (reference && length == image_.channels && (step || length == 1))
      read_bands(axis, type, *reference, first, step.value_or(0));
  }

  /// Leaves `bands` as they are unless the axis gives positive frequencies.
  void read_bands(int axis, const std::string& type, double reference, double first, double step) {
    const std::set<std::string> spectral{"FREQ", "VRAD", "VOPT", "FELO", "VELO", "ZOPT",
                                         "BETA", "WAVE", "AWAV", "WAVN", "ENER"};
    if (!spectral.contains(type.substr(0, 4))) return;
    const bool is_frequency = type.starts_with("FREQ");
    // AIPS and MIRIAD write VELO-LSR and the like, and add 256 to VELREF for radio velocities.
    const bool is_radio = type.starts_with("VRAD") || (type.starts_with("VELO-") && file_.number("VELREF") > 256);
    const bool is_optical = type.starts_with("VOPT") || type.starts_with("FELO");
    const Units units = is_frequency ? Units{{"", 1}, {"HZ", 1}, {"KHZ", 1e3}, {"MHZ", 1e6}, {"GHZ", 1e9}}
                                     : Units{{"", 1}, {"M/S", 1}, {"MS-1", 1}, {"KM/S", 1e3}, {"KMS-1", 1e3}};
    const auto size = units.find(file_.word(key("CUNIT", axis)));
    const double rest = is_frequency ? 0 : file_.number("RESTFRQ").value_or(file_.number("RESTFREQ").value_or(0));
    if (!(is_frequency || is_radio || is_optical) || type.ends_with("-LOG") || type.ends_with("-TAB")) {
      image_.spectral_axis_fault = fmt::format("its CTYPE{} is {}, which is not converted to frequencies", axis, type);
    } else if (size == units.end()) {
      image_.spectral_axis_fault = unknown_unit(axis);
    } else if (!is_frequency && !(rest > 0)) {
      image_.spectral_axis_fault =
          fmt::format("its CTYPE{} is {}, and it has no rest frequency in RESTFRQ", axis, type);
    }
    if (!image_.spectral_axis_fault.empty()) return;

    const auto hz_at = [&](double pixels) {  // From the reference pixel.
      if (is_frequency) return (reference + pixels * step) * size->second;
      const double z = reference * size->second / detail::speed_of_light;
      const double dz = pixels * step * size->second / detail::speed_of_light;
      if (is_radio) return rest * (1 - z - dz);
      if (type == "VOPT") return rest / (1 + z + dz);
      return rest / (1 + z) * (1 - dz / (1 + z));  // Optical velocities, on an axis that is even in frequency.
    };
    std::vector<FrequencyBand> found;
    for (Index k = 0; k < image_.channels; ++k) {
      const double at = first + static_cast<double>(k);
      found.push_back({hz_at(at), std::abs(hz_at(at + 0.5) - hz_at(at - 0.5))});
      if (!(found.back().middle_hz > 0 && found.back().middle_hz + found.back().width_hz < 1e18)) return;
    }
    image_.bands = std::move(found);
  }

  /// The step of world axis `row` along pixel axis `column`, in that world axis's unit. PC goes before CD, and both
  /// before the CROTA of the latitude's axis.
  [[nodiscard]] double step_of(int row, int column, int latitude) const {
    if (pc(1, 1) || pc(1, 2) || pc(2, 1) || pc(2, 2))
      return file_.required(key("CDELT", row)) * pc(row, column).value_or(row == column ? 1 : 0);
    if (cd(1, 1) || cd(1, 2) || cd(2, 1) || cd(2, 2)) return cd(row, column).value_or(0);
    const double degrees = file_.number(key("CROTA", latitude)).value_or(0);
    if (const double other = file_.number(key("CROTA", 3 - latitude)).value_or(0); other != 0 && other != degrees)
      refuse("it is rotated by a CROTA1 and a CROTA2 that differ: give the rotation as a PC matrix");
    const double angle = degrees * rad_per_deg;
    return file_.required(key("CDELT", column)) * (row == column     ? std::cos(angle)
                                                   : row == latitude ? std::sin(angle)
                                                                     : -std::sin(angle));
  }

  [[nodiscard]] std::optional<SkyCoordinates> read_coordinates() const {
    const std::array types{file_.word("CTYPE1"), file_.word("CTYPE2")};
    const auto is_latitude = [](const std::string& type) { return type.starts_with("DEC") || type.find("LAT") == 1; };
    if (!is_latitude(types[0]) && !is_latitude(types[1])) return {};
    const int latitude = is_latitude(types[0]) ? 1 : 2;
    const int longitude = 3 - latitude;
    const std::string pair = types.at(longitude - 1) + " " + types.at(latitude - 1);
    const auto parameter = [&](int axis, int number) { return file_.number(fmt::format("PV{}_{}", axis, number)); };
    const bool is_slanted = parameter(latitude, 1).value_or(0) != 0 || parameter(latitude, 2).value_or(0) != 0 ||
                            parameter(longitude, 1).value_or(0) != 0 || parameter(longitude, 2).value_or(90) != 90;
    const std::set<std::string> known{"RA---SIN DEC--SIN", "RA---TAN DEC--TAN", "GLON-SIN GLAT-SIN",
                                      "GLON-TAN GLAT-TAN"};
    if (is_slanted || !known.contains(pair)) {
      refuse(fmt::format("its axes are {}{}: reproject the {} to RA---SIN and DEC--SIN", pair,
                         is_slanted ? " with PV parameters" : "", noun_));
    }

    const Units angles{{"", 1},
                       {"DEG", 1},
                       {"DEGREE", 1},
                       {"DEGREES", 1},
                       {"ARCMIN", 1. / 60},
                       {"ARCSEC", 1. / 3600},
                       {"MAS", 1 / 3.6e6},
                       {"RAD", 1 / rad_per_deg}};
    const auto degrees = [&](int axis) { return file_.required(key("CRVAL", axis)) * unit_of(axis, angles); };
    const auto steps_along = [&](int pixel_axis) {
      return std::array{step_of(longitude, pixel_axis, latitude) * unit_of(longitude, angles) * rad_per_deg,
                        step_of(latitude, pixel_axis, latitude) * unit_of(latitude, angles) * rad_per_deg};
    };
    SkyCoordinates found{pair.ends_with("SIN") ? SkyCoordinates::Projection::sin : SkyCoordinates::Projection::tan,
                         {degrees(longitude), degrees(latitude)},
                         {file_.required("CRPIX1") - 1, file_.required("CRPIX2") - 1},
                         steps_along(1),
                         steps_along(2)};
    Direction& reference = found.reference;
    if (!std::isnormal(found.along_x[0] * found.along_y[1] - found.along_x[1] * found.along_y[0]))
      refuse("its header gives its pixels no size on the sky");
    if (!(std::isfinite(reference.ra_deg) && std::abs(reference.dec_deg) <= 90.001))
      refuse("its CRVAL1 and CRVAL2 are not a direction on the sky");
    if (pair.starts_with("GLON")) {
      reference.frame = Frame::galactic;
    } else {
      const StatedFrame stated = stated_frame(file_);
      set_frame(file_, stated.system, stated.equinox, reference);
    }
    const std::optional<double> pole = parameter(longitude, 3) ? parameter(longitude, 3) : file_.number("LONPOLE");
    found.follows_uvw = !pole && is_from_an_imager();
    reference.up_deg = pole.value_or(reference.dec_deg >= 90 && !found.follows_uvw ? 0 : 180) - 180;
    return found;
  }

  FitsReader file_;
  std::string noun_;
  FitsSkyImage& image_;
};

}  // namespace

std::shared_ptr<SkyImage> open_fits_image(const std::filesystem::path& path, const std::string& noun) {
  auto image = std::make_shared<FitsSkyImage>();
  const HeaderReader reader(path, noun, *image);
  return image;
}

}  // namespace startile::formats

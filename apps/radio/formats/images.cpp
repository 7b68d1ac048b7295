#include <fmt/chrono.h>

#include <numbers>
#include <startile/apps/radio/formats/images.hpp>

namespace startile::formats {

namespace {

constexpr double degrees_per_radian = 180 / std::numbers::pi;

FitsHeader beam_cards(const radio::Beam& beam, double pixel_radians) {
  FitsHeader header;
  header.number("BMAJ", beam.major * pixel_radians * degrees_per_radian);
  header.number("BMIN", beam.minor * pixel_radians * degrees_per_radian);
  header.number("BPA", beam.angle_deg);
  return header;
}

FitsHeader header_of(const ImageLabels& labels) {
  FitsHeader header = beam_cards({}, 0);
  header.text("BUNIT", labels.is_per_pixel ? "JY/PIXEL" : "JY/BEAM");
  header.text("BTYPE", "Intensity");
  header.number("EQUINOX", 2000);
  if (labels.centre.frame == Frame::icrs) header.text("RADESYS", "ICRS");
  header.number("LONPOLE", 180 + labels.centre.up_deg);  // At the north pole, FITS's default would be 0.
  header.text("TELESCOP", labels.telescope);
  header.text("OBJECT", labels.object);
  header.text("ORIGIN", "StarTile");
  int axis = 0;
  const auto add_axis = [&](const char* type, Index pixel, double value, double step, const char* unit) {
    header.text(fmt::format("CTYPE{}", ++axis), type);
    header.number(fmt::format("CRPIX{}", axis), static_cast<double>(pixel));
    header.number(fmt::format("CRVAL{}", axis), value);
    header.number(fmt::format("CDELT{}", axis), step);
    header.text(fmt::format("CUNIT{}", axis), unit);
  };
  const radio::Field& field = labels.field;
  add_axis("RA---SIN", field.nx / 2 + 1, labels.centre.ra_deg, field.dl * degrees_per_radian, "deg");
  add_axis("DEC--SIN", field.ny / 2 + 1, std::clamp(labels.centre.dec_deg, -90.0, 90.0), field.dm * degrees_per_radian,
           "deg");
  // A step of 0 is not valid, and a file may give no width.
  add_axis("FREQ", 1, (labels.low_hz + labels.high_hz) / 2, std::max(labels.high_hz - labels.low_hz, 1.0), "Hz");
  add_axis("STOKES", 1, labels.stokes, 1, "");
  if (!labels.spectral_frame.empty()) header.text("SPECSYS", labels.spectral_frame);
  constexpr double unix_epoch_mjd = 40587;
  const double mjd = labels.start_mjd.value_or(0);
  const std::time_t tenths = std::llround(((std::abs(mjd) < 5e5 ? mjd : 0) - unix_epoch_mjd) * 864000);
  const std::time_t seconds = (tenths - wrap(tenths, 10)) / 10;
  header.text("DATE-OBS", fmt::format("{:%Y-%m-%dT%H:%M:%S}.{}", fmt::gmtime(seconds), wrap(tenths, 10)),
              labels.start_mjd ? "" : "The input has no date");
  header.history(labels.command);
  return header;
}

template <class T>
FitsImage<T> file_of(Outputs& outputs, const std::string& name, const ImageLabels& labels) {
  return {outputs, name, labels.field.nx, labels.field.ny, header_of(labels), 4};
}

/// Returns whether T holds every pixel as a finite number.
template <class T, class V>
bool write_as(const FitsImage<T>& file, const Box& box, In<V> pixels) {
  if constexpr (std::is_same_v<T, V>) {
    file.write(box, pixels);
  } else {
    for (Index y = 0; y < box.ny; ++y) {
      const std::vector<T> row(pixels.row(y), pixels.row(y) + box.nx);
      file.write({box.x, box.y + y, box.nx, 1}, {row.data(), {box.nx}});
    }
  }
  const auto is_held = [](V pixel) { return std::abs(pixel) <= std::numeric_limits<T>::max(); };
  for (Index y = 0; y < box.ny; ++y) {
    if (!std::all_of(pixels.row(y), pixels.row(y) + box.nx, is_held)) return false;
  }
  return true;
}

}  // namespace

RadioImage::RadioImage(Outputs& outputs, const std::string& name, const ImageLabels& labels, bool is_double)
    : labels_(labels),
      file_(is_double ? decltype(file_)(file_of<double>(outputs, name, labels))
                      : file_of<float>(outputs, name, labels)) {}

radio::ImageStore RadioImage::store() const {
  const auto own = std::make_shared<const RadioImage>(*this);
  const auto read = [own](const Box& rows, auto pixels) {
    for (Index y = 0; y < rows.ny; ++y)
      std::visit([&](auto to) { std::ranges::copy(own->read_row(rows.y + y), to.row(y)); }, pixels);
  };
  const auto write = [own](const Box& rows, auto pixels) {
    if (!std::visit([&](const auto& file, auto from) { return write_as(file, rows, from); }, own->file_, pixels))
      *own->is_finite_ = false;
  };
  return {read, write, true};
}

std::vector<double> RadioImage::read_row(Index y) const {
  const auto read = [y](const auto& file) {
    const auto row = file.read_row(y);
    return std::vector<double>(row.begin(), row.end());
  };
  return std::visit(read, file_);
}

void RadioImage::set_beam(const radio::Beam& beam) const {
  std::visit([&](const auto& file) { file.amend(beam_cards(beam, labels_.field.dm)); }, file_);
}

}  // namespace startile::formats

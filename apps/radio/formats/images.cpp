#include <fmt/chrono.h>

#include <numbers>
#include <startile/apps/radio/formats/images.hpp>

namespace startile::formats {

namespace {

constexpr double degrees_per_radian = 180 / std::numbers::pi;

/// WSClean's own keys hold their counts as reals, so ours do too.
FitsHeader cards_of(const ImageFacts& facts, double pixel_radians) {
  FitsHeader header;
  header.number("BMAJ", facts.beam.major * pixel_radians * degrees_per_radian);
  header.number("BMIN", facts.beam.minor * pixel_radians * degrees_per_radian);
  header.number("BPA", facts.beam.angle_deg);
  header.number("WSCIMGWG", facts.weight, "Sum of the imaging weights");
  header.number("WSCNORMF", facts.weight, "The image was divided by this");
  header.number("WSCNVIS", static_cast<double>(facts.samples), "Usable samples");
  header.number("WSCNWLAY", static_cast<double>(facts.w_planes), "W-planes");
  header.number("WSCMAJOR", static_cast<double>(facts.major_cycles), "Major cycles");
  header.number("WSCMINOR", static_cast<double>(facts.components), "Components");
  return header;
}

FitsHeader header_of(const ImageLabels& labels) {
  FitsHeader header = cards_of({}, 0);
  header.number("BSCALE", 1);
  header.number("BZERO", 0);
  header.text("BUNIT", labels.is_per_pixel ? "JY/PIXEL" : "JY/BEAM");
  header.text("BTYPE", "Intensity");
  header.number("EQUINOX", 2000);
  if (labels.centre.frame == Frame::icrs) header.text("RADESYS", "ICRS");
  header.number("LONPOLE", 180 + labels.centre.up_deg);  // At the north pole, FITS's default would be 0.
  header.text("TELESCOP", labels.telescope);
  header.text("OBSERVER", labels.observer);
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
  header.append(labels.settings);
  header.history(labels.command);
  return header;
}

template <class T>
FitsImage<T> file_of(Outputs& outputs, const std::string& name, const ImageLabels& labels, const Replaces& replaces) {
  return {outputs, name, labels.field.nx, labels.field.ny, header_of(labels), 4, replaces};
}

/// Calls `step(part, y)` for parts of `rows` that are small enough to stay in the cache. y counts from `rows`.
template <class Step>
void in_parts(const Box& rows, Step step) {
  const Index height = std::max<Index>(1, (1 << 16) / rows.nx);
  for (Index y = 0; y < rows.ny; y += height) step(Box{rows.x, rows.y + y, rows.nx, std::min(height, rows.ny - y)}, y);
}

template <class T>
View<T> scratch_for(const Box& part) {
  thread_local std::vector<T> pixels;
  pixels.resize(std::max<std::size_t>(pixels.size(), part.size()));
  return {pixels.data(), {part.nx, part.ny}};
}

template <class From, class To>
void convert(const From& from, const To& to) {
  for (Index y = 0; y < from.shape.ny; ++y) std::copy_n(from.row(y), from.shape.nx, to.row(y));
}

template <class T>
bool all_finite(In<T> pixels) {
  int faults = 0;
  for (Index y = 0; y < pixels.shape.ny; ++y) {
    const T* row = pixels.row(y);
    for (Index x = 0; x < pixels.shape.nx; ++x) faults |= std::isfinite(row[x]) ? 0 : 1;
  }
  return faults == 0;
}

/// Returns whether T holds every pixel as a finite number.
template <class T, class V>
bool write_as(const FitsImage<T>& file, const Box& rows, In<V> pixels) {
  bool is_finite = true;
  in_parts(rows, [&](const Box& part, Index y) {
    In<T> stored;
    if constexpr (std::is_same_v<T, V>) {
      stored = pixels.part({0, y, part.nx, part.ny});
    } else {
      const View<T> converted = scratch_for<T>(part);
      convert(pixels.part({0, y, part.nx, part.ny}), converted);
      stored = {converted.data, converted.shape};
    }
    is_finite = is_finite && all_finite<T>(stored);
    file.write(part, stored);
  });
  return is_finite;
}

template <class T, class V>
void read_as(const FitsImage<T>& file, const Box& rows, View<V> pixels) {
  if constexpr (std::is_same_v<T, V>) {
    file.read(rows, pixels);
  } else {
    in_parts(rows, [&](const Box& part, Index y) {
      const View<T> stored = scratch_for<T>(part);
      file.read(part, stored);
      convert(stored, pixels.part({0, y, part.nx, part.ny}));
    });
  }
}

}  // namespace

Replaces earlier_radio_image() {
  return {"a FITS image that StarTile or WSClean wrote", [](const std::filesystem::path& path) {
            return earlier_fits_image().accepts(path) || has_fits_card(path, "ORIGIN='WSClean'");
          }};
}

RadioImage::RadioImage(Outputs& outputs, const std::string& name, const ImageLabels& labels, bool is_double,
                       const Replaces& replaces)
    : labels_(labels),
      file_(is_double ? decltype(file_)(file_of<double>(outputs, name, labels, replaces))
                      : file_of<float>(outputs, name, labels, replaces)) {}

radio::ImageStore RadioImage::store() const {
  const auto read = [file = file_](const Box& rows, auto pixels) {
    std::visit([&](const auto& own, auto to) { read_as(own, rows, to); }, file, pixels);
  };
  const auto write = [file = file_, is_finite = is_finite_](const Box& rows, auto pixels) {
    if (!std::visit([&](const auto& own, auto from) { return write_as(own, rows, from); }, file, pixels))
      *is_finite = false;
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

void RadioImage::set_facts(const ImageFacts& facts) const {
  std::visit([&](const auto& file) { file.amend(cards_of(facts, labels_.field.dm)); }, file_);
}

}  // namespace startile::formats

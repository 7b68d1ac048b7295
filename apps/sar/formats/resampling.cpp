#include <fmt/format.h>

#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/parameter_file.hpp>
#include <startile/apps/sar/formats/products.hpp>
#include <startile/apps/sar/formats/resampling.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

/// Returns true for a Python shelve, whose files' endings depend on the database behind it.
bool is_shelve(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) {
    return is_present(path.string() + ".dat") || is_present(path.string() + ".db");
  }
  const std::string extension = path.extension();
  return path.filename() == "data" || extension == ".dat" || extension == ".db" || extension == ".dir" ||
         BinaryFile(path).start(1) == "\x80";
}

/// Where one image's product is.
struct ProductName {
  std::string path;
  Index burst;  ///< 0 if none is given.
  const char* burst_parameter;
  std::string image;
};

Product read_product(const ProductName& name, bool with_doppler, SarInputFiles& inputs) {
  const std::string& path = name.path;
  if (is_shelve(path))
    throw InputError(fmt::format("{} is a Python shelve: turn it into a file for {} with startile_stripmap.py", path,
                                 parameter("params")));
  if (!is_hdf5(path))
    return read_tops_burst(inputs.settings.emplace_back(path), name.burst, name.burst_parameter, name.image);
  if (name.burst > 0)
    throw InputError(fmt::format("{} is an RSLC, and has no burst {}: leave out {}", path, name.burst,
                                 parameter(name.burst_parameter)));
  return read_rslc(path, with_doppler, inputs);
}

/// Returns the RSLC that holds and describes an image, or an empty name. A VRT that moves the pixels leaves it none.
std::string own_product(const RasterFile& image) { return image.is_whole ? image.rslc : ""; }

/// Refuses a secondary that is known to have a carrier or a Doppler, if there is no product and `file` lacks it.
void check_phases_are_given(const RasterFile& image, const ParameterFile& file) {
  const std::string& name = image.raster.name;
  if (!image.rslc.empty() && !file.polynomials.contains("doppler")) {
    throw InputError(
        fmt::format("{} is cut from the RSLC {}, whose Doppler table does not fit it: resample the RSLC, or give "
                    "`doppler` in {}",
                    name, image.rslc, parameter("params")));
  }
  if (const auto swath = tops_swath_of(image); swath && !file.polynomials.contains("azimuth_carrier")) {
    throw InputError(
        fmt::format("{} is a TOPS burst, and needs its carrier: give {} with {}, or `azimuth_carrier` in {}", name,
                    parameter("meta", *swath), parameter("burst", "N"), parameter("params")));
  }
}

/// The output's size along one axis, on which all that state it must agree.
class Side {
 public:
  explicit Side(const char* unit) : unit_(unit) {}

  void state(const std::string& source, std::optional<Index> count) {
    if (!count) return;
    if (count_ && count_ != count)
      throw InputError(fmt::format("{} has {} {}, but {} has {}", source, *count, unit_, source_, *count_));
    if (!count_) source_ = source;
    count_ = count;
  }
  [[nodiscard]] std::optional<Index> count() const { return count_; }

 private:
  const char* unit_;
  std::string source_;
  std::optional<Index> count_;
};

sar::Flattening flattening_from(const ParameterFile& file, bool is_rslc, const std::optional<Product>& secondary,
                                const std::optional<Product>& reference) {
  const std::string flatten = parameter("flatten");
  const std::string remedy = fmt::format("give it in {}, or give {}", parameter("params"), parameter("meta"));
  for (const char* key : {"wavelength", "range_spacing"}) {
    if (!secondary && !file.secondary.contains(key))
      throw InputError(fmt::format("{} needs the secondary's `{}`: {}", flatten, key, remedy));
  }
  // Only topsStack flattens with the secondary's geometry in place of the reference's.
  const bool has_reference_range = reference || file.reference.contains("starting_range");
  if (is_rslc && !has_reference_range) {
    throw InputError(
        fmt::format("{} of an RSLC needs the reference's geometry: give {}, an RSLC as {}, or "
                    "`reference` with its `starting_range` in {}",
                    flatten, parameter("ref_meta"), parameter("reference"), parameter("params")));
  }
  if (has_reference_range && !secondary && !file.secondary.contains("starting_range")) {
    throw InputError(fmt::format(
        "{} has the reference's starting range, and needs the secondary's `starting_range` too: {}", flatten, remedy));
  }
  sar::Flattening flattening;
  if (secondary) flattening.secondary = secondary->geometry;
  ParameterFile::apply_to(flattening.secondary, file.secondary);
  flattening.reference = reference ? reference->geometry : flattening.secondary;
  ParameterFile::apply_to(flattening.reference, file.reference);
  return flattening;
}

}  // namespace

StoredResampling read_resampling(const RasterFile& image, const ResamplingFiles& files, SarInputFiles& inputs) {
  sar::Resampling request{image.raster};
  const sar::Raster& stored = image.raster;
  const ParameterFile file =
      files.params ? read_parameter_file(inputs.settings.emplace_back(*files.params)) : ParameterFile();
  std::optional<Product> secondary;
  if (const fs::path meta = files.meta.value_or(own_product(image)); !meta.empty()) {
    secondary = read_product({meta, files.burst, "burst", stored.name}, !file.polynomials.contains("doppler"), inputs);
    if (secondary->lines != stored.lines || secondary->samples != stored.samples) {
      throw InputError(fmt::format("{} is {} lines x {} samples, but its product, {}, is {} x {}", stored.name,
                                   stored.lines, stored.samples, secondary->name, secondary->lines,
                                   secondary->samples));
    }
    request.parameters = secondary->phases;
  }
  file.apply_to(request.parameters);

  Side lines("lines");
  Side samples("samples");
  const auto state = [&](const auto& source) {
    lines.state(source.name, source.lines);
    samples.state(source.name, source.samples);
  };
  fs::path reference_meta = files.ref_meta.value_or("");
  if (files.az_offsets) state(request.azimuth_offsets.emplace(inputs.open(*files.az_offsets).raster));
  if (files.rg_offsets) state(request.range_offsets.emplace(inputs.open(*files.rg_offsets).raster));
  if (files.reference) {
    const RasterFile first = inputs.open(*files.reference);
    state(request.reference.emplace(first.raster));
    if (reference_meta.empty()) reference_meta = own_product(first);
  }
  std::optional<Product> reference;
  if (!reference_meta.empty()) {
    const Index burst = files.ref_burst > 0 ? files.ref_burst : files.burst;
    state(reference.emplace(read_product({reference_meta, burst, "ref_burst", ""}, false, inputs)));
  }
  if (!secondary) check_phases_are_given(image, file);
  lines.state(files.params.value_or(""), file.lines);
  samples.state(files.params.value_or(""), file.samples);
  request.lines = lines.count().value_or(stored.lines);
  request.samples = samples.count().value_or(stored.samples);

  if (files.flatten) {
    const bool is_rslc = !image.rslc.empty() || (secondary && secondary->is_rslc);
    request.parameters.flattening = flattening_from(file, is_rslc, secondary, reference);
  }
  return {std::move(request), lines.count() || samples.count()};
}

}  // namespace startile::formats

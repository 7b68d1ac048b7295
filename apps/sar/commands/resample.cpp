#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/apps/sar/commands/options.hpp>
#include <startile/apps/sar/formats/parameter_file.hpp>
#include <startile/apps/sar/formats/products.hpp>

namespace startile::cli {

namespace fs = std::filesystem;
using formats::ParameterFile;
using formats::Product;

namespace {

void check_flags(const Arguments& arguments) {
  for (const auto& [flag, needed] :
       {std::pair("--burst", "--meta"), std::pair("--ref-burst", "--ref-meta"),
        std::pair("--interferogram", "--reference"), std::pair("--coherence", "--interferogram"),
        std::pair("--looks", "--interferogram")}) {
    arguments.needs(flag, needed);
  }
}

/// Its files are named for the database behind it.
bool is_shelve(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) {
    return formats::is_present(path.string() + ".dat") || formats::is_present(path.string() + ".db");
  }
  const std::string extension = path.extension();
  return path.filename() == "data" || extension == ".dat" || extension == ".db" || extension == ".dir" ||
         formats::BinaryFile(path).start(1) == "\x80";
}

/// How the flags name one image's product.
struct ProductName {
  std::string path;
  Index burst;  ///< 0 if none is given.
  const char* burst_flag;
  std::string image;
};

Product read_product(const ProductName& name, bool with_doppler, SarInputs& inputs) {
  const std::string& path = name.path;
  inputs.files.emplace_back(path);
  if (is_shelve(path))
    throw InputError(path + " is a Python shelve: turn it into a file for `--params` with startile_stripmap.py");
  if (!formats::is_hdf5(path)) return formats::read_tops_burst(path, name.burst, name.burst_flag, name.image);
  if (name.burst > 0)
    throw InputError(
        fmt::format("{} is an RSLC, and has no burst {}: leave out `{}`", path, name.burst, name.burst_flag));
  inputs.uses_frequency = true;
  return formats::read_rslc(path, inputs.choice, with_doppler);
}

/// An RSLC is the product of its own image, unless a VRT has moved the pixels.
std::string own_product(const formats::RasterFile& image) { return image.is_whole ? image.rslc : ""; }

/// Refuses a secondary that is known to have a carrier or a Doppler, if there is no product and `--params` lacks it.
void check_phases_are_given(const formats::RasterFile& image, const ParameterFile& file) {
  const std::string& name = image.raster.name;
  if (!image.rslc.empty() && !file.polynomials.contains("doppler")) {
    throw InputError(
        fmt::format("{} is cut from the RSLC {}, whose Doppler table does not fit it: resample the RSLC, or give "
                    "`doppler` in `--params`",
                    name, image.rslc));
  }
  if (const auto swath = formats::tops_swath_of(image); swath && !file.polynomials.contains("azimuth_carrier")) {
    throw InputError(fmt::format(
        "{} is a TOPS burst, and needs its carrier: give `--meta {} --burst N`, or `azimuth_carrier` in `--params`",
        name, *swath));
  }
}

std::string summary_of(const sar::Parameters& parameters) {
  std::string text;
  for (const sar::Polynomial* p : {&parameters.azimuth_offset, &parameters.range_offset, &parameters.doppler,
                                   &parameters.azimuth_carrier, &parameters.range_carrier}) {
    text += fmt::format("{} {} {} {} {};", p->coeffs, p->azimuth_mean, p->azimuth_norm, p->range_mean, p->range_norm);
  }
  if (parameters.doppler_table) {
    const std::vector<double>& values = parameters.doppler_table->radians_per_line;
    text.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  }
  const sar::Flattening flattening = parameters.flattening.value_or(sar::Flattening{});
  for (const sar::RangeGeometry& g : {flattening.secondary, flattening.reference})
    text += fmt::format("{} {} {};", g.wavelength_m, g.starting_range_m, g.range_spacing_m);
  return text;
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
  [[nodiscard]] Index value_or(Index absent) const { return count_.value_or(absent); }

 private:
  const char* unit_;
  std::string source_;
  std::optional<Index> count_;
};

Box window_from(const std::string& text, Index lines, Index samples) {
  const std::vector<formats::Span> spans = formats::parse_spans("--window", text, "L0:L1,S0:S1", {lines, samples});
  return {spans[1].first, spans[0].first, spans[1].count, spans[0].count};
}

sar::Flattening flattening_from(const ParameterFile& file, bool is_rslc, const std::optional<Product>& secondary,
                                const std::optional<Product>& reference) {
  for (const char* key : {"wavelength", "range_spacing"}) {
    if (!secondary && !file.secondary.contains(key))
      throw InputError(
          fmt::format("`--flatten` needs the secondary's `{}`: give it in `--params`, or give `--meta`", key));
  }
  // Only topsStack flattens with the secondary's geometry in place of the reference's.
  const bool has_reference_range = reference || file.reference.contains("starting_range");
  if (is_rslc && !has_reference_range) {
    throw InputError(
        "`--flatten` of an RSLC needs the reference's geometry: give `--ref-meta`, an RSLC as `--reference`, or "
        "`reference` with its `starting_range` in `--params`");
  }
  if (has_reference_range && !secondary && !file.secondary.contains("starting_range")) {
    throw InputError(
        "`--flatten` has the reference's starting range, and needs the secondary's `starting_range` too: give it in "
        "`--params`, or give `--meta`");
  }
  sar::Flattening flattening;
  if (secondary) flattening.secondary = secondary->geometry;
  ParameterFile::apply_to(flattening.secondary, file.secondary);
  flattening.reference = reference ? reference->geometry : flattening.secondary;
  ParameterFile::apply_to(flattening.reference, file.reference);
  return flattening;
}

sar::Resampling read_job(const Invocation& invocation, SarInputs& inputs) {
  const Arguments& arguments = invocation.arguments();
  check_flags(arguments);
  sar::Resampling job;
  job.fill_with_nan = arguments.choice("--fill", {"zero", "nan"}) == 1;
  job.looks = looks_from(arguments);
  job.tile = invocation.tile();
  const Index burst = arguments.count("--burst", 0, 1, 9999);

  ParameterFile file;
  if (arguments.has("--params"))
    file = formats::read_parameter_file(inputs.files.emplace_back(arguments.text("--params")));
  const formats::RasterFile image = inputs.open(arguments.text("SECONDARY"));
  job.secondary = image.raster;
  std::optional<Product> secondary;
  if (const std::string meta = arguments.text("--meta", own_product(image)); !meta.empty()) {
    secondary =
        read_product({meta, burst, "--burst", job.secondary.name}, !file.polynomials.contains("doppler"), inputs);
    if (secondary->lines != job.secondary.lines || secondary->samples != job.secondary.samples) {
      throw InputError(fmt::format("{} is {} lines x {} samples, but its product, {}, is {} x {}", job.secondary.name,
                                   job.secondary.lines, job.secondary.samples, secondary->name, secondary->lines,
                                   secondary->samples));
    }
    job.parameters = secondary->phases;
  }
  file.apply_to(job.parameters);

  Side lines("lines");
  Side samples("samples");
  const auto state = [&](const auto& source) {
    lines.state(source.name, source.lines);
    samples.state(source.name, source.samples);
  };
  std::string reference_meta = arguments.text("--ref-meta");
  if (arguments.has("--az-offsets"))
    state(job.azimuth_offsets.emplace(inputs.open(arguments.text("--az-offsets")).raster));
  if (arguments.has("--rg-offsets"))
    state(job.range_offsets.emplace(inputs.open(arguments.text("--rg-offsets")).raster));
  if (arguments.has("--reference")) {
    const formats::RasterFile first = inputs.open(arguments.text("--reference"));
    state(first.raster);
    if (arguments.has("--interferogram")) job.reference = first.raster;
    if (reference_meta.empty()) reference_meta = own_product(first);
  }
  std::optional<Product> reference;
  if (!reference_meta.empty()) {
    const Index reference_burst = arguments.count("--ref-burst", burst, 1, 9999);
    state(reference.emplace(read_product({reference_meta, reference_burst, "--ref-burst", ""}, false, inputs)));
  }
  if (!secondary) check_phases_are_given(image, file);
  lines.state(arguments.text("--params"), file.lines);
  samples.state(arguments.text("--params"), file.samples);
  job.lines = lines.value_or(job.secondary.lines);
  job.samples = samples.value_or(job.secondary.samples);

  if (arguments.has("--window")) job.window = window_from(arguments.text("--window"), job.lines, job.samples);
  if (arguments.has("--flatten")) {
    const bool is_rslc = !image.rslc.empty() || (secondary && secondary->is_rslc);
    job.parameters.flattening = flattening_from(file, is_rslc, secondary, reference);
  }
  inputs.summary += fmt::format("{} {};", job.lines, job.samples) + summary_of(job.parameters);
  return job;
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  std::optional<SarInputs> inputs;
  sar::Resampling resampling;
  SarJob job;
  invocation.read([&] {
    resampling = read_job(invocation, inputs.emplace(arguments));
    const Box box = resampling.window.value_or(Box{0, 0, resampling.samples, resampling.lines});
    job = {{box.nx, box.ny},
           resampling.looks,
           arguments.text("--output"),
           arguments.text("--interferogram"),
           sar::loads(resampling)};
  });
  job.submit = [&](Graph& graph, const formats::SarImages& images) {
    return sar::resample(graph, resampling, images.slc->sink(), images.interferogram());
  };
  job.forecast = [&](const Machine& machine, const formats::SarImages& images) {
    return sar::forecast(machine, resampling, images.slc->sink(), images.interferogram());
  };
  run_sar_job(invocation, *inputs, job);
}

}  // namespace

Command resample_command() {
  const std::vector<Option> own{
      {"SECONDARY", "", "The SLC to resample: ISCE, ENVI, VRT, TIFF, .npy, a NISAR RSLC or FILE.h5:/DATASET", true},
      {"-o,--output", "OUT", "Writes complex64 pixels, with OUT.xml, OUT.vrt and OUT.hdr", true},
      {"--az-offsets", "RASTER", "Secondary minus reference, in lines, on the reference's grid"},
      {"--rg-offsets", "RASTER", "The same in samples"},
      {"--params", "FILE", "JSON with polynomials, sizes and geometry, which override the products'"},
      {"--meta", "FILE", "The secondary's product: a TOPS swath such as IW1.xml, or an RSLC"},
      {"--burst", "N", "Its burst, from 1"},
      {"--ref-meta", "FILE", "The reference's product"},
      {"--ref-burst", "N", "Its burst (default: that of --burst)"},
      {"--flatten", "", "Removes the geometric fringes"},
      {"--fill", "zero|nan", "For pixels that lie outside the secondary, or have no offset (default zero)"},
      {"--window", "L0:L1,S0:S1",
       "Computes only lines L0 to L1 - 1 and samples S0 to S1 - 1. A missing end is the edge"},
      {"--reference", "REF", "The reference SLC"},
      {"--interferogram", "FILE", "Also writes REF * conj(OUT), as complex64"}};
  return {
      {"resample"}, "Puts a secondary radar image on the reference's grid, for InSAR", own + sar_options(), run, true};
}

}  // namespace startile::cli

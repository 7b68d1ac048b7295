#include <startile/apps/sar/commands/files.hpp>
#include <startile/apps/sar/domain.hpp>
#include <startile/apps/sar/formats/resampling.hpp>

namespace startile::cli {

namespace {

void check_flags(const Arguments& arguments) {
  for (const auto& [flag, needed] :
       {std::pair("--burst", "--meta"), std::pair("--ref-burst", "--ref-meta"),
        std::pair("--interferogram", "--reference"), std::pair("--coherence", "--interferogram"),
        std::pair("--looks", "--interferogram")}) {
    arguments.needs(flag, needed);
  }
}

formats::ResamplingFiles files_from(const Arguments& arguments) {
  const auto path = [&](const char* flag) {
    return arguments.has(flag) ? formats::ResamplingFiles::Path(arguments.text(flag)) : std::nullopt;
  };
  return {.params = path("--params"),
          .meta = path("--meta"),
          .burst = arguments.count("--burst", 0, 1, 9999),
          .reference = path("--reference"),
          .ref_meta = path("--ref-meta"),
          .ref_burst = arguments.count("--ref-burst", 0, 1, 9999),
          .flatten = arguments.has("--flatten"),
          .az_offsets = path("--az-offsets"),
          .rg_offsets = path("--rg-offsets")};
}

class ResampleCommand {
 public:
  static Usage usage() {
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
        window_option(),
        {"--reference", "REF", "The reference SLC"},
        {"--interferogram", "FILE", "Also writes REF * conj(OUT), as complex64"}};
    return {{"resample"}, "Puts a secondary radar image on the reference's grid, for InSAR", own + sar_options()};
  }

  explicit ResampleCommand(Inputs& inputs)
      : path_(inputs.arguments().text("--output")), in_{choice_from(inputs.arguments())}, out_(inputs) {
    const Arguments& arguments = inputs.arguments();
    check_flags(arguments);
    const bool fills_with_nan = arguments.choice("--fill", {"zero", "nan"}) == 1;
    const sar::Looks looks = looks_from(arguments);
    const formats::ResamplingFiles files = files_from(arguments);
    request_ = formats::read_resampling(in_.open(arguments.text("SECONDARY")), files, in_).request;
    request_.fill_with_nan = fills_with_nan;
    request_.looks = looks;
    request_.tile = inputs.tile();
    if (!arguments.has("--interferogram")) request_.reference.reset();
    request_.window = window_from(arguments, {request_.samples, request_.lines});
    shape_ = sar::result_shape(request_);
    add_files(in_, inputs);
  }

  void open(CommandOutputs& outputs) {
    slc_ = out_.images.slc.emplace(outputs, path_, shape_, "slc").sink();
    out_.open(outputs, "--interferogram", {shape_.nx / request_.looks.samples, shape_.ny / request_.looks.lines});
  }

  [[nodiscard]] OnFiles<sar::ResampleJob> job() const { return {{request_, slc_, out_.images.interferogram()}, &in_}; }

  ReportKeys write(Index filled, Console& console) const {
    out_.draw(request_.looks, std::nullopt);  // Resampling moves the pixels off any map that the input lay on.
    if (filled == shape_.size()) console.warn({"every pixel is filled: no offset leads into the secondary"});
    return {{"lines", shape_.ny}, {"samples", shape_.nx}, {"filled_pixels", filled}};
  }

 private:
  std::string path_;
  formats::SarInputFiles in_;
  SarOutputFiles out_;
  sar::Resampling request_;
  Shape shape_;
  sar::Sink<std::complex<float>> slc_;
};

}  // namespace

Command resample_command() { return job_command<ResampleCommand>(); }

}  // namespace startile::cli

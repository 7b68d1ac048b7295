#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <startile/apps/cli/job_command.hpp>
#include <startile/apps/fields/domain.hpp>
#include <startile/apps/fields/formats/request_text.hpp>
#include <startile/apps/fields/formats/tables.hpp>
#include <startile/tasks/fields/reduce.hpp>

namespace startile::cli {

namespace {

constexpr Index reduce_memory_mib = 1024;
constexpr int found_nan_code = 3;

void check_flags(const Arguments& arguments) {
  for (const char* flag : {"--range", "--log-bins"}) arguments.needs(flag, "--histogram");
  for (const char* flag : {"--dtype", "--offset"}) arguments.needs(flag, "--shape");
  arguments.needs("--shape", "--dtype");
  if (arguments.has("--profile") && arguments.values.at("--profile").size() > 1)
    throw InputError("`--profile` is given twice, and a run takes one axis");
  if (!arguments.has("--csv")) return;
  if (arguments.has("--json")) throw InputError("give `--json` or `--csv`, not both");
  for (const char* flag : {"--profile", "--where"}) {
    if (arguments.has(flag) && arguments.has("--histogram"))
      throw InputError(fmt::format("`--csv` cannot hold both `{}` and `--histogram`: use `--json`, or two runs", flag));
  }
}

formats::SnapshotOptions snapshot_options(const Arguments& arguments) {
  formats::SnapshotOptions options{.x_comes_first = arguments.choice("--axes", {"zyx", "xyz"}) == 1,
                                   .merge = arguments.has("--merge"),
                                   .name = arguments.text("--name"),
                                   .memory_bytes = arguments.count("--memory", reduce_memory_mib, 1, Index{1} << 40)
                                                   << 20};
  if (arguments.has("--ghost")) options.ghosts = formats::parse_triple("--ghost", arguments.text("--ghost"), 0, true);
  if (arguments.has("--coords")) options.system = formats::parse_system(arguments.text("--coords"));
  if (!arguments.has("--shape")) return options;
  if (options.x_comes_first)
    throw InputError("`--axes xyz` is not for raw files: `--shape` starts with their fastest axis, which is called x");
  const int type = arguments.choice("--dtype", {"f32", "f64", "f32be", "f64be"});
  options.raw = {formats::parse_triple("--shape", arguments.text("--shape"), 1, false),
                 type % 2 == 0 ? fields::Precision::float32 : fields::Precision::float64,
                 type < 2 ? std::endian::little : std::endian::big, arguments.count("--offset", 0, 0, Index{1} << 53)};
  return options;
}

/// Adds each file once, with the files of settings first, since those decide which other files are read.
void add_files(const formats::SnapshotFiles& files, Inputs& inputs) {
  std::set<std::string> added;
  const auto add = [&](const std::vector<std::filesystem::path>& paths, Use use) {
    for (const std::filesystem::path& path : paths) {
      if (added.insert(path).second) inputs.add(path, use);
    }
  };
  add(files.notes, as_settings);
  for (const formats::StoredSnapshot& stored : files.snapshots) add(stored.paths, as_data);
}

fields::Request request_of(const Arguments& arguments, const Triple& size) {
  fields::Request request;
  for (const auto& [flag, value] : arguments.in_order) {
    const bool adds_up = flag == "--ops" || flag == "--fields";
    formats::set_request(request, flag, adds_up ? fmt::format("{}", fmt::join(arguments.values.at(flag), ",")) : value,
                         size);
  }
  return request;
}

void fail_on_nan(Console& console, const formats::Findings& findings) {
  for (std::size_t n = 0; n < findings.results.size(); ++n) {
    for (const fields::Quantity& quantity : findings.results[n].quantities) {
      if (quantity.total.nan == 0) continue;
      return console.end_with(
          found_nan_code, fmt::format("{}: {} is NaN in {} of its cells", findings.snapshots[n].source, quantity.name,
                                      quantity.total.nan));
    }
  }
}

std::vector<Option> reduce_options() {
  const auto repeated = [](const char* name, const char* value, const char* help) {
    return Option{.name = name, .value = value, .help = help, .repeats = true};
  };
  return {
      {"INPUT...", "", ".npy, HDF5 (FILE or FILE:/PATH) or raw files; the Pencil Code's or Astaroth's files or folders",
       true},
      repeated("--ops", "LIST", "Of min, max, sum, mean, rms, rms_exp, std and integral (default min,max,mean,rms)"),
      repeated("--fields", "A,B|none",
               "The fields to report (default: all), or a Pencil Code run's uu, oo, aa, bb, jj, rho and TT"),
      repeated("--vector", "[NAME=]A,B,C",
               "The length of a vector. Here and below, a vector's name stands for its components"),
      repeated("--alfven", "[NAME=]A,B,C,DENSITY",
               "The Alfven speed, |B| / sqrt(MU0 rho). DENSITY is ln rho, unless it is known to be rho"),
      repeated("--exp", "NAME=F", "The exponential of a scalar"),
      repeated("--dot", "NAME=U,V", "The dot product of two vectors, or the product of two scalars"),
      repeated("--curl", "NAME=A,B,C",
               "The curl, to sixth order on 3 ghost layers: a vector, with NAME.x, NAME.y and NAME.z"),
      {"--spacing", "D|DX,DY,DZ", "Of an even grid, for --curl and volumes (default: the Pencil Code's own)"},
      {"--coords", "cartesian|cylindrical|spherical", "For a Pencil Code snapshot that has no param.nml"},
      {"--weights", "cells|volume", "What averages are over (default: volume on a stretched or curved grid)"},
      {"--box", "X0:X1,Y0:Y1,Z0:Z1", "Half-open ranges of interior cells from 0; a missing end is the edge"},
      repeated("--profile", "x|y|z", "Adds the statistics of each plane along that axis"),
      {"--histogram", "BINS", "Adds counts of the values"},
      {"--range", "LO:HI", "Of the bins (default: each quantity's extremes, in a second pass)"},
      {"--log-bins", "", "Spaces the edges geometrically"},
      {"--where", "", "Adds the x, y, z of the minimum, the maximum and the first NaN"},
      {"--skip-nan", "", "Leaves out cells that are NaN"},
      {"--fail-on-nan", "", "Exits with 3, after the output, if a reported quantity has a NaN"},
      {"--merge", "", "Joins all inputs into one snapshot"},
      {"--ghost", "G|GX,GY,GZ", "Ghost layers, for files that do not state them (default 0)"},
      {"--axes", "zyx|xyz", "The indices of a .npy or HDF5 array (default zyx)"},
      {"--name", "NAME", "For the field of each raw file or 3-D .npy file (default: the file's stem)"},
      {"--shape", "NX,NY,NZ", "Reads raw files of this size with their ghosts, x fastest"},
      {"--dtype", "f32|f64|f32be|f64be", "Of raw files"},
      {"--offset", "BYTES", "To skip in raw files"},
      json_option(),
      {"--csv", "", "CSV instead of a table"},
      {"-o,--output", "FILE", "Writes there instead of to stdout"},
      {"--plot", "FILE.html", "Draws the time series, profiles and histograms"}};
}

/// A ReduceJob on files, which also checks that every rank's reads were whole and counts their bytes.
struct FileReduction {
  struct Outcome {
    std::vector<fields::Result> results;
    Index bytes_read;  ///< The sum over all ranks. Only rank 0 has it.
  };

  fields::ReduceJob job;
  const formats::SnapshotFiles* files;
  const Inputs* inputs;

  [[nodiscard]] std::vector<Load> loads() const { return job.loads(); }
  [[nodiscard]] Forecast forecast(const Machine& machine) const { return job.forecast(machine); }
  Outcome run(Graph& graph) const {
    std::vector<fields::Result> results = job.run(graph);
    inputs->check_unchanged();  // A file that was truncated is bad input, and not the machine's fault.
    graph.ranks().together([&] { files->check_reads(); });
    const std::vector<Index> bytes = graph.ranks().gather(files->bytes_read());
    return {std::move(results), std::reduce(bytes.begin(), bytes.end())};
  }
};

class ReduceCommand {
 public:
  static Usage usage() {
    return {{"reduce"}, "Exact statistics of 3-D simulation fields", reduce_options(), reduce_memory_mib};
  }

  explicit ReduceCommand(Inputs& inputs) : inputs_(inputs) {
    const Arguments& arguments = inputs.arguments();
    check_flags(arguments);
    files_ = formats::open_snapshots(arguments.values.at("INPUT..."), snapshot_options(arguments));
    add_files(files_, inputs);
    inputs.add(files_.digests);
    request_ = request_of(arguments, files_.snapshots[0].snapshot.grid.size);
    inputs.console().warn(files_.warnings);
  }

  void open(CommandOutputs& outputs) {
    output_ = outputs.for_flag("--output");
    plot_ = outputs.for_flag("--plot");
  }

  [[nodiscard]] FileReduction job() const {
    std::vector<fields::Snapshot> snapshots;
    std::ranges::transform(files_.snapshots, std::back_inserter(snapshots), &formats::StoredSnapshot::snapshot);
    return {{snapshots, request_, inputs_.tile()}, &files_, &inputs_};
  }

  ReportKeys write(const FileReduction::Outcome& outcome, Console& console) const {
    const Arguments& arguments = inputs_.arguments();
    const formats::Findings findings{request_, files_.snapshots, outcome.results};
    if (plot_ != nullptr) formats::write_plot(findings, [&](std::string_view text) { plot_->append(text); });
    const auto write_text = arguments.has("--json")  ? formats::write_json
                            : arguments.has("--csv") ? formats::write_csv
                                                     : formats::write_table;
    write_text(findings, [&](std::string_view text) { console.answer(output_, text); });
    if (arguments.has("--fail-on-nan")) fail_on_nan(console, findings);
    Index cells = 0;
    for (const fields::Result& result : outcome.results) cells += result.box.cells();
    return {{"snapshots", outcome.results.size()}, {"cells", cells}, {"bytes_read", outcome.bytes_read}};
  }

 private:
  const Inputs& inputs_;
  formats::SnapshotFiles files_;
  fields::Request request_;
  OutputFile* output_ = nullptr;
  OutputFile* plot_ = nullptr;
};

}  // namespace

Command reduce_command() { return job_command<ReduceCommand>(); }

}  // namespace startile::cli

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <startile/apps/cli/invocation.hpp>
#include <startile/apps/fields/formats/request_text.hpp>
#include <startile/apps/fields/formats/tables.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::cli {

namespace {

constexpr Index default_memory_mib = 1024;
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
                                   .memory_bytes = arguments.count("--memory", default_memory_mib, 1, Index{1} << 40)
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

std::size_t hash_of(const std::vector<double>& numbers) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)});
}

/// What ranks must agree on, in words.
std::string summary_of(const std::vector<formats::StoredSnapshot>& all) {
  std::string text;
  for (const formats::StoredSnapshot& stored : all) {
    const fields::Grid& grid = stored.snapshot.grid;
    text += fmt::format("{} {} {}\n", stored.time.value_or(0), fmt::join(grid.size, " "), fmt::join(grid.fields, " "));
    text += fmt::format("{} {}\n", grid.system ? static_cast<int>(*grid.system) : -1,
                        fmt::join(grid.spacing.value_or(std::array<double, 3>{}), " "));
    for (const fields::Axis& axis : grid.axes) {
      text += fmt::format("{} {} {} {} {}\n", axis.is_periodic.value_or(true), axis.is_stretched,
                          hash_of(axis.coordinates), hash_of(axis.inverse_spacing), hash_of(axis.stretching));
    }
    if (const std::optional<fields::Physics>& run = grid.physics) {
      text +=
          fmt::format("{} {} {} {} {} {} {} {}\n", run->mu0, fmt::join(run->imposed_field, " "),
                      run->has_linear_density, run->has_linear_temperature, run->gamma, run->cp, run->cs0, run->rho0);
    }
    for (const auto& field : stored.snapshot.fields)
      text += fmt::format("{} {} {}\n", bytes_in(field->precision), fmt::join(field->block, " "),
                          fmt::join(field->order, " "));
  }
  return text;
}

void fail_on_nan(Invocation& invocation, const formats::Findings& findings) {
  for (std::size_t n = 0; n < findings.results.size(); ++n) {
    for (const fields::Quantity& quantity : findings.results[n].quantities) {
      if (quantity.total.nan == 0) continue;
      return invocation.end_with(
          found_nan_code, fmt::format("{}: {} is NaN in {} of its cells", findings.snapshots[n].source, quantity.name,
                                      quantity.total.nan));
    }
  }
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  formats::SnapshotFiles files;
  std::vector<fields::Snapshot> snapshots;
  fields::Request request;
  std::vector<Load> loads;
  invocation.read([&] {
    check_flags(arguments);
    files = formats::open_snapshots(arguments.values.at("INPUT..."), snapshot_options(arguments));
    for (const std::filesystem::path& path : files.paths) invocation.watch(path);
    invocation.add_parts({files.notes.begin(), files.notes.end()});
    for (const formats::StoredSnapshot& stored : files.snapshots) snapshots.push_back(stored.snapshot);
    for (const auto& [flag, value] : arguments.in_order) {
      const bool adds_up = flag == "--ops" || flag == "--fields";
      formats::set_request(request, flag,
                           adds_up ? fmt::format("{}", fmt::join(arguments.values.at(flag), ",")) : value,
                           snapshots[0].grid.size);
    }
    loads = fields::loads(snapshots, request);
    invocation.warn(files.warnings);
  });
  const std::string summary = summary_of(files.snapshots);
  invocation.check_same(files.snapshots[0].source, std::as_bytes(std::span(summary)));
  invocation.open_outputs(files.paths);
  OutputFile* file = invocation.output_for("--output");
  OutputFile* plot = invocation.output_for("--plot");

  const Outline outline{loads, [&](const Machine& machine) { return fields::forecast(machine, snapshots, request); },
                        default_memory_mib};
  Graph* graph = invocation.begin(outline);
  if (graph == nullptr) return;
  const std::vector<fields::Result> results = fields::reduce(*graph, snapshots, request, invocation.tile());
  const Run run = graph->finish();
  invocation.end_reading();
  invocation.ranks().together([&] { files.check_reads(); });
  invocation.log("reduced the fields");

  const formats::Findings findings{request, files.snapshots, results};
  invocation.ranks().together([&] {
    if (!invocation.ranks().is_root()) return;
    if (plot != nullptr) formats::write_plot(findings, [&](std::string_view text) { plot->append(text); });
    const auto write = arguments.has("--json")  ? formats::write_json
                       : arguments.has("--csv") ? formats::write_csv
                                                : formats::write_table;
    write(findings, [&](std::string_view text) { invocation.answer(file, text); });
  });
  Index cells = 0;
  for (const fields::Result& result : results) cells += result.box.cells();
  const std::vector<Index> bytes = invocation.ranks().gather(files.bytes_read());
  invocation.finish(
      run, {{"snapshots", results.size()}, {"cells", cells}, {"bytes_read", std::reduce(bytes.begin(), bytes.end())}});
  if (arguments.has("--fail-on-nan")) fail_on_nan(invocation, findings);
}

}  // namespace

Command reduce_command() {
  const auto repeated = [](const char* name, const char* value, const char* help) {
    return Option{.name = name, .value = value, .help = help, .repeats = true};
  };
  const std::vector<Option> own{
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
  return {{"reduce"}, "Exact statistics of 3-D simulation fields", own + computing_options(), run, true};
}

}  // namespace startile::cli

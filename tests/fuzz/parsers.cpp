// libFuzzer's targets. FUZZ_PARSER names one, and FUZZ_FILES lists pairs of a file and what its reader is given.
// An input's first byte picks the pair, and the rest takes that file's place. Anything but a refusal is a finding.
#include <cstdint>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <startile/apps/cli/formats/job_list.hpp>
#include <startile/apps/cli/formats/machine_file.hpp>
#include <startile/apps/cli/formats/sweep_folder.hpp>
#include <startile/apps/fields/formats/request_text.hpp>
#include <startile/apps/fields/formats/snapshots.hpp>
#include <startile/apps/lens/formats/bayes.hpp>
#include <startile/apps/lens/formats/fit/checkpoint.hpp>
#include <startile/apps/lens/formats/points.hpp>
#include <startile/apps/radio/commands/wsclean_line.hpp>
#include <startile/apps/radio/formats/model.hpp>
#include <startile/apps/sar/formats/parameter_file.hpp>
#include <startile/apps/sar/formats/stack/scenes.hpp>
#include <startile/runtime/detail/models/model_store.hpp>
#include <startile/runtime/detail/session/allotment.hpp>
#include <startile/tasks/fields/reduce.hpp>

// Reading them would take nearly all of each run's time.
namespace startile::detail {
extern const std::string_view shipped_models;
const std::string_view shipped_models;
}  // namespace startile::detail

namespace startile::formats {
namespace {

using Entry = const std::string&;
using Warnings = std::vector<std::string>;

const ParFile& example() {
  static const ParFile par = read_par("cluster.par");
  return par;
}

void par(Entry entry) { fitted_redshifts(read_par(entry)); }

void points(Entry entry) {
  Warnings warnings;
  read_points(entry, example().model, false, 2, warnings);
  read_points(entry, example().model, std::filesystem::file_size(entry) % 2 == 0, {}, warnings);
}

void arcs(Entry entry) {
  Warnings warnings;
  lens::Model model = example().model;
  if (std::filesystem::file_size(entry) % 4 == 0) model.reference.reset();
  std::vector<Arc> found = read_arcs(entry, model);
  share_redshifts(found, {}, warnings);
}

void bayes(Entry entry) {
  ParFile own = example();
  read_bayes(entry, own, 3);
}

void fit(Entry entry) { const lens::FitJob job(read_fit_file(entry).problem, {}); }

void checkpoint(Entry entry) {
  static const FitFile file = read_fit_file("fit.par");
  lens::FitRequest request{.starts = 2, .chains = 4};
  request.resume = read_checkpoint(entry, identity_of(file, request));
  const lens::FitJob job(file.problem, request);
}

void parameters(Entry entry) {
  sar::Parameters own;
  read_parameter_file(entry).apply_to(own);
}

void products(Entry entry) {
  for (const char* orbits : {"annotation", "orbits"}) {
    SarInputFiles inputs;
    sar::stack_grid(read_scenes({entry}, {orbits}, inputs)[0].acquisition);
  }
}

void machine(Entry entry) {
  Warnings warnings;
  static const Machine here{{{{{.name = "cpu", .count = 2}}}},
                            std::make_shared<const detail::Models>(detail::load_models("store", warnings))};
  read_machine_file(entry, here, 0);
}

void raster(Entry entry) {
  const sar::Raster image = open_raster(entry).raster;
  const Index nx = std::min<Index>(image.samples, 50);
  const Index ny = std::min<Index>(image.lines, 50);
  std::vector<std::byte> pixels(nx * ny * sar::bytes_in(image.type));
  image.read({0, 0, nx, ny}, pixels.data());
  image.read({image.samples - nx, image.lines - ny, nx, ny}, pixels.data());
}

void snapshots(Entry entry) {
  for (const StoredSnapshot& stored : open_snapshots({entry}, {.memory_bytes = 1 << 20}).snapshots) {
    for (const auto& field : stored.snapshot.fields) {
      const Triple size = on_each_axis([&](int a) { return std::min<Index>(field->block[a], 3); });
      const Cuboid last{on_each_axis([&](int a) { return stored.snapshot.grid.size[a] - size[a]; }), size};
      const Triple halo = on_each_axis([&](int a) { return std::min<Index>(stored.snapshot.grid.ghosts[a], 3); });
      std::vector<double> cells(last.grown(halo).cells());
      field->read(last, halo, cells.data());
    }
  }
}

void recording(Entry entry) {
  const Recording found = entry == "rick" ? open_rick_folder(entry, {}) : open_uvfits(entry, {});
  for (const auto& window : found.windows) {
    const Index nx = std::min<Index>(window->channel_count(), 2);
    const Index count = nx * window->correlation_count();
    std::array<double, 3> uvw{};
    bool unused = false;
    std::vector<std::complex<double>> data(count);
    std::vector<double> weights(count);
    const auto flags = std::make_unique<bool[]>(count);
    if (window->rows == 0) continue;
    window->read({window->channel_count() - nx, window->rows - 1, nx, 1},
                 {uvw.data(), &unused, data.data(), weights.data(), flags.get()});
  }
}

void model(Entry entry) {
  const std::shared_ptr<SkyImage> image = open_fits_image(entry, "model");
  std::vector<double> row(image->nx);
  image->read(image->channels - 1, std::ssize(image->stokes) - 1, image->ny - 1, View<double>{row.data(), {image->nx}});
}

/// A flag and its value on each line.
void flags(Entry entry) {
  static const SnapshotFiles files = open_snapshots({"data"}, {});
  fields::Request request;
  for (TextFile file(entry, 1 << 20); file.next();) {
    const std::string flag(file.line().substr(0, file.line().find(' ')));
    const std::string value(file.line().substr(file.line().find(' ') + 1));
    if (flag == "--devices") detail::parse_devices(value);
    set_request(request, flag, value, files.snapshots[0].snapshot.grid.size);
  }
  static_cast<void>(fields::ReduceJob({files.snapshots[0].snapshot}, request).loads());
}

/// A word of WSClean's command line on each line.
void wsclean(Entry entry) {
  std::vector<std::string> words;
  for (TextFile file(entry, 1 << 20); file.next();) words.emplace_back(file.line());
  const std::vector<cli::Option> common{{"--png", "[FILE.png]", ""}, {"--devices", "LIST", ""}, {"--log", "", ""}};
  cli::WscleanLine line = cli::read_wsclean_line(words, common);
  if (line.wish == cli::WscleanLine::Wish::job) cli::complete_as_wsclean(line.settings);
}

void store(Entry entry) {
  Warnings warnings;
  detail::load_models(entry, warnings);
}

void sweep(Entry entry) { static_cast<void>(SweepFolder(entry, {"reduce", "rho.npy"}).next({}, 1)); }

}  // namespace
}  // namespace startile::formats

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace startile;
  using namespace startile::formats;
  static const std::map<std::string, void (*)(Entry)> parsers{
      {"par", par},
      {"points", points},
      {"arcs", arcs},
      {"bayes", bayes},
      {"fit", fit},
      {"checkpoint", checkpoint},
      {"parameters", parameters},
      {"products", products},
      {"swath", [](Entry entry) { read_tops_burst(entry, 0, "burst"); }},
      {"machine", machine},
      {"jobs", [](Entry entry) { read_job_list(entry); }},
      {"raster", raster},
      {"snapshots", snapshots},
      {"pencil", snapshots},
      {"recording", recording},
      {"model", model},
      {"flags", flags},
      {"wsclean", wsclean},
      {"store", store},
      {"sweep", sweep}};
  static const auto parse = parsers.at(detail::environment("FUZZ_PARSER"));
  static const auto files =
      nlohmann::json::parse(detail::environment("FUZZ_FILES")).get<std::vector<std::array<std::string, 2>>>();
  if (size == 0) return 0;
  const auto& [file, entry] = files[data[0] % files.size()];
  const std::string before = detail::file_contents(file).value();
  std::ofstream(file).write(reinterpret_cast<const char*>(data) + 1, static_cast<std::streamsize>(size) - 1);
  try {
    parse(entry);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
    // A refusal.
  }
  std::ofstream(file) << before;
  return 0;
}

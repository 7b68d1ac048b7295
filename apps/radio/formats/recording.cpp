#include <mutex>
#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/radio/formats/recording.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/shared_library.hpp>
#include <startile/runtime/detail/system/temporaries.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

const RadioFiles& radio_files() {
  static const detail::SharedLibrary library({"$ORIGIN/libstartile_radio_files.so", "libstartile_radio_files.so"});
  return *library.find<decltype(startile_radio_files)>("startile_radio_files")();
}

const Measures& measures() {
  static const detail::SharedLibrary library(
      {"$ORIGIN/libstartile_radio_measures.so", "libstartile_radio_measures.so"});
  static const Measures* const loaded = library.find<decltype(startile_radio_measures)>("startile_radio_measures")();
  return *loaded;
}

bool is_fits(const fs::path& path) {
  const std::string start = BinaryFile(path).start(9);
  if (start.starts_with("\x1f\x8b"))
    throw InputError(path.string() + " is compressed, which is an unknown format here: unpack it first");
  return start == "SIMPLE  =";
}

/// casacore shares what is open between all its users in a process, so the jobs of a batch must take turns.
std::unique_lock<std::recursive_mutex> casacore_turn() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

class TableWindow final : public SpectralWindow {
 public:
  explicit TableWindow(std::shared_ptr<SpectralWindow> own) : own_(std::move(own)) {
    static_cast<radio::WindowHeader&>(*this) = *own_;
  }
  ~TableWindow() override {
    const auto turn = casacore_turn();
    own_.reset();
  }

  void read_uvw(Index first_row, Index count, double* uvw) override {
    const auto turn = casacore_turn();
    own_->read_uvw(first_row, count, uvw);
  }
  void read(const Box& box, const RawRows& raw) override {
    const auto turn = casacore_turn();
    own_->read(box, raw);
  }
  void write(const Box& box, const radio::StokesRows& values) override {
    const auto turn = casacore_turn();
    own_->write(box, values);
  }

 private:
  std::shared_ptr<SpectralWindow> own_;
};

/// casacore wants a home folder for its settings. The caller has casacore's turn.
template <class Step>
auto with_a_home(Step step) {
  detail::ScopedEnvironment variables;
  if (detail::environment("HOME").empty()) variables.set("HOME", "/dev/null");
  return step();
}

void check_labels(const fs::path& path, const Recording& recording) {
  for (const auto& window : recording.windows) {
    const std::vector<double>& all = window->frequencies_hz;
    if (std::all_of(all.begin(), all.end(), [](double hz) { return hz > 0 && hz < 1e18; })) continue;
    throw InputError(
        fmt::format("{}: window {} has a frequency that is not a positive number", path.string(), window->number));
  }
  if (recording.centre && !(std::isfinite(recording.centre->ra_deg) && std::abs(recording.centre->dec_deg) <= 90.001)) {
    throw InputError(path.string() + ": the phase centre is not a direction on the sky");
  }
}

MeasurementSets open_tables(const std::vector<fs::path>& paths, const RowSelection& selection) {
  const auto turn = casacore_turn();
  const Services services{[](const std::function<void()>& step) {
                            const detail::WholeStep whole;
                            step();
                          },
                          [](const fs::path& file) -> std::shared_ptr<void> {
                            return std::make_shared<detail::Temporary>(file, detail::Temporary::Extent::family);
                          },
                          measures};
  MeasurementSets opened = with_a_home([&] { return radio_files().measurement_sets(paths, selection, services); });
  for (std::size_t k = 0; k < paths.size(); ++k) {
    check_labels(paths[k], opened.sets[k]);
    for (auto& window : opened.sets[k].windows) window = std::make_shared<TableWindow>(window);
  }
  using Commit = decltype(opened.commit);
  const std::shared_ptr<Commit> commit(new Commit(std::move(opened.commit)), [](const Commit* own) {
    const auto last_turn = casacore_turn();
    delete own;
  });
  opened.commit = [commit](const std::function<void()>& then) {
    const auto later_turn = casacore_turn();
    (*commit)(then);
  };
  return opened;
}

}  // namespace

bool is_measurement_set(const fs::path& path) { return is_present(path / "table.dat"); }

Recording open_recording(const fs::path& path, const RowSelection& selection) {
  if (is_measurement_set(path)) return open_tables({path}, selection).sets[0];
  const bool is_rick = !path.empty() && is_folder(path);
  if (!(is_rick ? is_present(path / "meta.txt") : is_fits(path))) {
    throw InputError(path.string() +
                     " is in an unknown format: give a Measurement Set, a UVFITS file or a RICK directory");
  }
  if (!selection.column.empty())
    throw InputError(path.string() + " has no column " + selection.column + ": only Measurement Sets have columns");
  Recording recording = is_rick ? open_rick_folder(path, selection) : radio_files().uvfits(path, selection);
  check_labels(path, recording);
  if (std::optional<PhaseCentre>& centre = recording.centre; centre && !centre->is_j2000_or_icrs())
    centre = PhaseCentre{to_j2000(path, *centre, centre->mjd), centre->frame == Frame::fk4, centre->mjd};
  return recording;
}

MeasurementSets open_for_writing(const std::vector<fs::path>& paths, RowSelection selection) {
  for (const fs::path& path : paths) {
    if (is_measurement_set(path)) continue;
    if (path.empty() || !is_folder(path)) static_cast<void>(BinaryFile(path));  // It names a missing file's cause.
    throw InputError(path.string() + " is not a Measurement Set, and visibilities are written to no other format");
  }
  selection.is_for_writing = true;
  return open_tables(paths, selection);
}

std::shared_ptr<SkyImage> open_sky_image(const fs::path& path, const std::string& noun) {
  if (!is_fits(path))
    throw InputError(fmt::format("{} is in an unknown format: the {} must be a FITS image", path.string(), noun));
  return radio_files().image(path, noun);
}

Direction to_j2000(const std::string& name, const Direction& direction, double mjd) {
  if (direction.frame == Frame::j2000) return direction;
  const auto turn = casacore_turn();
  return with_a_home([&] {
    const Measures& library = measures();
    try {
      return library.to_j2000(direction, mjd);
    } catch (const std::exception& error) {
      throw InputError(fmt::format("{}: its centre cannot be converted to J2000: {}", name, error.what()));
    }
  });
}

}  // namespace startile::formats

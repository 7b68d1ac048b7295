// RICK's directory: `meta.txt`, and raw little-endian arrays.
#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/apps/radio/formats/recording.hpp>
#include <startile/apps/radio/formats/row_list.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

struct Meta {
  Index rows = 0;
  Index channels = 0;
  Index correlations = 0;
  Index baselines = 0;
  double uv_most = 0;
  double w_least = 0;
  double w_most = 0;
  bool weighs_each_channel = true;
};

Meta read_meta(const fs::path& path) {
  TextFile file(path, 1 << 16);
  std::vector<double> numbers;
  while (file.next()) {
    for (const std::string_view word : split_words(file.content()))
      numbers.push_back(file.place().number(word, "a value"));
  }
  const Place place{path.string()};
  if (numbers.size() != 15) {
    place.refuse(fmt::format("it has {} numbers, and must have 15{}", numbers.size(),
                             numbers.size() < 15 ? ": it is truncated" : ""));
  }
  const auto count = [&](std::size_t at, const char* what, double least, double most) {
    if (numbers[at] >= least && numbers[at] <= most && numbers[at] == std::floor(numbers[at]))
      return static_cast<Index>(numbers[at]);
    place.refuse(
        fmt::format("the number of {} is {}, and must be whole and from {} to {}", what, numbers[at], least, most));
  };
  Meta meta{count(0, "rows", 0, 1e12),
            count(2, "channels", 1, 1 << 20),
            count(3, "correlations", 1, 4),
            static_cast<Index>(std::clamp(numbers[7], 0.0, 1e12)),
            numbers[9],
            numbers[10],
            numbers[11]};
  if (numbers[1] != numbers[0] * numbers[2] * numbers[3])
    place.refuse("its second number is not rows x channels x correlations");
  meta.weighs_each_channel = numbers[13] == numbers[2] && numbers[14] == numbers[3];
  if (numbers[12] != numbers[0] || !(meta.weighs_each_channel || (numbers[13] == numbers[3] && numbers[14] == 1))) {
    place.refuse("the weights' shape must be rows, channels, correlations or rows, correlations, 1");
  }
  return meta;
}

template <class T>
std::vector<T> values_in(const BinaryFile& file, Index first, Index count) {
  std::vector<T> values(count);
  file.read(first * Index{sizeof(T)}, count * Index{sizeof(T)}, values.data());
  for (T& value : values) value = from_bytes<T>(&value, std::endian::little);
  return values;
}

/// A longer file holds another shape or type of number than meta.txt says.
void require_size(const BinaryFile& file, double bytes) {
  file.require(bytes);
  if (static_cast<double>(file.size()) == bytes) return;
  throw InputError(fmt::format("{} has {} bytes, and meta.txt describes {:.0f}: they do not belong together",
                               file.name(), file.size(), bytes));
}

/// The arrays, which the windows of all intervals share.
struct RickFiles {
  RickFiles(const fs::path& folder, const Meta& described)
      : meta(described),
        coordinates{BinaryFile(folder / "ucoord.bin"), BinaryFile(folder / "vcoord.bin"),
                    BinaryFile(folder / "wcoord.bin")},
        real(folder / "visibilities_real.bin"),
        imaginary(folder / "visibilities_img.bin"),
        weights(folder / "weights.bin") {
    const BinaryFile frequencies(folder / "freq_file.bin");
    const auto all_rows = static_cast<double>(meta.rows);
    const auto row_bytes = static_cast<double>(4 * meta.channels * meta.correlations);
    for (const BinaryFile& file : coordinates) require_size(file, 8 * all_rows);
    require_size(real, all_rows * row_bytes);
    require_size(imaginary, all_rows * row_bytes);
    require_size(weights, all_rows * row_bytes / static_cast<double>(meta.weighs_each_channel ? 1 : meta.channels));
    require_size(frequencies, 4 * static_cast<double>(meta.channels));
    for (const float hz : values_in<float>(frequencies, 0, meta.channels)) frequencies_hz.push_back(hz);
  }

  /// Reads the coordinates of neighbouring rows of the files, in metres.
  void read_uvw(Index first_row, Index count, double* uvw) const {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::vector<double> scaled = values_in<double>(coordinates[axis], first_row, count);
      for (Index row = 0; row < count; ++row) {
        uvw[3 * row + axis] =
            axis < 2 ? (2 * scaled[row] - 1) * meta.uv_most : meta.w_least + scaled[row] * (meta.w_most - meta.w_least);
      }
    }
  }

  Meta meta;
  std::array<BinaryFile, 3> coordinates;
  BinaryFile real;
  BinaryFile imaginary;
  BinaryFile weights;
  std::vector<double> frequencies_hz;
};

class RickWindow final : public SpectralWindow {
 public:
  RickWindow(std::shared_ptr<const RickFiles> files, RowList chosen)
      : files_(std::move(files)), meta_(files_->meta), chosen_(std::move(chosen)) {
    rows = chosen_.size();
    weighs_each_channel = meta_.weighs_each_channel;
    frequencies_hz = files_->frequencies_hz;
    const double span = std::abs(frequencies_hz.back() - frequencies_hz.front());
    widths_hz.assign(meta_.channels, span / static_cast<double>(std::max<Index>(1, meta_.channels - 1)));
    // Only the parallel hands are known, and of those only their mean.
    correlations.assign(meta_.correlations, 0);
    correlations.back() = 12;
    correlations.front() = meta_.correlations == 1 ? 1 : 9;
  }

  void read_uvw(Index first_row, Index count, double* uvw) override {
    for (Index done = 0, run = 0; done < count; done += run) {
      run = std::min(count - done, chosen_.neighbours_from(first_row + done));
      files_->read_uvw(chosen_[first_row + done], run, uvw + 3 * done);
    }
  }

  void read(const Box& box, const RawRows& raw) override {
    read_uvw(box.y, box.ny, raw.uvw);
    for (Index row = 0; row < box.ny; ++row) raw.unused[row] = raw.uvw[3 * row] == 0 && raw.uvw[3 * row + 1] == 0;
    std::fill_n(raw.flags, box.size() * meta_.correlations, false);
    copy(files_->real, box, meta_.channels, static_cast<float*>(raw.data), 2);
    copy(files_->imaginary, box, meta_.channels, static_cast<float*>(raw.data) + 1, 2);
    copy(files_->weights, weighs_each_channel ? box : Box{0, box.y, 1, box.ny},
         weighs_each_channel ? meta_.channels : 1, static_cast<float*>(raw.weights), 1);
  }

 private:
  void copy(const BinaryFile& file, const Box& box, Index channels, float* target, Index step) const {
    ReadAhead bytes(file);
    const Index count = box.nx * meta_.correlations;
    for (Index place = box.y; place < box.y + box.ny; ++place) {
      const std::byte* source = bytes.at(4 * (chosen_[place] * channels + box.x) * meta_.correlations, 4 * count);
      for (Index k = 0; k < count; ++k, target += step)
        *target = from_bytes<float>(source + 4 * k, std::endian::little);
    }
  }

  std::shared_ptr<const RickFiles> files_;
  Meta meta_;
  RowList chosen_;
};

/// Returns the chosen rows of each interval that has any.
std::map<Index, RowList> choose_rows(const RickFiles& files, const RowSelection& selection) {
  const Meta& meta = files.meta;
  std::map<Index, RowList> rows;
  if (!selection.goes_by_time() && !selection.goes_by_length()) {
    if (meta.rows > 0) rows[0] = RowList(0, meta.rows);
    return rows;
  }
  const Index block = selection.goes_by_time() ? meta.baselines : Index{1} << 16;
  std::vector<double> uvw;
  for (Index first = 0; first < meta.rows; first += block) {
    const std::optional<Index> interval = selection.interval_of(first / block);
    if (!interval) continue;
    const Index count = std::min(block, meta.rows - first);
    uvw.resize(3 * count);
    if (selection.goes_by_length()) files.read_uvw(first, count, uvw.data());
    for (Index k = 0; k < count; ++k) {
      if (selection.takes_baseline(&uvw[3 * k])) rows[*interval].push_back(first + k);
    }
  }
  return rows;
}

}  // namespace

Recording open_rick_folder(const fs::path& path, const RowSelection& selection) {
  const Place place{path.string()};
  const Meta meta = read_meta(path / "meta.txt");
  Recording recording;
  recording.fields = selection.fields_among({0});
  if (recording.fields.empty()) place.refuse(fmt::format("it has no field {}, only 0", selection.fields[0]));
  if (selection.stokes != std::vector{1})
    place.refuse("a RICK directory does not name its correlations, so it gives only Stokes I");
  if (selection.goes_by_time()) {
    if (meta.baselines < 1 || meta.rows % meta.baselines != 0)
      place.refuse("its time steps cannot be chosen, because they do not all have the same baselines");
    recording.time_steps = meta.rows / meta.baselines;
  }
  recording.spectral_frames = {"TOPOCENT"};
  for (const char* name : {"meta.txt", "freq_file.bin", "ucoord.bin", "vcoord.bin", "wcoord.bin",
                           "visibilities_real.bin", "visibilities_img.bin", "weights.bin"})
    recording.parts.push_back(path / name);
  const auto files = std::make_shared<const RickFiles>(path, meta);
  if (!selection.takes_window(0)) return recording;
  for (auto& [interval, rows] : choose_rows(*files, selection))
    recording.add(std::make_shared<RickWindow>(files, std::move(rows)), interval);
  return recording;
}

}  // namespace startile::formats

// UVFITS: FITS random groups. CFITSIO reads the header and the tables. The groups are read directly, so that all
// workers can read at once.
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <startile/apps/radio/formats/fits_frames.hpp>
#include <startile/apps/radio/formats/recording.hpp>
#include <startile/apps/radio/formats/row_list.hpp>
#include <startile/runtime/detail/system/units.hpp>

namespace startile::formats {

namespace {

constexpr double mjd_zero = 2400000.5;  // As a Julian day.

struct Axis {
  Index count = 1;
  Index stride = 0;  ///< In numbers.
  double first = 0;
  double step = 0;
  double reference = 0;
};

/// Entries of one name add up.
struct Term {
  Index at;
  double scale;
  double zero;
};
using Parameter = std::vector<Term>;

/// The primary unit.
struct Groups {
  explicit Groups(const std::filesystem::path& path) : file(path) {
    if (file.word("GROUPS") != "T" || file.number("NAXIS1").value_or(1) != 0) {
      file.refuse("it is a FITS file in an unknown format, without the random groups of UVFITS");
    }
    const double parameter_count = file.required("PCOUNT");
    const double group_count = file.required("GCOUNT");
    if (parameter_count < 0 || parameter_count > 999 || group_count < 0)
      file.refuse("its PCOUNT or GCOUNT is not valid");
    double numbers = 1;
    for (int n = 2; n <= static_cast<int>(file.required("NAXIS")); ++n) {
      const auto key = [n](const char* name) { return fmt::format("{}{}", name, n); };
      const double length = file.required(key("NAXIS"));
      const double reference = file.number(key("CRVAL")).value_or(0);
      const double step = file.number(key("CDELT")).value_or(1);
      if (length < 1 || numbers * length > 1 << 28) file.refuse("a group must hold from 1 to 2^28 numbers");
      const std::string name = name_in(key("CTYPE"));
      if (length > 1 && name != "COMPLEX" && name != "STOKES" && name != "FREQ" && name != "IF") {
        file.refuse(fmt::format("its axis {} has several entries, which only COMPLEX, STOKES, FREQ and IF may", name));
      }
      if (name == "DEC" && file.number(key("CROTA")).value_or(0) != 0)
        file.refuse(fmt::format("its {} says that its u and v axes are rotated: undo that rotation", key("CROTA")));
      axes[name] = {static_cast<Index>(length), static_cast<Index>(numbers),
                    reference + (1 - file.number(key("CRPIX")).value_or(1)) * step, step, reference};
      numbers *= length;
    }
    for (const char* name : {"COMPLEX", "STOKES", "FREQ"}) {
      if (!axes.contains(name)) file.refuse(fmt::format("it has no {} axis", name));
    }
    if (axes["COMPLEX"].count < 2) file.refuse("its COMPLEX axis must have a real and an imaginary part");
    start = file.data_start(group_count * (parameter_count + numbers));
    bits = static_cast<int>(file.required("BITPIX"));
    count = static_cast<Index>(group_count);
    head_bytes = static_cast<Index>(parameter_count) * width();
    group_bytes = head_bytes + static_cast<Index>(numbers) * width();
    scale = file.number("BSCALE").value_or(1);
    zero = file.number("BZERO").value_or(0);
    read_parameters(static_cast<Index>(parameter_count));
  }

  [[nodiscard]] Index width() const { return std::abs(bits) / 8; }
  [[nodiscard]] Index if_count() const { return axes.contains("IF") ? axes.at("IF").count : 1; }

  [[nodiscard]] double raw(const std::byte* numbers, Index at) const {
    constexpr std::endian big = std::endian::big;
    if (bits == -32) return from_bytes<float>(numbers + 4 * at, big);
    if (bits == -64) return from_bytes<double>(numbers + 8 * at, big);
    if (bits == 8) return from_bytes<std::uint8_t>(numbers + at, big);
    if (bits == 16) return from_bytes<std::int16_t>(numbers + 2 * at, big);
    if (bits == 32) return from_bytes<std::int32_t>(numbers + 4 * at, big);
    return static_cast<double>(from_bytes<std::int64_t>(numbers + 8 * at, big));
  }

  [[nodiscard]] double value(const Parameter& parameter, const std::byte* head) const {
    double sum = 0;
    for (const Term& term : parameter) sum += raw(head, term.at) * term.scale + term.zero;
    return sum;
  }
  [[nodiscard]] const std::byte* head(ReadAhead& bytes, Index group) const {
    return bytes.at(start + group * group_bytes, head_bytes);
  }
  /// `absent` stands in for a parameter that the file lacks, or that is not finite.
  [[nodiscard]] double value(const char* name, ReadAhead& bytes, Index group, double absent) const {
    const auto parameter = parameters.find(name);
    const double found = parameter == parameters.end() ? absent : value(parameter->second, head(bytes, group));
    return std::isfinite(found) ? found : absent;
  }
  [[nodiscard]] std::set<double> distinct(const char* name) const {
    std::set<double> values;
    ReadAhead bytes(file.bytes());
    for (Index group = 0; group < count && parameters.contains(name); ++group)
      values.insert(value(name, bytes, group, 0));
    return values;
  }

  /// Writes a group's coordinates, in metres.
  void uvw_in(const std::byte* own, double* uvw) const {
    for (std::size_t axis = 0; axis < 3; ++axis) uvw[axis] = value(uvw_seconds[axis], own) * detail::speed_of_light;
  }

  [[nodiscard]] bool is_autocorrelation(const std::byte* own) const {
    if (!first_antenna.empty() && !second_antenna.empty())
      return value(first_antenna, own) == value(second_antenna, own);
    // The fraction names a subarray.
    const double code = std::floor(value(baseline, own));
    const double base = code > 65535 ? 2048 : 256;
    const double pair = code > 65535 ? code - 65536 : code;
    return std::floor(pair / base) == std::fmod(pair, base);
  }

  FitsReader file;
  std::map<std::string, Axis> axes;
  std::map<std::string, Parameter> parameters;
  std::array<Parameter, 3> uvw_seconds;
  Parameter baseline;
  Parameter first_antenna;
  Parameter second_antenna;
  int bits = 0;
  Index start = 0;
  Index count = 0;
  Index head_bytes = 0;
  Index group_bytes = 0;
  double scale = 1;
  double zero = 0;

 private:
  [[nodiscard]] std::string name_in(const std::string& key) const {
    const std::string word = file.word(key);
    return word == "_DATE" ? "DATE" : word.substr(0, word.find('-'));
  }

  /// The baselines of `UU---NCP` have their w axis towards the pole, and not towards the phase centre.
  void check_projection(const std::string& type) const {
    const std::string suffix = type.substr(std::min(type.find_last_of('-'), type.size() - 1) + 1);
    if (suffix.empty() || suffix == "SIN" || suffix == "L") return;
    file.refuse(
        fmt::format("its parameter {} is in the {} system, and only SIN is read: recompute the baselines, as "
                    "AIPS's UVFIX does",
                    type, suffix));
  }

  void read_parameters(Index total) {
    for (Index at = 0; at < total; ++at) {
      const auto key = [at](const char* name) { return fmt::format("{}{}", name, at + 1); };
      const std::string name = name_in(key("PTYPE"));
      if (name == "UU" || name == "VV" || name == "WW") check_projection(file.word(key("PTYPE")));
      parameters[name].push_back({at, file.number(key("PSCAL")).value_or(1), file.number(key("PZERO")).value_or(0)});
    }
    const auto find = [&](const char* name, bool is_needed) {
      if (is_needed && !parameters.contains(name)) file.refuse(fmt::format("it has no {} parameter", name));
      return parameters.contains(name) ? parameters[name] : Parameter();
    };
    uvw_seconds = {find("UU", true), find("VV", true), find("WW", true)};
    first_antenna = find("ANTENNA1", false);
    second_antenna = find("ANTENNA2", false);
    baseline = find("BASELINE", first_antenna.empty() || second_antenna.empty());
  }
};

/// One IF.
class UvfitsWindow final : public SpectralWindow {
 public:
  UvfitsWindow(std::shared_ptr<const Groups> groups, RowList chosen, int index, double first_hz, double step_hz)
      : groups_(std::move(groups)),
        chosen_(std::move(chosen)),
        parts_(groups_->axes.at("COMPLEX")),
        stokes_(groups_->axes.at("STOKES")),
        channels_(groups_->axes.at("FREQ")),
        offset_(index == 0 ? 0 : index * groups_->axes.at("IF").stride) {
    number = index;
    rows = chosen_.size();
    is_double = groups_->bits != -32 || groups_->scale != 1 || groups_->zero != 0;
    for (Index c = 0; c < channels_.count; ++c) frequencies_hz.push_back(first_hz + static_cast<double>(c) * step_hz);
    widths_hz.assign(channels_.count, step_hz);
    for (Index s = 0; s < stokes_.count; ++s) {
      constexpr std::array<int, 13> types{11, 10, 12, 9, 7, 6, 8, 5, 0, 1, 2, 3, 4};  // From code −8 up.
      const double code = std::round(stokes_.first + static_cast<double>(s) * stokes_.step);
      correlations.push_back(code >= -8 && code <= 4 ? types.at(static_cast<std::size_t>(code + 8)) : 0);
    }
  }

  void read_uvw(Index first_row, Index count, double* uvw) override {
    ReadAhead bytes(groups_->file.bytes());
    for (Index row = 0; row < count; ++row)
      groups_->uvw_in(groups_->head(bytes, chosen_[first_row + row]), uvw + 3 * row);
  }

  void read(const Box& box, const RawRows& raw) override {
    is_double ? read_as<double>(box, raw) : read_as<float>(box, raw);
  }

 private:
  template <class R>
  void read_as(const Box& box, const RawRows& raw) const {
    const Groups& g = *groups_;
    const Index span =
        (box.nx - 1) * channels_.stride + (stokes_.count - 1) * stokes_.stride + (parts_.count - 1) * parts_.stride + 1;
    auto* data = static_cast<std::complex<R>*>(raw.data);
    auto* weights = static_cast<R*>(raw.weights);
    std::fill_n(raw.flags, box.size() * stokes_.count, false);  // A flag is a weight that is not above 0.
    ReadAhead bytes(g.file.bytes());
    for (Index row = 0; row < box.ny; ++row) {
      const Index group = chosen_[box.y + row];
      const std::byte* head = g.head(bytes, group);
      g.uvw_in(head, raw.uvw + 3 * row);
      raw.unused[row] = g.is_autocorrelation(head);
      const std::byte* numbers =
          bytes.at(g.start + group * g.group_bytes + g.head_bytes + (offset_ + box.x * channels_.stride) * g.width(),
                   span * g.width());
      const auto number_at = [&](Index at) {
        return sizeof(R) == 4 ? from_bytes<float>(numbers + 4 * at, std::endian::big)
                              : static_cast<R>(g.raw(numbers, at) * g.scale + g.zero);
      };
      for (Index c = 0; c < box.nx; ++c) {
        for (Index s = 0, at = c * channels_.stride; s < stokes_.count; ++s, at += stokes_.stride) {
          *data++ = {number_at(at), number_at(at + parts_.stride)};
          *weights++ = parts_.count > 2 ? number_at(at + 2 * parts_.stride) : 1;
        }
      }
    }
  }

  std::shared_ptr<const Groups> groups_;
  RowList chosen_;
  Axis parts_;
  Axis stokes_;
  Axis channels_;
  Index offset_;
};

/// The row of a table whose column holds this number, or −1.
Index row_with(const FitsReader& file, const char* column, double value) {
  for (Index row = 0; row < static_cast<Index>(file.required("NAXIS2")); ++row) {
    if (file.cell(column, row)[0] == value) return row;
  }
  return -1;
}

int field_of(double source) { return static_cast<int>(std::clamp(source - 1, -1e9, 1e9)); }

/// Returns the numbers of the chosen sources, among those that the groups name, and notes their fields. A source's
/// field is its number less 1, and a file's only source is also field 0.
std::set<double> choose_sources(const FitsReader& file, const std::set<double>& named, const RowSelection& selection,
                                Recording& recording) {
  std::set<double> all = named.empty() ? std::set<double>{1} : named;
  std::set<int> present;
  for (const double source : all) present.insert(field_of(source));
  if (all.size() == 1) present.insert(0);
  recording.fields = selection.fields_among(present);
  if (recording.fields.empty()) file.refuse(fmt::format("it has no field {}", fmt::join(selection.fields, " or ")));
  if (all.size() == 1) return all;
  recording.chosen = fmt::format("field {}", fmt::join(recording.fields, ","));
  std::erase_if(all, [&](double source) { return !recording.fields.contains(field_of(source)); });
  return all;
}

/// Takes the centre and the name from a row of the AIPS SU table, which must be the current one.
void read_source(const FitsReader& file, Index row, const StatedFrame& stated, Recording& recording) {
  Direction centre{file.cell("RAEPO", row)[0], file.cell("DECEPO", row)[0]};
  const double equinox = file.column("EPOCH") > 0 ? file.cell("EPOCH", row)[0] : 0;
  set_frame(file, stated.system, equinox != 0 ? equinox : stated.equinox, centre);
  recording.centre = PhaseCentre{centre};
  std::array<char, FLEN_VALUE> name{};
  char* text = name.data();
  int width = 0;
  int status = 0;
  fits_get_col_display_width(file.get(), file.column("SOURCE"), &width, &status);
  if (width < FLEN_VALUE)
    fits_read_col(file.get(), TSTRING, file.column("SOURCE"), row + 1, 1, 1, nullptr, &text, nullptr, &status);
  recording.object = text;
}

/// A source's own shift of each IF in Hz, as from Doppler tracking, in a row of the AIPS SU table.
std::vector<double> source_shifts(const FitsReader& file, Index row, Index if_count) {
  const std::vector<double> stored = file.cell("FREQOFF", row, std::min(file.cell_length("FREQOFF"), if_count));
  const bool is_shifted = std::ranges::any_of(stored, [](double hz) { return hz != 0; });
  return is_shifted ? file.cell("FREQOFF", row, if_count) : std::vector<double>(if_count);
}

/// The channel spacing of each IF in a row of the AIPS FQ table. The header's spacing is that of the table's first
/// entry, and is kept where the row agrees with that entry. Some writers store the widths without their sign.
std::vector<double> channel_steps(const FitsReader& file, Index row, Index if_count, double header_step) {
  std::vector<double> steps(if_count, header_step);
  if (file.column("CH WIDTH") == 0) return steps;
  const double first = file.cell("CH WIDTH", 0)[0];
  const std::vector<double> widths = file.cell("CH WIDTH", row, if_count);
  if (first == 0 || std::ranges::count(widths, first) == if_count) return steps;
  std::ranges::transform(widths, steps.begin(), [&](double width) { return first * header_step < 0 ? -width : width; });
  return steps;
}

/// `shifts` has the source's own shift of each IF, in Hz.
void add_windows(const std::shared_ptr<const Groups>& groups, double setup, Index interval, const RowList& rows,
                 std::vector<double> shifts, const RowSelection& selection, Recording& recording) {
  const FitsReader& file = groups->file;
  const Axis& channels = groups->axes.at("FREQ");
  const Index count = groups->if_count();
  std::vector<double> steps(count, channels.step);
  if (file.move_to_table("AIPS FQ")) {
    const Index row = file.required("NAXIS2") == 1 ? 0 : row_with(file, "FRQSEL", setup);
    if (row < 0) file.refuse(fmt::format("its AIPS FQ table has no row {}", setup));
    std::ranges::transform(shifts, file.cell("IF FREQ", row, count), shifts.begin(), std::plus());
    steps = channel_steps(file, row, count, channels.step);
  } else if (count > 1 || setup > 1) {
    file.refuse(fmt::format("it has several {}, and no AIPS FQ table that gives their frequencies: is it truncated?",
                            count > 1 ? "IFs" : "frequency setups"));
  }
  for (int index = 0; index < count; ++index) {
    if (!selection.takes_window(index)) continue;
    const double first = channels.reference + (channels.first - channels.reference) *
                                                  (steps[index] == channels.step ? 1 : steps[index] / channels.step);
    recording.add(std::make_shared<UvfitsWindow>(groups, rows, index, first + shifts[index], steps[index]), interval);
  }
}

/// Gives the recording its phase centre, and returns each chosen source's own shift of each IF, in Hz. `named` has the
/// sources that the groups name.
std::map<double, std::vector<double>> place_sources(const Groups& groups, const std::set<double>& named,
                                                    const RowSelection& selection, Recording& recording) {
  const FitsReader& file = groups.file;
  const StatedFrame stated = stated_frame(file);
  if (groups.axes.contains("RA") && groups.axes.contains("DEC")) {
    recording.centre = PhaseCentre{{groups.axes.at("RA").reference, groups.axes.at("DEC").reference}};
    set_frame(file, stated.system, stated.equinox, *recording.centre);
  }
  file.check_extensions();  // The primary header is no longer the current one after this.
  const bool has_own_centre = recording.centre && (recording.centre->ra_deg != 0 || recording.centre->dec_deg != 0);
  const std::set<double> chosen = choose_sources(file, named, selection, recording);
  const bool has_source_table = file.move_to_table("AIPS SU") && file.column("ID. NO.") > 0;
  std::map<double, std::vector<double>> shifts;
  for (const double source : chosen) {
    const Index row = has_source_table ? row_with(file, "ID. NO.", source) : -1;
    if (named.size() > 1 || (!has_own_centre && (!named.empty() || row >= 0))) {
      if (row < 0) file.refuse(fmt::format("it has no AIPS SU table that places source {}: is it truncated?", source));
      Recording other;
      read_source(file, row, stated, shifts.empty() ? recording : other);
      if (other.centre && !(other.centre->frame == recording.centre->frame &&
                            share_axes(*other.centre, *recording.centre, selection.centre_tolerance)))
        file.refuse(unlike_fields(*recording.fields.begin(), field_of(source)));
    }
    // AIPS folds a source's shifts into the frequencies when it splits that source off, and drops the SOURCE parameter.
    shifts[source] = !named.empty() && row >= 0 && file.column("FREQOFF") > 0
                         ? source_shifts(file, row, groups.if_count())
                         : std::vector<double>(groups.if_count());
  }
  return shifts;
}

}  // namespace

Recording open_uvfits(const std::filesystem::path& path, const RowSelection& selection) {
  const auto groups = std::make_shared<const Groups>(path);
  const FitsReader& file = groups->file;
  Recording recording;
  recording.telescope = file.text("TELESCOP");
  recording.observer = file.text("OBSERVER");
  recording.object = file.text("OBJECT");
  recording.spectral_frames = {spectral_frame_of(file).value_or("TOPOCENT")};
  const bool has_dates = groups->parameters.contains("DATE");
  const bool by_time = selection.goes_by_time();
  if (by_time && !has_dates) file.refuse("it has no DATE parameter, so its time steps cannot be chosen");
  const TimeSteps steps(by_time ? groups->distinct("DATE") : std::set<double>());
  recording.time_steps = steps.size();
  const std::set<double> named = groups->distinct("SOURCE");
  const std::map<double, std::vector<double>> shifts = place_sources(*groups, named, selection, recording);

  std::map<std::tuple<Index, double, double>, RowList> chosen;  // By interval, source and frequency setup.
  ReadAhead bytes(file.bytes());
  for (Index group = 0; group < groups->count; ++group) {
    const double source = named.size() > 1 ? groups->value("SOURCE", bytes, group, 0) : shifts.begin()->first;
    if (!shifts.contains(source)) continue;
    const double date = groups->value("DATE", bytes, group, 0);
    if (date != 0 && recording.centre && recording.centre->mjd == 0) recording.centre->mjd = date - mjd_zero;
    const std::optional<Index> interval = by_time ? selection.interval_of(steps.step_at(date)) : 0;
    std::array<double, 3> uvw{};
    if (selection.goes_by_length()) groups->uvw_in(groups->head(bytes, group), uvw.data());
    if (!interval || !selection.takes_baseline(uvw.data())) continue;
    if (has_dates) recording.note_date(*interval, date - mjd_zero);
    chosen[{*interval, source, groups->value("FREQSEL", bytes, group, 1)}].push_back(group);
  }
  for (const auto& [key, rows] : chosen) {
    const auto [interval, source, setup] = key;
    add_windows(groups, setup, interval, rows, shifts.at(source), selection, recording);
  }
  return recording;
}

}  // namespace startile::formats

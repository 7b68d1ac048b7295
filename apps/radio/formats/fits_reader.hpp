// A FITS file that CFITSIO has open.
#pragma once

#include <fitsio.h>

#include <optional>
#include <startile/apps/formats/binary.hpp>
#include <startile/runtime/detail/system/open_files.hpp>

namespace startile::formats {

class FitsReader {
 public:
  explicit FitsReader(const std::filesystem::path& path) : name_(path.string()), bytes_(path) {
    fitsfile* opened = nullptr;
    int status = 0;
    // CFITSIO gives some names a meaning, but not those that start with a slash.
    fits_open_diskfile(&opened, std::filesystem::absolute(path).c_str(), READONLY, &status);
    check(status);
    file_.reset(opened);
  }

  [[nodiscard]] fitsfile* get() const { return file_.get(); }
  [[nodiscard]] const BinaryFile& bytes() const { return bytes_; }
  [[noreturn]] void refuse(const std::string& message) const { throw InputError(name_ + ": " + message); }

  void check(int status) const {
    if (status == 0) return;
    startile::detail::check_open_files(name_);
    std::array<char, FLEN_STATUS> text{};
    fits_get_errstatus(status, text.data());
    refuse(std::string("it is damaged or truncated: ") + text.data());
  }

  [[nodiscard]] std::optional<double> number(const std::string& key) const {
    double value = 0;
    return has(key, TDOUBLE, &value) ? std::optional(value) : std::nullopt;
  }
  [[nodiscard]] double required(const std::string& key) const {
    const std::optional<double> value = number(key);
    if (!value) refuse("its header has no " + key);
    return *value;
  }
  /// Empty if it is absent.
  [[nodiscard]] std::string text(const std::string& key) const {
    std::array<char, FLEN_VALUE> value{};
    return has(key, TSTRING, value.data()) ? value.data() : "";
  }
  /// In capitals, without blanks.
  [[nodiscard]] std::string word(const std::string& key) const {
    std::string found = text(key);
    std::erase(found, ' ');
    for (char& c : found) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    return found;
  }

  /// Returns the text of all HISTORY cards, joined so that a word that was cut between two cards is whole.
  [[nodiscard]] std::string history() const {
    int cards = 0;
    int status = 0;
    fits_get_hdrspace(get(), &cards, nullptr, &status);
    std::string all;
    for (int number = 1; number <= cards; ++number) {
      std::array<char, FLEN_CARD> card{};
      fits_read_record(get(), number, card.data(), &status);
      std::string line = card.data();
      line.resize(FLEN_CARD - 1, ' ');
      if (line.starts_with("HISTORY ")) all += line.substr(8);
    }
    check(status);
    return all;
  }

  /// Refuses unless the current unit's data, of this many numbers, is all there. Returns where it starts.
  [[nodiscard]] Index data_start(double numbers) const {
    LONGLONG start = 0;
    int status = 0;
    fits_get_hduaddrll(get(), nullptr, &start, nullptr, &status);
    check(status);
    bytes_.require(static_cast<double>(start) + numbers * std::abs(required("BITPIX")) / 8);
    return start;
  }

  /// Refuses a file that ends within one of its tables. It leaves the last of them current.
  void check_extensions() const {
    for (int status = 0; fits_movrel_hdu(get(), 1, nullptr, &status) == 0;) {
      static_cast<void>(data_start(number("NAXIS1").value_or(0) * number("NAXIS2").value_or(1)));
    }
    LONGLONG end = 0;
    int status = 0;
    fits_get_hduaddrll(get(), nullptr, nullptr, &end, &status);
    std::string rest(std::clamp<Index>(bytes_.size() - end, 0, 8), ' ');
    bytes_.read(end, std::ssize(rest), rest.data());
    if (!rest.empty() && std::string_view("XTENSION").starts_with(rest))
      refuse("it is truncated within a table's header");
  }

  bool move_to_table(std::string name) const {
    int status = 0;
    fits_movnam_hdu(get(), ANY_HDU, name.data(), 0, &status);
    if (status != BAD_HDU_NUM) check(status);
    return status == 0;
  }
  /// The first `count` numbers of a cell of the current table. Rows count from 0.
  [[nodiscard]] std::vector<double> cell(const std::string& name, Index row, Index count = 1) const {
    if (cell_length(name) < count)
      refuse(fmt::format("its table {} needs a column {} of {} numbers", text("EXTNAME"), name, count));
    std::vector<double> values(count);
    int status = 0;
    fits_read_col(get(), TDOUBLE, column(name), row + 1, 1, count, nullptr, values.data(), nullptr, &status);
    check(status);
    return values;
  }
  /// The count of numbers in each cell of a column of the current table, or 0 if there is no such column.
  [[nodiscard]] Index cell_length(const std::string& name) const {
    long repeat = 0;
    int status = 0;
    if (const int number = column(name); number > 0)
      fits_get_coltype(get(), number, nullptr, &repeat, nullptr, &status);
    return repeat;
  }
  /// The number of a column of the current table, or 0 if it is absent.
  [[nodiscard]] int column(std::string name) const {
    int number = 0;
    int status = 0;
    fits_get_colnum(get(), CASEINSEN, name.data(), &number, &status);
    return status == 0 ? number : 0;
  }

 private:
  bool has(const std::string& key, int type, void* value) const {
    int status = 0;
    fits_read_key(get(), type, key.c_str(), value, nullptr, &status);
    if (status != 0 && status != KEY_NO_EXIST && status != VALUE_UNDEFINED)
      refuse("its header's " + key + " cannot be read");
    return status == 0;
  }

  struct Close {
    void operator()(fitsfile* file) const {
      int status = 0;
      fits_close_file(file, &status);
    }
  };
  std::string name_;
  BinaryFile bytes_;
  std::unique_ptr<fitsfile, Close> file_;
};

}  // namespace startile::formats

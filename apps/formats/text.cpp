#include <fmt/format.h>
#include <unicode/ucnv.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <memory>
#include <startile/apps/formats/blanks.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/runtime/detail/system/open_files.hpp>

namespace startile::formats {

namespace {

constexpr std::size_t chunk_bytes = 1 << 14;

/// Turns a file's bytes into UTF-8 with ICU, which reads the byte-order mark and puts U+FFFD for a stray byte.
class Decoder {
 public:
  /// Appends the text of the file's next `bytes`. Fewer than `chunk_bytes` end the file. False if ICU cannot.
  bool append(std::string_view bytes, std::string& text) {
    const bool is_last = bytes.size() < chunk_bytes;
    UErrorCode status = U_ZERO_ERROR;
    if (!from_) {
      std::int32_t mark = 0;
      const char* marked =
          ucnv_detectUnicodeSignature(bytes.data(), static_cast<std::int32_t>(bytes.size()), &mark, &status);
      from_.reset(ucnv_open(marked != nullptr ? marked : "UTF-8", &status));
      to_.reset(ucnv_open("UTF-8", &status));
      bytes.remove_prefix(mark);
    }
    const char* source = bytes.data();
    char* target = decoded_.data();
    ucnv_convertEx(to_.get(), from_.get(), &target, target + decoded_.size(), &source, source + bytes.size(),
                   pivot_.data(), &pivot_read_, &pivot_written_, pivot_.data() + pivot_.size(), 0,
                   static_cast<UBool>(is_last), &status);
    text.append(decoded_.data(), target);
    return U_SUCCESS(status) != 0;
  }

 private:
  std::unique_ptr<UConverter, void (*)(UConverter*)> from_{nullptr, ucnv_close};
  std::unique_ptr<UConverter, void (*)(UConverter*)> to_{nullptr, ucnv_close};
  std::string decoded_ = std::string(4 * chunk_bytes + 16, '\0');  // A byte becomes at most one character.
  std::array<UChar, 1024> pivot_{};
  UChar* pivot_read_ = pivot_.data();
  UChar* pivot_written_ = pivot_.data();
};

}  // namespace

Words split_words(std::string_view text) {
  Words words;
  for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) words.push_back(word);
  return words;
}

Words split_fields(std::string_view text, char separator) {
  Words fields;
  for (std::size_t at = 0; at <= text.size();) {
    const std::string_view field = text.substr(at, text.find(separator, at) - at);
    at += field.size() + 1;
    fields.push_back(without_blanks(field));
  }
  return fields;
}

Words unquoted(const Words& pieces) {
  Words cells;
  for (auto piece = pieces.begin(); piece != pieces.end(); ++piece) {
    // A doubled quote stands for one inside the cell, so the cell ends where their count is even.
    auto last = piece;
    Index quotes = piece->starts_with('"') ? std::ranges::count(*piece, '"') : 0;
    while (quotes % 2 == 1 && ++last != pieces.end()) quotes += std::ranges::count(*last, '"');
    if (last == pieces.end()) {
      cells.insert(cells.end(), piece, pieces.end());
      break;
    }
    const std::string_view cell(piece->begin(), last->end());
    cells.push_back(quotes > 0 && cell.ends_with('"') ? cell.substr(1, cell.size() - 2) : cell);
    piece = last;
  }
  return cells;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::optional<double> to_number(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string in_quotes(std::string_view word) {
  constexpr std::size_t longest = 40;
  return fmt::format("'{}{}'", on_one_line(word.substr(0, longest)), word.size() > longest ? "..." : "");
}

std::string on_one_line(std::string_view text) {
  std::string line(text);
  std::replace_if(
      line.begin(), line.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return line;
}

std::string csv_text(const std::string& text) {
  std::string safe = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char c : text) safe.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",\"\r\n") == std::string::npos ? safe : '"' + safe + '"';
}

std::string shortest(double value) { return std::isnan(value) ? "nan" : fmt::format("{}", value); }

std::string Place::says(std::string_view message) const {
  return line > 0 ? fmt::format("{}:{}: {}", file, line, message) : fmt::format("{}: {}", file, message);
}

double Place::number(std::string_view word, std::string_view what) const {
  const std::optional<double> value = to_number(word);
  if (!value) refuse(fmt::format("{} is {}, which is not a finite number", what, in_quotes(word)));
  return *value;
}

Index Place::count(std::string_view word, std::string_view what) const {
  const double value = to_number(word).value_or(-1);
  if (value < 0 || value > 0x1p53 || value != std::floor(value))
    refuse(fmt::format("{} is {}, which is not a whole number from 0", what, in_quotes(word)));
  return static_cast<Index>(value);
}

TextFile::TextFile(const std::filesystem::path& path, Index max_bytes) : place_{path.string()} {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) detail::check_open_files(path);
  if (!file) place_.refuse(fmt::format("cannot open it: {}", std::strerror(errno)));
  std::error_code no_size;
  const auto size = static_cast<Index>(std::filesystem::file_size(path, no_size));
  std::array<char, chunk_bytes> chunk{};
  Decoder decoder;
  Index total = 0;
  for (std::size_t count = chunk.size(); count == chunk.size();) {
    count = std::fread(chunk.data(), 1, chunk.size(), file.get());
    if (std::ferror(file.get()) != 0) place_.refuse(fmt::format("cannot read it: {}", std::strerror(errno)));
    total += static_cast<Index>(count);
    if (std::max(size, total) > max_bytes)
      place_.refuse(fmt::format("it is larger than the limit of {} MiB", max_bytes >> 20));
    const std::size_t checked = text_.size();
    if (!decoder.append({chunk.data(), count}, text_) || text_.find('\0', checked) != std::string::npos)
      place_.refuse("it is not a text file");
  }
}

bool TextFile::next() {
  if (next_ >= text_.size()) return false;
  const auto end = std::find_if(text_.begin() + static_cast<Index>(next_), text_.end(),
                                [](char c) { return c == '\n' || c == '\r'; });
  line_ = std::string_view(text_).substr(next_, static_cast<std::size_t>(end - text_.begin()) - next_);
  next_ += line_.size();
  next_ += text_.compare(next_, 2, "\r\n") == 0 ? 2 : 1;
  ++place_.line;
  return true;
}

}  // namespace startile::formats

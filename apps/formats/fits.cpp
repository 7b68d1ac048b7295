#include <fmt/format.h>

#include <startile/apps/formats/byte_order.hpp>
#include <startile/apps/formats/fits.hpp>
#include <utility>

namespace startile::formats {

namespace {

constexpr std::size_t card_size = 80;
constexpr Index block_size = 2880;
constexpr Index swapped_bytes = 256 << 10;  // A chunk stays in the cache between the swap and the read or write.

Index whole_blocks(Index bytes) { return ceil_div(bytes, block_size) * block_size; }

std::string printable(unsigned char c) {
  return c < ' ' || c > '~' ? fmt::format("%{:02X}", c) : std::string(1, static_cast<char>(c));
}

/// Between this machine's byte order and FITS's, either way.
template <class T>
void swap_bytes(const T* from, Index count, T* to) {
  copy_numbers<sizeof(T)>(from, count, std::endian::native != std::endian::big, to);
}

}  // namespace

void FitsHeader::card(std::string_view start, std::string_view comment) {
  std::string card = comment.empty() ? std::string(start) : fmt::format("{:<30} / {}", start, comment);
  card.resize(card_size, ' ');
  cards_ += card;
}

void FitsHeader::number(std::string_view key, double value, std::string_view comment) {
  std::string digits = fmt::format("{}", value);  // The fewest that give the value back.
  const std::size_t exponent = digits.find('e');
  if (exponent != std::string::npos) digits[exponent] = 'E';
  if (digits.find('.') == std::string::npos) digits.insert(std::min(exponent, digits.size()), ".0");
  card(fmt::format("{:<8}= {:>20}", key, digits), comment);
}

void FitsHeader::integer(std::string_view key, Index value, std::string_view comment) {
  card(fmt::format("{:<8}= {:>20}", key, value), comment);
}

void FitsHeader::text(std::string_view key, std::string_view value, std::string_view comment) {
  std::string start = fmt::format("{:<8}= '", key);
  for (const unsigned char c : value) {
    const std::string piece = c == '\'' ? "''" : printable(c);
    if (start.size() + piece.size() + 2 > card_size) card(std::exchange(start, "CONTINUE  '") + "&'", {});
    start += piece;
  }
  card(fmt::format("{:<19}'", start), comment);
}

void FitsHeader::history(std::string_view text) {
  constexpr std::string_view start = "HISTORY ";
  std::string plain;
  for (const unsigned char c : text) plain += printable(c);
  for (std::size_t at = 0; at < plain.size(); at += card_size - start.size()) {
    card(std::string(start) + plain.substr(at, card_size - start.size()), {});
  }
}

template <class T>
FitsImage<T>::FitsImage(Outputs& outputs, const std::filesystem::path& name, Index nx, Index ny,
                        const FitsHeader& header, int axes, const Replaces& replaces)
    : nx_(nx) {
  FitsHeader layout;
  layout.integer("BITPIX", -8 * static_cast<Index>(sizeof(T)));
  layout.integer("NAXIS", axes);
  layout.integer("NAXIS1", nx);
  layout.integer("NAXIS2", ny);
  for (int axis = 3; axis <= axes; ++axis) layout.integer(fmt::format("NAXIS{}", axis), 1);
  header_offset_ = Index{card_size} + std::ssize(layout.cards());
  std::string cards = fmt::format("{:<29}{:<51}{}{}END", "SIMPLE  =", "T", layout.cards(), header.cards());
  data_offset_ = whole_blocks(std::ssize(cards));
  cards.resize(data_offset_, ' ');
  file_ = &outputs.create_shared(name, data_offset_ + whole_blocks(nx * ny * static_cast<Index>(sizeof(T))), cards,
                                 replaces);
}

template <class T>
void FitsImage<T>::amend(const FitsHeader& start) const {
  file_->write_at(header_offset_, start.cards().data(), std::ssize(start.cards()));
}

template <class T>
void FitsImage<T>::write(const Box& box, In<T> pixels) const {
  constexpr Index chunk = swapped_bytes / sizeof(T);
  thread_local std::vector<T> stored(chunk);
  const bool is_one_run = box.nx == nx_ && pixels.row_stride == nx_;
  const Index length = is_one_run ? box.size() : box.nx;
  for (Index y = 0; y < (is_one_run ? 1 : box.ny); ++y) {
    for (Index at = 0; at < length; at += chunk) {
      const Index count = std::min(chunk, length - at);
      swap_bytes(pixels.row(y) + at, count, stored.data());
      file_->write_at(data_offset_ + ((box.y + y) * nx_ + box.x + at) * sizeof(T), stored.data(), count * sizeof(T));
    }
  }
}

template <class T>
void FitsImage<T>::read(const Box& rows, View<T> pixels) const {
  const Index step = pixels.row_stride == nx_ ? std::max<Index>(1, swapped_bytes / sizeof(T) / nx_) : 1;
  for (Index y = 0; y < rows.ny; y += step) {
    const Index count = std::min(step, rows.ny - y) * nx_;
    file_->read_at(data_offset_ + (rows.y + y) * nx_ * sizeof(T), pixels.row(y), count * sizeof(T));
    swap_bytes(pixels.row(y), count, pixels.row(y));
  }
}

template <class T>
std::vector<T> FitsImage<T>::read_row(Index y) const {
  std::vector<T> row(nx_);
  read({0, y, nx_, 1}, {row.data(), {nx_}});
  return row;
}

template class FitsImage<float>;
template class FitsImage<double>;

}  // namespace startile::formats

// FITS images written tile by tile. The layout is fixed in advance, so any worker of any rank writes its own bytes;
// CFITSIO, which has one writer, would be the bottleneck.
#pragma once

#include <startile/apps/formats/earlier_outputs.hpp>
#include <string>

namespace startile::formats {

class FitsHeader {
 public:
  void number(std::string_view key, double value, std::string_view comment = {});
  void integer(std::string_view key, Index value, std::string_view comment = {});
  /// Of any length. Bytes that FITS cannot hold become %XX.
  void text(std::string_view key, std::string_view value, std::string_view comment = {});
  void history(std::string_view text);
  void append(const FitsHeader& more) { cards_ += more.cards_; }
  [[nodiscard]] const std::string& cards() const { return cards_; }

 private:
  void card(std::string_view start, std::string_view comment);
  std::string cards_;
};

/// A primary image of float or double.
template <class T>
class FitsImage {
 public:
  /// Collective. Axes after the second have one entry.
  FitsImage(Outputs& outputs, const std::filesystem::path& name, Index nx, Index ny, const FitsHeader& header,
            int axes = 2, const Replaces& replaces = earlier_fits_image());

  /// Replaces the first cards of the header that was given.
  void amend(const FitsHeader& start) const;

  void write(const Box& box, In<T> pixels) const;
  /// `rows` must span the image's width.
  void read(const Box& rows, View<T> pixels) const;
  [[nodiscard]] std::vector<T> read_row(Index y) const;

 private:
  Index nx_;
  Index header_offset_ = 0;
  Index data_offset_ = 0;
  OutputFile* file_ = nullptr;
};

}  // namespace startile::formats

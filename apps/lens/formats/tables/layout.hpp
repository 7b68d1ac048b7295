// Which of a catalogue's columns hold what.
#pragma once

#include <array>
#include <startile/apps/lens/formats/tables/table.hpp>

namespace startile::formats {

/// The columns that a kind of catalogue has if no heading says otherwise. Its position is listed as x and y.
struct UsualColumns {
  std::string_view text;  ///< For messages.
  std::vector<Quantity> order;
  std::vector<Quantity> needed;
};

/// The columns of the quantities that a reader needs. Those of RA and Dec are found under x and y.
class Layout {
 public:
  /// Follows the table's heading, or else the usual order. Where the heading has both kinds of position,
  /// `prefers_degrees` chooses. Refuses a heading that lacks a quantity, and a comment that seems to name other
  /// columns.
  Layout(const Table& table, const UsualColumns& usual, bool prefers_degrees);

  [[nodiscard]] std::size_t operator[](Quantity quantity) const { return at_[static_cast<std::size_t>(quantity)]; }
  /// Whether the heading calls the position RA and Dec, or x and y. Neither holds if there is no heading.
  [[nodiscard]] bool names_degrees() const { return names_degrees_; }
  [[nodiscard]] bool names_arcsec() const { return !table_.heading().columns.empty() && !names_degrees_; }

  /// Refuses a unit in the heading other than the one that will be used.
  void check_units(bool in_degrees) const;
  /// Refuses the table's present row if it lacks a cell, or if its cells cannot be paired with the names for sure.
  void check_row() const;
  /// Refuses a comment that names other columns than are read, though it is not the heading.
  void check_comment(std::string_view comment, const Place& place) const;

 private:
  void follow_heading(bool prefers_degrees);
  /// Refuses a comment that shows another order or unit, in names that we do not know or in a sentence, such as
  /// `# yc xc`, `# the columns are id x y` and `# x y in arcmin`.
  void check_remark(std::string_view comment, const Place& place) const;
  [[nodiscard]] std::size_t usual_place(Quantity quantity) const;

  const Table& table_;
  const UsualColumns& usual_;
  std::array<std::size_t, quantity_count> at_{};
  std::size_t least_width_ = 0;
  std::size_t first_width_ = 0;
  bool first_row_goes_on_ = false;  ///< Whether it has a number after the columns that are read.
  bool names_degrees_ = false;
  bool is_usual_ = true;
};

}  // namespace startile::formats

// A table whose rows have a position: a list of points, or a catalogue of images, sources or galaxies.
#pragma once

#include <startile/apps/lens/formats/frame.hpp>
#include <startile/apps/lens/formats/tables/layout.hpp>

namespace startile::formats {

/// Reads the rows one by one, with their positions in the model's arcsec. Refuses a file in which the heading, the
/// `#REFERENCE` line and the numbers do not agree on whether the positions are degrees or arcsec.
class Catalogue {
 public:
  enum class Kind {
    points,    ///< `in_degrees` is the flag --sky, with which the file must agree.
    galaxies,  ///< `in_degrees` follows from `filein`, and gives way to a `#REFERENCE` line.
    arcs       ///< `in_degrees` is a default, which gives way to a heading too.
  };
  struct Format {
    UsualColumns columns;
    Kind kind = Kind::points;
    bool in_degrees = false;
    Index max_bytes = Index{256} << 20;
  };

  Catalogue(const std::filesystem::path& path, const lens::Model& model, Format format);

  /// Moves to the next row. Returns false at the end, once the positions as a whole have been checked.
  bool next();
  [[nodiscard]] const Place& place() const { return table_.place(); }
  [[nodiscard]] const lens::Offset& position() const { return position_; }
  [[nodiscard]] std::string_view text(Quantity quantity) const { return table_.cells()[layout_[quantity]]; }
  double number(Quantity quantity);
  /// Returns the row's id, with a point in place of a spreadsheet's decimal comma.
  [[nodiscard]] std::string id() const;
  /// Returns the row's `z`. Refuses one that can only be a magnitude, or a mark for a missing value.
  double source_redshift();

 private:
  void read_comment(std::string_view comment, const Place& place);
  void choose_frame();
  void refuse_lenstool_catalogue_as_points() const;
  void note_row_number(double x, double y);
  void note_arcsec(double x, double y);
  void check_positions() const;
  /// Says why the positions are read as they are, and how to change that.
  [[nodiscard]] std::string advice() const;

  const lens::Model& model_;
  Format format_;
  Frame frame_;
  bool has_reference_line_ = false;
  bool has_layout_ = false;
  Table table_;
  Layout layout_;
  lens::Offset position_;
  Index rows_ = 0;
  Index far_rows_ = 0;
  std::string far_fault_;  ///< The refusal of the first such row.
  // Whether the first of three or more unnamed columns just numbers the rows, and the second changes evenly.
  bool counts_rows_ = false;
  bool is_straight_ = true;
  lens::Offset last_row_;
  double last_step_ = 0;
  // The next members describe the rows that are read as arcsec, as if they were RA and Dec.
  std::optional<lens::SkyPosition> first_in_arcsec_;
  double spread_deg_ =
      0;  ///< From the first such row to the farthest. Measured only until it passes `widest_field_deg`.
  bool has_row_beside_reference_ = false;
  static constexpr double widest_field_deg = 1;
};

}  // namespace startile::formats

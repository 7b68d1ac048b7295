#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <startile/apps/lens/formats/catalogue.hpp>
#include <startile/apps/lens/formats/tables/cells.hpp>

namespace startile::formats {

namespace {

[[noreturn]] void refuse_ids(const Place& place, std::string_view heading) {
  place.refuse(
      fmt::format("the first column seems to be an id, and would be read as a position: name every column in a "
                  "heading, such as `{}`",
                  heading));
}

}  // namespace

Catalogue::Catalogue(const std::filesystem::path& path, const lens::Model& model, Format format)
    : model_(model),
      format_(std::move(format)),
      frame_{format_.in_degrees},
      table_(path, format_.max_bytes, names_a_position,
             [this](std::string_view comment, const Place& place) { read_comment(comment, place); }),
      layout_(table_, format_.columns, frame_.in_degrees) {
  has_layout_ = true;
  choose_frame();
  layout_.check_units(frame_.in_degrees);
  if (format_.kind == Kind::points && table_.heading().columns.empty()) refuse_lenstool_catalogue_as_points();
}

void Catalogue::read_comment(std::string_view comment, const Place& place) {
  const std::optional<Frame> stated = frame_in_comment(comment, place);
  if (!stated) {
    if (has_layout_) layout_.check_comment(comment, place);
    return;
  }
  if (format_.kind == Kind::points && stated->in_degrees != format_.in_degrees) {
    place.refuse(stated->in_degrees ? "`#REFERENCE 0` says that the points are RA and Dec: add `--sky`"
                                    : "`#REFERENCE` says that the points are arcsec: drop `--sky`");
  }
  frame_ = *stated;
  has_reference_line_ = true;
}

void Catalogue::choose_frame() {
  const Place heading{place().file, table_.heading().line};
  if (format_.kind == Kind::points) {
    if (layout_.names_degrees() && !frame_.in_degrees) heading.refuse("the columns are RA and Dec: add `--sky`");
    if (layout_.names_arcsec() && frame_.in_degrees)
      heading.refuse("the columns are x and y, but `--sky` takes RA and Dec");
  }
  if (format_.kind != Kind::arcs || has_reference_line_) return;
  if (layout_.names_degrees()) frame_.in_degrees = true;
  if (layout_.names_arcsec()) {
    // Lenstool's manual calls the columns x and y even where they are degrees.
    frame_.in_degrees = is_ra_and_dec(model_, table_.peek(layout_[Quantity::x]).value_or(0),
                                      table_.peek(layout_[Quantity::y]).value_or(0));
  }
}

void Catalogue::refuse_lenstool_catalogue_as_points() const {
  const std::optional<double> second = table_.peek(1);
  const std::optional<double> third = table_.peek(2);
  const bool has_id_first = (has_reference_line_ && table_.cells().size() >= 7) ||
                            (second && third && is_ra_and_dec(model_, *second, *third));
  if (has_id_first) refuse_ids(place(), "id RA Dec a b angle z mag");
}

// A cut across the lens may also step by 1 from 0 or 1, but its y then changes evenly too.
void Catalogue::note_row_number(double x, double y) {
  if (rows_ == 1) {
    counts_rows_ = format_.kind == Kind::points && table_.heading().columns.empty() && (x == 0 || x == 1) &&
                   table_.peek(2).has_value();
  } else {
    counts_rows_ = counts_rows_ && x == last_row_.x_arcsec + 1;
    const double step = y - last_row_.y_arcsec;
    is_straight_ = is_straight_ && (rows_ == 2 || std::abs(step - last_step_) <= 1e-3);
    last_step_ = step;
  }
  last_row_ = {x, y};
}

bool Catalogue::next() {
  if (!table_.next()) {
    check_positions();
    return false;
  }
  ++rows_;
  layout_.check_row();
  const bool in_degrees = frame_.in_degrees;
  const double x = table_.number(layout_[Quantity::x], in_degrees ? "RA in decimal degrees" : "`x`");
  const double y = table_.number(layout_[Quantity::y], in_degrees ? "Dec in decimal degrees" : "`y`");
  if (in_degrees && (std::abs(y) > 90 || std::abs(x) > 720))
    place().refuse(fmt::format("{} and {} are not RA and Dec in degrees: {}", x, y, advice()));
  if (rows_ == 1 || counts_rows_) note_row_number(x, y);
  position_ = frame_.to_model(model_, place(), x, y);
  if (!in_degrees && spread_deg_ <= widest_field_deg) note_arcsec(x, y);
  if ((in_degrees || (frame_.origin && !is_far({x, y}))) && is_far(position_) && far_rows_++ == 0)
    far_fault_ = place().says("the position is over a degree from the model's reference: " + advice());
  check_offset(place(), position_);
  return true;
}

void Catalogue::note_arcsec(double x, double y) {
  if (!first_in_arcsec_) first_in_arcsec_ = {x, y};
  spread_deg_ = std::abs(y) > 90 ? HUGE_VAL : std::max(spread_deg_, degrees_from(*first_in_arcsec_, x, y));
  // Around a reference of 0, 0, small numbers are arcsec unless the catalogue is usually in degrees.
  const bool small_ones_count = format_.in_degrees && !has_reference_line_ && model_.reference;
  has_row_beside_reference_ = has_row_beside_reference_ || is_ra_and_dec(model_, x, y) ||
                              (small_ones_count && degrees_from(*model_.reference, x, y) <= mistaken_within_deg);
}

void Catalogue::check_positions() const {
  const Place file{place().file};
  if (counts_rows_ && !is_straight_) refuse_ids(file, "id x y");
  // A list of points may well cover a wide field, but some of it is then around the lens.
  if (far_rows_ > 0 && (format_.kind != Kind::points || far_rows_ * 10 >= rows_ * 9)) throw InputError(far_fault_);
  if (!first_in_arcsec_ || spread_deg_ > widest_field_deg) return;
  // A heading of x and y vouches for arcsec, but not for several images or galaxies that all coincide.
  const bool is_vouched =
      layout_.names_arcsec() && (format_.kind == Kind::points || (rows_ == 1 && has_reference_line_));
  // With no reference to compare them with, rows that huddle far from the origin show that they are degrees.
  const bool is_huddle = format_.kind != Kind::points && !layout_.names_arcsec() && !has_reference_line_ && rows_ > 1 &&
                         spread_deg_ <= mistaken_within_deg &&
                         std::hypot(first_in_arcsec_->ra_deg, first_in_arcsec_->dec_deg) > 5;
  if (is_huddle && !model_.reference) {
    file.refuse(
        "its positions look like RA and Dec, which need a `reference` in the model's runmode; if they are arcsec, call "
        "their columns x and y in a heading");
  }
  if (layout_.names_degrees() || (has_row_beside_reference_ && !is_vouched))
    file.refuse("its positions look like RA and Dec, but would be read as arcsec: " + advice());
}

std::string Catalogue::advice() const {
  if (has_reference_line_) {
    return frame_.in_degrees ? "`#REFERENCE 0` stands for degrees, and `#REFERENCE 3 RA DEC` for arcsec from there"
                             : "check its `#REFERENCE` line, which is `#REFERENCE 0` for degrees";
  }
  if (format_.kind == Kind::points) {
    return frame_.in_degrees ? "`--sky` takes RA and then Dec, in decimal degrees; drop it for arcsec"
                             : "add `--sky`, or a heading `x y` if they are arcsec";
  }
  const std::string_view start =
      format_.kind == Kind::galaxies ? "check the kind of `filein`, or start the catalogue" : "start the catalogue";
  return fmt::format("{} with `#REFERENCE 0` for degrees, or `#REFERENCE 3 RA DEC` for arcsec from there", start);
}

double Catalogue::number(Quantity quantity) {
  return table_.number(layout_[quantity], quantity == Quantity::z ? "the redshift" : name_of(quantity));
}

std::string Catalogue::id() const {
  std::string id(text(Quantity::id));
  if (table_.has_decimal_commas() && decimal_comma_number(id)) std::ranges::replace(id, ',', '.');
  return id;
}

double Catalogue::source_redshift() {
  const double z = number(Quantity::z);
  // Under a heading, the first galaxies and the microwave background may be meant, but 99 and 9999 mark a gap.
  const bool is_early_source = !table_.heading().columns.empty() && (z <= 20 || (z >= 1000 && z <= 2000));
  if (z > 15 && !is_early_source) {
    place().refuse(fmt::format(
        "the redshift in column {} is {}, which looks like a magnitude or a missing value: correct it, or name the "
        "columns in a heading",
        layout_[Quantity::z] + 1, z));
  }
  return z;
}

}  // namespace startile::formats

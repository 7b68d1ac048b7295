#include <algorithm>
#include <array>
#include <startile/apps/formats/blanks.hpp>
#include <startile/apps/lens/formats/tables/columns.hpp>

namespace startile::formats {

namespace {

/// Each quantity's names, in the order of `Quantity` and of preference, in lower case and without punctuation. A `z`
/// gives way to a plainer name, since it may be a magnitude in the z band.
constexpr std::array<std::string_view, quantity_count> names_by_quantity{
    "id name imageid image label number num no n index idx obj object objid source sourceid arc",
    "x xcentre xcenter xpos xoffset thetax",
    "y ycentre ycenter ypos yoffset thetay",
    "ra raj2000 radeg raicrs alphaj2000 rightascension xworld",
    "dec dej2000 decj2000 dedeg decdeg de decl deicrs decicrs deltaj2000 declination yworld",
    "zs zsource zsrc redshift z zspec specz zsp ztrue zbest zphot photoz zph zmodel zmedian zmean zlens",
    "a aworld aimage semimajor major",
    "b bworld bimage semiminor minor",
    "angle theta anglepos pa thetaworld thetaimage",
    "mag magnitude magauto",
    "profile profil type",
    "e ellipticity ellipticite emass",
    "core coreradius rcore rc",
    "cut cutradius rcut",
    "vdisp sigma"};

/// Each unit's spellings. The first is the usual one. Excel's ° in Windows-1252 is read as U+FFFD.
constexpr std::array<std::string_view, 12> units{"arcsec arcsecs arcsecond arcseconds asec as \" \"\" '' ″",
                                                 "deg degs degree degrees ° \uFFFD d",
                                                 "arcmin arcmins arcminute arcminutes amin ' ′",
                                                 "mas",
                                                 "rad radian radians",
                                                 "hours hour hourangle h hms h:m:s hh:mm:ss",
                                                 "dms d:m:s dd:mm:ss",
                                                 "pixels pixel pix px",
                                                 "kpc",
                                                 "mpc",
                                                 "km/s kms",
                                                 "mag abmag ab"};

/// Returns the place of `word` among the blank-separated words of `list`.
std::optional<std::size_t> rank_in(std::string_view list, std::string_view word) {
  std::size_t rank = 0;
  for (std::string_view one = take_word(list); !one.empty(); one = take_word(list), ++rank) {
    if (one == word) return rank;
  }
  return std::nullopt;
}

void identify(Column& column, std::string name) {
  std::erase_if(name, [](char c) { return c == '_' || c == ' ' || c == '.' || c == '-'; });
  for (std::size_t q = 0; q < quantity_count && !column.quantity; ++q) {
    const auto rank = rank_in(names_by_quantity[q], name);
    if (!rank) continue;
    column.quantity = static_cast<Quantity>(q);
    column.rank = *rank;
  }
}

}  // namespace

std::string_view name_of(Quantity quantity) {
  if (quantity == Quantity::z) return "z";
  if (quantity == Quantity::v_disp) return "v_disp";
  std::string_view names = names_by_quantity[static_cast<std::size_t>(quantity)];
  return take_word(names);
}

Column column_named(std::string_view text) {
  Column column{std::string(text), "", std::nullopt};
  std::string name = lower_case(text);
  if (const std::size_t bracket = name.find_first_of("([/"); bracket != std::string::npos) {
    column.unit = unit_named(name.substr(name[bracket] == '/' ? bracket + 1 : bracket));
    name.resize(bracket);
  } else if (const std::size_t last = name.find_last_of("_ ");
             last != std::string::npos && (last + 3 < name.size() || name.ends_with("px"))) {
    // `z_mag` is a magnitude, and not a redshift in magnitudes.
    if (const std::string unit = unit_named(name.substr(last + 1)); is_known_unit(unit) && unit != "mag") {
      column.unit = unit;
      name.resize(last);
    }
  }
  if (text == "X_IMAGE" || text == "Y_IMAGE") column.unit = "pixels";  // SExtractor's names.
  identify(column, name);
  return column;
}

std::optional<std::size_t> find_column(std::span<const Column> columns, Quantity quantity) {
  std::optional<std::size_t> best;
  for (std::size_t c = 0; c < columns.size(); ++c) {
    if (columns[c].quantity == quantity && (!best || columns[c].rank < columns[*best].rank)) best = c;
  }
  return best;
}

bool names_a_position(std::span<const Column> columns) {
  if (std::ranges::any_of(columns, [](const Column& column) { return to_number(column.text).has_value(); }))
    return false;
  const auto has = [&](Quantity quantity) { return find_column(columns, quantity).has_value(); };
  return (has(Quantity::x) && has(Quantity::y)) || (has(Quantity::ra) && has(Quantity::dec));
}

std::string unit_named(std::string_view text) {
  std::string unit = lower_case(text);
  std::erase_if(unit, [](char c) { return c == '(' || c == ')' || c == '[' || c == ']' || c == ' ' || c == ','; });
  for (const std::string_view frame : {"j2000", "icrs"}) {
    if (const std::size_t at = unit.find(frame); at != std::string::npos) unit.erase(at, frame.size());
  }
  if (unit.find_first_not_of("-=_:+.") == std::string::npos || rank_in("none n/a unitless dimensionless – —", unit))
    return {};
  for (std::string_view spellings : units) {
    if (rank_in(spellings, unit)) return std::string(take_word(spellings));
  }
  return unit;
}

bool is_known_unit(std::string_view usual_spelling) {
  return std::ranges::any_of(units, [&](std::string_view spellings) { return take_word(spellings) == usual_spelling; });
}

}  // namespace startile::formats

// The values of a radio option, as `image`, `predict` or `wsclean` takes them.
#pragma once

#include <startile/apps/radio/commands/settings.hpp>

namespace startile::cli {

/// One use of an option. Each method refuses a bad value, in a line that names the option as it was typed.
struct Given {
  std::string name;
  std::vector<std::string> words;
  bool is_wsclean = false;

  [[nodiscard]] const std::string& text() const { return words[0]; }
  /// Returns a use of the same option with only one of the words.
  [[nodiscard]] Given word(std::size_t place) const { return {name, {words[place]}, is_wsclean}; }
  /// `demand` completes "and must be".
  [[noreturn]] void refuse(const std::string& demand) const;

  [[nodiscard]] Index count(Index least, Index most) const;
  [[nodiscard]] double number(double least, double most) const;
  [[nodiscard]] double gain() const;
  /// Returns the value's place among `choices`, in any case.
  [[nodiscard]] int choice(const std::vector<std::string>& choices) const;
  [[nodiscard]] std::vector<int> counts() const;
  [[nodiscard]] std::vector<double> numbers() const;
  /// Returns nothing for WSClean's `0 0`.
  [[nodiscard]] std::optional<formats::Range> range() const;
  /// Returns numbers from 1 to 4 for I, Q, U and V, in ascending order.
  [[nodiscard]] std::vector<int> stokes() const;
  [[nodiscard]] double jansky() const;
  /// Returns an angle above 0, in radians. Only WSClean's syntax may leave out the unit, which is then `usual_unit`.
  [[nodiscard]] double angle(const std::string& usual_unit) const;
  /// Returns an angle that is usually in arcseconds, and that in WSClean's syntax may be 0.
  [[nodiscard]] double width() const;
  [[nodiscard]] Shape size() const;
  /// Takes one width, or two and an angle. Returns widths in radians, or nothing for a width of 0.
  [[nodiscard]] std::optional<radio::Beam> beam() const;
  [[nodiscard]] formats::Direction direction() const;

 private:
  /// Returns the same use with a word for each part. Our own syntax joins the parts with `separator`.
  [[nodiscard]] Given split(char separator) const;
  /// Returns NaN unless the value is an angle.
  [[nodiscard]] double radians(const std::string& usual_unit) const;
};

}  // namespace startile::cli

// The names of the columns of Lenstool's bayes.dat, and what the columns set in a model.
#pragma once

#include <functional>
#include <startile/apps/lens/formats/arcs.hpp>

namespace startile::formats {

/// Returns the name of the column for a variable of `model`, which must not be a redshift.
std::string column_name(const lens::Model& model, const lens::Variable& variable);
/// Returns the value of a variable for which its column holds 1. Lenstool counts a point mass in 1e12 M☉.
double column_unit(const lens::Model& model, const lens::Variable& variable);

/// Turns the rows of a chain into models.
class ChainColumns {
 public:
  explicit ChainColumns(ParFile& par) : par_(par) {}

  /// Whether a name has the form of one of Lenstool's columns.
  static bool is_column(std::string_view name);

  /// Adds the next column. Refuses one that is unknown, or that the model has no parameter for. Takes back the model's
  /// warning of a flat prior that the column replaces.
  void add(std::string_view name, const Place& place);
  /// Call once, after the last `add`. Refuses columns that together do not fix an NFW halo.
  void finish(const Place& place);

  /// Returns one sample, from the values that `value_of` returns by column, and sets its `redshifts`. `place` is the
  /// row's.
  lens::Model sample(const std::function<double(std::size_t)>& value_of, const Place& place,
                     Redshifts& redshifts) const;

 private:
  /// A column that holds a parameter.
  struct Column {
    std::size_t index;
    std::string name;
    lens::Variable variable;
    std::vector<std::string> systems = {};  ///< For a redshift.
  };
  class Name;

  [[nodiscard]] lens::Variable of_potential(const Name& name) const;
  lens::Variable of_potfile(const Name& name);
  [[nodiscard]] bool is_allowed(const lens::Variable& variable, double value) const;

  ParFile& par_;
  std::size_t count_ = 0;
  std::vector<Column> columns_;
  std::optional<lens::ModelFamily> family_;
};

}  // namespace startile::formats

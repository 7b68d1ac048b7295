// What the columns of Lenstool's bayes.dat set in a model.
#pragma once

#include <functional>
#include <startile/apps/lens/formats/arcs.hpp>

namespace startile::formats {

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

  /// Makes one sample from the values that `value_of` returns, by column. `place` is the row's.
  void apply(const std::function<double(std::size_t)>& value_of, const Place& place, lens::Model& model,
             Redshifts& redshifts) const;

 private:
  /// What one row changes.
  struct Sample {
    lens::Model& model;
    Redshifts& redshifts;
    std::map<std::size_t, lens::NfwSize> nfw;          ///< By halo.
    std::map<std::size_t, ParFile::Scaling> scalings;  ///< By potfile.
  };
  /// Returns false for a value that must be above 0, and is not.
  using Setter = std::function<bool(Sample&, double)>;
  class Name;

  Setter of_cosmology(double lens::Cosmology::*member);
  Setter of_potential(const Name& name);
  Setter of_nfw(std::size_t halo, double lens::NfwSize::*member);
  Setter of_potfile(const Name& name);

  ParFile& par_;
  std::vector<Setter> setters_;  ///< Empty for a column that is not a parameter.
  std::vector<std::string> names_;
  /// By halo: until `finish`, 1 for each member that has a column; and then the members that no column sets.
  std::map<std::size_t, lens::NfwSize> nfw_;
  std::map<std::size_t, ParFile::Scaling> scalings_;
  bool varies_cosmology_ = false;
  bool varies_omega_x_ = false;
};

}  // namespace startile::formats

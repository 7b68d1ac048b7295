// A grid's geometry as numbers along each axis, from which volumes and derivatives are made.
#pragma once

#include <span>
#include <startile/tasks/fields/detail/calculus.hpp>
#include <startile/tasks/fields/request.hpp>

namespace startile::fields::detail {

/// A number for each interior cell of an axis, or one for all.
using AxisValues = std::vector<double>;

/// A function throws InputError if the grid lacks the geometry that it needs. `user` names the parameter or quantity in
/// the refusal.
class Metric {
 public:
  Metric(const Request& request, const Grid& grid);

  [[nodiscard]] bool is_even() const { return is_even_; }
  /// Returns cells for an even grid, and volume on a grid that is uneven or may be curved.
  [[nodiscard]] Weights default_weights() const;
  /// Returns true for an axis of one cell and no ghosts, along which nothing varies. A grid of one cell has no flat
  /// axis.
  [[nodiscard]] bool is_flat(int axis) const;
  /// Returns the interior cells' coordinates, or none if the grid does not state them.
  [[nodiscard]] std::span<const double> coordinates(int axis) const;

  /// Must be called before `spacing` and `factor`.
  void prepare_derivatives(const std::string& user);
  /// Returns the cell size of an even grid, with 0 along a flat axis.
  [[nodiscard]] std::array<double, 3> spacing() const;
  /// The part of a monomial's factor that varies along this axis, with g for each derivative. With `is_stretching`, the
  /// axis's second derivative is replaced by its other part, g̃ times the first derivative.
  [[nodiscard]] AxisValues factor(const Monomial& term, int axis, bool is_stretching) const;

  /// The factors of a cell's volume along x, y and z.
  [[nodiscard]] std::array<AxisValues, 3> volumes(const std::string& user);

  /// Refuses a request's `spacing` that nothing has used.
  void check_spacing_is_used() const;

 private:
  struct Line {
    AxisValues width;  ///< 1/g
    AxisValues g;
    AxisValues stretching;
    AxisValues r;  ///< `r` is set only along x, and `sine` and `cosine` only along y.
    AxisValues sine;
    AxisValues cosine;
  };
  void prepare(const std::string& user);
  [[nodiscard]] Line spacing_along(int axis, const std::string& user);

  const Request& request_;
  const Grid& grid_;
  bool is_even_;
  bool has_used_spacing_ = false;
  std::vector<Line> lines_;
};

}  // namespace startile::fields::detail

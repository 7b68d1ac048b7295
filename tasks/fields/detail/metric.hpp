// A grid's geometry as numbers along each axis, from which volumes and derivatives are made.
#pragma once

#include <span>
#include <startile/tasks/fields/detail/calculus.hpp>
#include <startile/tasks/fields/request.hpp>

namespace startile::fields::detail {

/// A number for each interior cell of an axis, or one for all.
using AxisValues = std::vector<double>;

/// What needs geometry that the grid lacks throws InputError. `user` names the flag or quantity in the refusal.
class Metric {
 public:
  Metric(const Request& request, const Grid& grid);

  [[nodiscard]] bool is_even() const { return is_even_; }
  /// Cells on an even grid, and volume on a grid that is uneven or may be curved.
  [[nodiscard]] Weights default_weights() const;
  /// Nothing varies along an axis of one cell and no ghosts, unless all are such.
  [[nodiscard]] bool is_flat(int axis) const;
  /// Of the interior cells. Empty unless the grid states them.
  [[nodiscard]] std::span<const double> coordinates(int axis) const;

  /// Call it before the next two.
  void prepare_derivatives(const std::string& user);
  /// Of an even grid, with 0 along a flat axis.
  [[nodiscard]] std::array<double, 3> spacing() const;
  /// The part of a monomial's factor that varies along this axis, with g for each derivative. With `is_stretching`, the
  /// axis's second derivative is replaced by its other part, g̃ times the first derivative.
  [[nodiscard]] AxisValues factor(const Monomial& term, int axis, bool is_stretching) const;

  /// The factors of a cell's volume along x, y and z.
  [[nodiscard]] std::array<AxisValues, 3> volumes(const std::string& user);

  /// Refuses a `--spacing` that nothing has used.
  void check_spacing_is_used() const;

 private:
  struct Line {
    AxisValues width;  ///< 1/g
    AxisValues g;
    AxisValues stretching;
    AxisValues r;  ///< These three are only for the axes that they vary along.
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

// The fit minimises Σ (B − PSF)² − Σ PSF² = Σ B·(B − 2·PSF). A pixel where the beam B vanishes adds nothing to that sum
// or to its slopes, and B is under 1e-13 beyond 3.3 widths. So the pixels out to there stand for all within five.
#include <array>
#include <startile/runtime/detail/numerics.hpp>
#include <startile/tasks/radio/detail/restore/beam_form.hpp>

namespace startile::radio {

namespace {

using detail::BeamForm;

constexpr double last_exponent = 30;
constexpr double least_width = 0.5;  // A narrower beam is 0 in all pixels but one, so the PSF does not determine it.
constexpr double most_width = 1e6;

/// Reads a PSF round its centre. A small part is kept from one step of the fit to the next.
class PsfMiddle {
 public:
  PsfMiddle(const ImageStore& psf, const Shape& shape) : psf_(psf), shape_(shape) {}

  /// Calls `visit(x, y, value)` where the form's exponent is under `last_exponent`. x and y count from the centre.
  template <class Visit>
  void for_each_pixel(const BeamForm& form, Visit visit) {
    const Index reach_x = form.reach_x(last_exponent, shape_.nx / 2);
    const Index reach_y = form.reach_y(last_exponent, shape_.ny / 2);
    const Box box = box_of(reach_x, reach_y);
    const auto visit_row = [&](Index y, const double* centre) {
      const auto [first, end] = form.columns(y, last_exponent, box.x, box.x + box.nx);
      for (Index x = first; x < end; ++x) visit(static_cast<double>(x), static_cast<double>(y), centre[x]);
    };
    if (box.nx > kept_box_.nx || box.ny > kept_box_.ny) {
      const Box larger = box_of(2 * reach_x, 2 * reach_y);
      if (larger.size() > most_pixels) return read(box, visit_row);
      kept_box_ = larger;
      kept_.clear();
      read(larger, [&](Index, const double* centre) {
        kept_.insert(kept_.end(), centre + larger.x, centre + larger.x + larger.nx);
      });
    }
    for (Index y = box.y; y < box.y + box.ny; ++y) visit_row(y, &kept_[(y - kept_box_.y) * kept_box_.nx - kept_box_.x]);
  }

 private:
  static constexpr Index most_pixels = 1 << 16;

  [[nodiscard]] Box box_of(Index reach_x, Index reach_y) const {
    const Index x = std::min(reach_x, shape_.nx / 2);
    const Index y = std::min(reach_y, shape_.ny / 2);
    return {-x, -y, std::min(2 * x + 1, shape_.nx), std::min(2 * y + 1, shape_.ny)};
  }

  /// Calls `visit(y, centre)` for the rows of `box`, where `centre` points to the row's pixel at x = 0.
  template <class Visit>
  void read(const Box& box, Visit visit) const {
    const Index step = std::clamp<Index>(most_pixels / shape_.nx, 1, box.ny);
    std::vector<double> pixels(step * shape_.nx);
    for (Index y = box.y; y < box.y + box.ny; y += step) {
      const View<double> rows{pixels.data(), {shape_.nx, std::min(step, box.y + box.ny - y)}};
      psf_.read({0, shape_.ny / 2 + y, shape_.nx, rows.shape.ny}, rows);
      for (Index j = 0; j < rows.shape.ny; ++j) visit(y + j, &rows(shape_.nx / 2, j));
    }
  }

  const ImageStore& psf_;
  Shape shape_;
  Box kept_box_;
  std::vector<double> kept_;
};

/// The sum that is minimised, and the changes of the form that would reach its minimum.
struct Misfit {
  double sum = 0;
  BeamForm step;  ///< By Newton's method, or by Gauss and Newton's where the sum is not convex.
};

Misfit misfit_of(PsfMiddle& psf, const BeamForm& form, bool is_circular) {
  const std::size_t n = is_circular ? 1 : 3;
  double sum = 0;
  std::array<double, 3> downhill{};
  std::array<double, 9> exact{};
  std::array<double, 9> convex{};
  psf.for_each_pixel(form, [&](double x, double y, double value) {
    const double beam = std::exp(-form.exponent(x, y));
    const std::array powers{is_circular ? x * x + y * y : x * x, 2 * x * y, y * y};
    sum += beam * (beam - 2 * value);
    for (std::size_t i = 0; i < n; ++i) {
      downhill[i] += beam * (beam - value) * powers[i];
      for (std::size_t j = 0; j < n; ++j) {
        exact[i * n + j] += beam * (2 * beam - value) * powers[i] * powers[j];
        convex[i * n + j] += beam * beam * powers[i] * powers[j];
      }
    }
  });
  std::array<double, 3> step{};
  const auto solve = [&](const std::array<double, 9>& curvatures) {
    const std::array<double, 3> unbounded{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
    startile::detail::solve_bounded({curvatures.data(), n * n}, {downhill.data(), n}, {unbounded.data(), n},
                                    {step.data(), n});
  };
  solve(exact);
  if (std::isnan(step[0])) solve(convex);
  return {sum, {step[0], step[1], step[is_circular ? 0 : 2]}};
}

/// Returns the largest fraction by which `step` changes the form's exponent in any direction.
double relative_size(const BeamForm& step, const BeamForm& form) {
  const double mean = (form.xx * step.yy + form.yy * step.xx - 2 * form.xy * step.xy) / (2 * form.determinant());
  return std::abs(mean) + std::sqrt(std::max(0.0, mean * mean - step.determinant() / form.determinant()));
}

}  // namespace

void check(const Beam& beam) {
  if (!(beam.minor > 0 && beam.major >= beam.minor && beam.major < 1e15 && std::isfinite(beam.angle_deg)))
    throw InputError("a beam's widths must be positive and finite, with the major one first, and its angle finite");
}

std::optional<Beam> fit_beam(const ImageStore& psf, const Shape& shape, bool is_circular, double first_width) {
  PsfMiddle middle(psf, shape);
  const double width = std::clamp(first_width, 1.5, most_width);
  BeamForm form = BeamForm::of({width, width});
  Misfit misfit = misfit_of(middle, form, is_circular);
  // A step changes the exponent by at most a half, so the form stays positive and the fit keeps to the main lobe.
  double most_change = 0.5;
  for (int trial = 0; trial < 200; ++trial) {
    const double size = relative_size(misfit.step, form);
    const Beam beam = form.beam();
    if (!(std::isfinite(size) && beam.minor >= least_width && beam.major <= most_width)) break;
    const double part = std::min(1.0, most_change / size);
    const BeamForm next{form.xx + part * misfit.step.xx, form.xy + part * misfit.step.xy,
                        form.yy + part * misfit.step.yy};
    if (size < 1e-9) {
      // Rounding hides the path that the fit took, so that one PSF has one beam.
      const auto rounded = [](double value) { return double{static_cast<float>(value)}; };
      const Beam best = next.beam();
      const bool is_round = rounded(best.major) == rounded(best.minor);
      return Beam{rounded(best.major), rounded(best.minor), is_round ? 0 : std::round(best.angle_deg * 1e6) / 1e6};
    }
    const Misfit there = misfit_of(middle, next, is_circular);
    if (there.sum <= misfit.sum || size < 1e-5) {  // The gain of so small a step is lost in the sum's rounding.
      form = next;
      misfit = there;
      most_change = std::min(0.5, 2 * most_change);
    } else {
      most_change = part * size / 4;
    }
  }
  return std::nullopt;
}

}  // namespace startile::radio

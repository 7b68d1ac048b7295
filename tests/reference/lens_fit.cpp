#include <cmath>
#include <numbers>
#include <startile/tests/reference/lens_fit.hpp>

namespace startile::reference {

namespace {

using lens::apart;
using lens::Offset;

struct Ray {
  Offset from;
  Offset to;
  double a11, a12, a21, a22;

  [[nodiscard]] double d() const { return std::abs(a11 * a22 - a12 * a21); }
};

Ray ray_at(const lens::PlainLens& plain, const Offset& place) {
  const auto [alpha_x, alpha_y, kappa, gamma1, gamma2, mu, rotation, potential] = plain.at(place);
  return {place,
          {place.x_arcsec - alpha_x, place.y_arcsec - alpha_y},
          1 - kappa - gamma1,
          rotation - gamma2,
          -rotation - gamma2,
          1 - kappa + gamma1};
}

/// Tries every step, however short, so that the image is as exact as the formulas are.
Ray descent(const lens::PlainLens& plain, Ray ray, const Offset& source) {
  double damping = 0;
  for (int trial = 0; trial < 60 && apart(ray.to, source) > 1e-11; ++trial) {
    const double miss_x = source.x_arcsec - ray.to.x_arcsec;
    const double miss_y = source.y_arcsec - ray.to.y_arcsec;
    const double xx = ray.a11 * ray.a11 + ray.a21 * ray.a21 + damping;
    const double yy = ray.a12 * ray.a12 + ray.a22 * ray.a22 + damping;
    const double xy = ray.a11 * ray.a12 + ray.a21 * ray.a22;
    const double right_x = ray.a11 * miss_x + ray.a21 * miss_y;
    const double right_y = ray.a12 * miss_x + ray.a22 * miss_y;
    const double step_x = (yy * right_x - xy * right_y) / (xx * yy - xy * xy);
    const double step_y = (xx * right_y - xy * right_x) / (xx * yy - xy * xy);
    const double length = std::max(1.0, std::hypot(step_x, step_y));
    const Ray tried = ray_at(plain, {ray.from.x_arcsec + step_x / length, ray.from.y_arcsec + step_y / length});
    const bool is_nearer = apart(tried.to, source) < apart(ray.to, source);
    damping = is_nearer ? damping / 4 : std::max(4 * damping, 1e-4);
    if (is_nearer) ray = tried;
  }
  return ray;
}

void add_system(lens::Score& score, const lens::PlainLens& plain, const lens::System& system,
                const lens::Observations& observed) {
  const int forme = observed.forme;
  std::vector<Ray> seen;
  Offset source;
  double weights = 0;
  double mean_d = 0;
  for (const Offset& at : system.images) {
    const Ray& ray = seen.emplace_back(ray_at(plain, at));
    const double weight = std::pow(ray.d(), forme == -2 ? -1 : forme == 4 ? -0.5 : 0);
    source = {source.x_arcsec + weight * ray.to.x_arcsec, source.y_arcsec + weight * ray.to.y_arcsec};
    weights += weight;
    mean_d += ray.d() / static_cast<double>(system.images.size());
  }
  source = {source.x_arcsec / weights, source.y_arcsec / weights};
  const Index first = std::ssize(score.images);
  std::vector<Offset> predicted;
  for (const Ray& ray : seen) {
    double variance = forme == -10 ? observed.variances[score.images.size()] : std::pow(observed.sigpos_arcsec, 2);
    variance *= forme < 0 ? 1 : forme == 0 ? mean_d : ray.d();
    lens::ImageFit& image = score.images.emplace_back();
    image.source_offset = {ray.to.x_arcsec - source.x_arcsec, ray.to.y_arcsec - source.y_arcsec};
    image.chi2 = std::pow(apart(ray.to, source), 2) / variance;
    if (forme < 0) {
      const Ray end = descent(plain, ray, source);
      predicted.push_back(end.from);
      image.miss = {end.from.x_arcsec - ray.from.x_arcsec, end.from.y_arcsec - ray.from.y_arcsec};
      image.is_lost = apart(end.to, source) >= 0.1 * ray.d();
      image.chi2 = std::pow(apart(end.from, ray.from), 2) / variance;
    }
    score.chi2 += image.chi2;
    score.ln_likelihood -= image.chi2 / 2 + std::log(2 * std::numbers::pi * variance);
  }
  for (Index i = 0; i < std::ssize(predicted); ++i) {
    for (Index j = std::ssize(predicted) - 1; j >= 0; --j) {
      if (i == j || apart(predicted[i], predicted[j]) >= 0.01) continue;
      score.images[first + i].shares_with = first + j;
      score.images[first + i].is_lost = score.images[first + i].is_lost || observed.is_distinct;
    }
  }
}

}  // namespace

Offset image_near(const lens::PlainLens& plain, const Offset& start, const Offset& source) {
  return descent(plain, ray_at(plain, start), source).from;
}

lens::Score score(const lens::Model& model, const lens::Observations& observed) {
  lens::Score sum;
  for (const lens::System& system : observed.systems) add_system(sum, {model, system.z_source}, system, observed);
  if (std::ranges::any_of(sum.images, &lens::ImageFit::is_lost)) return {NAN, -HUGE_VAL, {}, sum.images};
  return sum;
}

}  // namespace startile::reference

#include <numbers>
#include <numeric>
#include <startile/tests/reference/joined_clean.hpp>

namespace startile::reference {

namespace {

using Numbers = std::vector<double>;

template <class Visit>
void for_each_pixel(const Box& box, Visit visit) {
  for (Index k = 0; k < box.size(); ++k) visit(k, box.x + k % box.nx, box.y + k / box.nx);
}

Box widened(const Box& box, Index reach) {
  return {box.x - reach, box.y - reach, box.nx + 2 * reach, box.ny + 2 * reach};
}

/// Returns the weighted least-squares polynomial through the values, at `at`, by Gaussian elimination.
double fitted(const Numbers& xs, const Numbers& weights, const Numbers& values, Index terms, double at) {
  std::vector<std::vector<long double>> rows(terms, std::vector<long double>(terms + 1));
  for (std::size_t d = 0; d < xs.size(); ++d) {
    for (Index i = 0; i < terms; ++i) {
      for (Index j = 0; j < terms; ++j) rows[i][j] += weights[d] * std::pow(xs[d], i + j);
      rows[i][terms] += weights[d] * std::pow(xs[d], i) * values[d];
    }
  }
  for (Index i = 0; i < terms; ++i) {
    for (Index k = 0; k < terms; ++k) {
      const long double factor = k == i ? 0 : rows[k][i] / rows[i][i];
      for (Index j = 0; j <= terms; ++j) rows[k][j] -= factor * rows[i][j];
    }
  }
  long double sum = 0;
  for (Index i = 0; i < terms; ++i) sum += rows[i][terms] / rows[i][i] * std::pow(at, i);
  return static_cast<double>(sum);
}

class Cycle {
 public:
  Cycle(const JoinedSky& sky, const radio::Cleaning& cleaning)
      : sky_(sky),
        cleaning_(cleaning),
        image_(sky.dirty[0][0].box),
        multiscale_(cleaning.multiscale.value_or(radio::Multiscale{{0}})) {
    for (const double scale : multiscale_.scales)
      kernels_.push_back(scale_kernel(multiscale_.shape, scale, {image_.nx, image_.ny}));
    group_channels();
    if (cleaning.local_rms) weigh_by_noise();
    result_.models.assign(sky.hz.size(), std::vector<Picture>(sky.stokes.size(), {image_}));
  }

  JoinedModels run() {
    const std::size_t count = kernels_.size();
    Numbers peaks(count);
    std::vector<bool> is_active(count, true);
    double floor = -1;
    for (Index left = cleaning_.multiscale ? 8 : 1; left > 0 && result_.components < cleaning_.niter;) {
      std::size_t best = count;
      for (std::size_t s = 0; s < count; ++s) {
        if (!is_active[s]) continue;
        peaks[s] = 0;
        for (const Pixel& pixel : listed(s, 0)) peaks[s] = std::max(peaks[s], bias(s) * strength(pixel));
        if (best == count || peaks[s] > peaks[best]) best = s;
      }
      if (floor < 0) floor = std::max(cleaning_.threshold, (1 - cleaning_.mgain) * peaks[best]);
      if (peaks[best] <= floor) break;
      const double level = std::max(floor, cleaning_.multiscale ? (1 - multiscale_.gain) * peaks[best] : 0);
      left -= level == floor ? 1 : 0;
      if (!round(best, level / bias(best))) break;
      for (std::size_t s = 0; s < count; ++s) is_active[s] = peaks[s] > (1 - cleaning_.gain) * peaks[best];
    }
    return result_;
  }

 private:
  struct Pixel {
    Index x;
    Index y;
    std::vector<Numbers> values;  // [polarisation][group].
  };

  void group_channels() {
    const Index channels = std::ssize(sky_.hz);
    const Index count = cleaning_.deconvolution_channels > 0 ? cleaning_.deconvolution_channels : channels;
    const double total = std::reduce(sky_.weights.begin(), sky_.weights.end());
    middle_hz_ = std::inner_product(sky_.hz.begin(), sky_.hz.end(), sky_.weights.begin(), 0.0) / total;
    group_of_.assign(channels, -1);
    for (Index d = 0; d < count; ++d) {
      double weight = 0;
      for (Index k = 0; k < channels; ++k) weight += k * count / channels == d ? sky_.weights[k] : 0;
      if (weight == 0) continue;
      shares_.push_back(weight / total);
      offsets_.push_back(-1);
      psfs_.push_back({sky_.psfs[0].box});
      residuals_.emplace_back(sky_.stokes.size(), Picture{widened(image_, -kernels_.back().box.x)});
      for (Index k = 0; k < channels; ++k) {
        if (k * count / channels != d) continue;
        group_of_[k] = std::ssize(shares_) - 1;
        offsets_.back() += sky_.weights[k] / weight * sky_.hz[k] / middle_hz_;
        psfs_.back().add(sky_.psfs[k], sky_.weights[k] / weight);
        for (std::size_t p = 0; p < sky_.stokes.size(); ++p)
          residuals_.back()[p].add(sky_.dirty[k][p], sky_.weights[k] / weight);
      }
    }
  }

  [[nodiscard]] double bias(std::size_t s) const {
    const double scale = multiscale_.scales[s];
    return scale == 0 ? 1 : std::pow(multiscale_.scale_bias, -std::log2(scale / (2 * sky_.fringe)));
  }

  /// Returns the joined value, which has a sign only if one polarisation is linked.
  [[nodiscard]] double joined(const Pixel& pixel) const {
    const std::vector<int>& linked = cleaning_.link_polarizations.empty() ? sky_.stokes : cleaning_.link_polarizations;
    double squares = 0;
    for (std::size_t p = 0; p < sky_.stokes.size(); ++p) {
      if (std::ranges::count(linked, sky_.stokes[p]) == 0) continue;
      const double mean = std::inner_product(shares_.begin(), shares_.end(), pixel.values[p].begin(), 0.0);
      if (linked.size() == 1) return mean;
      squares += mean * mean;
    }
    return std::sqrt(squares / (std::ranges::count(linked, 1) > 0 ? 1 : static_cast<double>(linked.size())));
  }

  [[nodiscard]] double strength(const Pixel& pixel) const {
    const double value = joined(pixel);
    return (factors_.empty() ? 1 : factors_[pixel.y * image_.nx + pixel.x]) *
           (cleaning_.no_negative ? std::max(value, 0.0) : std::abs(value));
  }

  [[nodiscard]] Pixel pixel_at(Index x, Index y, const Picture& kernel) const {
    Pixel pixel{x, y, std::vector<Numbers>(sky_.stokes.size())};
    for (std::size_t p = 0; p < sky_.stokes.size(); ++p) {
      for (const auto& group : residuals_)
        pixel.values[p].push_back(convolved(group[p], kernel, {x, y, 1, 1}).pixels[0]);
    }
    return pixel;
  }

  void weigh_by_noise() {
    Picture values{image_};
    for_each_pixel(image_, [&](Index k, Index x, Index y) {
      values.pixels[k] = joined(pixel_at(x, y, {{0, 0, 1, 1}, {1}}));
    });
    const double width = cleaning_.local_rms->window * sky_.fringe;
    const Box window = widened({0, 0, 1, 1}, (std::min(image_.nx, image_.ny) - 1) / 2);
    const auto half = static_cast<Index>(width) / 2;
    for_each_pixel(image_, [&](Index, Index x, Index y) {
      double sum = 0;
      double norm = 0;
      for_each_pixel(window, [&](Index, Index i, Index j) {
        const double tap = std::exp2(-4 * static_cast<double>(i * i + j * j) / (width * width));
        sum += tap * std::pow(values.at(wrap(x + i, image_.nx), wrap(y + j, image_.ny)), 2);
        norm += tap;
      });
      double lowest = HUGE_VAL;
      for_each_pixel({x - half, y - half, 2 * half, 2 * half}, [&](Index, Index i, Index j) {
        if (i >= 0 && i < image_.nx && j >= 0 && j < image_.ny) lowest = std::min(lowest, values.at(i, j));
      });
      factors_.push_back(std::max(std::sqrt(sum / norm), cleaning_.local_rms->with_min ? 0.3 * std::abs(lowest) : 0));
    });
    const double least = std::ranges::min(factors_);
    for (double& factor : factors_) factor = std::pow(least / factor, cleaning_.local_rms->strength);
  }

  [[nodiscard]] std::vector<Pixel> listed(std::size_t s, double level) const {
    const auto border = [&](Index side) {
      return std::max<Index>(std::llround(cleaning_.clean_border * static_cast<double>(side)),
                             std::llround(std::ceil(multiscale_.scales[s] / 2)));
    };
    const Index left = border(image_.nx);
    const Index bottom = border(image_.ny);
    std::vector<Pixel> list;
    for_each_pixel({left, bottom, image_.nx - 2 * left, image_.ny - 2 * bottom}, [&](Index, Index x, Index y) {
      if (cleaning_.mask && (*cleaning_.mask)[y * image_.nx + x] == 0) return;
      if (Pixel pixel = pixel_at(x, y, kernels_[s]); strength(pixel) >= level) list.push_back(std::move(pixel));
    });
    return list;
  }

  /// Returns a component's flux at a frequency, from its values in the groups. `group` is −1 for one of no weight.
  [[nodiscard]] double flux_at(const Numbers& values, double offset, Index group) const {
    if (cleaning_.fit_spectral_pol == 0) return group < 0 ? 0 : values[group];
    return fitted(offsets_, shares_, values, std::min(cleaning_.fit_spectral_pol, std::ssize(shares_)), offset);
  }

  /// Returns false if a negative peak ends the cycle.
  bool round(std::size_t s, double level) {
    const Picture& kernel = kernels_[s];
    std::vector<Picture> once;
    std::vector<Picture> twice;
    double response = 0;
    for (const Picture& psf : psfs_) {
      once.push_back(convolved(psf, kernel, widened(psf.box, -kernel.box.x)));
      twice.push_back(convolved(once.back(), kernel, psf.box));
      response += shares_[once.size() - 1] * once.back().at(0, 0);
    }
    std::vector<Pixel> list = listed(s, level);
    ++result_.rounds;
    for (Index steps = 0; result_.components < cleaning_.niter; ++result_.components, ++steps) {
      const Pixel source = *std::ranges::max_element(list, {}, [&](const Pixel& pixel) { return strength(pixel); });
      if (strength(source) <= level) break;
      if (cleaning_.stop_negative && joined(source) < 0) return steps > 0 && cleaning_.multiscale;
      const double gain = cleaning_.gain / response;
      for (std::size_t p = 0; p < sky_.stokes.size(); ++p) {
        for (Index d = 0; d < std::ssize(shares_); ++d) {
          const double flux = gain * flux_at(source.values[p], offsets_[d], d);
          for (Pixel& pixel : list) pixel.values[p][d] -= flux * twice[d].at(pixel.x - source.x, pixel.y - source.y);
          residuals_[d][p].add(once[d], -flux, source.x, source.y);
        }
        for (std::size_t k = 0; k < sky_.hz.size(); ++k) {
          result_.models[k][p].add(kernel, gain * flux_at(source.values[p], sky_.hz[k] / middle_hz_ - 1, group_of_[k]),
                                   source.x, source.y);
        }
      }
    }
    return true;
  }

  const JoinedSky& sky_;
  const radio::Cleaning& cleaning_;
  Box image_;
  radio::Multiscale multiscale_;
  std::vector<Picture> kernels_;
  std::vector<Index> group_of_;
  Numbers shares_;
  Numbers offsets_;
  double middle_hz_ = 0;
  std::vector<Picture> psfs_;
  std::vector<std::vector<Picture>> residuals_;  // [group][polarisation], as far beyond the image as a kernel reaches.
  Numbers factors_;
  JoinedModels result_;
};

}  // namespace

void Picture::add(const Picture& other, double factor, Index x, Index y) {
  for_each_pixel(box, [&](Index k, Index i, Index j) { pixels[k] += factor * other.at(i - x, j - y); });
}

Picture convolved(const Picture& picture, const Picture& kernel, const Box& box) {
  Picture result{box};
  for_each_pixel(box, [&](Index k, Index x, Index y) {
    const double* tap = kernel.pixels.data();
    for (Index j = kernel.box.y; j < kernel.box.y + kernel.box.ny; ++j) {
      for (Index i = kernel.box.x; i < kernel.box.x + kernel.box.nx; ++i)
        result.pixels[k] += *tap++ * picture.at(x - i, y - j);
    }
  });
  return result;
}

Picture scale_kernel(radio::ScaleShape shape, double scale, const Shape& image) {
  if (scale == 0) return {{0, 0, 1, 1}, {1}};
  const bool is_gaussian = shape == radio::ScaleShape::gaussian;
  const double sigma = 3 * scale / 16;
  const Index reach = is_gaussian
                          ? std::min<Index>(std::llround(std::ceil(6 * sigma)), (std::min(image.nx, image.ny) - 1) / 2)
                          : std::llround(std::ceil(scale / 2));
  Picture kernel{widened({0, 0, 1, 1}, reach)};
  for_each_pixel(kernel.box, [&](Index k, Index x, Index y) {
    const double r = std::hypot(x, y);
    const double window = r < static_cast<double>(reach + 1)
                              ? std::pow(std::cos(std::numbers::pi * r / static_cast<double>(2 * reach + 2)), 2)
                              : 0;
    kernel.pixels[k] =
        is_gaussian ? std::exp(-r * r / (2 * sigma * sigma)) : std::max(0.0, 1 - r * r / (scale * scale)) * window;
  });
  const double sum = std::reduce(kernel.pixels.begin(), kernel.pixels.end());
  for (double& pixel : kernel.pixels) pixel /= sum;
  return kernel;
}

JoinedModels joined_minor_cycle(const JoinedSky& sky, const radio::Cleaning& cleaning) {
  return Cycle(sky, cleaning).run();
}

}  // namespace startile::reference

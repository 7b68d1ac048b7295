#include <numeric>
#include <startile/tasks/radio/detail/clean/noise.hpp>

namespace startile::radio::detail {

namespace {

Addition scaled_power(double factor, float power) { return {0, 0, 1, 0, 1, static_cast<float>(factor), power, 0}; }

/// Returns `factor` times the sum of some polarisations' means over the groups of channels.
Image mean_of(const Areas& areas, const Basis& basis, const std::vector<Image>& residuals,
              const std::vector<int>& polarisations, double factor) {
  const Index blocks = basis.joining.blocks;
  if (blocks == 1 && polarisations.size() == 1) return residuals[Index{polarisations[0]} * basis.planes()];
  Image sum;
  for (const Index p : polarisations) {
    for (Index d = 0; d < blocks; ++d)
      areas.add(sum, residuals[p * basis.planes() + d],
                scaled_power(factor * (blocks > 1 ? basis.table[p * basis.joining.part + d] : 1), 1));
  }
  return sum;
}

Image plain_sum(const Areas& areas, const Basis& basis, const std::vector<Image>& residuals) {
  return mean_of(areas, basis, residuals, basis.linked(), basis.joining.square_scale);
}

/// Slides a square window over an image, along one axis and then the other.
Image slid(const Areas& areas, Image image, const std::vector<float>& taps, bool takes_minimum) {
  const Tile<float> table = areas.graph().copy_of<float>(taps);
  const int count = narrow(std::ssize(taps));
  for (const int is_vertical : {0, 1}) {
    const Sliding sliding{narrow(areas.shape().nx), narrow(areas.shape().ny), count / 2, count, is_vertical,
                          takes_minimum ? 1 : 0};
    Image result;
    for (std::size_t a = 0; a < image.size(); ++a) {
      result.push_back(areas.tile<float>(image[a].shape()));
      areas.graph().submit<SlideWindow>(areas.placement(), {sliding, areas.boxes()[a]}, table,
                                        is_vertical != 0 ? image : Image{image[a]}, result.back());
    }
    image = std::move(result);
  }
  return image;
}

/// The taps end at 5 sigmas, where they are 4e-6 of the middle one, or else at half of the image's shorter side.
std::vector<float> gaussian_taps(double full_width, const Shape& image) {
  const double sigma = full_width / full_width_in_sigmas;
  const Index reach = (std::min(image.nx, image.ny) - 1) / 2;
  std::vector<float> taps;
  for (Index x = -reach; x <= reach; ++x) {
    const double sigmas = static_cast<double>(x) / sigma;
    if (std::abs(sigmas) <= 5) taps.push_back(static_cast<float>(std::exp(-sigmas * sigmas / 2)));
  }
  const double sum = std::reduce(taps.begin(), taps.end(), 0.0);
  for (float& tap : taps) tap = static_cast<float>(tap / sum);
  return taps;
}

}  // namespace

double robust_sigma(const Areas& areas, const Basis& basis, const std::vector<Image>& residuals) {
  const Image sum = plain_sum(areas, basis, residuals);
  return 1.4826 * areas.median(sum, areas.median(sum, 0, true), false);
}

/// The squares are summed directly. A transform's rounding would swamp the noise around a source of 1000 sigmas.
LocalNoise local_noise(const Areas& areas, const Basis& basis, const std::vector<Image>& residuals,
                       const LocalRms& settings, double fringe, const Mask& sky) {
  Image squares;
  for (const int p : basis.linked())
    areas.add(squares, mean_of(areas, basis, residuals, {p}, 1), scaled_power(basis.joining.square_scale, 2));
  LocalNoise noise{.peak = std::sqrt(areas.peak(squares))};
  const double width = settings.window * fringe;
  squares = slid(areas, std::move(squares), gaussian_taps(width, areas.shape()), false);
  if (settings.with_min) {
    const double side = std::clamp(width, 1.0, 2 * static_cast<double>(std::max(areas.shape().nx, areas.shape().ny)));
    const std::vector<float> window(std::max<Index>(1, static_cast<Index>(side) / 2 * 2));
    Addition larger = scaled_power(0.3 * 0.3, 2);
    larger.keeps_larger = 1;
    areas.add(squares, slid(areas, plain_sum(areas, basis, residuals), window, true), larger);
  }
  const Image inverse = areas.mapped(std::exchange(squares, {}), 1, -0.5, sky);
  const double most = areas.peak(inverse);
  noise.least = most > 0 ? 1 / most : 0;
  noise.factors = areas.mapped(inverse, noise.least);
  if (settings.strength != 1) noise.factors = areas.mapped(noise.factors, 1, settings.strength);
  return noise;
}

}  // namespace startile::radio::detail

#include <fmt/format.h>

#include <startile/apps/radio/commands/image_files.hpp>
#include <startile/apps/radio/formats/picture.hpp>

namespace startile::cli {

ImageFiles::ImageFiles(Outputs& outputs, const std::string& start, const ImageSettings& settings, double low_hz,
                       double high_hz) {
  constexpr std::array names{"dirty", "psf", "residual", "model", "image"};
  formats::ImageLabels labels = settings.labels;
  labels.low_hz = low_hz;
  labels.high_hz = high_hz;
  for (std::size_t kind = dirty; kind <= (settings.cleans() ? restored : psf); ++kind) {
    labels.is_per_pixel = kind == model;
    files_.emplace_back(outputs, fmt::format("{}-{}.fits", start, names.at(kind)), labels,
                        settings.request.epsilon < 1e-7, formats::earlier_fits_image());
  }
}

radio::ImageSet ImageFiles::stores() const {
  const auto store = [&](Kind kind) { return find(kind) != nullptr ? files_[kind].store() : radio::ImageStore(); };
  return {store(dirty), store(psf), store(residual), store(model), store(restored)};
}

void ImageFiles::check_finite() const {
  if (std::ranges::all_of(files_, &formats::RadioImage::is_finite)) return;
  // The PSF depends on the weights alone, which tells the two causes apart.
  throw InputError(
      fmt::format("the image is not finite, because {} is so large that the sums overflow: flag that sample",
                  files_[psf].is_finite() ? "a visibility times its weight" : "a weight"));
}

void ImageFiles::set_beam(const radio::Beam& beam) const {
  for (const formats::RadioImage& file : files_) file.set_facts({beam});
}

formats::drawing::Figure ImageFiles::figure(const radio::Beam& beam) const {
  return formats::radio_figure({find(dirty), find(psf), find(restored), find(residual)}, beam);
}

std::vector<ImageFiles> create_image_files(Outputs& outputs, const std::string& prefix, const ImageSettings& settings,
                                           const std::vector<radio::ChannelGroup>& groups) {
  std::vector<ImageFiles> files;
  files.reserve(groups.size() + 1);
  for (const radio::ChannelGroup& group : groups) {
    files.emplace_back(outputs, groups.size() == 1 ? prefix : fmt::format("{}-{:04}", prefix, files.size()), settings,
                       group.low_hz, group.high_hz);
  }
  if (groups.size() > 1)
    files.emplace_back(outputs, prefix + "-MFS", settings, groups.front().low_hz, groups.back().high_hz);
  return files;
}

}  // namespace startile::cli

#include <startile/tasks/radio/detail/clean/painter.hpp>
#include <startile/tasks/radio/detail/clean/spectra.hpp>

namespace startile::radio::detail {

namespace {

using SpectrumCell = std::complex<float>;

constexpr Index mebi = 1 << 20;
/// An area's rows are transformed in slices of at most this many pixels, so that their complex copies stay small.
constexpr Index slice_pixels = 32 * mebi;
/// Long batches are the fastest, but VkFFT transforms a whole batch however few lines it holds, so it gets less.
constexpr Index cufft_bytes = 256 * mebi;
constexpr Index vkfft_bytes = 32 * mebi;

Passband all_cells(const Padding& p) { return {p.width / 2 + 1, p.height / 2}; }

/// A small image could not fill more lines than this.
Index most_lines(const Padding& p) { return 2 * Index{std::max(p.width, p.height)}; }

std::vector<Box> slices_of(const Box& box) {
  const Index lines = std::max<Index>(1, slice_pixels / box.nx);
  std::vector<Box> slices;
  for (Index y = 0; y < box.ny; y += lines) slices.push_back({0, box.y + y, box.nx, std::min(lines, box.ny - y)});
  return slices;
}

}  // namespace

Padding padding_of(const Shape& image) {
  const auto padded = [](Index side) { return fft::good_length(static_cast<double>(side + ceil_div(side, 2))); };
  return {narrow(image.nx), narrow(image.ny), padded(image.nx), padded(image.ny)};
}

Passband passband_of(const Padding& padding, ScaleShape shape, double scale) {
  // A Gaussian that the image cuts off has an edge, and its spectrum falls off as slowly as the other shape's.
  const bool is_smooth =
      shape == ScaleShape::gaussian && 10 * gaussian_sigma(scale) <= std::min(padding.nx, padding.ny);
  const double cycles_per_pixel = std::min(0.5, (is_smooth ? 4 : 24) / std::max(scale, 1.0));
  return {static_cast<int>(cycles_per_pixel * padding.width) + 1, static_cast<int>(cycles_per_pixel * padding.height)};
}

Spectra::Spectra(const Areas& areas, const std::vector<float>& table, Index most_planes)
    : areas_(areas),
      graph_(areas.graph()),
      padding_(padding_of(areas.shape())),
      table_(graph_.copy_of<float>(table)),
      is_worth_tuning_(areas.shape().size() * most_planes >= mebi) {
  const auto& site = areas.site();
  const WorkerGroup& group = graph_.own_rank().groups[site.group];
  const Index tile_bytes = site.is_device ? std::min(2000 * mebi, group.memory_bytes / 8) : 2000 * mebi;
  const Index widest = std::max<Index>(1, tile_bytes / (Index{sizeof(SpectrumCell)} * padding_.height * most_planes));
  const int columns = all_cells(padding_).columns;
  for (int first = 0; first < columns; first += bands_.back().count) {
    // A large scale needs only the first columns, so those are cut finely enough to keep all cores busy.
    const Index wanted = site.is_device ? columns : std::clamp(first / site.workers / 8 * 8, 16, 128);
    const Index rest = columns - first;
    bands_.push_back({first, narrow(std::min(widest, rest < wanted + 8 ? rest : wanted))});
  }
  const Index line = std::max(padding_.width, padding_.height);
  if (site.is_device) {
    const Index bytes = std::min(group.kind == Kind::cuda ? cufft_bytes : vkfft_bytes, group.memory_bytes / 32);
    const Index fitting = std::min(bytes / (line * Index{sizeof(SpectrumCell)}), most_lines(padding_));
    capacity_ = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::max<Index>(fitting, MAX_TERMS))));
  }
  workspace_ = graph_.tile<SpectrumCell>({site.is_device ? capacity_ * line : 0});
}

Index Spectra::workspace_bytes(const Shape& image, bool is_device) {
  const Padding p = padding_of(image);
  const Index cells = std::min(image.size(), slice_pixels) + (image.ny + 8) * all_cells(p).columns;
  const Index lines = is_device ? std::min(cufft_bytes, most_lines(p) * std::max(p.width, p.height) * 8) : 0;
  return cells * Index{sizeof(SpectrumCell)} + lines;
}

Tile<float> Spectra::part_of(const Filter& filter, std::size_t band) const {
  return band < filter.bands.size() ? filter.bands[band] : graph_.tile<float>({0});
}

Spectrum Spectra::allocate(Index planes, const Passband& passband) const {
  Spectrum spectrum;
  for (const ColumnBand& band : bands_) {
    if (band.within(passband) > 0)
      spectrum.push_back(areas_.tile<SpectrumCell>({planes * band.within(passband) * padding_.height}));
  }
  return spectrum;
}

/// An area without a tile counts as zeros.
void Spectra::transform(Image image, const Passband& passband, Index plane, const Spectrum& spectrum) const {
  const Padding& p = padding_;
  std::vector<Tile<SpectrumCell>> halves;
  std::vector<Piece> pieces;
  for (std::size_t a = 0; a < image.size(); ++a) {
    const Tile<float> area = std::exchange(image[a], {});
    if (!area) continue;
    for (const Box& slice : slices_of(areas_.boxes()[a])) {
      const int first = narrow(slice.y);
      const int count = narrow(slice.ny);
      const int stride = narrow(round_up(count, 8));
      const Tile<SpectrumCell> rows = areas_.tile<SpectrumCell>({slice.size()});
      const Addition copying{narrow(slice.size()), narrow((slice.y - areas_.boxes()[a].y) * p.nx), 1, 0, 2, 1, 1, 0};
      graph_.submit<AddPixels<float, SpectrumCell>>(areas_.placement(), {copying, true}, area,
                                                    graph_.tile<unsigned>({0}), rows);
      pieces.push_back({narrow(std::ssize(halves)), 0, stride, 0, passband.columns,
                        narrow(wrap(first - p.ny / 2, p.height)), count});
      halves.push_back(areas_.tile<SpectrumCell>({Index{stride} * passband.columns}));
      graph_.submit<CleanTransform>(areas_.placement(),
                                    {lines(p.width, fft::Sign::minus),
                                     first,
                                     count,
                                     {{0, 0, p.nx, first, count, narrow(wrap(-(p.nx / 2), p.width)), p.nx}},
                                     {{0, 0, stride, first, count, 0, passband.columns}}},
                                    std::vector{rows}, std::vector{halves.back()}, workspace_);
    }
  }
  for (std::size_t b = 0; b < spectrum.size(); ++b) {
    const int count = bands_[b].within(passband);
    const Piece to{0, narrow(plane * count * p.height), p.height, bands_[b].first, count, 0, p.height};
    graph_.submit<CleanTransform>(areas_.placement(),
                                  {lines(p.height, fft::Sign::plus), bands_[b].first, count, pieces, {to}}, halves,
                                  std::vector{spectrum[b]}, workspace_);
  }
}

Spectrum Spectra::forward(std::vector<Image> images) const {
  Spectrum spectrum = allocate(std::ssize(images), all_cells(padding_));
  for (Index plane = 0; plane < std::ssize(images); ++plane)
    transform(std::move(images[plane]), all_cells(padding_), plane, spectrum);
  return spectrum;
}

Filter Spectra::filter(ScaleShape shape, double scale) const {
  Filter filter{passband_of(padding_, shape, scale)};
  if (scale == 0) return filter;
  const Shape& size = areas_.shape();
  const SkyModel unit{{{scale, {{size.ny / 2 * size.nx + size.nx / 2, 1}}}}, shape};
  const auto reach = static_cast<Index>(6 * gaussian_sigma(scale)) + 1;  // Of the wider shape.
  Painter painter(graph_, size);
  Image image;
  for (const Box& box : areas_.boxes()) {
    for (const Box& slice : slices_of(box)) {
      if (slice.y <= size.ny / 2 + reach && slice.y + slice.ny > size.ny / 2 - reach)
        areas_.add<double>(image, slice, painter.rows_of(unit, slice, areas_.site().group), 1);
    }
  }
  const Spectrum spectrum = allocate(1, filter.passband);
  transform(std::move(image), filter.passband, 0, spectrum);
  for (const Tile<SpectrumCell>& band : spectrum) {
    filter.bands.push_back(areas_.tile<float>(band.shape()));
    graph_.submit<AddPixels<SpectrumCell, float>>(areas_.placement(),
                                                  {{narrow(band.size()), 0, 2, 0, 1, 1, 1, 0}, true}, band,
                                                  graph_.tile<unsigned>({0}), filter.bands.back());
  }
  return filter;
}

std::pair<Spectrum, InvertRows::Args> Spectra::invert_columns(const Spectrum& spectrum, const Blend& blend,
                                                              const std::vector<const Filter*>& filters,
                                                              const Box& rows) const {
  InvertColumns::Args args{padding_,       lines(padding_.height, fft::Sign::minus), {}, blend, {}, narrow(rows.y),
                           narrow(rows.ny)};
  for (const Filter* filter : filters) args.passbands.push_back(filter->passband);
  InvertRows::Args next{padding_,
                        lines(padding_.width, fft::Sign::plus),
                        {},
                        {},
                        args.passbands,
                        {},
                        narrow(blend.images()),
                        args.first_row,
                        args.rows,
                        {}};
  Spectrum halves;
  for (std::size_t b = 0; b < bands_.size(); ++b) {
    args.band = bands_[b];
    if (args.lines() == 0) break;
    std::vector<Tile<float>> kernels;
    kernels.reserve(filters.size());
    for (const Filter* filter : filters) kernels.push_back(part_of(*filter, b));
    halves.push_back(areas_.tile<SpectrumCell>({args.lines() * rows.ny}));
    next.bands.push_back(args.band);
    graph_.submit<InvertColumns>(areas_.placement(), args, table_, spectrum[b], kernels, halves.back(), workspace_);
  }
  return {halves, next};
}

Tile<int> Spectra::invert_rows(const InvertRows::Args& args, const Spectrum& halves, const Tile<float>& factors,
                               const Tile<unsigned>& mask, const std::vector<Tile<float>>& results) const {
  Tile<int> peaks = areas_.tile<int>({std::ssize(results)});
  graph_.submit<InvertRows>(areas_.placement(), args, halves, factors, mask, results, peaks, workspace_);
  return peaks;
}

std::vector<Tile<float>> Spectra::sample(const Spectrum& spectrum, const Blend& blend, const Filter& filter,
                                         const Listed& listed) const {
  // Each worker has a part of its own, so that the bands need not wait for each other.
  const auto most_parts = static_cast<std::size_t>(areas_.site().workers);
  std::vector<Tile<float>> parts;
  for (std::size_t b = 0; b < bands_.size() && bands_[b].within(filter.passband) > 0; ++b) {
    if (b < most_parts) parts.push_back(areas_.tile<float>({blend.images() * listed.count}));
    graph_.submit<SampleSpectra>(areas_.placement(),
                                 {padding_, lines(padding_.height, fft::Sign::minus), bands_[b], blend, filter.passband,
                                  narrow(listed.count), b < most_parts},
                                 table_, spectrum[b], part_of(filter, b), listed.lists, parts[b % most_parts],
                                 workspace_);
  }
  return parts;
}

void Spectra::subtract(const Spectrum& residuals, const Spectrum& psfs, const Joining& joining, const Filter& filter,
                       const Tile<Spot>& result, int sources) const {
  for (std::size_t b = 0; b < bands_.size() && bands_[b].within(filter.passband) > 0; ++b) {
    graph_.submit<SubtractComponents>(
        areas_.placement(),
        {padding_, lines(padding_.height, fft::Sign::plus), bands_[b], joining, filter.passband, sources}, table_,
        result, part_of(filter, b), psfs[b], residuals[b], workspace_);
  }
}

}  // namespace startile::radio::detail

// The `launch` of each codelet of the minor cycle.
#pragma once

#include <startile/codelets/radio/on_device.hpp>

namespace startile::radio::detail {

namespace kernels {
ST_KERNEL_NAME(count_levels, 256, 4);
ST_KERNEL_NAME(shortlist, 256, 4);
ST_KERNEL_NAME(find_components, 256, 1);
ST_KERNEL_NAME(subtract_sources, 256, 4);
ST_KERNEL_NAME(add_pixels, 256, 4);
ST_KERNEL_NAME(slide_window, 256, 4);
ST_KERNEL_NAME(gather_components, 256, 4);
ST_KERNEL_NAME(draw_components, 256, 4);
ST_KERNEL_NAME(filter_columns, 256, 4);
ST_KERNEL_NAME(pair_rows, 256, 4);
ST_KERNEL_NAME(take_candidates, 256, 4);
ST_KERNEL_NAME(sample_lines, 256, 4);
ST_KERNEL_NAME(spread_sources, 256, 4);
ST_KERNEL_NAME(subtract_few_terms, 256, 4);
ST_KERNEL_NAME(subtract_many_terms, 256, 1);
ST_KERNEL_NAME(start_joined, 256, 4);
ST_KERNEL_NAME(find_joined, 256, 1);
namespace wide {  // OpenCL devices need not take a team this large.
ST_KERNEL_NAME(find_joined, 1024, 1);
}
}  // namespace kernels

void CountLevels::launch(const auto& device, const Args& a, auto candidates, auto counts) {
  const int count = narrow(std::min<Index>(ceil_div(a.pixels, 8192), 1024));
  clear_bytes(device, counts, results * Index{sizeof(int)});
  device.launch(kernels::count_levels, count, 1, a.binning, a.pixels, count, candidates, counts);
}

void Shortlist::launch(const auto& device, const Args& a, auto candidates, auto list) {
  clear_bytes(device, list, sizeof(Spot));
  device.launch(kernels::shortlist, teams_for(a.pixels), 1, a.pixels, a.first_pixel, a.listed_key, a.kept_key,
                narrow(list.shape.nx), candidates, list);
}

void FindComponents::launch(const auto& device, const Args& a, auto psf, const auto& lists, auto room, auto result) {
  device.launch(kernels::find_components, 1, 1, narrow(psf.shape.nx), narrow(psf.shape.ny), a.listed, a.most_steps,
                a.gain, a.least, psf, lists.at(0), room, result);
}

void SubtractSources::launch(const auto& device, const Args& a, auto psf, auto sources, auto candidates) {
  device.launch(kernels::subtract_sources, teams_for(a.rows.nx), a.rows.ny, narrow(psf.shape.nx), narrow(psf.shape.ny),
                narrow(a.rows.y), a.sources, psf, sources, candidates);
}

template <class From, class To>
void AddPixels<From, To>::launch(const auto& device, const Args& a, auto from, auto mask, auto to) {
  const Index bytes = to.shape.size() * Index{sizeof(To)};
  const bool overwrites = a.overwrites(bytes / 4);
  if (a.clears && !overwrites) clear_bytes(device, to, bytes);
  device.launch(kernels::add_pixels, teams_for(a.addition.pixels), 1, a.addition, overwrites ? 1 : 0, from,
                std::is_same_v<From, double> ? 1 : 0, mask, to);
}

void SlideWindow::launch(const auto& device, const Args& a, auto taps, const auto& bands, auto result) {
  device.launch(kernels::slide_window, teams_for(a.rows.nx), a.rows.ny, a.sliding, narrow(a.rows.y), taps, bands.at(0),
                result);
}

void DrawComponents::launch(const auto& device, const Args& a, auto components, auto quadrant, auto rows) {
  if (a.clears) clear_bytes(device, rows, a.rows.size() * Index{sizeof(double)});
  // An atomic add costs about as much as looking at 8 components.
  if (const Index side = 2 * Index{a.reach} + 1; 8 * side * side > a.rows.nx * a.rows.nx) {
    return device.launch(kernels::gather_components, teams_for(a.rows.nx), a.rows.ny, narrow(a.rows.nx),
                         narrow(a.rows.y), a.reach, a.components, components, quadrant, rows);
  }
  device.launch(kernels::draw_components, a.components, ceil_div(std::min<Index>(2 * a.reach + 1, a.rows.ny), 8),
                narrow(a.rows.nx), narrow(a.rows.y), narrow(a.rows.ny), a.reach, components, quadrant, rows);
}

/// Transforms the columns of one image in batches, and calls `use(the band's columns before the batch, count)`.
void for_filtered_columns(const auto& device, const auto& a, const Passband& passband, int first_plane,
                          const auto& table, const auto& spectra, const auto& kernel, const auto& workspace, auto use) {
  for_each_batch(0, a.band.within(passband), a.fft.capacity, [&](int skipped, int count) {
    device.launch(kernels::filter_columns, teams_for(a.padding.height), count, a.padding, passband,
                  a.band.count * a.padding.height, first_plane, a.blend.summed, a.blend.convolutions, skipped,
                  a.blend.shares_of(first_plane), table, spectra, kernel, workspace);
    fft::transform<float>(device.worker, a.fft, count, workspace);
    use(skipped, count);
  });
}

void InvertColumns::launch(const auto& device, const Args& a, auto table, auto spectra, const auto& kernels,
                           auto halves, auto workspace) {
  const Padding& p = a.padding;
  Piece piece{0, 0, 0, 0, 0, narrow(wrap(a.first_row - p.ny / 2, p.height)), a.rows};
  for (std::size_t s = 0; s < a.passbands.size(); ++s) {
    piece.stride = piece.lines = a.band.within(a.passbands[s]);
    for (const int first_plane : a.blend.first_planes) {
      for_filtered_columns(device, a, a.passbands[s], first_plane, table, spectra, kernels[s], workspace,
                           [&](int skipped, int count) {
                             batch_of(device, workspace, p.height, skipped, count).store({&piece, 1}, true, &halves);
                           });
      piece.offset += a.rows * piece.lines;
    }
  }
}

void InvertRows::launch(const auto& device, const Args& a, const auto& halves, auto factors, auto mask,
                        const auto& candidates, auto peaks, auto workspace) {
  const Padding& p = a.padding;
  clear_bytes(device, peaks, peaks.shape.size() * Index{sizeof(int)});
  for (std::size_t s = 0; s < a.passbands.size(); ++s) {
    for_each_batch(0, narrow(ceil_div(a.box.ny, 2)), a.fft.capacity / a.images, [&](int first, int count) {
      const int y = narrow(a.box.y) + 2 * first;
      const int rows = std::min(2 * count, narrow(a.box.ny) - 2 * first);
      for (int image = 0; image < a.images; ++image) {
        for (std::size_t b = 0; b < a.bands.size() && a.bands[b].within(a.passbands[s]) > 0; ++b) {
          const ColumnBand& band = a.bands[b];
          const int columns = band.within(a.passbands[s]);
          const int filled = band.first + columns == a.passbands[s].columns ? p.width / 2 + 1 - band.first : columns;
          device.launch(kernels::pair_rows, teams_for(filled), count, p, band.first, columns, filled,
                        narrow(a.start_of(band, s, image, y)), rows, image * count, halves[b], workspace);
        }
      }
      fft::transform<float>(device.worker, a.fft, Index{a.images} * count, workspace);
      device.launch(kernels::take_candidates, ceil_div(a.box.nx, 1024), count, p, a.joining, a.allowed[s],
                    a.is_plain ? 1 : 0, a.images, count, narrow(a.box.x), narrow(a.box.nx), y, 2 * first, rows,
                    static_cast<int>(s), workspace, factors, mask, candidates[s], peaks);
    });
  }
}

void SampleSpectra::launch(const auto& device, const Args& a, auto table, auto spectra, auto kernel, const auto& lists,
                           auto sums, auto workspace) {
  if (a.clears) clear_bytes(device, sums, sums.shape.size() * Index{sizeof(float)});
  for (int image = 0; image < a.blend.images(); ++image) {
    for_filtered_columns(device, a, a.passband, a.blend.first_planes[image], table, spectra, kernel, workspace,
                         [&](int skipped, int count) {
                           device.launch(kernels::sample_lines, teams_for(a.listed), ceil_div(count, SAMPLED_COLUMNS),
                                         a.padding, a.band.first + skipped, count, a.listed, image, lists.at(0),
                                         workspace, sums);
                         });
  }
}

void SubtractComponents::launch(const auto& device, const Args& a, auto table, auto sources, auto kernel, auto psfs,
                                auto residuals, auto workspace) {
  const Padding& p = a.padding;
  const Joining& j = a.joining;
  for (int block = 0; block < j.polarisations * j.blocks; ++block) {
    for_each_batch(0, a.band.within(a.passband), a.fft.capacity / j.terms, [&](int skipped, int count) {
      const Index lines = Index{j.terms} * count;
      clear_bytes(device, workspace, lines * p.height * Index{sizeof(Complex)});
      device.launch(kernels::spread_sources, teams_for(count), a.sources, p, j, block * j.terms, a.band.first + skipped,
                    count, sources, workspace);
      fft::transform<float>(device.worker, a.fft, lines, workspace);
      const auto subtract = [&](auto name) {
        device.launch(name, teams_for(p.height), count, p, j, a.passband, a.band.count * p.height, block * j.terms,
                      block % j.blocks * j.groups, skipped, count, table, workspace, kernel, psfs, residuals);
      };
      j.terms <= FEW_TERMS ? subtract(kernels::subtract_few_terms) : subtract(kernels::subtract_many_terms);
    });
  }
}

void FindJoined::launch(const auto& device, const Args& a, auto table, const auto& patch, const auto& lists,
                        const auto& sums, auto result, auto workspace) {
  clear_bytes(device, result, result.shape.size() * Index{sizeof(Spot)});
  device.launch(kernels::start_joined, teams_for(a.search.listed), 1, a.joining, a.search, table, lists.at(0),
                sums.at(0), workspace);
  const auto find = [&](auto name) {
    device.launch(name, 1, 1, a.joining, a.search, int{name.threads}, table, patch.at(0), workspace, result);
  };
  if constexpr (std::is_same_v<decltype(device.worker), Gpu>) {
    if (a.search.listed > 256) return find(kernels::wide::find_joined);
  }
  find(kernels::find_joined);
}

}  // namespace startile::radio::detail

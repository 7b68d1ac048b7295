// The margins and limits by which memory.cpp divides a rank's memory. Most are rules of thumb, which affect
// a job's speed and memory but not its accuracy.
#pragma once

#include <startile/runtime/view.hpp>

namespace startile::radio::detail::margin {

inline constexpr double mib = 1 << 20;

// What the data really takes.

/// Tiles come in sizes a quarter of an octave apart, so a tile may take this many times its contents.
inline constexpr double rounding = 1.25;
/// The rows of a half-transformed strip are padded to a multiple of this, and bands are cut to match.
inline constexpr int line_step = 8;
/// A device orders a gridding task's samples in a workspace of three ints each, up to four bins each, and some sums.
inline constexpr double device_order_bytes = 36;
/// A core orders a gridding task's samples in two arrays of ints, and at most `most_ordered` samples at a time.
inline constexpr double core_order_bytes = 8;
inline constexpr double most_ordered = 1 << 18;
/// The host's lists of buckets and tasks take about this for each bucket that holds samples.
inline constexpr double bucket_bytes = 200;
/// With this many buckets or more, each sample is assumed to have a bucket to itself.
inline constexpr double sparse_buckets = 1 << 17;
/// W-projection's table is joined from parts. Those that wait are an eighth of it and one run's share.
inline constexpr double table_with_parts = 1.2;
/// An allowance for a core that makes a w-kernel, as a share of the kernel's size: it holds a quadrant and its rows.
inline constexpr double kernel_workspace = 0.75;

// What is held outside tiles.

/// An allowance for a rank's plan, and its other small allocations.
inline constexpr double rank_bytes = mib;
/// An allowance for each core's taps, and its other small buffers.
inline constexpr double core_bytes = 0.25 * mib;
/// In w-projection, an allowance for each core's lists of samples in the order of their kernels.
inline constexpr double projecting_core_bytes = 1.5 * mib;
/// A core grids into a private square of 16 cells (64 in w-projection) and its halo, whose rows are padded.
inline constexpr int stacking_square = 17;
inline constexpr int projecting_square = 66;
/// A core transforms up to 8 lines of the grid at once, and has one more for input. The other 3 allow for FFTW's plan.
inline constexpr double core_fft_lines = 12;
/// A core also holds the w-phases of those 8 lines, in double, for each column of the image.
inline constexpr double core_phase_bytes = 64;

// How the image and the grid are cut.

/// Strips are cut by their work, not their height, so a site may get this many times its share of the grid's rows.
inline constexpr int strip_imbalance = 2;
/// A device's image is cut into this many bands, so that one band is copied while another is computed.
inline constexpr Index device_bands = 4;
/// The cores' image is cut into several bands for each core, so that the cores finish together.
inline constexpr int bands_per_core = 4;
inline constexpr int least_core_bands = 8;
/// A thinner band would spend its time on the overhead of its tasks.
inline constexpr Index least_band_lines = 16;
/// Several channels keep the cores busy together, so each needs few bands, of at least this many pixels.
inline constexpr Index least_shared_band = 1 << 15;
/// A band's lines of one plane are in memory together, so their size is capped, and on a device is a small part of it.
inline constexpr Index most_core_band_bytes = 1 << 24;
inline constexpr Index most_device_band_bytes = 1 << 30;
inline constexpr Index bands_in_device_memory = 16;

// How the memory beyond the least is divided.

/// A pass's samples take at most this share, which leaves as much for deep windows of planes.
inline constexpr double pass_share = 0.5;
/// A pass has room for more samples than the survey counts, so that uneven chunks do not start a second pass.
inline constexpr double pass_headroom = 1.1;
/// A task may draw on all the samples of a pass, so those must fit a device beside the task's own tiles.
inline constexpr double pass_share_of_device = 0.4;
/// Chunks are sized so that one chunk's raw input takes at most this share, since several are read at once.
inline constexpr double raw_chunk_share = 0.03;
/// The pass and the sites together take this share. The rest is left for the chunks that are being read.
inline constexpr double assigned_share = 0.95;
/// A device holds one task's tiles, and half as much again for the next task's, which arrive meanwhile.
inline constexpr double prefetching = 1.5;
/// A site takes this share of what else its device has. The rest is for the pass's samples and the image.
inline constexpr double site_share_of_device = 0.5;
/// Of a site's memory, the gridding tasks' copies of samples and a device's FFT workspace take at most these shares.
/// The rest deepens the window of planes.
inline constexpr double gridding_share = 0.3;
inline constexpr double fft_share = 0.1;
/// A deeper window saves visits to samples, but costs fresh pages, which few samples do not repay. So the cores' window
/// grows by at most this many of the least window, or else this many bytes for each sample.
inline constexpr double most_extra_windows = 3;
inline constexpr double window_bytes_per_sample = 1024;

/// Channels are held together only if this share of their memory is left over, so that windows of planes stay deep.
inline constexpr double spare_beside_batch = 0.25;
/// Multiscale CLEAN may keep each scale's PSF in this share of what is left when the samples and images have their
/// memory.
inline constexpr double minor_cycle_share = 0.3;

// The sizes of chunks and tasks, in samples.

/// The smallest chunk or task that is worth running, which sets the least memory of a job.
inline constexpr Index least_chunk = 8192;
/// When memory allows, a chunk is large enough to hide the overhead of its tasks.
inline constexpr double efficient_chunk = 1 << 16;
/// Files are read in many small chunks, so that sorting overlaps reading, and raw input is a small part of a pass.
inline constexpr double file_chunks = 16;
inline constexpr double largest_file_chunk = 1 << 19;
inline constexpr double least_file_chunks_in_pass = 4;
/// Arrays are cut into a few chunks for each core, so that the cores finish together.
inline constexpr Index chunks_per_core = 2;
inline constexpr double largest_core_chunk = 1 << 21;
/// A device takes its samples as one chunk, made slightly larger so that cutting at whole rows leaves no second one.
inline constexpr double device_chunk_headroom = 1.01;
/// A core's gridding task is capped, since a longer one saves no overhead and holds a larger copy of its samples.
inline constexpr double largest_core_task = 1 << 22;
/// A device's gridding task is capped so that its workspace fits one tile. A task that large has few bins for each
/// sample, so the cap allows this many times the samples that `device_order_bytes` would.
inline constexpr double device_order_slack = 1.25;

// A device's FFT workspace.

/// The workspace holds a batch of the grid's lines. The shortest batch counts towards a job's least memory, and the
/// longest keeps short lines from making a huge batch.
inline constexpr Index least_fft_lines = 32;
inline constexpr Index most_fft_lines = 1 << 15;
/// Long batches are the fastest, but VkFFT transforms a whole batch however few lines it holds, so it gets less.
inline constexpr double most_cufft_bytes = 512 * mib;
inline constexpr double most_vkfft_bytes = 128 * mib;
/// A small image could not fill more lines than this many times its own.
inline constexpr double most_fft_images = 4;

// Tasks in flight. Each holds memory, and fresh pages can cost as much as the work on them, so only enough are
// submitted to keep the workers busy. With a lone device, the cores only feed it, and need fewer.

inline constexpr Index tasks_per_site = 8;
inline constexpr Index tasks_per_core = 12;
inline constexpr Index tasks_for_lone_device = 32;
inline constexpr Index tasks_per_feeding_core = 2;

// The prediction of peak memory, which limits nothing.

/// The gridding tasks in flight hold copies of about this share of the samples, and of at most this many tasks a core.
inline constexpr double copied_share = 0.5;
inline constexpr double copies_per_core = 4;
/// Beside the gridded planes, a window holds at most this many half-transformed ones.
inline constexpr double planes_in_transit = 4;

}  // namespace startile::radio::detail::margin

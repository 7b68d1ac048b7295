// What the host and every device must lay out alike, for the minor cycle of joined images and of scales.

enum {
  MAX_TERMS = 16,        // Of a block: see Joining.
  FEW_TERMS = 4,         // A device has a faster kernel for a block of at most this many.
  MAX_VALUES = 1040,     // Of a listed pixel, in all polarisations and with their padding.
  SAMPLED_COLUMNS = 32,  // A device's thread sums this many columns of a spectrum for one pixel.
  RESULT_HEADER = 2      // The Spots before the components in FindJoined's result.
};

// Why FindJoined stopped.
enum { REACHED_LEVEL = 0, RAN_AWAY = 1, MET_NEGATIVE = 2, FILLED_RESULT = 3 };

// An image of nx by ny pixels, with zeros around it up to `width` by `height`. Its middle pixel is the origin.
typedef struct {
  int nx;
  int ny;
  int width;
  int height;
} Padding;

// The part of a spectrum outside which a scale's kernel is negligible.
typedef struct {
  int columns;  // From column 0.
  int rows;     // On each side of row 0.
} Passband;

// How the images of several groups of channels and polarisations are cleaned together. A polarisation has `blocks`
// blocks, each of which describes `groups` groups of channels by `terms` planes. A spectral fit is one block. Without a
// fit, each group is a block of one plane.
//
// A table of floats goes with it, which has a part for each polarisation: each group's share of the weight, padded to
// `stride`; then for a block, the groups by the terms, the terms by the groups, and the product of those two, which
// takes values to their fit.
typedef struct {
  int polarisations;
  int blocks;
  int terms;
  int groups;
  int stride;  // The groups of all blocks. If there are several, they are padded to a multiple of 4.
  int part;    // The floats of one polarisation's part of the table.
  int linked;  // A bit for each polarisation in which peaks are sought.
  int is_positive;
  float square_scale;  // Multiplies the sum of the squares of several linked polarisations.
} Joining;

// The pixels that one scale may have as candidates: a rectangle, and a bit of the mask.
typedef struct {
  int left;
  int bottom;
  int right;  // `right` and `top` are just outside.
  int top;
  unsigned bit;
} Allowed;

// What a round of FindJoined works on.
typedef struct {
  int nx;
  int patch_nx;  // The sides of the PSFs' patch.
  int patch_ny;
  int listed;
  int most_steps;
  int most_sources;
  int stops_at_negative;
  float gain;
  float least;  // The loop stops when the peak is at or under this.
} Search;

// A component that is to be drawn.
typedef struct {
  double flux;
  int x;
  int y;
} Drawn;

// How a task of AddPixels changes its target. Offsets and steps count floats.
typedef struct {
  int pixels;
  int from_offset;
  int from_step;
  int to_offset;
  int to_step;
  float factor;
  float power;
  int keeps_larger;  // In place of the sum.
} Addition;

// A window that slides along one axis of an image.
typedef struct {
  int nx;
  int ny;
  int before;  // The window's pixels before the one that it is placed on.
  int count;
  int is_vertical;
  int takes_minimum;  // In place of a sum by taps. A sum wraps around the image's edges, and a minimum ends at them.
} Sliding;

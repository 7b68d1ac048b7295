// What the host and every device must lay out alike.

enum {
  MAX_SUPPORT = 32,
  MAX_TAP_TERMS = 20,
  CORRECTION_TERMS = 20,
  FOOTPRINT = 8,       // A device spreads a sample in cubes of this side.
  GRID_RUN = 256,      // Sorted samples for one team. Longer runs overflow the cache, and lose precision in a float.
  ANCHOR_STEP = 4096,  // See gridding.kernels.h.
  STAMP_STEP = 4,      // W-projection takes cells this many at a time.
  PROJECT_RUN = 128,   // Its sorted samples for one team.
  SCAN_BLOCK = 2048,   // Counters for one team.
  PIECES_PER_LAUNCH = 6,
  LEVELS = 2048  // Of a histogram.
};

// One of w-projection's kernels in their table: see stamp_of.
typedef struct {
  int first;
  int reach;
} Projector;

// A box of the grid: planes of rows of cells, held densely.
typedef struct {
  int column;
  int row;
  int plane;
  int columns;
  int rows;
  int planes;
} Extent;

// Samples of one tile and first plane. A task numbers its samples through its segments; an empty one ends the list.
typedef struct {
  int first;
  int from;    // Where they lie in the task's input.
  int column;  // The tile's corner.
  int row;
  int plane;
  int first_bin;  // For a device's sort by cell.
  int bin_bits;   // A bin's side.
} Segment;

typedef struct {
  int from;
  int to;
  int count;
} Move;

// A rectangle of a tile, seen as a stretch of each of some lines. The stretch wraps around the line's end.
typedef struct {
  int tile;
  int offset;  // Of its first element.
  int stride;  // Between lines, or if it is stored transposed, between the elements of a line.
  int first_line;
  int lines;
  int position;  // In the line.
  int length;
} Piece;

typedef struct {
  Piece at[PIECES_PER_LAUNCH];  // NOLINT(modernize-avoid-c-arrays)
} Pieces;

// A cube of taps that a device grids in one launch, and what it works on.
typedef struct {
  Extent patch;
  int support;
  int degree;
  int across;  // The cube's first tap on each axis.
  int down;
  int deep;
  int samples;
  int segments;
  int sums;  // Offsets in the workspace.
  int order;
} Sweep;

// What a device's w-projection works on.
typedef struct {
  Extent patch;
  int oversample;
  int reach;
  int samples;
  int segments;
  int order;  // Its offset in the workspace.
} Projecting;

// A pixel, counted through the image's rows, with its value or its flux.
typedef struct {
  int pixel;
  float value;
} Spot;

// Sorts pixels by a key that grows with their value, or else with their distance from `centre`. Level 0 holds the keys
// from `top` down, and each holds 2^shift of them.
typedef struct {
  float centre;
  int is_signed;
  int top;
  int shift;
} Binning;

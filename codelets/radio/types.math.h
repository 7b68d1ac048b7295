// What the host and every device must lay out alike.

enum {
  MAX_SUPPORT = 32,
  MAX_TAP_TERMS = 20,
  CORRECTION_TERMS = 20,
  FOOTPRINT = 8,       // A device spreads a sample in cubes of this side.
  GRID_RUN = 256,      // Sorted samples for one team. Longer runs overflow the cache, and lose precision in a float.
  ANCHOR_STEP = 4096,  // See gridding.kernels.h.
  SCAN_BLOCK = 2048,   // Counters for one team.
  PIECES_PER_LAUNCH = 6
};

// The image, and the grid that is its transform. A grid's rows run along v, and u picks the row, so that the second
// transform ends in rows of the image. Cell 0 is half a grid below the origin of u and v.
typedef struct {
  double dl;  // l = l0 + (x - nx / 2) dl
  double dm;
  double l0;
  double m0;
  double shift;  // Added to n - 1, to centre its range on 0.
  double dw;     // Between planes, in wavelengths.
  int nx;
  int ny;
  int rows;
  int columns;
  int support;
  int degree;  // Of the taps' polynomials.
  int tile_bits;
  int tiles_across;
  int tiles;
  int unused;
} Geometry;

// The spreading kernel's transform, as a polynomial in 2 (t / reach)^2 - 1, highest power first.
typedef struct {
  double reach;
  double terms[CORRECTION_TERMS];  // NOLINT(modernize-avoid-c-arrays): std::array is not for devices.
} Correction;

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

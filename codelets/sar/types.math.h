// What the host and every device know about a resampling. Phases are in turns.

// A position's taps run from TAPS_BEFORE pixels before the one that it lies in.
enum { TAPS = 8, TAPS_BEFORE = 3 };

// How a pixel is stored. An absent raster of offsets holds zeros.
enum { ABSENT, FLOAT32, FLOAT64, COMPLEX64, COMPLEX_INT16, COMPLEX_FLOAT16 };

// A filled pixel has these bits in both parts. A NaN that comes from the secondary has the third pattern.
enum { ZERO_FILL = 0, NAN_FILL = 0x7fc00000, SPOILT = 0x7fffffff };

// Polynomials are padded with zeros to this size at least, so that an FPGA can treat all alike.
enum { PADDED_ROWS = 6, PADDED_COLUMNS = 8 };

// Takes a 0-based line or sample to `at * scale + shift`.
typedef struct {
  double scale;
  double shift;
} Axis;

// Numbers in the job's table: a polynomial's coefficients with the azimuth power down the rows, or a grid of values.
// With no rows it is `level` everywhere.
typedef struct {
  double level;
  Axis down;
  Axis across;
  int first;
  int rows;
  int columns;
  int stride;
} Surface;

typedef struct {
  Surface azimuth_offset;
  Surface range_offset;
  Surface doppler;
  Surface azimuth_carrier;
  Surface range_carrier;
  Surface doppler_grid;
  // The flattening is flat + flat_per_x * x - flat_per_j * j.
  double flat;
  double flat_per_x;
  double flat_per_j;
  // Positions must be under these.
  double y_limit;
  double x_limit;
  int secondary_type;
  int azimuth_type;
  int range_type;
  int fill_bits;
  int has_carrier;
} Frame;

typedef struct {
  int x;
  int y;
  int nx;
  int ny;
} Area;

typedef struct {
  int lines;  // In a look.
  int samples;
  int first_type;
  int second_type;
  int any_nan_is_fill;  // In the second image, or only NAN_FILL is. In the first, any NaN is.
} Pairing;

// The lattice covers the reference's grid with cells of at most this size.
enum { CELL_LINES = 128, CELL_SAMPLES = 1024 };
// A cell's polynomials are cubic in the line and the sample, and quintic in the height.
enum { SIDE_TERMS = 4, HEIGHT_TERMS = 6, LINE_TERMS = SIDE_TERMS * HEIGHT_TERMS, CELL_TERMS = SIDE_TERMS * LINE_TERMS };
// The search for a pixel's height starts from the pixels above it, and afresh every RUN_LINES lines of its cell.
enum { RUN_LINES = 32 };
// A height of the DEM is a spline through this many posts on each axis, which start one before the place.
enum { SPLINE_POSTS = 6 };

// Two smooth functions of a pixel and its height, as polynomials in coordinates from -1 to 1.
typedef struct {
  // The sample's power runs fastest, then the height's, then the line's. A cell without ground has NaN here.
  double terms[2][CELL_TERMS];
  Area area;
  float middle;  // Heights lie within `reach` metres of `middle`.
  float reach;
  // For heights, the functions are the column and the row in the cell's own window of the DEM.
  int first_post;
  int columns;  // 0 in a cell without ground.
  int rows;
  int has_voids;  // If so, a second window follows, with NaN at the first post of each spline that lacks data.
} Cell;

// What becomes of the values of a cell's functions.
typedef struct {
  double fill;        // Stands for NaN.
  double periods[2];  // Where this is not 0, the value is brought within half a period of 0.
} Finish;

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

// The types that hold doubles. They follow types.math.h, which an FPGA takes alone.

// The image, and the grid that is its transform. A grid's rows run along v, and u picks the row, so that the second
// transform ends in rows of the image. Cell 0 is half a grid below the origin of u and v.
typedef struct {
  double dl;  // l = l0 + (x - nx / 2) dl
  double dm;
  double l0;
  double m0;
  double shift;         // Added to n - 1, to centre its range on 0.
  double dw;            // Between planes, in wavelengths. It is 0 for w-projection, whose one plane has a support of 1.
  double kernel_scale;  // W-projection's kernel p is for w = p^2 / kernel_scale.
  int nx;
  int ny;
  int rows;
  int columns;
  int support;
  int degree;  // Of the taps' polynomials.
  int tile_bits;
  int tiles_across;
  int tiles;
  int oversample;  // W-projection's steps in a cell. These three are 0 for w-stacking.
  int kernels;
  int reach;  // Of the widest kernel, in cells on either side of its middle.
} Geometry;

// The spreading kernel's transform, as a polynomial in 2 (t / reach)^2 - 1, highest power first.
typedef struct {
  double reach;
  double terms[CORRECTION_TERMS];  // NOLINT(modernize-avoid-c-arrays): std::array is not for devices.
  double divides_by_n;             // 0 or 1
} Correction;

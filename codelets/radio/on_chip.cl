// What an FPGA's gridders and degridders share.
//
// A segment's cells are taken a window at a time, in an array on the chip. Column c is in bank c mod 8, so any 8
// neighbouring columns are read and written in one cycle. A sample's rows are taken 8 at a time, always in the order of
// their number mod 8, so two iterations that touch one cell are at least 8 apart.
//
// Gridding sums in 64-bit fixed point. That adder fits those 8 cycles with room to spare, and a crowded cell loses
// nothing, as it would in a float.

#define BANKS 8
#define BATCH 256  // Samples that are made ready on the chip before the main loop takes them.

typedef long2 Sum;

// Cells from the corner of the segment's tile. Both ends count.
typedef struct {
  int left;
  int top;
  int right;
  int bottom;
} Bounds;

ST_FN Bounds no_bounds() {
  const Bounds none = {INT_MAX, INT_MAX, INT_MIN, INT_MIN};
  return none;
}

ST_FN Bounds around(Position position, int reach) {
  const int x = (int)(position.cell & 0xffff);
  const int y = (int)(position.cell >> 16);
  const Bounds own = {x - reach, y - reach, x + reach, y + reach};
  return own;
}

ST_FN Bounds joined(Bounds a, Bounds b) {
  const Bounds both = {min(a.left, b.left), min(a.top, b.top), max(a.right, b.right), max(a.bottom, b.bottom)};
  return both;
}

// The part that lies in a square window, counted from the window's corner. It may be empty.
ST_FN Bounds clipped(Bounds a, int left, int top, int side) {
  const Bounds part = {max(a.left - left, 0), max(a.top - top, 0), min(a.right - left, side - 1),
                       min(a.bottom - top, side - 1)};
  return part;
}

ST_FN bool is_empty(Bounds a) { return a.left > a.right || a.top > a.bottom; }

// Of the 8 places from `first` on, how far the one in this bank or slot is from the first.
ST_FN int turn_of(int bank, int first) { return (bank - first) & (BANKS - 1); }

// Where the corner of the segment's tile lies in a plane of the patch.
ST_FN int corner_in(Extent patch, Segment segment) {
  return (segment.row - patch.row) * patch.columns + segment.column - patch.column;
}

ST_FN void clear(ST_GLOBAL Pair* restrict pairs, int count) {
  const Pair zero = {0, 0};
  ST_PIPELINE for (int k = 0; k < count; ++k) pairs[k] = zero;
}

ST_FN int larger_exponent(int exponent, Pair value) {
  return max(exponent, max(as_int(value.re) >> 23 & 0xff, as_int(value.im) >> 23 & 0xff));
}

// The largest value of a segment becomes about 2^37, which leaves room for 2^24 of them.
ST_FN scalar to_units(int exponent) { return as_float((291 - max(exponent, 38)) << 23); }
ST_FN scalar from_units(int exponent) { return exponent == 0xff ? NAN : as_float((max(exponent, 38) - 37) << 23); }

ST_FN Pair scaled(Pair a, scalar factor) {
  const Pair result = {a.re * factor, a.im * factor};
  return result;
}
ST_FN Pair plus(Pair a, Pair b) {
  const Pair result = {a.re + b.re, a.im + b.im};
  return result;
}
ST_FN Sum fixed(Pair a) { return (Sum)((long)a.re, (long)a.im); }

// Returns a cell on the chip, and clears it.
ST_FN Pair taken_from(Sum* sum, scalar unit) {
  const Pair value = {(scalar)(*sum).x, (scalar)(*sum).y};
  *sum = 0;
  return scaled(value, unit);
}

ST_FN void add_to(ST_GLOBAL Pair* sum, Pair term) { *sum = plus(*sum, term); }

// Moves to the next cell of the bounds, row by row and then plane by plane, so that one loop can visit all.
ST_FN void advance(Bounds b, int* x, int* y, int* plane) {
  const bool ends_row = *x == b.right;
  const bool ends_plane = ends_row && *y == b.bottom;
  *x = ends_row ? b.left : *x + 1;
  *y = ends_plane ? b.top : *y + (ends_row ? 1 : 0);
  *plane += ends_plane ? 1 : 0;
}

ST_FN Pair sum_of_eight(const Pair* a) {
  return plus(plus(plus(a[0], a[1]), plus(a[2], a[3])), plus(plus(a[4], a[5]), plus(a[6], a[7])));
}

// Each row slot has its own sum in a shift register, so that no float addition waits for the one before.
ST_FN void shift_in(Pair* sums, Pair term, bool starts) {
  const Pair next = starts ? term : plus(sums[0], term);
  ST_UNROLL for (int k = 0; k < BANKS - 1; ++k) sums[k] = sums[k + 1];
  sums[BANKS - 1] = next;
}

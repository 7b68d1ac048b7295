// What the SAR maths needs in a single work item. Every polynomial is taken at its padded size, from the chip.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT ON

#define ST_FN static inline __attribute__((always_inline))
#define ST_UNROLL _Pragma("unroll")
#define ST_GLOBAL __global
#define ST_TERMS
#define ST_ROWS(p) PADDED_ROWS
#define ST_COLUMNS(p) PADDED_COLUMNS
#define ST_EACH_TERM ST_UNROLL
#define float_of as_float
#define bits_of as_int

typedef float real;
typedef double wide;

ST_FN wide rounded_down(wide a) { return floor(a); }
ST_FN wide nearest(wide a) { return rint(a); }
ST_FN wide if_less(wide a, wide b, wide x, wide y) { return a < b ? x : y; }
ST_FN wide looked_up(ST_GLOBAL const double* table, wide at) { return table[(int)at]; }

// What the SAR maths needs in a single work item. Every polynomial is taken at its padded size, from the chip.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT ON

#define ST_TERMS
#define ST_ROWS(p) PADDED_ROWS
#define ST_COLUMNS(p) PADDED_COLUMNS
#define ST_EACH_TERM ST_UNROLL
#define float_of as_float
#define bits_of as_int

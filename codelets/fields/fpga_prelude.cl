// What the maths of fields needs in a single work item.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

#define double_of as_double
#define long_of as_long
#define high_bits_of(value) ((int)(as_long(value) >> 32))
#define low_bits_of(value) ((int)as_long(value))
#define double_from(high, low) as_double(upsample((int)(high), (unsigned)(low)))
#define rounded_product(a, b) ((a) * (b))

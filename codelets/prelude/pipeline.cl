// What a single-work-item kernel needs besides opencl.cl. -DST_INTEL or -DST_AMD gives that vendor's attributes, and
// without either it is plain OpenCL C. Intel's FPGA emulator is known by its extension, and needs no option.
//
//   ST_TASK             starts a kernel
//   ST_BANKS(n, bytes)  follows an array [words][n]: each column, of elements this large, is a memory of its own
//   ST_PIPELINE         precedes a loop that starts an iteration in every cycle
//   ST_APART(n)         the same, where iterations that write and read one element are at least n apart

#define ST_PRAGMA(text) _Pragma(#text)

#if defined(cl_intel_channels) && !defined(ST_INTEL)
#define ST_INTEL
#endif

#if defined(ST_INTEL)
#define ST_TASK __attribute__((max_global_work_dim(0))) __kernel void
#define ST_BANKS(n, bytes) __attribute__((memory, numbanks(n), bankwidth(bytes)))
#define ST_PIPELINE
#define ST_APART(n) ST_PRAGMA(ivdep safelen(n))
#elif defined(ST_AMD)
#define ST_TASK __kernel __attribute__((reqd_work_group_size(1, 1, 1))) void
#define ST_BANKS(n, bytes) __attribute__((xcl_array_partition(complete, 2)))
#define ST_PIPELINE __attribute__((xcl_pipeline_loop(1)))
#define ST_APART(n) \
  ST_PIPELINE __attribute__((xcl_dependence(type = "inter", direction = "RAW", distance = n, dependent = "true")))
#else
#define ST_TASK __kernel void
#define ST_BANKS(n, bytes)
#define ST_PIPELINE
#define ST_APART(n)
#endif

// Private arrays are on the chip. A loop in a pipeline must be unrolled, so its length must be a constant.
#define ST_LOCAL
#define ST_UNROLL_IN_HARDWARE ST_UNROLL

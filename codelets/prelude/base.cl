// What every OpenCL program starts with.

#define ST_FN static inline __attribute__((always_inline))
#define ST_UNROLL _Pragma("unroll")
#define ST_CONSTEXPR __constant
#define ST_ZEROS \
  { 0 }
#define ST_GLOBAL __global

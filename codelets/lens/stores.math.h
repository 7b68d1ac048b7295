// Kernels that compute in double, and write maps of either precision.

ST_FN void store_value(ST_GLOBAL char* maps, int at, int is_single, double value) {
  if (is_single) {
    ((ST_GLOBAL float*)maps)[at] = (float)value;
  } else {
    ((ST_GLOBAL double*)maps)[at] = value;
  }
}

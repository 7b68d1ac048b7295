// What resample.math.h needs on a GPU, where a thread places two pixels at a time.

typedef float real;

#ifdef __OPENCL_VERSION__
typedef double2 wide;
ST_FN wide wide_of(double first, double second) { return (double2)(first, second); }
ST_FN double lane_of(wide a, int n) { return n == 0 ? a.x : a.y; }
ST_FN wide if_less(wide a, wide b, wide x, wide y) { return wide_of(a.x < b.x ? x.x : y.x, a.y < b.y ? x.y : y.y); }
#else
typedef Pack<double, 2> wide;
ST_FN wide wide_of(double first, double second) {
  wide both;
  both.lane[0] = first;
  both.lane[1] = second;
  return both;
}
ST_FN double lane_of(wide a, int n) { return a.lane[n]; }
#endif

ST_FN wide rounded_down(wide a) { return wide_of(floor(lane_of(a, 0)), floor(lane_of(a, 1))); }
ST_FN wide nearest(wide a) { return wide_of(rint(lane_of(a, 0)), rint(lane_of(a, 1))); }
ST_FN wide looked_up(ST_GLOBAL const double* table, wide at) {
  return wide_of(table[(int)lane_of(at, 0)], table[(int)lane_of(at, 1)]);
}

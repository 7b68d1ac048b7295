// What resample.math.h needs on a device, where a thread takes its pixels one by one.

typedef float real;
typedef double wide;

ST_FN wide rounded_down(wide a) { return floor(a); }
ST_FN wide nearest(wide a) { return rint(a); }
ST_FN wide if_less(wide a, wide b, wide x, wide y) { return a < b ? x : y; }
ST_FN wide looked_up(ST_GLOBAL const double* table, wide at) { return table[(int)at]; }

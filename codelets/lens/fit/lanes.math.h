// On a GPU, a thread of a fit takes one image at a time. fit_cpu.cpp has the same names for a core.

enum { LANES = 1, THREADS = FIT_TEAM };

ST_FN real load_lanes(ST_GLOBAL const double* first) { return *first; }
ST_FN real load_own_lanes(const double* first) { return *first; }
ST_FN void store_lanes(real values, ST_GLOBAL double* first) { *first = lane_of(values, 0); }
ST_FN double sum_of_lanes(real values) { return lane_of(values, 0); }

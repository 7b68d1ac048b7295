/* Exact statistics of a running simulation's fields, for C, and through startile_fields.f90 for Fortran. Triples are
 * x, y, z, and indices start from 0. A function that returns int gives 0 on success, 2 for bad input, and 1 for a
 * failure of the machine. After a failure, startile_error returns the reason. */
#ifndef STARTILE_FIELDS_H
#define STARTILE_FIELDS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct startile_reducer startile_reducer;

enum { STARTILE_HOST = 0, STARTILE_GPU = 1 };
enum { STARTILE_NO_MPI = -1 };

/** Makes a reducer in `*reducer`. `fields` holds the fields' names between commas. `size` is the whole grid's number of
 * cells without ghosts. `ghosts` is the number of valid ghost layers around each block. */
int startile_reducer_create(startile_reducer** reducer, const char* fields, const int64_t size[3],
                            const int64_t ghosts[3]);
/** Adds a flag of `startile reduce` and its value to the request, such as "--vector" and "u=ux,uy,uz". A flag that has
 * no value takes "". */
int startile_reducer_set(startile_reducer* reducer, const char* flag, const char* value);
/** Describes axis 0, 1 or 2 of the whole grid. Each array is null or has `count` values, one for each cell with any
 * equal number of ghosts at both ends. `inverse_spacing` is di/dx, and `stretching` is its derivative by i. */
int startile_reducer_set_axis(startile_reducer* reducer, int axis, int is_periodic, const double* coordinates,
                              const double* inverse_spacing, const double* stretching, int64_t count);
/** Takes the coordinate system, the periodic axes and the settings of bb, TT and so on from the namelists in a Pencil
 * Code run's data folder. */
int startile_reducer_read_run(startile_reducer* reducer, const char* data_folder);
/** Checks the request, and allocates all that later calls need. Collective. `memory` is STARTILE_HOST or STARTILE_GPU.
 * `communicator` is a Fortran handle, as MPI_Comm_c2f gives, or STARTILE_NO_MPI. */
int startile_reducer_start(startile_reducer* reducer, int memory, int communicator);

/** Starts a reduction of this rank's block. `cells` holds a pointer to each field's first interior cell. `bytes` is 4
 * for floats and 8 for doubles. `size` is the block's number of cells without ghosts, `strides` count cells, and
 * `origin` is the block's first cell in the whole grid. On a GPU, the call puts kernels on `stream` and returns. */
int startile_reducer_submit(startile_reducer* reducer, const void* const* cells, int bytes, const int64_t size[3],
                            const int64_t strides[3], const int64_t origin[3], void* stream);
/** Waits for the last submitted reduction, and merges the ranks' results. Collective. */
int startile_reducer_wait(startile_reducer* reducer);

/** Copies the values of a quantity to `values`. `count` must be the number of values that `key` has:
 *   count, nan, inf, or an op             1
 *   profile.count, profile.rms and so on  one for each plane, as has profile.coordinate
 *   histogram                             the bins and 2: those below come first, and those above last
 *   min_at, max_at, nan_at                3, which are -1 if there is no such cell */
int startile_reducer_get(const startile_reducer* reducer, const char* quantity, const char* key, double* values,
                         int64_t count);

/** Frees a reducer. Collective. Call it before MPI_Finalize. */
void startile_reducer_free(startile_reducer* reducer);
/** Returns the message of this thread's last failed call. */
const char* startile_error(void);

#ifdef __cplusplus
}
#endif

#endif

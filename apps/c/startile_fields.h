/* fields::Reducer for C, and through startile_fields.f90 for Fortran. Triples are x, y, z, and indices start from 0.
 * A call returns 0, or else 2 for bad input and 1 for a failure of the machine, and startile_error then says why. */
#ifndef STARTILE_FIELDS_H
#define STARTILE_FIELDS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct startile_reducer startile_reducer;

enum { STARTILE_HOST = 0, STARTILE_GPU = 1 };
enum { STARTILE_NO_MPI = -1 };

/* `fields` are names between commas, `size` is the whole grid's without ghosts, and `ghosts` are each block's. */
int startile_reducer_create(startile_reducer** reducer, const char* fields, const int64_t size[3],
                            const int64_t ghosts[3]);
/* A flag of `startile reduce` and its value, such as "--vector" and "u=ux,uy,uz". A switch takes "". */
int startile_reducer_set(startile_reducer* reducer, const char* flag, const char* value);
/* One axis of the whole grid: 0, 1 or 2. Each array is null or has `count` values, one for each cell with any equal
 * number of ghosts at both ends. `inverse_spacing` is di/dx, and `stretching` is its derivative by i. */
int startile_reducer_set_axis(startile_reducer* reducer, int axis, int is_periodic, const double* coordinates,
                              const double* inverse_spacing, const double* stretching, int64_t count);
/* Takes the coordinate system, the periodic axes and the quantities bb, TT and so on from the namelists in a Pencil
 * Code run's data folder. */
int startile_reducer_read_run(startile_reducer* reducer, const char* data_folder);
/* Collective. `communicator` is a Fortran handle, as MPI_Comm_c2f gives, or STARTILE_NO_MPI. */
int startile_reducer_start(startile_reducer* reducer, int memory, int communicator);

/* `cells` has each field's first interior cell, and `bytes` is 4 or 8. `strides` count cells, and `origin` is the
 * block's place in the grid. On a GPU it returns at once. */
int startile_reducer_submit(startile_reducer* reducer, const void* const* cells, int bytes, const int64_t size[3],
                            const int64_t strides[3], const int64_t origin[3], void* stream);
/* Collective. */
int startile_reducer_wait(startile_reducer* reducer);

/* Gives exactly `count` values of a quantity. `key` is
 *   count, nan, inf, or an op             1
 *   profile.count, profile.rms and so on  one for each plane, as has profile.coordinate
 *   histogram                             the bins and 2: those below come first, and those above last
 *   min_at, max_at, nan_at                3, which are -1 if there is no such cell */
int startile_reducer_get(const startile_reducer* reducer, const char* quantity, const char* key, double* values,
                         int64_t count);

/* Collective, and before MPI ends. */
void startile_reducer_free(startile_reducer* reducer);
/* Of this thread's last failed call. */
const char* startile_error(void);

#ifdef __cplusplus
}
#endif

#endif

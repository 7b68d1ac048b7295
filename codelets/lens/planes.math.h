// The lens planes of a model, as the kernels that trace rays read them.
//
// With S and C the sine and cosine of a comoving distance in the universe's geometry, in units of c/H0, a redshift's
// `nearness` is C/S, which is one over the distance in a flat universe. Every distance ratio then factors:
// D(zj, zk)/D(0, zk) = Sj·(nearness_j − nearness_k). A source whose ratios are all 1 has a nearness of −∞.

enum { TRACE_TEAM = 128 };

typedef struct {
  double distance;  // S
  double nearness;
  double next_nearness;     // Rays drift from this plane to there. In a plain sum it equals `nearness`.
  double source_nearness;   // Of the rays that bring no redshift of their own.
  double potential_weight;  // 1, or NaN if rays that pass this plane have no potential.
  int first_halo, plain_halos, halos;
  int padding;
} Plane;

typedef struct {
  double x0, y0;  // The angles of the grid's first pixel.
  int first_plane, planes;
  int listed;      // 0 for the pixels of a tile. Otherwise rays come from this many rows: x, y and perhaps nearness.
  int gives_time;  // The potential's map then holds the time of arrival, in arcsec²/H0.
} Tracing;

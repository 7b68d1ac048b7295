// The cosmology and the quadrature nodes that distances.math.h takes.

typedef struct {
  double h0;  // km/s/Mpc
  double omega_m, omega_x, w0, wa;
} Universe;

// A node of a Gauss-Legendre rule on [−1, 1].
typedef struct {
  double x, weight;
} DistanceNode;

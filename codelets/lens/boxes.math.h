// The boxes over which far halos are interpolated. A box of n pixels reaches half a pixel beyond its first and last,
// and keeps its full size where it overhangs a tile. So the weights are the same for all boxes.

enum {
  FAR_ORDER = 16,  // The most Chebyshev nodes on an axis.
  FAR_NODES = FAR_ORDER * FAR_ORDER,
  FAR_REACH = 4,  // A halo is far from a box beyond this many of its longer half-sides.
  PART_COUNT = 6,

  CPU_TOP = 1024,  // A core halves boxes from this size to its leaves.
  CPU_LEAF = 32,
  FAR_BLOCK = 256,  // A GPU has these two sizes.
  FAR_LEAF = 64,
  FAR_TEAM = 256,
  FAR_WORDS = FAR_TEAM / 2
};

// The basis starts with the nodes, from −1 to 1. Then come tables with a row for each node, which holds its weight at:
enum {
  BASIS_HALVES = FAR_ORDER,                            // the nodes of each half;
  BASIS_QUARTERS = BASIS_HALVES + 2 * FAR_NODES,       // those of each quarter;
  BASIS_CPU_LEAF = BASIS_QUARTERS + 4 * FAR_NODES,     // the pixels of a core's leaf;
  BASIS_LEAF = BASIS_CPU_LEAF + FAR_ORDER * CPU_LEAF,  // and those of a GPU's.
  BASIS_SIZE = BASIS_LEAF + FAR_ORDER * FAR_LEAF
};

typedef struct {
  double step_x, step_y;
  int x, y, nx, ny;
  int first_halo, halos;
  int order;  // With 0, no halo is far.
  unsigned maps;
} FarTile;

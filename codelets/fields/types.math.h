// What the host and the kernels share. A partial is an array of 64-bit words, and all zeros is the empty one.

/// A long accumulator is a number in units of 2^-1074, whose limb j weighs 2^(32 j).
enum { LIMBS = 68 };
/// The sums of v, of its rounded square, of what that rounding left, and of the exponential term.
enum { SUM_V, SUM_P, SUM_L, SUM_E, SUMS };
/// Words that merge by addition follow the limbs.
enum { CELLS = SUMS * (int)LIMBS, NANS, PLUS_INFINITIES, MINUS_INFINITIES, INFINITE_P, INFINITE_E, ADDED_WORDS };
/// The rest merge by the greater without a sign: keys of the finite extremes, and the inverted indices of the first
/// cells of five kinds.
enum {
  MIN_KEY = ADDED_WORDS,
  MAX_KEY,
  LEAST_POSITIVE_KEY,
  MIN_AT,
  MAX_AT,
  NAN_AT,
  PLUS_INFINITY_AT,
  MINUS_INFINITY_AT,
  PARTIAL_WORDS
};

enum { FIELD, VECTOR, ALFVEN };
enum { EXPONENTIAL, PRODUCT, DOT, CURL };
/// The derivative's reach.
enum { STENCIL = 3 };

/// Where an operand's cells lie, in elements from the start of its memory.
typedef struct {
  long at;
  long step[3];
  long is_single;
} Layout;

/// One quantity over a cuboid, whose axes have been put in the order of the kernels' loops.
typedef struct {
  Layout of[4];
  Layout index;     ///< Gives a cell's index in the whole grid.
  long partial_at;  ///< These three are in words of the result, and of the table of edges.
  long counts_at;
  long edges_at;
  int size[3];
  int kind;
  int sums;       ///< A bit for each that is wanted.
  int per_plane;  ///< The last axis has a partial for each of its planes.
  int bins;
  int locates;
  int finds_least_positive;
  int only_counts;  ///< The partials are left alone.
} Measuring;

/// One derived field over a cuboid, which is written densely.
typedef struct {
  Layout of[6];
  long out_at;
  long along[2];  ///< For a curl, each operand's step on the axis of its derivative, or 0 if that is flat.
  double spacing[2];
  int size[3];
  int operation;
} Deriving;

/// A result has, for each quantity, the partials of a run of planes and then the histogram's counts: those below, each
/// bin's, and those above.
typedef struct {
  int quantities;
  int first_plane;
  int planes;
  int counts;
} Sheet;

/// How a GPU's threads cover the planes. A team takes a patch at a time, and a thread a batch of its cells.
typedef struct {
  long patches;  ///< Of each team.
  int across;    ///< Patches in a plane.
  int down;
  int width_bits;  ///< The team's threads are 2^width_bits wide.
  int runs_down;   ///< A batch lies along the second axis, and not the first.
} Covering;

enum { TEAM_BITS = 8, TEAM = 1 << TEAM_BITS, FIELD_BATCH = 8, VECTOR_BATCH = 4 };

// What the host and the kernels share. A partial is an array of 64-bit words, and all zeros is the empty one.

/// A long accumulator is a number in units of 2^-1074, whose limb j weighs 2^(32 j).
enum { LIMBS = 68 };
/// The sums of v, of its rounded square, of what that rounding left, and of the exponential term.
enum { SUM_V, SUM_P, SUM_L, SUM_E, SUMS };
/// With volume weights, the four sums of products go to a second partial. The first has no squares then, and keeps the
/// sum of the weights in the place of their remainders.
enum { SUM_W = SUM_L };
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
/// The operations of `Deriving`, and then those of `Combining`.
enum { EXPONENTIAL, PRODUCT, DOT, CURL, COMBINATION, LOGARITHM, SPEED };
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
  long partial_at;  ///< This offset and `counts_at` count the result's words. `edges_at` counts the table's doubles.
  long counts_at;
  long edges_at;
  int size[3];
  int kind;
  int sums;       ///< A bit for each SUM_ value that is wanted.
  int per_plane;  ///< The last axis has a partial for each of its planes.
  int bins;
  int locates;
  int finds_least_positive;
  int only_counts;  ///< The partials are left alone.
} ReduceArgs;

/// One derived field over a cuboid, which is written densely.
typedef struct {
  Layout of[6];
  long out_at;
  long along[2];  ///< For a curl, each operand's step on the axis of its derivative, or 0 if that is flat.
  double spacing[2];
  int size[3];
  int operation;
} Deriving;

/// A number that depends on one index i of a cell. The number is entry `at + step * i` of the recipe's table, and
/// `step` is 0 or 1.
typedef struct {
  int at;
  int step;
} Factor;

/// A product of a factor for each of a kernel's loops. The factor of loop `last`, which runs along z, comes last.
typedef struct {
  Factor of[3];
  int last;
} Factors;

/// The weighted sums that go with a `ReduceArgs`.
typedef struct {
  long partial_at;  ///< The word of the result at which the second partial starts.
  Factors weights;
  int sums;          ///< A bit for each sum of products that is wanted. With none, the cells are not weighed.
  int sums_weights;  ///< SUM_W is wanted.
  int only_sums;     ///< The first partial's counts and extremes are left alone.
} Weighing;

/// One term of a COMBINATION: the factors along x, y and z, times a finite difference of an operand.
typedef struct {
  Factor factors[3];
  int operand;  ///< -1 for the constant 1.
  int axes[2];  ///< The axes of the term's derivatives, with -1 for each derivative that it lacks.
  int padding;  ///< Makes the struct a whole number of the table's doubles.
} Summand;

/// A derived field that needs the table or a constant, over a cuboid. It is written densely. A COMBINATION is the sum
/// of its summands over `divisor`. A SPEED is the length of three operands over the root of `divisor` times the fourth.
typedef struct {
  Layout of[4];
  long out_at;
  double divisor;
  int summands_at;  ///< The index of the first summand in the table.
  int summands;
  int first[3];    ///< The first cell's x, y and z in the grid.
  int loop_of[3];  ///< The loops that run along x, y and z.
  int size[3];
  int operation;
  int padding;
} Combining;

/// The arms of a second difference, in elements: it adds the cells at multiples of one, and takes away the other's.
typedef struct {
  long added;
  long taken;
} Arms;

/// A result has, for each quantity, the partials of a run of planes and then the histogram's counts: those below, each
/// bin's, and those above.
typedef struct {
  int quantities;
  int first_plane;
  int planes;
  int counts;
} PartialsLayout;

/// How a GPU's threads cover the planes. A team takes a patch at a time, and a thread a batch of its cells.
typedef struct {
  long patches;  ///< The patches that each team takes.
  int across;    ///< Patches in a plane.
  int down;
  int width_bits;  ///< The team's threads are 2^width_bits wide.
  int runs_down;   ///< A batch lies along the second axis, and not the first.
} Covering;

enum { TEAM_BITS = 8, TEAM = 1 << TEAM_BITS, FIELD_BATCH = 8, VECTOR_BATCH = 4 };

// A lens fit as its kernels read it. docs/graphs/lens.md describes the method.
//
// Derivatives are finite differences of the halos' own formulas. A *variant* is the model with one parameter moved by a
// small step, and variant 0 is the model itself. One variant moves all free redshifts at once, since each acts on its
// own systems alone. A variant shares the halos that it does not change.

enum {
  FIT_TEAM = 256,        // The threads of a GPU's team.
  FIT_BATCH = 32,        // A GPU's team takes whole systems with about this many images.
  FIT_SEGMENT = 12,      // The most halos that one thread sums at one ray.
  FIT_PADDING = 32,      // A row of images is a multiple of this, which no CPU's pack exceeds.
  FIT_NODES = 16,        // The quadrature nodes of a distance, which give it to 1e-10 up to redshift 60.
  FIT_MOST_TRIALS = 60,  // An image's descent ends after this many trials.
  ALL_REDSHIFTS = -2     // Stands for the parameter of the variant that moves the redshifts.
};

// A number that is fixed, or one of the parameters.
typedef struct {
  double value;   // Only for a fixed number.
  int parameter;  // −1 for a fixed number.
  int padding;
} Setting;

// For an NFW halo, OF_CORE is the scale radius and OF_CUT is r200. The slopes are those of a potfile's galaxy.
enum {
  OF_X,
  OF_Y,
  OF_ELLIPTICITY,
  OF_GAMMA,
  OF_KAPPA,
  OF_ANGLE,
  OF_CORE,
  OF_V_DISP,
  OF_CONCENTRATION,
  OF_CUT,
  OF_MASS
};
enum { OF_SLOPE = OF_MASS + 1, OF_VDSLOPE, HALO_SETTINGS };
enum { OF_OMEGA_M, OF_OMEGA_X, OF_W0, OF_WA, COSMOLOGY_SETTINGS };

// How to make one entry of the halo table.
typedef struct {
  Setting of[HALO_SETTINGS];
  double cosine, sine;  // Of a fixed angle.
  double luminosity;
  double v_disp_factor, cut_factor;  // For fixed slopes.
  int shape, plane, variant;
  int padding;
} HaloRecipe;

// The members from `first` up to `end`.
typedef struct {
  int first, end;
} IndexRange;

// A segment is a range of the halo table. A plane's own segments come first, and its variants' follow.
typedef struct {
  double z;
  IndexRange own;
  int end_of_variants;
  int padding;
} FitPlane;

// The segments that one variant replaces in one plane. With no segments in their place, it scales their amplitude.
typedef struct {
  IndexRange replaced, by;
} Change;

typedef struct {
  int parameter;    // −1 in variant 0.
  int universe;     // Its cosmology: 0, or one more for each variant that moves a parameter of the cosmology.
  int sources;      // Its row of the sources' nearnesses: its universe, or the last row if it moves the redshifts.
  int moved_plane;  // The first plane that its rays cross at other places than those of variant 0.
} Variant;

typedef struct {
  Setting z;
  double nearness;  // In the model's own cosmology, if the redshift is fixed.
  IndexRange images;
} FitSystem;

// A sampler moves in coordinates in which the deflections are nearly linear. coordinates.math.h has the formulas.
enum { COORDINATE_VALUE, COORDINATE_INVERSE, COORDINATE_ROOT };

typedef struct {
  double least, most;            // The bounds of the coordinate. They are infinite for an angle that wraps.
  double near_least, near_most;  // The bounds of a best model, which are three standard deviations at most.
  double width;                  // The rough standard deviation of the coordinate's prior.
  double mean, inverse_sigma;    // Of the value's Gaussian prior. A flat prior has an inverse_sigma of 0.
  double step;                   // By which the value's variant moves the value.
  int coordinate;
  int variant;
  int below;     // The parameter under which this one must stay, or −1.
  int redshift;  // The parameter's place among the redshifts, or −1.
} FitParameter;

// What a catalogue gives for each image, as rows.
enum { SEEN_X, SEEN_Y, SEEN_VARIANCE, SEEN_ROWS };

// The sizes of a fit. Its tables lie in one tile, each at an offset in bytes.
typedef struct {
  Setting cosmology[COSMOLOGY_SETTINGS];
  double h0;
  int stays_flat, is_traced;
  int images, stride, systems, batches, planes, segments, parameters, variants, universes;
  int own_halos, all_halos, redshifts;
  int sampler_doubles;  // What a codelet keeps in a model's workspace from one evaluation to the next.
  int nodes_at, seen_at, system_of_at, systems_at, batches_at, planes_at, segments_at, changes_at, recipes_at;
  int variants_at, parameters_at;
} FitShape;

enum { WEIGHTS_EQUAL, WEIGHTS_ROOT_MU, WEIGHTS_MU };
enum { VARIANCE_GIVEN, VARIANCE_BY_SYSTEM, VARIANCE_BY_IMAGE };
enum { SLOPES_NONE, SLOPES_GRADIENT, SLOPES_JACOBIAN };

// Which likelihood one evaluation computes, and which derivatives.
typedef struct {
  int in_image_plane, weights, variance, is_distinct;
  int slopes;
  int padding;
  // Beside a fold, an image moves without bound as its source does. If this is above 0, the derivatives let an image
  // move only about 1/softening times as fast as the lens magnifies at the observed place.
  double softening;
  // A ray that misses its source by more than `pull_from` times d adds a residual, which pulls a lost image back.
  double pull_from, pull;
  // If this is above 0, a shared image adds a residual too, which pulls its observed ray towards its source. Once two
  // observed rays meet there, each is an image of its own.
  double split;
} FitMethod;

enum { IMAGE_FOUND, IMAGE_AT_FOLD, IMAGE_LOST };

// One model's sums over its images.
typedef struct {
  double chi2;
  double energy;  // −ln L with the pulls, which is finite for most models with lost images too.
  double lost;    // The number of lost images. With is_distinct, shared images count too.
  double shared;
} FitScore;

// What one model gives for one observed image.
typedef struct {
  double chi2;
  double dx, dy;                // From the observed image to the predicted one, for a likelihood in the image plane.
  double source_dx, source_dy;  // From the system's source to the end of the image's ray.
  int status;
  int shares_with;  // Another image of the system with the same predicted image, or −1.
} ImageScore;

// A record of a model holds its parameters' coordinates, and then these numbers.
enum {
  RECORD_CHI2,
  RECORD_ENERGY,  // As in FitScore.
  RECORD_PRIOR,   // −ln of the prior's density in the coordinates, but for a constant.
  RECORD_LOST,    // Above 0 if the posterior is 0 there.
  RECORD_EFFORT,  // For a peak, the evaluations that found it. For a draw, its trajectory's probability of acceptance.
  RECORD_EXTRAS
};

// One step of the Levenberg-Marquardt method.
typedef struct {
  int iteration;
  int is_polish;        // Maximises the likelihood within the near bounds, in place of the posterior.
  double damping;       // At iteration 0, in units of the priors' curvatures.
  double tolerance;     // A search ends once several steps in a row have gained less energy than this.
  double lost_penalty;  // The energy that each lost image adds.
} SearchStep;

enum { LEAP_LAUNCH, LEAP_ON, LEAP_LAND, LEAP_JUMP, LEAP_FINISH };

// What follows one evaluation of a chain.
typedef struct {
  int stage;
  int trajectory, trajectories;
  int jump, jumps;  // After a trajectory, the redshifts are proposed afresh `jumps` times. `jump` of them are done.
  int padding;
} Leap;

// The random numbers of a trajectory are these, its momentum, and two for each jump of each redshift: the proposed
// coordinate, and the greatest rise in energy that is accepted.
enum { CHANCE_STEP, CHANCE_KINETIC, CHANCE_RISE, CHANCE_MOMENTUM };

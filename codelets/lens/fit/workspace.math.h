// Where the numbers of one evaluation lie. The host needs the size, and the kernels need the places.

// Rows with a number for each image.
// clang-format off
enum {
  RAY_X, RAY_Y, RAY_IMAGE,  // The rays to trace. During the descent they are those of the unsettled images, packed.
  END_X, END_Y, END_XX, END_XY, END_YX, END_YY,  // Where each ray ends, and ∂β/∂θ.
  SEEN_D, SEEN_STRETCH,  // |det A| at the observed image, and the square of the least singular value of A there.
  AT_X, AT_Y, MISS_X, MISS_Y, AT_XX, AT_XY, AT_YX, AT_YY, DAMPING, STATUS,  // The descent's best point so far.
  TRY_X, TRY_Y,
  GAIN_XX, GAIN_XY, GAIN_YX, GAIN_YY, PULL_X, PULL_Y,  // The residuals' derivatives by the miss in the source plane.
  SPLIT_X, SPLIT_Y,  // The pull's derivatives by the offset.
  RESIDUAL_X, RESIDUAL_Y, RESIDUAL_PULL, CHI2, ENERGY, SHARES_WITH,
  IMAGE_ROWS
};

// Rows for each variant.
enum {
  BETA_X, BETA_Y, DETERMINANT, SOURCE_X, SOURCE_Y, VARIANCE,
  OFFSET_X, OFFSET_Y,  // From the system's source to the end of the observed image's ray.
  SLOPE_X, SLOPE_Y, SLOPE_PULL, SLOPE_ENERGY,  // The derivatives of the three residuals, and of the image's energy.
  VARIANT_ROWS
};
// clang-format on

enum { LENSING_ROWS = 5, PLANE_DISTANCE = 0, PLANE_NEARNESS = 1, SCORE_DOUBLES = 4 };

// Offsets in doubles, each of which is a multiple of 8.
typedef struct {
  int score, values, gradient, planes, halos, rows, nearness, variant_rows, sums, parts, sampler, size;
} WorkLayout;

ST_FN int whole_lines(int doubles) { return (doubles + 7) / 8 * 8; }

// A sampler's workspace begins with rows of a number for each parameter. Its last row holds single numbers.
enum { POSITION, KEPT_POSITION, FORCE, KEPT_FORCE, PRIOR_ENERGY, MOTION, MOMENTUM, NOTES, SAMPLER_ROWS };

ST_FN int sampler_stride(const FitShape* s) { return whole_lines(s->parameters + 16); }
ST_FN int chain_doubles(const FitShape* s) { return SAMPLER_ROWS * sampler_stride(s); }
// A search also keeps its curvature, the equations of its step, and the three rows of each parameter's Jacobian.
ST_FN int search_doubles(const FitShape* s) {
  return chain_doubles(s) + s->parameters * (2 * sampler_stride(s) + 3 * s->stride);
}

ST_FN int record_doubles(const FitShape* s) { return s->parameters + RECORD_EXTRAS; }
ST_FN int chance_doubles(const FitShape* s, int jumps) {
  return CHANCE_MOMENTUM + s->parameters + 2 * jumps * s->redshifts;
}

ST_FN WorkLayout work_layout(const FitShape* s, int doubles_per_halo) {
  WorkLayout at;
  at.score = 0;
  at.values = whole_lines(SCORE_DOUBLES);
  at.gradient = at.values + whole_lines(s->parameters);
  at.planes = at.gradient + whole_lines(s->parameters);
  at.halos = at.planes + whole_lines(2 * s->universes * s->planes);
  at.rows = at.halos + whole_lines(s->all_halos * doubles_per_halo);
  at.nearness = at.rows + IMAGE_ROWS * s->stride;
  at.variant_rows = at.nearness + (s->universes + 1) * s->stride;
  at.sums = at.variant_rows + s->variants * VARIANT_ROWS * s->stride;
  at.parts = at.sums + s->planes * LENSING_ROWS * s->stride;
  at.sampler = at.parts + s->segments * LENSING_ROWS * s->stride;
  at.size = at.sampler + whole_lines(s->sampler_doubles);
  return at;
}

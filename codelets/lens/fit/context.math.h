// One model of a fit, as a team sees it. On a GPU a team is FIT_TEAM threads, each of which takes one image at a time.
// On a CPU it is one thread, whose `real` holds LANES images.

// NOLINTNEXTLINE(bugprone-macro-parentheses): `n` is the name that the macro declares.
#define ST_SHARE(n, first, end) for (int n = (first) + team_thread(); n < (end); n += THREADS)

typedef struct {
  const FitShape* shape;
  ST_GLOBAL const char* tables;
  ST_GLOBAL double* work;
  WorkLayout at;
} Fit;

ST_FN WorkLayout layout_of(const FitShape* shape) { return work_layout(shape, sizeof(Halo) / sizeof(double)); }

// Returns the model of the calling team.
ST_FN Fit fit_of(const FitShape* shape, ST_GLOBAL const char* tables, ST_GLOBAL double* work) {
  const WorkLayout at = layout_of(shape);
  const Fit f = {shape, tables, work + (long)team_x() * at.size, at};
  return f;
}

#define ST_TABLE(f, type, name) ((ST_GLOBAL const type*)((f)->tables + (f)->shape->name##_at))

ST_FN ST_GLOBAL FitScore* score_of(const Fit* f) { return (ST_GLOBAL FitScore*)(f->work + f->at.score); }
ST_FN ST_GLOBAL double* values_of(const Fit* f) { return f->work + f->at.values; }
// The derivatives of the energy by the values.
ST_FN ST_GLOBAL double* gradient_of(const Fit* f) { return f->work + f->at.gradient; }
ST_FN ST_GLOBAL Halo* halos_of(const Fit* f) { return (ST_GLOBAL Halo*)(f->work + f->at.halos); }
ST_FN ST_GLOBAL double* plane_of(const Fit* f, int universe, int plane) {
  return f->work + (f->at.planes + 2 * (universe * f->shape->planes + plane));
}

ST_FN ST_GLOBAL double* row_at(const Fit* f, int offset, int row) {
  return f->work + (offset + row * f->shape->stride);
}
ST_FN ST_GLOBAL double* row_of(const Fit* f, int row) { return row_at(f, f->at.rows, row); }
ST_FN ST_GLOBAL double* variant_row(const Fit* f, int variant, int row) {
  return row_at(f, f->at.variant_rows, variant * VARIANT_ROWS + row);
}
ST_FN ST_GLOBAL double* sampler_row(const Fit* f, int row) {
  return f->work + (f->at.sampler + row * sampler_stride(f->shape));
}
ST_FN FitParameter parameter_of(const Fit* f, int p) { return ST_TABLE(f, FitParameter, parameters)[p]; }
ST_FN double seen_value(const Fit* f, int row, int image) {
  return ST_TABLE(f, double, seen)[row * f->shape->stride + image];
}
ST_FN FitSystem system_of_image(const Fit* f, int image) {
  return ST_TABLE(f, FitSystem, systems)[ST_TABLE(f, int, system_of)[image]];
}

// The systems and the images of the calling team.
typedef struct {
  IndexRange systems, images;
} Batch;

ST_FN Batch batch_of(const Fit* f) {
  const IndexRange all = {0, f->shape->systems};
  const IndexRange systems = THREADS == 1 ? all : ST_TABLE(f, IndexRange, batches)[team_y()];
  ST_GLOBAL const FitSystem* listed = ST_TABLE(f, FitSystem, systems);
  const Batch batch = {systems, {listed[systems.first].images.first, listed[systems.end - 1].images.end}};
  return batch;
}

ST_FN bool is_number(double value) { return fabs(value) < 1e300; }

ST_FN int packs_in(IndexRange images) { return (images.end - images.first + LANES - 1) / LANES; }

ST_FN int variants_for(const Fit* f, const FitMethod* method) {
  return method->slopes == SLOPES_NONE ? 1 : f->shape->variants;
}

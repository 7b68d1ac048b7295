add_library(startile_tasks STATIC
  lens/arrivals.cpp lens/check.cpp lens/contours.cpp lens/cosmology.cpp lens/curves.cpp lens/deflectors.cpp lens/far_tables.cpp
  lens/grids.cpp lens/images.cpp lens/maps.cpp lens/mass.cpp lens/mesh.cpp lens/model.cpp lens/newton.cpp lens/planes.cpp
  lens/points.cpp lens/posterior_images.cpp lens/posterior_maps.cpp lens/posterior_points.cpp lens/prospect.cpp lens/tracer.cpp
  radio/accuracy.cpp radio/arrays.cpp radio/beam.cpp radio/cleaning.cpp radio/directory.cpp radio/feed.cpp radio/forecast.cpp radio/job.cpp
  radio/loads.cpp radio/memory.cpp radio/minor_cycle.cpp radio/observation.cpp radio/plan.cpp radio/projection.cpp radio/stacker.cpp
  radio/stokes.cpp radio/survey.cpp radio/sweep.cpp radio/weighting.cpp
  sar/bands.cpp sar/frame.cpp sar/interferogram.cpp sar/resample.cpp sar/streams.cpp
  fields/blocks.cpp fields/edges.cpp fields/feeding.cpp fields/finish.cpp fields/formulas.cpp fields/in_memory.cpp
  fields/passes.cpp fields/reducer.cpp fields/result.cpp fields/rounding.cpp fields/snapshots.cpp fields/tree.cpp)
set_source_files_properties(fields/edges.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
target_link_libraries(startile_tasks PUBLIC startile_codelets)

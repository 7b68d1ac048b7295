file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(startile_tasks STATIC ${sources})
set_source_files_properties(fields/edges.cpp fields/detail/metric.cpp fields/detail/run_quantities.cpp PROPERTIES
  COMPILE_OPTIONS -ffp-contract=off SKIP_PRECOMPILE_HEADERS ON)
# The samplers' algebra is slow to compile, so it is a unit of its own.
set(sampler_sources lens/fit.cpp lens/fit/convergence.cpp lens/fit/peaks.cpp lens/fit/rounds.cpp
  lens/fit/summary.cpp lens/fit/warm_up.cpp)
set_source_files_properties(${sampler_sources} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
startile_precompile(startile_tasks <startile/runtime/graph.hpp>)
target_link_libraries(startile_tasks PUBLIC startile_codelets PRIVATE Eigen3::Eigen)

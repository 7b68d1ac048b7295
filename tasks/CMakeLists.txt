file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(startile_tasks STATIC ${sources})
set_source_files_properties(fields/edges.cpp fields/detail/metric.cpp fields/detail/run_quantities.cpp PROPERTIES
  COMPILE_OPTIONS -ffp-contract=off SKIP_PRECOMPILE_HEADERS ON)
startile_precompile(startile_tasks <startile/runtime/graph.hpp>)
target_link_libraries(startile_tasks PUBLIC startile_codelets)

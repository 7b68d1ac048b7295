add_library(startile_runtime STATIC
  forecast.cpp graph.cpp machine.cpp output.cpp process.cpp progress.cpp ranks.cpp report.cpp session.cpp tiling.cpp
  detail/allotment.cpp detail/bound.cpp detail/cl_program.cpp detail/engine.cpp detail/environment.cpp
  detail/fpga.cpp detail/gpu.cpp detail/graph_state.cpp detail/guest_gpu.cpp
  detail/host.cpp detail/host_pool.cpp detail/launch.cpp detail/ledger.cpp detail/model_store.cpp detail/models.cpp
  detail/opencl.cpp detail/refit.cpp detail/shared_library.cpp detail/tile_interface.cpp
  detail/affinity.cpp detail/calibration.cpp detail/fit_afresh.cpp detail/links.cpp detail/outlook.cpp
  detail/policy_bridge.cpp detail/rehearsal.cpp detail/scheduler.cpp detail/stopwatch.cpp detail/file_map.cpp
  detail/starvation.cpp detail/temporaries.cpp detail/bus_folder.cpp detail/execute.cpp detail/session_state.cpp
  detail/model_file.cpp detail/summary.cpp)
file(GLOB shipped CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/perfmodels/*.json)
startile_embed(startile_runtime startile::detail shipped_models ${shipped})
set_source_files_properties(session.cpp PROPERTIES COMPILE_DEFINITIONS STARTILE_VERSION="${PROJECT_VERSION}")
startile_precompile(startile_runtime)
target_include_directories(startile_runtime PUBLIC ${STARTILE_INCLUDE})
target_compile_definitions(startile_runtime PUBLIC ${flavour_macro})
target_link_libraries(startile_runtime
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE ${CMAKE_DL_LIBS} startile_starpu PkgConfig::hwloc PkgConfig::highway)

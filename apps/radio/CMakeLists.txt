add_subdirectory(formats)

file(GLOB sources CONFIGURE_DEPENDS domain.cpp bench*.cpp calibrate.cpp baseline/*.cpp commands/*.cpp
     simulation/spiral.cpp)
target_sources(startile PRIVATE ${sources})
startile_gpu_sources(startile HARDWARE_ATOMICS baseline/plain_projection_gpu.cu)
set_source_files_properties(baseline/plain_projection.cpp TARGET_DIRECTORY startile PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

# Writes the benchmarks' observations as Measurement Sets, for apps/bench/radio_peer.py. It is not installed.
if(NOT SKBUILD)
  add_executable(startile_simulate simulation/simulate.cpp simulation/spiral.cpp)
  target_include_directories(startile_simulate PRIVATE ${STARTILE_INCLUDE})
  target_include_directories(startile_simulate SYSTEM PRIVATE ${STARTILE_CASACORE})
  target_link_libraries(startile_simulate PRIVATE ${STARTILE_CASA_MS} ${STARTILE_CASA_TABLES} ${STARTILE_CASA_CASA}
                        fmt::fmt Threads::Threads)
  set_source_files_properties(simulation/simulate.cpp PROPERTIES COMPILE_OPTIONS -std=c++17)
endif()

file(CREATE_LINK startile ${PROJECT_BINARY_DIR}/startile-wsclean SYMBOLIC)
if(NOT SKBUILD) # A wheel holds no links, and has a script of this name.
  install(FILES ${PROJECT_BINARY_DIR}/startile-wsclean DESTINATION bin)
endif()

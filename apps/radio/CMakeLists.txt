add_subdirectory(formats)

file(GLOB sources CONFIGURE_DEPENDS domain.cpp bench.cpp calibrate.cpp baseline/*.cpp commands/*.cpp)
target_sources(startile PRIVATE ${sources})
startile_gpu_sources(startile HARDWARE_ATOMICS baseline/plain_projection_gpu.cu)
set_source_files_properties(baseline/plain_projection.cpp TARGET_DIRECTORY startile PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

add_library(startile_formats STATIC
  formats/fits.cpp formats/lens_maps.cpp formats/par.cpp formats/par_syntax.cpp formats/picture.cpp formats/points.cpp
  formats/potfile.cpp formats/text.cpp formats/radio/images.cpp formats/radio/recording.cpp formats/radio/rick.cpp)
target_link_libraries(startile_formats PUBLIC startile_tasks PRIVATE PNG::PNG)

# Loaded from beside the program by the commands that need it.
add_library(startile_radio_files MODULE
  formats/radio/library.cpp formats/radio/measurement_set.cpp formats/radio/model.cpp formats/radio/uvfits.cpp)
set_target_properties(startile_radio_files PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(startile_radio_files PRIVATE ${STARTILE_INCLUDE})
target_include_directories(startile_radio_files SYSTEM PRIVATE ${STARTILE_CASACORE})
target_link_libraries(startile_radio_files PRIVATE ${STARTILE_CASA_TABLES} ${STARTILE_CASA_CASA} PkgConfig::cfitsio fmt::fmt)
set_source_files_properties(formats/radio/recording.cpp PROPERTIES
  COMPILE_DEFINITIONS STARTILE_RADIO_FILES="${PROJECT_BINARY_DIR}/libstartile_radio_files.so")
# The headers of casacore 3.5 do not compile as C++20.
set_source_files_properties(formats/radio/measurement_set.cpp PROPERTIES COMPILE_OPTIONS -std=c++17)
target_link_options(startile_radio_files PRIVATE LINKER:--no-undefined)

add_executable(startile
  cli/bench.cpp cli/command.cpp cli/devices.cpp cli/fpga.cpp cli/image_files.cpp cli/image_job.cpp cli/invocation.cpp
  cli/lens.cpp cli/lens_maps.cpp cli/lens_points.cpp cli/main.cpp cli/models.cpp cli/radio.cpp
  cli/radio_image.cpp cli/radio_predict.cpp
  bench/empty_tasks.cpp bench/lens.cpp bench/plain_grid.cpp bench/plain_projection.cpp bench/radio.cpp)
startile_gpu_sources(startile bench/plain_projection_gpu.cu)
set_source_files_properties(bench/plain_projection.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_link_libraries(startile PRIVATE startile_formats CLI11::CLI11 startile_gpu)
add_dependencies(startile startile_radio_files)

add_executable(startile_observe examples/observe.cpp)
target_link_libraries(startile_observe PRIVATE startile_tasks)

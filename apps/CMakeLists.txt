add_library(startile_formats STATIC
  formats/binary.cpp formats/fits.cpp formats/lens_maps.cpp formats/par.cpp formats/par_syntax.cpp formats/picture.cpp formats/points.cpp
  formats/potfile.cpp formats/text.cpp formats/radio/images.cpp formats/radio/recording.cpp formats/radio/rick.cpp
  formats/hdf5/file.cpp formats/npy.cpp formats/xml.cpp formats/sar/flat.cpp formats/sar/gdal.cpp formats/sar/headers.cpp
  formats/sar/images.cpp formats/sar/parameter_file.cpp formats/sar/rasters.cpp formats/sar/rslc.cpp formats/sar/tiff.cpp
  formats/sar/tops.cpp formats/sar/vrt.cpp formats/chart.cpp formats/fields/arrays.cpp formats/fields/astaroth.cpp
  formats/fields/hdf5.cpp formats/fields/json.cpp formats/fields/pencil.cpp formats/fields/pencil_notes.cpp
  formats/fields/plot.cpp formats/fields/readers.cpp formats/fields/request_text.cpp formats/fields/snapshots.cpp
  formats/fields/storage.cpp formats/fields/tables.cpp formats/gantt.cpp formats/job_list.cpp formats/json_file.cpp
  formats/machine_file.cpp formats/model_page.cpp formats/sweep_folder.cpp formats/sweep_page.cpp
  formats/arcs.cpp formats/bayes.cpp formats/columns.cpp formats/frame.cpp formats/lens_curves.cpp formats/lens_picture.cpp formats/records.cpp)
target_link_libraries(startile_formats PUBLIC startile_tasks PRIVATE PNG::PNG PkgConfig::pugixml)

# A library that is slow to load. The commands that need it load it from beside the program, through `loader`.
function(startile_module name loader)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(${name} PRIVATE ${STARTILE_INCLUDE})
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  string(TOUPPER ${name} macro)
  set_source_files_properties(${loader} PROPERTIES COMPILE_DEFINITIONS ${macro}="${PROJECT_BINARY_DIR}/lib${name}.so")
  add_dependencies(startile_formats ${name})
endfunction()

startile_module(startile_radio_files formats/radio/recording.cpp
  formats/radio/library.cpp formats/radio/measurement_set.cpp formats/radio/model.cpp formats/radio/uvfits.cpp)
target_include_directories(startile_radio_files SYSTEM PRIVATE ${STARTILE_CASACORE})
target_link_libraries(startile_radio_files PRIVATE ${STARTILE_CASA_TABLES} ${STARTILE_CASA_CASA} PkgConfig::cfitsio fmt::fmt)
# The headers of casacore 3.5 do not compile as C++20.
set_source_files_properties(formats/radio/measurement_set.cpp PROPERTIES COMPILE_OPTIONS -std=c++17)

startile_module(startile_hdf5 formats/hdf5/file.cpp formats/hdf5/module.cpp formats/hdf5/sources.cpp)
target_compile_options(startile_hdf5 PRIVATE -O3)
target_link_libraries(startile_hdf5 PRIVATE PkgConfig::hdf5 PkgConfig::deflate fmt::fmt)

add_executable(startile
  cli/bench.cpp cli/command.cpp cli/devices.cpp cli/fpga.cpp cli/image_files.cpp cli/image_job.cpp cli/invocation.cpp
  cli/lens.cpp cli/lens_check.cpp cli/lens_curves.cpp cli/lens_images.cpp cli/lens_job.cpp cli/lens_maps.cpp cli/lens_mass.cpp
  cli/lens_points.cpp cli/main.cpp cli/models.cpp cli/radio.cpp
  cli/radio_image.cpp cli/radio_predict.cpp cli/reduce.cpp cli/sar.cpp cli/sar_interferogram.cpp cli/sar_resample.cpp
  bench/empty_tasks.cpp bench/fields.cpp bench/lens.cpp bench/plain_grid.cpp bench/plain_projection.cpp bench/plain_resample.cpp
  bench/blank_memory.cpp bench/mixed.cpp bench/radio.cpp bench/sar.cpp
  cli/batch.cpp cli/batch_plan.cpp cli/calibrate.cpp cli/child.cpp cli/dry_run.cpp cli/sweep.cpp
  calibration/exercises.cpp calibration/file_jobs.cpp)
add_library(startile_policy MODULE examples/policy.cpp)
set_target_properties(startile_policy PROPERTIES OUTPUT_NAME policy PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(startile_policy PRIVATE ${STARTILE_INCLUDE})
startile_gpu_sources(startile bench/plain_projection_gpu.cu)
if(flavour STREQUAL cuda)
  startile_gpu_sources(startile bench/plain_reduce_gpu.cu)
endif()
set_source_files_properties(bench/plain_projection.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_link_libraries(startile PRIVATE startile_formats CLI11::CLI11 startile_gpu)

# The C interface of the in-situ reducer.
add_library(startile_fields SHARED c/startile_fields.cpp)
set_target_properties(startile_fields PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(startile_fields PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
target_link_libraries(startile_fields PRIVATE startile_formats)

foreach(example in_situ observe two_passes)
  add_executable(startile_${example} examples/${example}.cpp)
  target_link_libraries(startile_${example} PRIVATE startile_tasks)
endforeach()
startile_gpu_sources(startile_in_situ examples/in_situ_gpu.cu)
target_compile_definitions(startile_in_situ PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(startile_in_situ PRIVATE MPI::MPI_C startile_gpu)

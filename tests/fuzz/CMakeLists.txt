# The parsers alone, built by clang with libFuzzer. The rest comes from the library in STARTILE_BUILD.
cmake_minimum_required(VERSION 3.21)
project(StarTileFuzz LANGUAGES CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET fmt pugixml cfitsio icu-uc libdeflate)

set(stems
  apps/formats/binary apps/formats/flag_values apps/formats/json_file apps/formats/npy apps/formats/text apps/formats/xml
  apps/cli/formats/job_list apps/cli/formats/machine_file apps/cli/formats/sweep_folder
  runtime/detail/models/model_file runtime/detail/models/model_store)
macro(add_parsers folder)
  foreach(name IN ITEMS ${ARGN})
    list(APPEND stems ${folder}/${name})
  endforeach()
endmacro()
add_parsers(apps/lens/formats arcs bayes bayes_columns catalogue frame par par_keys par_syntax points potential potfile
  fit/checkpoint fit/fit_file fit/likelihood_keys fit/limits tables/cells tables/columns tables/heading tables/layout tables/table)
add_parsers(apps/radio/commands option_table option_values settings wsclean_line)
add_parsers(apps/radio/formats model rick uvfits)
add_parsers(apps/sar/formats flat headers parameter_file rasters readers sentinel_tiff tops utc vrt vrt_sources
  stack/orbit_files stack/scenes stack/sentinel)
add_parsers(apps/fields/formats arrays astaroth namelist pencil pencil_grid pencil_notes pencil_settings readers
  request_text snapshots storage)
add_parsers(tasks/lens family fit/halo_table fit/priors fit/tables)
add_parsers(tasks/fields/detail calculus formulas metric run_quantities steps)
list(TRANSFORM stems REPLACE ".+" ../../\\0.cpp OUTPUT_VARIABLE parsers)
add_executable(startile_fuzz parsers.cpp ${parsers})
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(startile_fuzz PRIVATE -std=c++20 -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS ${sanitizers})
target_link_options(startile_fuzz PRIVATE ${sanitizers})
target_include_directories(startile_fuzz PRIVATE ${STARTILE_BUILD}/include)
target_link_libraries(startile_fuzz PRIVATE ${STARTILE_BUILD}/libstartile.so PkgConfig::libraries)

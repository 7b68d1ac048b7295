# The parsers alone, built by clang with libFuzzer. The rest comes from the library in STARTILE_BUILD.
cmake_minimum_required(VERSION 3.21)
project(StarTileFuzz LANGUAGES CXX)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET fmt pugixml cfitsio icu-uc)

set(parsers
  binary flag_values job_list json_file machine_file npy sweep_folder text xml
  arcs bayes bayes_columns catalogue cells columns frame heading layout par par_keys par_syntax points potential potfile table
  fields/arrays fields/astaroth fields/namelist fields/pencil fields/pencil_grid fields/pencil_notes fields/pencil_settings
  fields/readers fields/request_text fields/snapshots fields/storage radio/model radio/rick radio/uvfits
  sar/flat sar/headers sar/parameter_file sar/rasters sar/readers sar/sentinel_tiff sar/tops sar/vrt sar/vrt_sources)
list(TRANSFORM parsers REPLACE ".+" ../../apps/formats/\\0.cpp)
set(formulas calculus formulas metric run_quantities steps)
list(TRANSFORM formulas REPLACE ".+" ../../tasks/fields/\\0.cpp)
add_executable(startile_fuzz parsers.cpp ${parsers} ${formulas}
  ../../runtime/detail/models/model_file.cpp ../../runtime/detail/models/model_store.cpp)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(startile_fuzz PRIVATE -std=c++20 -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS ${sanitizers})
target_link_options(startile_fuzz PRIVATE ${sanitizers})
target_include_directories(startile_fuzz PRIVATE ${STARTILE_BUILD}/include)
target_link_libraries(startile_fuzz PRIVATE ${STARTILE_BUILD}/libstartile.so PkgConfig::libraries)

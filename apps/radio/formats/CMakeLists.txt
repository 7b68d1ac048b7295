target_sources(startile_formats PRIVATE bands.cpp images.cpp mask.cpp picture.cpp placement.cpp recording.cpp rick.cpp
               sky_model.cpp source_list.cpp)
# Their loops over pixels need the vectoriser.
set_source_files_properties(images.cpp sky_model.cpp TARGET_DIRECTORY startile_formats PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)

startile_module(startile_radio_files column_update.cpp library.cpp measurement_set.cpp model.cpp set_labels.cpp
                staged_column.cpp uvfits.cpp)
target_include_directories(startile_radio_files SYSTEM PRIVATE ${STARTILE_CASACORE})
target_link_libraries(startile_radio_files PRIVATE ${STARTILE_CASA_TABLES} ${STARTILE_CASA_CASA} PkgConfig::cfitsio fmt::fmt)

# Loaded only when a direction needs converting.
startile_module(startile_radio_measures measures.cpp)
target_include_directories(startile_radio_measures SYSTEM PRIVATE ${STARTILE_CASACORE})
target_link_libraries(startile_radio_measures PRIVATE ${STARTILE_CASA_MS} ${STARTILE_CASA_MEASURES} ${STARTILE_CASA_TABLES}
                      ${STARTILE_CASA_CASA})

# The headers of casacore 3.5 do not compile as C++20.
set_source_files_properties(column_update.cpp measurement_set.cpp measures.cpp set_labels.cpp staged_column.cpp
                            PROPERTIES COMPILE_OPTIONS -std=c++17)

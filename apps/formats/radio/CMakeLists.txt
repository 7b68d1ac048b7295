target_sources(startile_formats PRIVATE images.cpp recording.cpp rick.cpp)

startile_module(startile_radio_files library.cpp measurement_set.cpp model.cpp uvfits.cpp)
target_include_directories(startile_radio_files SYSTEM PRIVATE ${STARTILE_CASACORE})
target_link_libraries(startile_radio_files PRIVATE ${STARTILE_CASA_TABLES} ${STARTILE_CASA_CASA} PkgConfig::cfitsio fmt::fmt)
# The headers of casacore 3.5 do not compile as C++20.
set_source_files_properties(measurement_set.cpp PROPERTIES COMPILE_OPTIONS -std=c++17)

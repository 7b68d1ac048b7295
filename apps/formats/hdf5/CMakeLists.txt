target_sources(startile_formats PRIVATE file.cpp)

startile_module(startile_hdf5 attributes.cpp module.cpp sources.cpp)
target_compile_options(startile_hdf5 PRIVATE -O3)
target_include_directories(startile_hdf5 SYSTEM PRIVATE ${STARTILE_HDF5_INCLUDE} ${hdf5_INCLUDE_DIRS})
target_link_libraries(startile_hdf5 PRIVATE ${STARTILE_HDF5_LIBRARY} PkgConfig::deflate fmt::fmt)

target_sources(startile_formats PRIVATE
  earlier_rasters.cpp flat.cpp gdal.cpp hdf5_images.cpp headers.cpp images.cpp input_files.cpp parameter_file.cpp
  picture.cpp rasters.cpp readers.cpp resampling.cpp rslc.cpp sentinel_tiff.cpp tops.cpp vrt.cpp vrt_sources.cpp)

startile_module(startile_gdal gdal_module.cpp gdal_offline.cpp)
target_link_libraries(startile_gdal PRIVATE PkgConfig::gdal fmt::fmt)

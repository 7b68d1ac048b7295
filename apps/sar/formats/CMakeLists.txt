target_sources(startile_formats PRIVATE
  earlier_rasters.cpp flat.cpp gdal.cpp hdf5_images.cpp headers.cpp images.cpp input_files.cpp parameter_file.cpp
  picture.cpp rasters.cpp readers.cpp resampling.cpp rslc.cpp sentinel_tiff.cpp tops.cpp tops_phases.cpp utc.cpp vrt.cpp
  vrt_sources.cpp stack/dem.cpp stack/folder.cpp stack/orbit_files.cpp stack/picture.cpp stack/scenes.cpp
  stack/sentinel.cpp)

startile_module(startile_gdal gdal_module.cpp gdal_offline.cpp)
target_link_libraries(startile_gdal PRIVATE PkgConfig::gdal fmt::fmt)

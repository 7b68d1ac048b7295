target_sources(startile_formats PRIVATE
  flat.cpp gdal.cpp headers.cpp images.cpp parameter_file.cpp rasters.cpp readers.cpp rslc.cpp tiff.cpp tops.cpp vrt.cpp)

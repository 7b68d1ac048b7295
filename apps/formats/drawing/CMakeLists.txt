target_sources(startile_formats PRIVATE colour_scales.cpp drawing.cpp)

startile_module(startile_drawing canvas.cpp colour_bar.cpp legend.cpp module.cpp overlays.cpp panel.cpp ticks.cpp)
target_include_directories(startile_drawing SYSTEM PRIVATE ${STARTILE_CAIRO_INCLUDE})
target_link_libraries(startile_drawing PRIVATE ${STARTILE_CAIRO_LIBRARY} PkgConfig::icu PkgConfig::pugixml fmt::fmt)

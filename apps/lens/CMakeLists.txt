file(GLOB_RECURSE formats CONFIGURE_DEPENDS formats/*.cpp)
target_sources(startile_formats PRIVATE ${formats})
target_link_libraries(startile_formats PRIVATE PkgConfig::deflate)

file(GLOB sources CONFIGURE_DEPENDS domain.cpp bench*.cpp calibrate.cpp mock_cluster.cpp commands/*.cpp)
target_sources(startile PRIVATE ${sources})

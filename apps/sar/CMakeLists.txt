add_subdirectory(formats)

file(GLOB sources CONFIGURE_DEPENDS domain.cpp bench*.cpp calibrate.cpp baseline/*.cpp commands/*.cpp)
target_sources(startile PRIVATE ${sources})

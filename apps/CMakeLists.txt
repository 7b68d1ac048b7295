file(GLOB sources CONFIGURE_DEPENDS formats/*.cpp cli/formats/*.cpp)
add_library(startile_formats STATIC ${sources})
startile_precompile(startile_formats <startile/runtime/graph.hpp>)
target_link_libraries(startile_formats PUBLIC startile_tasks PRIVATE PkgConfig::icu PkgConfig::pugixml)

# All four layers as one shared library. Its calls to itself are direct.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
add_library(startile_library SHARED ${PROJECT_BINARY_DIR}/empty.cpp)
add_library(StarTile::startile ALIAS startile_library)
set_target_properties(startile_library PROPERTIES OUTPUT_NAME startile EXPORT_NAME startile)
target_link_options(startile_library PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)
target_link_libraries(startile_library PRIVATE
  "$<BUILD_INTERFACE:-Wl,--whole-archive;startile_formats;startile_tasks;startile_codelets;startile_runtime;-Wl,--no-whole-archive>")
target_include_directories(startile_library INTERFACE $<BUILD_INTERFACE:${STARTILE_INCLUDE}> $<INSTALL_INTERFACE:include>)
target_compile_definitions(startile_library INTERFACE ${flavour_macro})
target_compile_features(startile_library INTERFACE cxx_std_20)

# For our own programs, which also use what is not public.
add_library(startile_internal INTERFACE)
target_link_libraries(startile_internal INTERFACE startile_library fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

# A module throws our errors, and cannot link the library that loads it.
add_library(startile_errors OBJECT ${PROJECT_SOURCE_DIR}/runtime/error.cpp)
target_include_directories(startile_errors PRIVATE ${STARTILE_INCLUDE})
target_link_libraries(startile_errors PRIVATE fmt::fmt)

# A library that is slow to load. The commands that need it load it from beside libstartile.so.
function(startile_module name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${STARTILE_INCLUDE})
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  target_link_libraries(${name} PRIVATE startile_errors fmt::fmt)
  add_dependencies(startile_library ${name})
  set_property(GLOBAL APPEND PROPERTY startile_modules ${name})
endfunction()

add_subdirectory(formats/drawing)
add_subdirectory(formats/hdf5)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp cli/workloads/*.cpp)
add_executable(startile ${sources})
startile_precompile(startile <nlohmann/json.hpp> <startile/runtime/graph.hpp>)
target_link_libraries(startile PRIVATE startile_internal CLI11::CLI11 startile_gpu)

foreach(domain IN ITEMS lens radio sar fields)
  add_subdirectory(${domain})
endforeach()

# The C interface of the in-situ reducer.
add_library(startile_fields SHARED c/startile_fields.cpp)
add_library(StarTile::fields ALIAS startile_fields)
set_target_properties(startile_fields PROPERTIES EXPORT_NAME fields)
target_include_directories(startile_fields INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/c> $<INSTALL_INTERFACE:include>)
target_link_options(startile_fields PRIVATE LINKER:--no-undefined)
target_link_libraries(startile_fields PRIVATE $<BUILD_INTERFACE:startile_internal>)

if(NOT STARTILE_SANITIZE) # The sanitizers must be loaded before anything else.
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  add_subdirectory(examples)
endif()

cmake_minimum_required(VERSION 3.21)
project(StarTile VERSION 0.1.0 LANGUAGES C CXX)

set(STARTILE_FLAVOUR auto CACHE STRING "The GPU back end: cpu (none), cuda, hip, or auto to follow the compilers found")
option(STARTILE_TESTS "Build the tests" ON)
option(STARTILE_WERROR "Treat warnings as errors" OFF)
option(STARTILE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Our own libraries are found from where a file lies, in the build tree or in an installed one, and others where they
# were at the build. One path serves both trees, since CMake would leave room for a second with empty entries, which
# stand for the working folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/../lib $ORIGIN/startile-starpu)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${STARTILE_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)
if(STARTILE_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Gpu.cmake)
include(cmake/StarPU.cmake)
include(cmake/Embed.cmake)
include(cmake/Precompile.cmake)

# Headers are included as <startile/tasks/lens.hpp>.
set(STARTILE_INCLUDE ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${STARTILE_INCLUDE}/startile)
foreach(layer runtime codelets tasks apps tests)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer} ${STARTILE_INCLUDE}/startile/${layer} SYMBOLIC)
endforeach()

# For the tests and the Python package: the one that `make test` sets up, unless the caller names another.
find_program(STARTILE_PYTHON python3 HINTS ${PROJECT_BINARY_DIR}/venv ENV CONDA_PREFIX /usr PATH_SUFFIXES bin NO_CACHE)

add_subdirectory(runtime)
add_subdirectory(codelets)
add_subdirectory(tasks)
add_subdirectory(apps)
if(STARTILE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/Install.cmake)

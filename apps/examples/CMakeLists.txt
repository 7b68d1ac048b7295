# A project of its own, against an installed StarTile:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(StarTileExamples LANGUAGES C CXX)

if(NOT TARGET StarTile::startile)
  find_package(StarTile REQUIRED)
endif()

foreach(example tutorial in_situ observe two_passes sentinel_pair)
  add_executable(startile_${example} ${example}.cpp)
  target_link_libraries(startile_${example} PRIVATE StarTile::startile)
endforeach()
startile_gpu_sources(startile_tutorial tutorial_gpu.cu)
startile_gpu_sources(startile_in_situ in_situ_gpu.cu)

# The simulation's own libraries.
find_package(MPI REQUIRED COMPONENTS C)
find_package(fmt REQUIRED)
target_compile_definitions(startile_in_situ PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(startile_in_situ PRIVATE MPI::MPI_C fmt::fmt)
target_link_libraries(startile_sentinel_pair PRIVATE fmt::fmt)

add_library(policy MODULE policy.cpp)
set_target_properties(policy PROPERTIES PREFIX "")
target_link_libraries(policy PRIVATE StarTile::startile)

# startile_gpu_sources(TARGET [EXACT] [HARDWARE_ATOMICS] FILE...) compiles .cu files for StarTile's flavour; in the cpu
# flavour it adds nothing. CUDA and HIP share one rule, because CMake's own HIP language needs a full ROCm tree, which
# distributions do not have.
#   EXACT             fuses no product with a sum.
#   HARDWARE_ATOMICS  lets AMD's cards do a floating-point atomicAdd in hardware, instead of a compare-and-swap loop.
#                     Such a sum is silently lost in managed, host or other fine-grained memory. So give this only to
#                     files that add to memory from hipMalloc, such as the tiles that a graph allocates.
function(startile_gpu_sources target)
  if(NOT STARTILE_GPU_FLAGS)
    return()
  endif()
  if(NOT STARTILE_GPU_COMPILER OR NOT TARGET StarTile::gpu)
    message(FATAL_ERROR "GPU kernels for this StarTile need its flavour's toolkit: nvcc or hipcc")
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 gpu "EXACT;HARDWARE_ATOMICS" "" "")
  set(flags ${STARTILE_GPU_FLAGS})
  if(gpu_EXACT)
    list(APPEND flags ${STARTILE_GPU_EXACT_FLAG})
  endif()
  if(gpu_HARDWARE_ATOMICS)
    list(APPEND flags ${STARTILE_GPU_ATOMICS_FLAG})
  endif()
  foreach(source IN LISTS gpu_UNPARSED_ARGUMENTS)
    string(MAKE_C_IDENTIFIER ${source} name)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} ${STARTILE_GPU_COMPILER} ${flags} -I${STARTILE_INCLUDE}
              -MD -MF ${object}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Building GPU object ${source}"
      VERBATIM)
    target_sources(${target} PRIVATE ${object})
    # CMake runs a custom command only for a target of the same folder.
    get_target_property(home ${target} SOURCE_DIR)
    if(NOT home STREQUAL CMAKE_CURRENT_SOURCE_DIR)
      add_custom_target(${target}_${name} DEPENDS ${object})
      add_dependencies(${target} ${target}_${name})
    endif()
  endforeach()
  target_link_libraries(${target} PRIVATE StarTile::gpu)
endfunction()

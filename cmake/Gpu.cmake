# Settles the flavour, and compiles .cu files for it. CUDA and HIP share one rule, because CMake's own HIP language
# needs a full ROCm tree, which distributions do not have.

set(STARTILE_CUDA_ARCHITECTURES "80;90" CACHE STRING "CUDA machine code to build; other cards compile PTX at first use")
set(STARTILE_HIP_ARCHITECTURES "gfx90a" CACHE STRING "AMD targets to build")
option(STARTILE_HIP_ON_CUDA "For tests: run the hip flavour on an NVIDIA card, through tests/hip_on_cuda" OFF)

find_program(STARTILE_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(STARTILE_HIP_ON_CUDA)
  set(STARTILE_HIPCC ${PROJECT_SOURCE_DIR}/tests/hip_on_cuda/bin/hipcc)
else()
  find_program(STARTILE_HIPCC hipcc PATHS /opt/rocm PATH_SUFFIXES bin)
endif()

set(flavour ${STARTILE_FLAVOUR})
if(flavour STREQUAL auto)
  if(STARTILE_NVCC)
    set(flavour cuda)
  elseif(STARTILE_HIPCC)
    set(flavour hip)
  else()
    set(flavour cpu)
  endif()
endif()
message(STATUS "StarTile flavour: ${flavour}")

add_library(startile_gpu INTERFACE)
if(flavour STREQUAL cuda OR STARTILE_HIP_ON_CUDA)
  if(NOT STARTILE_NVCC)
    message(FATAL_ERROR "The cuda flavour needs nvcc: install the CUDA toolkit, or build with FLAVOUR=cpu")
  endif()
  set(CUDAToolkit_NVCC_EXECUTABLE ${STARTILE_NVCC})
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(startile_gpu INTERFACE CUDA::cudart)
  set(gpu_compiler ${STARTILE_NVCC})
  set(gpu_exact_flag --fmad=false)
  set(gpu_flags -ccbin ${CMAKE_CXX_COMPILER} --expt-relaxed-constexpr -Xcompiler -fPIC --threads 0
                -diag-suppress 128 # The shared maths branches on sizeof, which leaves dead code.
                -gencode arch=compute_75,code=compute_75)
  foreach(architecture IN LISTS STARTILE_CUDA_ARCHITECTURES)
    list(APPEND gpu_flags -gencode arch=compute_${architecture},code=sm_${architecture})
  endforeach()
  if(STARTILE_WERROR)
    list(APPEND gpu_flags -Werror all-warnings)
  endif()
elseif(flavour STREQUAL hip)
  if(NOT STARTILE_HIPCC)
    message(FATAL_ERROR "The hip flavour needs hipcc: install ROCm, or build with FLAVOUR=cpu")
  endif()
  find_library(STARTILE_HIP_RUNTIME amdhip64 PATHS /opt/rocm/lib REQUIRED)
  find_library(STARTILE_HIP_RTC NAMES hiprtc amdhip64 PATHS /opt/rocm/lib REQUIRED) # Part of the runtime in early ROCm 5.
  find_path(STARTILE_HIP_INCLUDE hip/hiprtc.h PATHS /opt/rocm/include REQUIRED)
  target_link_libraries(startile_gpu INTERFACE ${STARTILE_HIP_RUNTIME} ${STARTILE_HIP_RTC})
  target_include_directories(startile_gpu SYSTEM INTERFACE ${STARTILE_HIP_INCLUDE})
  set(gpu_flags -x hip -fPIC -Wall)
  set(gpu_exact_flag -ffp-contract=off)
  foreach(architecture IN LISTS STARTILE_HIP_ARCHITECTURES)
    list(APPEND gpu_flags --offload-arch=${architecture})
  endforeach()
elseif(NOT flavour STREQUAL cpu)
  message(FATAL_ERROR "The flavour must be cpu, cuda, hip or auto, not ${flavour}")
endif()
if(flavour STREQUAL hip)
  set(gpu_compiler ${STARTILE_HIPCC})
endif()
string(TOUPPER STARTILE_${flavour} flavour_macro)

# startile_gpu_sources(TARGET [EXACT] FILE...): in the cpu flavour it adds nothing. EXACT fuses no product with a sum.
function(startile_gpu_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 gpu EXACT "" "")
  if(gpu_EXACT)
    list(APPEND gpu_flags ${gpu_exact_flag})
  endif()
  if(flavour STREQUAL cpu)
    return()
  endif()
  foreach(source IN LISTS gpu_UNPARSED_ARGUMENTS)
    string(MAKE_C_IDENTIFIER ${source} name)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${gpu_compiler} ${gpu_flags} -std=c++20 -O3 -D${flavour_macro} -I${STARTILE_INCLUDE}
              -MD -MF ${object}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Building ${flavour} object ${source}"
      VERBATIM)
    target_sources(${target} PRIVATE ${object})
  endforeach()
endfunction()

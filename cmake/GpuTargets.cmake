# Chooses the GPU architectures to compile for, from the cards that are present and from what the compiler knows.

set(STARTILE_GPUS native CACHE STRING "The GPUs to compile for: native (this machine's) or all (as for a package)")
set(STARTILE_CUDA_ARCHITECTURES "" CACHE STRING "CUDA machine code to build instead of STARTILE_GPUS, such as 80;90")
set(STARTILE_CUDA_PTX "" CACHE STRING "The oldest CUDA architecture that the portable code serves, such as 75")
set(STARTILE_HIP_ARCHITECTURES "" CACHE STRING "AMD targets to build instead of STARTILE_GPUS, such as gfx90a;gfx942")
if(NOT STARTILE_GPUS MATCHES "^(native|all)$")
  message(FATAL_ERROR "STARTILE_GPUS must be native or all, not '${STARTILE_GPUS}'. To name targets, set "
                      "STARTILE_CUDA_ARCHITECTURES or STARTILE_HIP_ARCHITECTURES.")
endif()

# The distinct lines of a command's output that match a pattern. A tool that is absent, or finds no driver, gives none.
function(matching_lines result pattern)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE text ERROR_QUIET TIMEOUT 60)
  string(REGEX MATCHALL "[^\r\n]+" lines "${text}")
  list(FILTER lines INCLUDE REGEX "^${pattern}$")
  list(REMOVE_DUPLICATES lines)
  set(${result} "${lines}" PARENT_SCOPE)
endfunction()

# The newest of the ascending architectures in `known` that is not newer than `card`, or nothing.
function(newest_up_to result card known)
  set(${result} "" PARENT_SCOPE)
  foreach(architecture IN LISTS known)
    if(architecture LESS_EQUAL card)
      set(${result} ${architecture} PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# An architecture for each NVIDIA card present. A card that is newer than the toolkit gets the toolkit's newest.
function(architectures_of_cards result known)
  matching_lines(cards "[0-9]+\\.[0-9]" nvidia-smi --query-gpu=compute_cap --format=csv,noheader)
  set(architectures "")
  foreach(capability IN LISTS cards)
    string(REPLACE "." "" card ${capability})
    newest_up_to(architecture ${card} "${known}")
    list(APPEND architectures ${architecture})
    if(card LESS 70)
      message(WARNING "The GPU of compute capability ${capability} is left out: the CUDA kernels need 7.0 or later.")
    elseif(NOT architecture)
      message(WARNING "The GPU of compute capability ${capability} is left out: this CUDA toolkit no longer compiles "
                      "for it. Use CUDA 12.")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES architectures)
  list(SORT architectures COMPARE NATURAL)
  set(${result} "${architectures}" PARENT_SCOPE)
endfunction()

# Gives the architectures that get machine code, and the one that gets PTX, which any later card compiles at first use.
function(startile_cuda_targets nvcc architectures_result ptx_result)
  matching_lines(known "sm_([7-9]|[1-9][0-9])[0-9]" ${nvcc} --list-gpu-code) # The kernels need Volta, sm_70.
  if(NOT known)
    message(FATAL_ERROR "`${nvcc} --list-gpu-code` names no architecture: the cuda flavour needs CUDA 12 or later")
  endif()
  list(TRANSFORM known REPLACE "sm_" "")
  list(SORT known COMPARE NATURAL)
  list(GET known 0 ptx)

  set(architectures ${STARTILE_CUDA_ARCHITECTURES})
  if(NOT architectures)
    set(architectures ${STARTILE_GPUS})
  endif()
  if(architectures STREQUAL "all")
    # V100, T4, A100, A40 and L40, H100, B200 and B300, RTX Blackwell. Machine code also runs on later minor versions.
    set(architectures ${known})
    list(FILTER architectures INCLUDE REGEX "^(70|75|80|86|90|100|120)$")
  elseif(architectures STREQUAL "native")
    architectures_of_cards(architectures "${known}")
    if(NOT architectures)
      newest_up_to(architectures 80 "${known}")
      message(STATUS "No usable NVIDIA GPU is present, so the build serves sm_${architectures} (A100), and later cards "
                     "through PTX. For other cards, set STARTILE_CUDA_ARCHITECTURES or STARTILE_GPUS=all.")
    endif()
    list(GET architectures 0 ptx) # nvcc makes this PTX on its way to the machine code, so it costs no time.
  endif()
  if(STARTILE_CUDA_PTX)
    set(ptx ${STARTILE_CUDA_PTX})
  endif()

  foreach(architecture IN LISTS architectures ptx)
    string(REGEX REPLACE "[af]$" "" number ${architecture}) # As in 90a.
    if(NOT number IN_LIST known)
      list(JOIN known ", " choices)
      message(FATAL_ERROR "The CUDA architecture '${architecture}' cannot be built with ${nvcc}. "
                          "STARTILE_CUDA_ARCHITECTURES and STARTILE_CUDA_PTX may name ${choices}.")
    endif()
  endforeach()
  set(${architectures_result} ${architectures} PARENT_SCOPE)
  set(${ptx_result} ${ptx} PARENT_SCOPE)
endfunction()

# Sorts AMD targets by whether hipcc can build them. hipcc has no list of its targets, so this tries an empty file.
function(try_hip_targets hipcc known_result unknown_result)
  set(known "")
  set(unknown "")
  foreach(target IN LISTS ARGN)
    execute_process(COMMAND ${hipcc} --offload-arch=${target} -x hip -E --cuda-device-only /dev/null
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
      list(APPEND unknown ${target})
    else()
      list(APPEND known ${target})
    endif()
  endforeach()
  set(${known_result} "${known}" PARENT_SCOPE)
  set(${unknown_result} "${unknown}" PARENT_SCOPE)
endfunction()

# AMD has no portable code, so a build serves exactly these targets.
function(startile_hip_targets hipcc result)
  set(wanted ${STARTILE_HIP_ARCHITECTURES})
  if(NOT wanted)
    set(wanted ${STARTILE_GPUS})
  endif()
  if(wanted STREQUAL "all")
    try_hip_targets(${hipcc} targets unknown gfx908 gfx90a gfx942) # MI100, MI200, MI300.
    if(unknown)
      message(STATUS "This hipcc cannot compile for ${unknown}, which needs a later ROCm.")
    endif()
  elseif(wanted STREQUAL "native")
    cmake_path(REPLACE_FILENAME hipcc rocm_agent_enumerator OUTPUT_VARIABLE enumerator)
    matching_lines(cards "gfx[1-9][0-9a-f]+" ${enumerator}) # It lists the CPU as gfx000.
    try_hip_targets(${hipcc} targets unknown ${cards})
    if(unknown)
      message(WARNING "The GPU ${unknown} is left out: this hipcc cannot compile for it. Use a later ROCm.")
    endif()
    if(NOT targets)
      try_hip_targets(${hipcc} targets unknown gfx90a)
      message(STATUS "No usable AMD GPU is present, so only gfx90a (MI200) is built. If the program will run on other "
                     "cards, set STARTILE_HIP_ARCHITECTURES or STARTILE_GPUS=all.")
    endif()
  else()
    try_hip_targets(${hipcc} targets unknown ${wanted})
    if(unknown)
      set(targets "")
    endif()
  endif()
  if(NOT targets)
    message(FATAL_ERROR "${hipcc} cannot compile for ${unknown}: check STARTILE_HIP_ARCHITECTURES, and that ROCm's "
                        "device libraries are installed")
  endif()
  set(${result} ${targets} PARENT_SCOPE)
endfunction()
